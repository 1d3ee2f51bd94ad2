"""The entries of `models` that give some series a treatment of their own, in as few patterns as will do."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from statecast.config.model import MAX_ENTRIES
from statecast.config.selector import MAX_NAMES, MAX_PATTERNS, Names
from statecast.discovery.cadence import MINUTE, Cadence
from statecast.discovery.choices import Remarks, listing
from statecast.discovery.order import duration
from statecast.discovery.words import family
from statecast_models.core.clock import SECOND
from statecast_models.core.readings import Series
from statecast_models.series.pace import LONGEST, SHORTEST

_FAST = SECOND  # up to which the default horizon is under half a minute


class Entry(NamedTuple):
    why: str
    keys: dict[str, Any]
    is_suggestion: bool = False


@dataclass(frozen=True)
class Models:
    counters: list[str]  # for `model`
    entries: list[Entry]


class _Treatment(NamedTuple):
    step: int = 0
    holds: bool = False
    aggregates: bool = False
    is_odd_counter: bool = False  # its field is no counter in other sensors


def treatment_of(cadence: Cadence | None) -> _Treatment:
    if cadence and cadence.step < SHORTEST:
        return _Treatment(SECOND, aggregates=True)
    return (
        _Treatment(cadence.step, bool(cadence.hold)) if cadence and (cadence.hold or cadence.has_gaps) else _Treatment()
    )


def plan_models(
    everything: list[Series], cadences: dict[Series, Cadence], counters: set[Series], remarks: Remarks
) -> Models:
    levels = {series.field for series in everything if series not in counters}
    groups: defaultdict[_Treatment, list[Series]] = defaultdict(list)
    for series in everything:
        is_odd = series in counters and series.field in levels
        groups[treatment_of(cadences.get(series))._replace(is_odd_counter=is_odd)].append(series)
    usual = groups.pop(_Treatment(), [])
    # A series that showed nothing may go where its like do.
    shared = {series.field for series in counters}
    known = [one for one in everything if one in cadences or one.field in shared]
    entries = []
    for treatment, members in sorted(groups.items()):
        keys: dict[str, Any] = {"step": duration(treatment.step)} if treatment.step else {}
        why = "These count up, and their rate is forecast"
        if treatment.holds:
            keys["hold"] = duration(max(cadences[series].hold for series in members))
            why = "These report only on change, so their last value stands until `hold` runs out"
        elif treatment.aggregates:
            keys["aggregate"], why = "mean", f"These report faster than the shortest step, {duration(SHORTEST)}"
        elif treatment.step:
            why = "These miss many readings, so their step is given"
        entries += [
            Entry(why, selector | keys | _counters(some, counters)) for selector, some in _selectors(members, known)
        ]
    if len(entries) > MAX_ENTRIES:
        remarks.warnings.append(f"Only {MAX_ENTRIES} of {len(entries)} entries fit in `models`: join some by hand.")
        del entries[MAX_ENTRIES:]
    if fast := [series for series in usual if series in cadences and cadences[series].step <= _FAST]:
        why, keys = "For a longer view of these fast sensors", {"step": duration(MINUTE), "aggregate": "mean"}
        entries += [
            Entry(why, selector | keys | _counters(some, counters), True) for selector, some in _selectors(fast, known)
        ][:3]
        step = min(cadences[series].step for series in fast)
        remarks.notes.append(
            f"{_sensors(fast)}: at a step of {duration(step)}, 24 steps look only {duration(24 * step)} ahead. A"
            " coarser step with an aggregate sees further for less: the config has"
            " `step: 1min, aggregate: mean`, in a comment."
        )
    if slow := [series for series in usual if series in cadences and cadences[series].step > 1.5 * LONGEST]:
        remarks.warnings.append(
            f"{_sensors(slow)}: the pretrained network serves no step longer than a week, so use `statecast train`."
        )
    return Models(sorted({series.field for series in usual if series in counters}), entries)


def _sensors(some: list[Series]) -> str:
    return listing(dict.fromkeys(series.sensor for series in some), 3)


def _counters(some: list[Series], counters: set[Series]) -> dict[str, list[str]]:
    fields = sorted({series.field for series in some if series in counters})
    return {"counters": fields} if fields else {}


def _selectors(members: list[Series], known: list[Series]) -> Iterator[tuple[dict[str, list[str]], list[Series]]]:
    """`sensors` and `fields` that take these series and no other that is known, with the series that each takes."""
    own, sensors, fields = set(members), {one.sensor for one in members}, {one.field for one in members}
    others = [series for series in known if series not in own]
    if not any(series.sensor in sensors for series in others):
        yield {"sensors": _patterns(sensors, {series.sensor for series in others})}, members
        return
    rivals = {series.sensor for series in others if series.field in fields}
    if not rivals or (rivals.isdisjoint(sensors) or len(fields) == 1):
        selector = {"sensors": _patterns(sensors, rivals)} if rivals else {}
        yield selector | {"fields": sorted(map(_exactly, fields))[:MAX_NAMES]}, members
        return
    for field in sorted(fields):
        yield from _selectors([series for series in members if series.field == field], known)


def _patterns(sensors: set[str], rivals: set[str]) -> list[str]:
    families = defaultdict(list)
    for sensor in sorted(sensors):
        families[family(sensor)].append(sensor)
    patterns: list[str] = []
    for number, (pattern, members) in enumerate(families.items()):
        names = Names([pattern]) if number < MAX_PATTERNS / 2 and "*" in pattern else None
        patterns += [pattern] if names and not any(rival in names for rival in rivals) else map(_exactly, members)
    return patterns[:MAX_NAMES]


def _exactly(name: str) -> str:
    return name.replace("[", "[[]").replace("*", "[*]") if "*" in name else name
