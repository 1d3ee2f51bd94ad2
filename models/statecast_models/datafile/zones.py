"""Which clock a table's local times are on: the one that it names, or else the user's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import available_timezones

import numpy as np

from statecast_models.core import clock
from statecast_models.core.arrays import Ints
from statecast_models.datafile import dates, names
from statecast_models.datafile.labels import read_labels
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.report import Report, quote
from statecast_models.datafile.table import Table

_HOURS = {
    -10: "HST", -9: "AKST", -8: "PST AKDT", -7: "MST PDT", -6: "CST MDT", -5: "EST CDT", -4: "EDT AST", -3: "ADT",
    0: "WET", 1: "CET MEZ BST WEST", 2: "EET CEST MESZ SAST", 3: "EEST MSK", 5.5: "IST", 8: "AWST SGT HKT",
    9: "JST KST", 9.5: "ACST", 10: "AEST", 10.5: "ACDT", 11: "AEDT", 12: "NZST", 13: "NZDT",
}  # fmt: skip
# Clocks that change in summer. In a header, Europe's winter names stand for the whole year.
_CHANGING = {
    "America/New_York": "EST/EDT EPT ET", "America/Chicago": "CST/CDT CPT", "America/Denver": "MST/MDT MPT",
    "America/Los_Angeles": "PST/PDT PPT", "America/Anchorage": "AKST/AKDT", "America/Halifax": "AST/ADT",
    "Europe/London": "GMT/BST", "Europe/Lisbon": "WET/WEST WET", "Europe/Brussels": "CET/CEST MEZ/MESZ CET MEZ",
    "Europe/Athens": "EET/EEST EET", "Australia/Sydney": "AEST/AEDT", "Pacific/Auckland": "NZST/NZDT",
}  # fmt: skip
_ZONES = {frozenset(name.split("/")): zone for zone, spellings in _CHANGING.items() for name in spellings.split()}
_OFFSET = re.compile(r"(?:(?:utc|gmt) ?([-+]) ?(\d\d?)(?::?(\d\d))?|(?<![^ (\[])([-+])(\d\d):?(\d\d))(?![\d.])", re.I)
_SPELLED = re.compile(
    r"(?<![A-Za-z] )(Eastern|Central|Mountain|Pacific)( European)?( Standard| Daylight| Summer| Prevailing)? Time"
)
_LABEL = re.compile(r"time ?zone|zeitzone|utc.offset|\btimes? (?:\w+ ){0,3}?(are|in)\b", re.I)


@dataclass(frozen=True)
class Clock:
    name: str
    offset: int | None = None  # in minutes, unless `name` is a zone's
    certain: bool = True

    @classmethod
    def fixed(cls, minutes: int, *, certain: bool = True) -> "Clock":
        return cls(f"UTC{written(minutes)}" if minutes else "UTC", minutes, certain)

    @property
    def zone(self) -> clock.Zone:
        if self.offset is None:
            return clock.zone(self.name)
        return clock.Zone(np.array([np.iinfo(np.int64).min]), np.array([self.offset * 60 * clock.SECOND]))


@dataclass(frozen=True)
class Clocks:
    each: list[Clock]
    codes: Ints  # [rows] into `each`


def written(minutes: int) -> str:
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"


@cache
def abbreviations(timezone: str) -> dict[str, int]:
    """Their offsets in minutes. One such as CST has several meanings, and the user's zone has the last word."""
    return {name: int(hours * 60) for hours, some in _HOURS.items() for name in some.split()} | _own(timezone)


@cache
def _own(timezone: str) -> dict[str, int]:
    moments = [datetime(2025, month, 15, tzinfo=clock.zone_info(timezone)) for month in (1, 7)]
    return {str(one.tzname()): (one.utcoffset() or timedelta()) // timedelta(minutes=1) for one in moments}


@cache
def _zone_names() -> frozenset[str]:
    return frozenset(available_timezones())


def named_in(text: str, timezone: str) -> Clock | None:
    """The clock in a text such as `Date Time, GMT-05:00` or `MTU (CET/CEST)`."""
    text = text[:200].replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")
    text = _SPELLED.sub(_initials, text)
    for name in re.findall(r"[A-Z]\w+/[\w/+-]+", text):
        if name in _zone_names():
            return Clock(name)
    if match := _OFFSET.search(text):
        sign, hours, minutes = match.groups("0")[:3] if match[1] else match.groups()[3:]
        if int(hours) <= 14 and int(minutes) < 60:
            return Clock.fixed(int(f"{sign}1") * (int(hours) * 60 + int(minutes)))
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*", text)
    known = abbreviations(timezone)
    # Among lower-case words, only the last is taken for a zone: `wet bulb time` names none.
    found = frozenset(word.upper() for word in words if word.isupper() or word is words[-1])
    found = frozenset(word for word in found if word in known or word == "GMT" or frozenset([word]) in _ZONES)
    if not found - {"UTC", "GMT"}:
        return Clock.fixed(0) if {"utc", "gmt"} & {word.lower() for word in words} else None
    own = _own(timezone)
    if found <= own.keys():  # a summer name alone is a clock that never went back
        is_summer = min(own[word] for word in found) > min(own.values())
        return Clock.fixed(own[min(found)]) if is_summer else Clock(timezone, certain=False)
    if found in _ZONES:
        return Clock(_ZONES[found], certain=False)
    return Clock.fixed(known[min(found)], certain=False) if len(found) == 1 and min(found) in known else None


def _initials(match: re.Match[str]) -> str:
    region, is_european, season = match[1][0], match[2], (match[3] or " Prevailing").strip()
    return f"{region}E{'S' * (season == 'Summer')}T" if is_european else f"{region}{season[0]}T"


def stated_above(rows: Sequence[Sequence[str]]) -> str | None:
    """What a title such as `Time zone: Europe/Oslo` says, or a small table with such a column."""
    for row, below in zip(rows, [*rows[1:], []], strict=False):
        for at, cell in enumerate(row[:50]):
            if match := _LABEL.search(cell[:200]):
                beneath = below[at : at + 1] if len(row) == len(below) > 2 else []
                for text in (*beneath, " ".join([cell[match.end() :], *row[at + 1 : at + 2]])):
                    if found := (named_in if match[1] else _of_cell)(text.strip(" :="), "UTC"):
                        return found.name
    return None


def _of_cell(text: str, timezone: str) -> Clock | None:
    """A zone, or a bare offset in hours or seconds."""
    if re.fullmatch(r"[-+]?(\d\d?(\.\d+)?|[1-9]\d{1,2}00)", text) and not re.fullmatch(r"[-+]1[0-4]00", text):
        minutes = float(text) * 60 if abs(float(text)) <= 14 else float(text) / 60
        return Clock.fixed(int(minutes)) if minutes % 15 == 0 and abs(minutes) <= 14 * 60 else None
    known = abbreviations(timezone)
    return Clock.fixed(known[text]) if text in known else named_in(text, timezone)


def zone_column(table: Table) -> str | None:
    for name in table.columns:
        if names.is_named(name, names.ZONE):
            labels = read_labels(table.frame, [name]).names
            if 0 < len(labels) < 1000 and all(_of_cell(label, "UTC") for label in labels):
                return name
    return None


def find_clocks(table: Table, columns: Sequence[str], options: DataOptions, report: Report) -> Clocks:
    """An offset or a zone in the time's header is a fact. All else that a file says gives way to --timezone."""
    size, given = len(table.frame), options.timezone_is_given
    usual = Clock.fixed(0) if options.timezone == "UTC" else Clock(options.timezone)
    # An interval may name its zone once, at its end.
    first = str(table.frame[columns[-1]].iloc[0])
    ending = re.findall(r" \(?([A-Z/]{3,9})\)?$", first) if dates.interval_start(first) != first else []
    for place, name in [*(("the header", name) for name in columns), *(("the times", name) for name in ending)]:
        if (found := named_in(name, options.timezone)) and (found.certain or not given):
            moot = "; --timezone does not apply" if given and found.name != usual.name else ""
            flag = None if found.certain else "--timezone"
            report.note(f"Time zone: {found.name}, from {place} {quote(name)}{moot}", flag=flag)
            return Clocks([found], np.broadcast_to(0, size))
    if not given and (column := zone_column(table)):
        labels = read_labels(table.frame, [column])
        report.note(f"Time zone, from the column {quote(column)}", *labels.names, flag="--timezone")
        each = [_of_cell(label, options.timezone) or usual for label in labels.names]
        return Clocks([*each, usual], labels.codes % (len(each) + 1))

    stated = [None if given else source.zone for source in table.sources]
    clocks = {text: (text and named_in(text, "UTC")) or usual for text in stated}
    for text, own in clocks.items():
        origin = "from --timezone" if given else "by default" if usual.offset == 0 else "the model's"
        report.note(
            f"Time zone: {own.name}, {'from the lines around the header' if text else origin}",
            flag=None if given else "--timezone",
        )
    codes = [list(clocks).index(text) for text in stated]
    return Clocks(list(clocks.values()), np.repeat(codes, table.sizes) if any(codes) else np.broadcast_to(0, size))
