"""A file of several tables, one below another: exports joined end to end, or InfluxDB's blocks."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import IO

from statecast_models.datafile import names
from statecast_models.datafile.header import Row, kind_of

_NEAR = 4  # lines
_EPOCH = re.compile(r"\s*\d{8,}(\.\d*)?\s*")


@dataclass
class Block:
    """The lines under one header, wherever it is repeated."""

    lines: list[str] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)  # of those lines in the file


def find_blocks(text: IO[str], columns: Sequence[str], split: Callable[[str], Row]) -> list[Block]:
    """None unless a header comes twice. A header is known by the name of its time, which is among `columns`."""
    times = [name for name in columns if names.is_named(name, names.TIME)]
    times += [name for name in columns if names.is_named(name, names.TIME_LIKE)]
    bodies = _bodies(text, _stem(times[0]), split) if times and _stem(times[0]) else {}
    if len(bodies) < 2:
        return []
    text.seek(0)
    around = set(islice(text, min(bodies.values())))  # titles and units, which each export repeats
    text.seek(0)
    blocks: dict[tuple[str, ...], Block] = {}
    block, body = Block(), min(bodies.values())
    for at, line in enumerate(text):
        if at in bodies:
            while blocks and block.lines[-1].startswith("#") and len(block.lines) > 1:  # the next block's annotations
                del block.lines[-1], block.numbers[-1]
            key = tuple(cell.strip() for cell in split(line))
            is_new = key not in blocks
            block, body = blocks.setdefault(key, Block() if blocks else block), bodies[at] if is_new else at
        if at < body or not (at in bodies or line in around):
            block.lines.append(line)
            block.numbers.append(at + 1)
    return list(blocks.values())


def _bodies(text: IO[str], stem: str, split: Callable[[str], Row]) -> dict[int, int]:
    """The line of each header, and of the first row of readings, which must follow it closely."""
    text.seek(0)
    bodies: dict[int, int] = {}
    header, width, word = -_NEAR - 1, 0, re.compile(rf"(?<![\w.-]){re.escape(stem)}(?![\w.-])")
    for at, line in enumerate(text):
        is_near = at - header <= _NEAR
        if is_near or (stem in line and word.search(line)):
            row = split(line)
            kinds = set(map(kind_of, row[:50]))
            if "date" in kinds or any(map(_EPOCH.fullmatch, row[:50])):
                if is_near and len(row) >= max(width // 2, 2) and len(kinds - {"blank"}) > ("date" in kinds):
                    bodies[header], header = at, -_NEAR - 1
            elif line.count('"') % 2 or (is_near and len(row) <= width):
                continue
            elif stem in map(_stem, row[:1] if "number" in kinds else row):  # names may be numbers, after the time's
                header, width = at, len(row)
    return bodies


def _stem(name: str) -> str:
    """Without the zone, which may change from one export to the next."""
    return re.split(r"[,(]", name.strip("# "))[0].strip()
