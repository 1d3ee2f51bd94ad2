"""Where in a topic's documents the readings may be: in the message itself, in an array, or in an object's members."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from statecast.config.messages import EVERY
from statecast.discovery.documents import Document, spaced
from statecast.discovery.table import (
    MAX_ITEMS,
    Column,
    Table,
    holds_readings,
    is_tag,
    joined,
    looks_like_time,
    number_in,
    rows_of,
)
from statecast.discovery.words import FORMER, RADIO, Rank, leaf, rank_of, says
from statecast.formats.input.decoded import Unreadable
from statecast.formats.input.paths import embedded, tags_in

_TRIED, _MAX_CANDIDATES = 200, 20
_TIME_AS_KEY = re.compile(r"1\d{9}(\d{3})*|20\d\d-\d\d-\d\d([T ]\d\d:.*)?")


def candidates_for_readings(documents: list[Document]) -> list[str | None]:
    """Where the readings may be, the likeliest first. None is the message itself."""
    tried = spaced(documents, _TRIED)
    # In the documents' order, which settles a tie in the same way every time.
    found = Counter(path for one in tried for path in dict.fromkeys(_collections(one.content, "")))
    plain = Table(tried, None)
    worth: dict[str | None, float] = {}
    for path, times in found.most_common(_MAX_CANDIDATES):
        if times < len(tried) / 4 or says(leaf(path), RADIO):
            continue
        table = Table(tried, path)
        own = [column for column in table.columns.values() if column.is_own]
        is_told_apart = path.endswith(EVERY) or any(_is_time(column) or column.texts or column.label for column in own)
        if path.endswith(EVERY) and len(_measured(table)) > 1 and _cells(plain) and _names_a_device(table):
            continue  # parts of one device, such as three phases, are better fields than sensors
        are_labels = _are_labels([reading for one in tried for reading in _readings_if_any(one.content, path)])
        worth[path] = _cells(table) * (1 if is_told_apart and not are_labels else 0.01)
    worth[None] = _cells(plain)
    return sorted((path for path in worth if worth[path] or path is None), key=lambda path: -worth[path])


def _measured(table: Table) -> list[Column]:
    return [
        column
        for column in table.columns.values()
        if column.is_own and (column.numeric or column.states) and not column.label and not _is_time(column)
    ]


def _cells(table: Table) -> float:
    """A number that never moves is more likely to describe the readings, as their interval does."""
    return sum(len(column.rows) * (1 if _moves(column) else 0.1) for column in _measured(table))


def _moves(column: Column) -> bool:
    return len(column.states) > 1 or len(np.unique(column.numbers[np.isfinite(column.numbers)])) > 1


def _is_time(column: Column) -> bool:
    """A place in a row has no name to go by."""
    is_epoch = column.path.isdecimal() and any(1e9 < column.numbers[0] / 1000**n < 4e9 for n in range(4))
    return is_epoch or looks_like_time(column.path, column.values[0])


def _names_a_device(table: Table) -> bool:
    outer = [one.path for one in table.columns.values() if not one.is_own and not one.path.startswith("$")]
    return any(rank_of(path) <= Rank.ID for path in outer)


def _collections(part: Any, path: str) -> Iterator[str]:
    """Paths to arrays of objects or of rows, and to objects whose members are all alike."""
    if type(part := embedded(part)) is list:
        if path and holds_readings(part):
            yield path
        for item in part[:MAX_ITEMS]:
            if type(item) is dict:
                yield from _collections(item, path)
    elif type(part) is dict and part:
        shapes: defaultdict[object, int] = defaultdict(int)
        for member in part.values():
            is_array = holds_readings(member) and not _are_labels(member)
            shapes[frozenset(member) if type(member) is dict else is_array] += 1
        are_alike = len(shapes) == 1 and next(iter(shapes)) and len(part) > 1
        is_change = any(former in part and latter in part for former, latter in FORMER.items())
        if (are_alike and not is_change) or all(map(_TIME_AS_KEY.fullmatch, part)):
            yield f"{path}.{EVERY}".lstrip(".")
        for key, member in part.items():
            if type(embedded(member)) in (dict, list) and (deeper := joined(path, key)):
                yield from _collections(member, deeper)


def _are_labels(items: list[Any]) -> bool:
    """Whether all are tags that hold words or whole numbers."""
    tags = [tag for item in items for tag in tags_in([item])]
    return len(tags) == len(items) and all(is_tag(name, one) and not number_in(one) % 1 > 0 for name, one in tags)


def _readings_if_any(content: Any, readings: str) -> list[Any]:
    with suppress(Unreadable):
        return [reading for reading, _ in rows_of(content, readings)]
    return []
