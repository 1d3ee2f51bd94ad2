"""Writes the tables of docs/configuration.md from the config's classes: `make docs`."""

from datetime import timedelta
from itertools import groupby
from pathlib import Path
from typing import Annotated, Literal, get_args, get_origin

from statecast.config import config_keys
from statecast.config.values import Secret
from statecast_models.core.durations import format_duration

PAGE = Path(__file__).parents[3] / "docs" / "configuration.md"
_MARK = "<!-- `make docs` writes everything below from the code. -->\n"
_WORDS = {Secret: "Secret", Path: "Path", timedelta: "Duration", int: "Integer", bool: "Boolean", str: "Text"}
_BOUNDS = {"ge": "at least", "le": "at most"}


def page():
    lines = []
    keys = sorted(config_keys(), key=_order())
    for section, fields in groupby(keys, lambda key: key[0].rpartition(".")[0]):
        lines += ["", f"## {section}", "", "| Key | Takes | Default | Meaning |", "|---|---|---|---|"]
        for key, field in fields:
            assert field.description, f"{key} has no description"
            lines.append(f"| `{key}` | {_takes(field)} | {_default(field)} | {field.description} |")
    return PAGE.read_text().partition(_MARK)[0] + _MARK + "\n".join(lines) + "\n"


def _order():
    """Sections as they first appear, so that one's keys stay together around a section inside it."""
    sections = list(dict.fromkeys(key.rpartition(".")[0] for key, _ in config_keys()))
    return lambda key: sections.index(key[0].rpartition(".")[0])


def _takes(field):
    limits = [(word, getattr(rule, name, None)) for rule in field.metadata for name, word in _BOUNDS.items()]
    bounds = [f"{word} {_written(limit)}" for word, limit in limits if limit is not None]
    kinds = _kinds(field.annotation)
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
    return [_WORDS[annotation]]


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
