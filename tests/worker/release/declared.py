"""The public surface that can be read with no worker running. compatibility.py says what the facts mean."""

import inspect
import json
import math
from datetime import timedelta
from itertools import product
from pathlib import Path
from types import UnionType
from typing import Annotated, Literal, Union, get_args, get_origin, get_type_hints

import typer.main
import yaml
from pydantic import BaseModel

import statecast
from statecast.cli import app
from statecast.config import Config
from statecast_models.training.recipe import Recipe
from tests.worker.release.compatibility import ANYTHING

ROOT = Path(__file__).parents[3]
CHART = ROOT / "deploy/helm/statecast"
_TUNING = {"resources", "probes"}  # their defaults follow the worker's needs


def python():
    for name in statecast.__all__:
        thing = getattr(statecast, name)
        if not inspect.isclass(thing):
            yield from _function(name, thing)
        elif issubclass(thing, Exception):
            yield name, {"is": [base.__name__ for base in thing.__mro__]}
        else:
            for attribute, member in inspect.getmembers(thing):
                if not attribute.startswith("_"):
                    yield from _function(f"{name}.{attribute}", member)


def _function(name, member):
    function = getattr(member, "fget", member)
    hints = get_type_hints(function)
    yield name, {"called": function is member, "returns": _members(hints["return"])}
    for position, (key, one) in enumerate(inspect.signature(function).parameters.items()):
        if one.kind is one.VAR_KEYWORD:
            (options,) = get_args(hints[key])
            for option, hint in get_type_hints(options).items():
                needed = {"required_by": name} if option in options.__required_keys__ else {}
                yield f"{name}({option})", {"takes": _members(hint), "by_name": True} | needed
        elif key != "self":
            facts = {"takes": _members(hints[key]), "by_name": one.kind is not one.POSITIONAL_ONLY}
            facts |= {} if one.kind is one.KEYWORD_ONLY else {"position": position}
            facts |= {"required_by": name} if one.default is one.empty else {"default": repr(one.default)}
            yield f"{name}({key})", facts


def _members(hint):
    """With every union spread out, so that a wider type has all the members of a narrower one."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Literal:
        return sorted(map(repr, arguments))
    if origin is Annotated:
        return _members(arguments[0])
    if origin in (Union, UnionType):
        return sorted({member for one in arguments for member in _members(one)})
    if origin:
        return [f"{origin.__name__}[{', '.join(inner)}]" for inner in product(*map(_members, arguments))]
    return ["..." if hint is ... else hint.__name__]


def commands(command=None, name="statecast"):
    command = command or typer.main.get_command(app)
    yield name, {}
    for position, argument in enumerate(one for one in command.params if one.param_type_name == "argument"):
        yield f"{name} <{position + 1}>", _parameter(argument, name)
    for option in (one for one in command.params if one.param_type_name == "option"):
        for flag in option.opts + option.secondary_opts:
            yield f"{name} {flag}", _parameter(option, name) | {"switch": option.is_flag}
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{name} {word}")


def _parameter(one, command):
    kind = one.type_descriptor.annotation
    kind = get_args(kind)[0] if get_origin(kind) is list else kind
    facts = {"takes": [ANYTHING] if kind in (str, Path) else _members(kind)}
    facts |= {"repeats": True} if one.multiple or one.nargs == -1 else {}
    facts |= {"variable": one.envvar} if one.envvar else {}
    facts |= _bounds(one.min, one.max)
    return facts | ({"required_by": command} if one.required else {"default": str(one.default)})


def _bounds(minimum, maximum):
    given = {"minimum": minimum, "maximum": maximum}
    return {name: _number(bound) for name, bound in given.items() if bound is not None}


def _number(bound):
    return bound.total_seconds() if isinstance(bound, timedelta) else bound


def settings():
    yield from _section("config", Config)
    yield from _section("recipe", Recipe)


def _section(name, section):
    yield name, {}
    for key, field in section.model_fields.items():
        kinds = (field.annotation, *get_args(field.annotation))
        needed = {"required_by": name} if field.is_required() else {}
        if inner := next((one for one in kinds if inspect.isclass(one) and issubclass(one, BaseModel)), None):
            yield from _section(f"{name}.{key}", inner)
            yield f"{name}.{key}", needed
            continue
        facts = {"takes": _members(field.annotation)} | _limits(field) | needed
        yield f"{name}.{key}", facts if needed or field.default_factory else facts | {"default": str(field.default)}


def _limits(field):
    def bound(inclusive, exclusive, inwards):
        for rule in field.metadata:
            if hasattr(rule, inclusive):
                return getattr(rule, inclusive)
            if hasattr(rule, exclusive):
                return math.nextafter(_number(getattr(rule, exclusive)), inwards)
        return None

    return _bounds(bound("ge", "gt", math.inf), bound("le", "lt", -math.inf))


def schemas():
    published = json.loads((ROOT / "docs/forecast.schema.json").read_text())
    yield "json", {"always": published["required"]}
    for key, schema in published["properties"].items():
        yield f"json {key}", {"type": _resolved(schema, published)["type"]}
    avro = json.loads(next(Path(statecast.__file__).parent.rglob("forecast.avsc")).read_text())
    yield "avro", {"name": f"{avro['namespace']}.{avro['name']}"}
    for field in avro["fields"]:
        needed = {} if "default" in field else {"required_by": "avro"}
        yield f"avro {field['name']}", {"type": json.dumps(field["type"])} | needed


def _resolved(schema, root):
    if "$ref" not in schema:
        return schema
    _, section, name = schema["$ref"].split("/")
    return root[section][name]


def chart():
    root = json.loads((CHART / "values.schema.json").read_text())

    def walk(path, schema, defaults):
        for key, inner in schema.get("properties", {}).items():
            inner, name = _resolved(inner, root), ".".join([*path, key])
            kinds = inner.get("type", ANYTHING)
            takes = [*map(repr, inner.get("enum", ()))] or ([kinds] if isinstance(kinds, str) else kinds)
            facts = {"takes": takes} | _bounds(inner.get("minimum"), inner.get("maximum"))
            if key in defaults and "properties" not in inner and _TUNING.isdisjoint(path):
                default = defaults[key].partition(":")[0] if key == "image" else defaults[key]  # without its tag
                facts["default"] = json.dumps(default)
            yield name, facts
            yield from walk([*path, key], inner, defaults.get(key) or {})

    return walk([], root, yaml.safe_load((CHART / "values.yaml").read_text()))


DECLARED = {part.__name__: part for part in (python, commands, settings, schemas, chart)}
