"""Writes the tables of docs/configuration.md from the config's classes: `make docs`."""

from datetime import timedelta
from itertools import groupby
from pathlib import Path
from typing import Annotated, Literal, get_args, get_origin

from pydantic import BaseModel

from statecast.config import config_keys
from statecast.config.selector import Selector
from statecast.config.values import Secret
from statecast_models.core.durations import format_duration

PAGE = Path(__file__).parents[3] / "docs" / "configuration.md"
_MARK = "<!-- `make docs` writes everything below from the code. -->\n"
_WORDS = {Secret: "Secret", Path: "Path", timedelta: "Duration", int: "Integer", bool: "Boolean", str: "Text"}
_WORDS |= {float: "Number"}
_BOUNDS = {"ge": "at least", "le": "at most"}


def page():
    lines = []
    keys = sorted(_keys(config_keys()), key=_order())
    for section, fields in groupby(keys, _section):
        lines += ["", f"## {section}", "", "| Key | Takes | Default | Meaning |", "|---|---|---|---|"]
        for key, field in fields:
            assert field.description, f"{key} has no description"
            lines.append(f"| `{key}` | {_takes(field)} | {_default(field)} | {field.description} |")
    return PAGE.read_text().partition(_MARK)[0] + _MARK + "\n".join(lines) + "\n"


def _keys(keys):
    """With the keys of a list's items, but for those that read as they do elsewhere."""
    seen = set()
    for key, field in keys:
        yield key, field
        seen.add(field.description)
        item = get_args(field.annotation)[0] if get_origin(field.annotation) is tuple else None
        if isinstance(item, type) and issubclass(item, BaseModel):
            for name, own in item.model_fields.items():
                if "." in key or own.description not in seen or name in Selector.model_fields:
                    yield f"{key}[].{own.alias or name}", own


def _section(key):
    return key[0].partition("[")[0].rpartition(".")[0] or key[0].partition("[")[0]


def _order():
    """Sections as they first appear, so that one's keys stay together around a section inside it."""
    sections = list(dict.fromkeys(map(_section, config_keys())))
    return lambda key: sections.index(_section(key))


def _takes(field):
    limits = [(word, getattr(rule, name, None)) for rule in field.metadata for name, word in _BOUNDS.items()]
    bounds = [f"{word} {_written(limit)}" for word, limit in limits if limit is not None]
    kinds = _kinds(field.annotation)
    if kinds == ["List"] and hasattr(get_args(field.annotation)[0], "model_fields"):
        return "List"
    return ", ".join([("Text or a list" if "List" in kinds else ", ".join(kinds)), *bounds])


def _kinds(annotation):
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return [f"`{choice}`" for choice in arguments]
    if origin in (tuple, dict):
        return ["List" if origin is tuple else "Mapping"]
    if origin:
        members = arguments[:1] if origin is Annotated else arguments
        return [kind for member in members if member is not type(None) for kind in _kinds(member)]
    return ["Mapping" if issubclass(annotation, BaseModel) else _WORDS[annotation]]


def _default(field):
    if field.is_required():
        return "Required"
    return "" if field.default_factory or field.default in (None, ()) else f"`{_written(field.default)}`"


def _written(value):
    if isinstance(value, timedelta):
        return format_duration(value)
    return (
        ", ".join(map(str, value))
        if isinstance(value, tuple)
        else str(value).lower()
        if type(value) is bool
        else str(value)
    )


if __name__ == "__main__":
    PAGE.write_text(page())
