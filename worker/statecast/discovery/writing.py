"""A plan as a short, commented config. Whatever a message held stays text in it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from statecast.config import Config, config_from
from statecast.discovery import Plan
from statecast.discovery.access import Access
from statecast.discovery.choices import listing
from statecast.logs import printable
from statecast_models.core.errors import InputError

_WIDTH = 100
_PLAIN = re.compile(r"[\w$/][\w./$-]*", re.ASCII)


def config_text(plan: Plan, access: Access) -> str:
    head = [
        f"# Written by `statecast init` from {plan.sampled:,} messages of {plan.topic.name}.",
        *(f"# The secret in {variable} is not here: set that for a worker too." for variable in access.variables),
    ]
    sections = access.sections | {"kafka": access.sections["kafka"] | {"group_id": plan.group}}
    blocks = [
        head,
        *(_section(name, keys, {}) for name, keys in sections.items()),
        _input(plan),
        _section("output", {"topic": plan.output_topic}, {}),
        _model(plan),
        list(_models(plan)),
        _section("limits", plan.limits, dict.fromkeys(plan.limits, "twice the most that was seen"))
        if plan.limits
        else [],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _input(plan: Plan) -> list[str]:
    order, keys = plan.order, plan.layout.settings(plan.choices)
    keys |= {"rekey": True} if order.rekey else {}
    keys |= {"lateness": order.lateness} if order.lateness else {}
    comments = {
        "rekey": f"keys: {order.rekey}",
        "lateness": ("steps: " if type(order.lateness) is int else "") + order.why_late,
        "tolerate_text": "on and off are 1 and 0, and other text is passed over",
    }
    lines = _section("input", keys, comments)
    if left_out := [f"{name} ({why})" for name, why in plan.remarks.left_out.items()]:
        lines.append(f"  # Left out: {printable(listing(left_out, 4))}")
    return lines


def _model(plan: Plan) -> list[str]:
    keys: dict[str, Any] = {"horizon": 24, "timezone": plan.choices.timezone or "UTC"}
    keys |= {"counters": plan.models.counters} if plan.models.counters else {}
    comments = {
        "horizon": "steps, or a duration such as 6h",
        "timezone": "of days and weeks" + ", and of the times, which have no offset" * plan.has_local_times,
        "counters": "forecast as a rate per second",
    }
    return ["# The pretrained network, with each series on its own step.", *_section("model", keys, comments)]


def _models(plan: Plan) -> Iterator[str]:
    entries = plan.models.entries
    if entries:
        yield "# The first entry that matches takes a series, and `model` takes the rest."
        yield "# " * all(entry.is_suggestion for entry in entries) + "models:"
    is_all_comment = all(entry.is_suggestion for entry in entries)
    for why, keys, is_suggestion in entries:
        lines = [
            f"  # {why}.",
            *(f"  {'-' if not at else ' '} {line[4:]}" for at, line in enumerate(_keys(keys, {}, 4))),
        ]
        yield from (f"# {line}" if is_suggestion and (is_all_comment or at) else line for at, line in enumerate(lines))


def _section(name: str, keys: dict[str, Any], comments: dict[str, str]) -> list[str]:
    return [f"{name}:", *_keys(keys, comments, 2)]


def _keys(keys: dict[str, Any], comments: dict[str, str], indent: int) -> Iterator[str]:
    for key, value in keys.items():
        start, comment = f"{' ' * indent}{_scalar(key)}:", f"  # {printable(comments[key])}" if key in comments else ""
        if type(value) is dict and value:
            yield start
            yield from _keys(value, {}, indent + 2)
        elif type(value) is not list:
            yield f"{start} {'{}' if value == {} else _scalar(value)}{comment}"
        elif key in ("sensor", "values", "sensors") and len(value) == 1 and not re.search(r"[,\s]", value[0]):
            yield f"{start} {_scalar(value[0])}{comment}"
        else:
            first, *more = _wrapped([_scalar(item) for item in value], _WIDTH - len(start))
            yield f"{start} {first}{comment}"
            yield from (" " * (len(start) + 2) + line for line in more)


def _wrapped(items: list[str], width: int) -> list[str]:
    lines = ["["]
    for item in items:
        if len(lines[-1]) > 1 and len(lines[-1]) + len(item) > width:
            lines.append("")
        lines[-1] += f"{item}, "
    return [*map(str.rstrip, lines[:-1]), lines[-1].removesuffix(", ") + "]"]


def _scalar(value: object) -> str:
    if type(value) is not str:
        return str(value).lower()
    if _PLAIN.fullmatch(value) and yaml.safe_dump(value).startswith(value):  # it quotes what would not stay text
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=value.isprintable(), width=1 << 30).strip()


def refuse_to_replace(path: Path, force: bool) -> None:
    if os.path.isdir(path) or not os.path.isdir(path.parent):  # noqa: PTH112 (pathlib's raises for a long name)
        raise InputError(f"cannot write {path}: name a file in a folder that exists, with --out")
    if os.path.lexists(path) and not force:
        raise InputError(f"{path} exists: give --force to replace it, or another --out")


def write_config(text: str, access: Access, force: bool) -> Config:
    """Returns the config as a worker would load it here. Nothing is written unless it loads."""
    content = yaml.safe_load(text)
    for file in (*access.files, access.out):
        refuse_to_replace(file, force)
    config = config_from(_with_secrets(content, access), "the config that was found", access.out.parent)
    for file, secret in access.files.items():
        _write(file, secret.reveal() + "\n", 0o600, force)
    _write(access.out, text, 0o666, force)
    return config


def _with_secrets(part: Any, access: Access) -> Any:
    """In place of the files that are not written yet."""
    if type(part) is not dict:
        return part
    if part.keys() == {"file"} and (secret := access.files.get(access.out.parent / part["file"])):
        return secret
    return {key: _with_secrets(value, access) for key, value in part.items()}


def _write(path: Path, text: str, mode: int, force: bool) -> None:
    """A file that is replaced is lost only once the new one is whole."""
    target = path.with_name(f".{path.name}.{os.getpid()}.part") if force else path
    try:
        descriptor = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        try:
            with os.fdopen(descriptor, "w", encoding="utf-8") as file:
                file.write(text)
            target.replace(path)
        except OSError:
            target.unlink()
            raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
