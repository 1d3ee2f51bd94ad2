"""Which column is the reading's time, and how it is written."""

import re
from collections.abc import Iterator
from datetime import timedelta
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from statecast.config.messages import TIMESTAMP
from statecast.discovery.choices import Choices, Remarks, flag, listing
from statecast.discovery.documents import spaced
from statecast.discovery.table import Column, Table
from statecast.discovery.words import HANDLED, MEASURED, QUANTITY, STANDING, TIME, leaf, says
from statecast.formats.input.decoded import Unreadable, shown
from statecast.formats.input.paths import OR
from statecast.formats.input.values import Instant, read_time
from statecast_models.core.arrays import Ints
from statecast_models.core.clock import DAY, format_time, nanoseconds_per_unit
from statecast_models.core.durations import MICROSECOND
from statecast_models.core.errors import InputError

NO_DATE = "no date"  # why a path that is named like a time is left out

_TRIED = 300
_YEAR = timedelta(days=365.25) // MICROSECOND
_PLAUSIBLE = range(20 * _YEAR, 130 * _YEAR)  # 1990 to 2100
_UNITS = {10**9: "seconds", 10**6: "milliseconds", 10**3: "microseconds", 1: "nanoseconds"}
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([AP]M|Z|[-+]\d\d:?\d\d)?")
_DATES = [
    *(mark.join(order) for order in ("dmY", "mdY", "Ymd", "dmy", "mdy", "ymd", "dbY", "dby") for mark in "/.-"),
    *("d b Y", "d B Y", "b d Y", "b d, Y", "B d, Y", "a, d b Y", "a b d Y", "Ymd"),
]
_CLOCKS = "H:M:S", "H:M:S.f", "H:M:S,f", "H:M", "I:M:S p", "I:M p", "H-M-S", "H.M.S", "HMS"
_OTHERS = (
    *("%Y%m%d%H%M%S", "%Y%m%d%H%M", "%Y%m%d", "%a %b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S UTC %Y"),
    *("%a %b %d %H:%M:%S %z %Y", "%d/%b/%Y:%H:%M:%S %z", "%b %d, %Y, %I:%M:%S %p"),
)


class Clock(NamedTuple):
    """A way to read the time."""

    column: Column
    paths: tuple[str, ...]  # the time's, or the date's and the time's
    pattern: str | None
    rival: str | None  # a pattern that fits as well
    tried: Ints  # the times of some rows
    lead: float  # how far they are after Kafka's timestamps, as a rule

    @property
    def parts(self) -> set[str]:
        return {*self.paths, *self.paths[-1].split(OR)}


def choose_time(table: Table, choices: Choices, remarks: Remarks) -> Clock | None:
    """None for Kafka's timestamp."""
    if choices.time in ((TIMESTAMP,), ()):
        remarks.facts["Time"] = "Kafka's timestamp"
        return None
    columns = [((path,), column) for path, column in table.columns.items() if not path.startswith("$k")]
    clocks = [clock for paths, one in [*columns, *_split(table)] if (clock := _clock(table, paths, one, choices))]
    finest = max((len(clock.column.distinct) for clock in clocks), default=0)
    clocks.sort(key=lambda clock: (-_worth(table, clock, finest), clock.lead))
    clocks = _across_shapes(table, clocks, choices)
    if choices.time:
        chosen = next((clock for clock in clocks if clock.paths == choices.time), None)
        if chosen is None:
            raise InputError(_why_not(table, choices.time[-1]))
    else:
        chosen = next((clock for clock in clocks if _worth(table, clock, finest) > 0), None)
    for clock in clocks:
        if says(leaf(clock.paths[-1]), TIME) or not clock.column.numeric or abs(clock.lead) < DAY:
            remarks.left_out[clock.paths[-1]] = "a time"
    for path in (used := chosen.parts if chosen else set()):
        remarks.left_out.pop(path, None)
    if chosen is None:
        _explain_none(table, remarks)
        return None
    remarks.facts["Time"] = f"{' and '.join(chosen.paths)}, {_spelling(chosen, choices)}"
    least = _worth(table, chosen, finest) - 5
    rivals = [one.paths for one in clocks if _worth(table, one, finest) > max(least, 0) and not one.parts & used]
    if rivals and not choices.time:
        remarks.notes.append(
            f"The time could be {chosen.paths[-1]} or {listing([paths[-1] for paths in rivals])}. The first was taken"
            f" for when the sensor measured; otherwise give {flag('time', *rivals[0])}."
        )
    if chosen.rival:
        text = chosen.column.values[-1]
        one, other = (format_time(read_time(text, -1, "auto", each)[0])[:10] for each in (chosen.pattern, chosen.rival))
        remarks.warnings.append(
            f"The time {shown(text)} could be on {one} or on {other}. The first was taken; otherwise give"
            f" {flag('time-format', chosen.rival)}."
        )
    if (lacking := 1 - len(chosen.column.rows) / table.rows) >= 0.02:
        remarks.warnings.append(
            f"{lacking:.0%} of the messages have no {chosen.paths[-1]}, so Kafka's timestamp stands in."
        )
    return chosen


def times_of(table: Table, clock: Clock | None, choices: Choices) -> Ints:
    """Of each row."""
    times: Ints = table.stamps.copy()
    if clock:
        known = {value: _read(value, choices, clock.pattern) or 0 for value in clock.column.distinct}
        times[clock.column.rows] = [known[value] for value in clock.column.values]
    return times


def _across_shapes(table: Table, clocks: list[Clock], choices: Choices) -> list[Clock]:
    """With one in front that joins the best to those of the messages which lack it."""
    if choices.time:
        wanted = choices.time[-1].split(OR)
        alike = [one for path in wanted for one in clocks if one.paths == (path,)]
    else:
        alike = [
            one
            for one in clocks
            if len(one.paths) == 1 and says(leaf(one.paths[0]), TIME) and not says(one.paths[0], STANDING)
        ]
        alike = alike if alike and alike[0] is clocks[0] else []
    alike = [one for one in alike if one.pattern in (None, alike[0].pattern)]
    if not alike or (column := table.either([one.column for one in alike])) is alike[0].column:
        return clocks
    return [alike[0]._replace(column=column, paths=(column.path,)), *clocks]


def _split(table: Table) -> Iterator[tuple[tuple[str, str], Column]]:
    """A date and a time of day that stand apart, as one column."""
    texts = [column for column in table.columns.values() if type(column.values[0]) is str]
    days = [column for column in texts if re.fullmatch(r"\d{1,4}([-/.])\w{1,3}\1\d{2,4}", column.values[0])]
    for day, hour in product(days[:3], [column for column in texts if _CLOCK.fullmatch(column.values[0])][:3]):
        dates = dict(zip(day.rows, day.values, strict=True))
        joined = [f"{dates.get(row)} {value}" for row, value in zip(hour.rows, hour.values, strict=True)]
        yield (day.path, hour.path), Column(hour.path, hour.is_own, hour.rows, joined)


def _clock(table: Table, paths: tuple[str, ...], column: Column, choices: Choices) -> Clock | None:
    places = spaced(range(len(column.values)), _TRIED)
    values, stamps = [column.values[at] for at in places], table.stamps[[column.rows[at] for at in places]]
    fits = []
    is_sure = paths == choices.time or not column.numeric  # any number can be read as a time
    enough = 0.5 if says(leaf(paths[-1]), TIME) else 0.8
    for pattern in _patterns(values[len(values) // 2], choices):
        read = [_read(value, choices, pattern) for value in values]
        good = [at for at, time in enumerate(read) if time is not None and (is_sure or time in _PLAUSIBLE)]
        if len(good) >= enough * len(values):
            times = np.array([read[at] for at in good], np.int64)
            fits.append(Clock(column, paths, pattern, None, times, float(np.median(times - stamps[good]))))
    if not fits:
        return None
    # Day and month the wrong way round make a few days look like months.
    best, *others = sorted(fits, key=lambda one: (-len(one.tried), np.ptp(one.tried) // DAY, abs(one.lead) > DAY))
    rivals = [one for one in others if len(one.tried) == len(best.tried) and one.tried[-1] != best.tried[-1]]
    return best._replace(rival=rivals[0].pattern if rivals else None)


def _patterns(example: Any, choices: Choices) -> list[str | None]:
    """Those that may read values like this one. None is the usual spellings."""
    if choices.time_format:
        return [choices.time_format]
    text = str(example) if type(example) in (str, int) else ""
    if text.isdecimal() and type(example) is int:
        return (
            [_OTHERS[(14, 12, 8).index(len(text))]]
            if re.fullmatch(r"20[123]\d[01]\d{3}(\d{4}|\d{6})?", text)
            else [None]
        )
    if _read(example, choices, None) is not None or not re.search(r"\d\D+\w+\D+\d\d", text) or len(text) > 40:
        return [None]
    first = re.match(r"(.*?\d)((?:[T_]|,? )\d\d?[-:.]?\d\d(?:[-:.\d].*| .*|Z)?)?$", text.strip())
    if not first:
        return [pattern for pattern in _OTHERS if _read(text, choices, pattern) is not None]
    dates = [re.sub(r"\w", r"%\g<0>", date) for date in _DATES]
    clocks = [re.sub(r"\w", r"%\g<0>", clock) for clock in _CLOCKS]
    if first[2]:
        dates = [date for date in dates if _read(first[1], choices, date) is not None]
        joint = re.sub(r"\d.*", "", first[2])
        zones = "", "%z", " %z", " UTC", " GMT"
        dates = [f"{date}{joint}{clock}{zone}" for date, clock, zone in product(dates, clocks, zones)]
    return [pattern for pattern in (*dates, *_OTHERS[3:]) if _read(text, choices, pattern) is not None]


def _read(value: Any, choices: Choices, pattern: str | None) -> int | None:
    try:
        return read_time(value, -1, choices.time_unit, pattern)[0]
    except Unreadable:
        return None


def _worth(table: Table, clock: Clock, finest: int) -> float:
    """Above zero if it could be the time of the readings."""
    name, column = leaf(clock.paths[-1]), clock.column
    is_named = says(name, TIME) or (column.path != name and says(column.path.split(".")[-2], TIME))
    if says(name, STANDING) or len(column.rows) < table.rows / 10:
        return 0
    if column.numeric and not is_named:  # then only its size speaks for it, which an id or a counter may have too
        is_rising = len(clock.tried) < 3 or np.mean(np.diff(clock.tried) > 0) > 0.5 or abs(clock.lead) < DAY
        if says(name, QUANTITY) or column.label or not is_rising:
            return 0
    hints = 2 * is_named + says(name, MEASURED) - 2 * says(name, HANDLED) + column.is_own + (not column.numeric) / 2
    hints -= 3 * (column.path in ("ts_ms", "ts_us", "ts_ns", "source.ts_ms") and "op" in table.columns)  # Debezium's
    is_coarse = len(column.distinct) < finest / 1000 + (finest > 20)
    is_scattered = np.ptp(np.quantile(clock.tried, [0.2, 0.8])) > 10 * _YEAR  # as a radio's free-running counter is
    if is_scattered and column.numeric and len(clock.tried) > 20 and np.mean(np.diff(clock.tried) > 0) < 0.7:
        return 0
    return float(10 + hints + 4 * round(len(column.rows) / table.rows, 1) - 6 * is_coarse)


def _spelling(clock: Clock, choices: Choices) -> str:
    example = clock.column.values[-1]
    if clock.pattern:
        return f"written as {clock.pattern}"
    if type(example) is Instant:
        return "a time by its schema"
    if np.isnan(number := clock.column.numbers[-1]) or (type(example) is str and re.fullmatch(r"20\d{6,12}", example)):
        return f"written as {example}"
    return f"in {_UNITS[int(nanoseconds_per_unit(np.array([number]), choices.time_unit)[0])]} since the epoch"


def _why_not(table: Table, path: str) -> str:
    if path not in table.columns:
        return f"the messages have no {path} for --time: choose from {listing(table.columns, 20)}"
    return (
        f"{path} holds {shown(table.columns[path].values[-1])}, which is not a time: give --time-format or --time-unit"
    )


def _explain_none(table: Table, remarks: Remarks) -> None:
    remarks.facts["Time"] = "Kafka's timestamp, since the messages have no time"
    for path, column in table.columns.items():
        if says(leaf(path), TIME - {"t", "at"}) and not says(leaf(path), STANDING) and leaf(path).count("_") == 0:
            remarks.left_out[path] = NO_DATE
            mend = "--time-unit if it counts from 1970" if column.numeric else "--time-format"
            remarks.warnings.append(
                f"{path} holds {shown(column.values[-1])}, which is no date, so Kafka's timestamp is used. To use it"
                f" all the same, give {flag('time', path)}, with {mend}."
            )
            return
    remarks.notes.append(
        "No time was found in the messages, so Kafka's timestamp is used. If they have one, give --time PATH."
    )
