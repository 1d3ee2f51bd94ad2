"""Holding each entry of the config against the latest readings: what it takes, and the names that match nothing."""

import difflib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import timedelta

import numpy as np

from statecast.config import Config
from statecast.config.model import InputRef, ModelEntry, ModelSettings
from statecast.config.selector import Names
from statecast.operations.check.findings import Finding
from statecast.recovery.model import Models
from statecast_models.core.durations import MICROSECOND, format_duration
from statecast_models.core.errors import InputError
from statecast_models.core.readings import Readings, Series
from statecast_models.kinds.pretrained.spec import explain_cut
from statecast_models.serving.model import Model
from statecast_models.training.step import infer_step

Reading = tuple[int, Series, float]
_LISTED, _COMPARED = 10, 2_000  # names


def check_entries(
    config: Config, models: Models, seen: Collection[Series], readings: list[Reading]
) -> Iterator[Finding]:
    """`readings` are those to be forecast, in time order. `seen` has their series, and the inputs among them."""
    own: defaultdict[int, list[Reading]] = defaultdict(list)
    places = {series: config.entry_of(*series) for series in {series for _, series, _ in readings}}
    for reading in readings:
        own[places[reading[1]]].append(reading)
    rows = []
    for place, (entry, model) in enumerate(zip(config.entries, models.of_entry, strict=True)):
        name, series = config.entry_name(place), sorted({one for _, one, _ in own[place]})
        example = f"{series[0].field} of {series[0].sensor}" if series else ""
        rows.append((name, model.fingerprint, f"{len(series):,}", example))
        if entry.holidays and "timezone" not in entry.model_fields_set:
            yield Finding("warning", f"{name}: holidays begin at midnight in UTC: set {name}.timezone")
        if series:
            yield from _names(name, entry, series)
            yield from _own_inputs(name, config, entry.sources_of(model.inputs), series, seen)
            yield from _fit(name, entry, model, series, own[place])
            yield from _silences(config, model, series)
        elif isinstance(entry, ModelEntry):
            yield Finding("warning", f"{name} takes none of those series: {_why_idle(config, entry, places)}")
    if config.models:
        yield Finding(
            "ok", "each of those series has its entry", table=(("entry", "model", "series", "such as"), *rows)
        )


def missing_input(name: str, source: InputRef, sensors: Collection[str], seen: Collection[Series]) -> Iterator[Finding]:
    """Of an input that one of these sensors should report."""
    if not (fields := {one.field for one in seen if one.sensor in sensors}):
        hint = suggestion(min(sensors), {one.sensor for one in seen}, "sensors")
        yield Finding("warning", f"{name}: the input {source.name!r} has no reading of {min(sensors)!r}{hint}")
    elif source.field not in fields:
        text = f"{name}: the input {source.field!r} matches no field of {min(sensors)!r}"
        yield Finding("warning", text + suggestion(source.field, fields, "fields"))


def suggestion(wrong: str, names: Iterable[str], noun: str) -> str:
    known = sorted(names)
    close = difflib.get_close_matches(wrong[:100], [name[:100] for name in known[:_COMPARED]], 1)
    more = f" and {len(known) - _LISTED:,} more" if len(known) > _LISTED else ""
    listed = f"the {noun} are {', '.join(map(repr, known[:_LISTED]))}{more}" if known else f"there are no {noun}"
    return f". Did you mean {close[0]!r}? Otherwise {listed}" if close else f"; {listed}"


def unmatched(patterns: Iterable[str], names: Collection[str]) -> list[str]:
    return [one for one in patterns if one not in names and not any(map(Names([one]).__contains__, names))]


def _why_idle(config: Config, entry: ModelEntry, places: dict[Series, int]) -> str:
    if taken := [series for series in places if entry.takes(*series)]:
        first = config.entry_name(places[min(taken)])
        return f"{first} comes first and takes {min(taken).field!r} of {min(taken).sensor!r}, so put this one above it"
    if fields := {one.field for one in places if entry.takes_sensor(one.sensor)}:
        return f"its sensors have no field {entry.fields[0]!r}{suggestion(entry.fields[0], fields, 'fields')}"
    hint = suggestion(entry.sensors[0], {one.sensor for one in places}, "sensors")
    return f"no sensor matches {entry.sensors[0]!r}{hint}"


def _names(name: str, entry: ModelSettings, series: list[Series]) -> Iterator[Finding]:
    """A long list of sensors is left alone, since the latest messages need not hold every one."""
    fields = {one.field for one in series}
    wrong = {key: [one for one in getattr(entry, key) if one not in fields] for key in ("counters", "bounds")}
    if isinstance(entry, ModelEntry):
        wrong["fields"] = unmatched(entry.fields[:_COMPARED], fields)
    for key, names in wrong.items():
        for one in names[:_LISTED]:
            text = f"{name}.{key} names {one!r}, which none of its series has"
            yield Finding("warning", text + suggestion(one, fields, "fields that it takes"))


def _own_inputs(
    name: str, config: Config, sources: Iterable[InputRef], series: list[Series], seen: Collection[Series]
) -> Iterator[Finding]:
    for source in sources:
        if source.source(config.input) is config.input:
            yield from missing_input(name, source, {source.sensor or one.sensor for one in series}, seen)


def _silences(config: Config, model: Model, series: list[Series]) -> Iterator[Finding]:
    """`serve` hears a sensor only by its forecasts."""
    grid, lateness = model.spec.grid, config.input.lateness
    waits = {"its aggregate": grid.step} if grid.aggregate and grid.step else {}
    waits |= {"input.lateness": lateness} if isinstance(lateness, timedelta) else {}
    gap = sum(waits.values(), timedelta())
    for watch in config.watches:
        if watch.silent_for and watch.silent_for <= gap and (some := [one for one in series if watch.takes(*one)]):
            yield Finding(
                "warning",
                f"the watch {watch.name!r} may fire while {some[0].sensor!r} reports, whose forecasts can be"
                f" {format_duration(gap)} apart by {' and '.join(waits)}: raise its silent_for",
            )


def _fit(
    name: str, entry: ModelSettings, model: Model, series: list[Series], readings: list[Reading]
) -> Iterator[Finding]:
    grid, whose = model.spec.grid, "the model" if name == "model" else f"the model of {name}"
    if lacking := [field for field in model.spec.wiring.fields if field not in {one.field for one in series}]:
        yield Finding("problem", f"{whose} takes the field {lacking[0]!r}, which its series do not have")
    elif model.trained.series and not model.has_state(series).any():
        known = model.trained.series[0].sensor
        yield Finding("warning", f"{whose} knows none of its series, so each starts cold; it has {known!r}")

    if not (pace := _pace(series, readings)):
        return
    if not grid.step:
        yield from (Finding("warning", f"{name}: {text}") for text in explain_cut(model.spec, [pace // MICROSECOND]))
        return
    denser, sparser = "train with --aggregate", "train on readings like these"
    if not entry.path:
        denser = f"set {name}.aggregate, or leave out {name}.step"
        sparser = f"leave out {name}.step, or set {name}.hold if they report only on change"
    whose = "the model's" if name == "model" else f"for {name} the"
    fact = f"readings come every {format_duration(pace)}, but {whose} step is {format_duration(grid.step)}"
    if pace * 1.5 <= grid.step and not (grid.aggregate or entry.hold):
        yield Finding("warning", f"{fact}, so all but the first of a step are skipped: {denser}")
    elif pace >= grid.step * 1.5 and not entry.hold:
        yield Finding("warning", f"{fact}, so it steps through gaps: {sparser}")


def _pace(series: list[Series], readings: list[Reading]) -> timedelta | None:
    numbers = {one: number for number, one in enumerate(series)}
    times, names, values = zip(*readings, strict=True)
    with suppress(InputError):  # no series has two readings
        return infer_step(
            Readings(series, np.array([numbers[one] for one in names]), np.array(times), np.array(values))
        )
    return None
