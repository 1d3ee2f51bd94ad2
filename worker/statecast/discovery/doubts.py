"""What in a decoded sample suggests that it was misread, or that a worker will surprise its owner."""

import time
from datetime import timedelta

import numpy as np

from statecast.config.messages import TIMESTAMP
from statecast.discovery.cadence import HOUR, MINUTE, Cadence
from statecast.discovery.choices import Choices, Remarks, flag, listing, short
from statecast.discovery.documents import WITH_PATHS
from statecast.discovery.layout import Layout
from statecast.discovery.sample import Sampler
from statecast.discovery.times import NO_DATE
from statecast.discovery.tracks import Tally, Track
from statecast_models.core.clock import DAY, SECOND, format_time
from statecast_models.core.durations import format_duration
from statecast_models.core.errors import InputError
from statecast_models.core.readings import Series

_AT_ONCE = 10_000  # microseconds between messages that were loaded, not measured
_LONG_BACKLOG, _MANY_SERIES = 5_000_000, 10_000
_EARLIEST = 30 * 365 * DAY  # .NET's ticks, read as nanoseconds, fall in 1990
_TRIED = 2_000  # series


def check_times(tracks: list[Track], layout: Layout, are_local: bool, choices: Choices, remarks: Remarks) -> None:
    tracks = tracks[:: len(tracks) // _TRIED + 1]
    times, stamps = (np.concatenate([getattr(track, of) for track in tracks]) for of in ("time", "stamp"))
    gaps = np.concatenate([np.diff(np.sort(track.time)) for track in tracks])
    has_paths = layout.format in WITH_PATHS
    is_stamped = layout.is_stamped if has_paths else bool((times == stamps).all() and not (times % SECOND == 0).all())
    if is_stamped and len(gaps) >= 4 and np.median(gaps) < _AT_ONCE:
        mend = f"give --time PATH, or {flag('time', TIMESTAMP)} to use them all the same"
        lack = "no time"
        if path := next((path for path, why in remarks.left_out.items() if why == NO_DATE), None):
            lack = f"no time that can be read ({short(path)} is no date in a known spelling)"
            mend = (
                f"give {flag('time', path)} with --time-format or --time-unit, or {flag('time', TIMESTAMP)} to use them"
            )
        fact = (
            f"the messages of {choices.topic} have {lack}, and Kafka's timestamps of one sensor are"
            f" {np.median(gaps) / 1000:g} ms apart, as if they were loaded at once"
        )
        if has_paths:
            raise InputError(f"{fact}: {mend}")
        remarks.warnings.append(f"T{fact[1:]}. If so, have the sender write each reading's time.")
    elif len(gaps) >= 10 and (same := sum(map(_clashes, tracks)) / len(times)) > 0.1:
        mend = (
            "If they are of different sensors, give --sensor with every path that tells them apart, and a | after any"
            " that only some have."
            if has_paths
            else ""
        )
        mend += (
            " If a sensor reports faster than its times can show, give it a `step` and an `aggregate` in the config."
        )
        remarks.warnings.append(
            f"{same:.0%} of the readings have the time of another in their series but another value, and are"
            f" skipped. {mend.strip()}"
        )
    remarks.facts.setdefault(
        "Time", "Kafka's timestamp, since the messages have no time" if is_stamped else "in the message"
    )
    if are_local and not choices.timezone:
        lead = int(np.median(times - stamps))
        offset = round(lead / (15 * MINUTE)) * 15 * MINUTE
        hint = ""
        if offset and abs(offset) <= 14 * HOUR and abs(lead - offset) < 5 * MINUTE:
            apart = format_duration(timedelta(microseconds=abs(offset)))
            side = "ahead of" if offset > 0 else "behind"
            hint = f" They are {apart} {side} Kafka's timestamps, so they seem to be local."
        remarks.warnings.append(
            f"The times have no offset, and were read as UTC.{hint} If they are local, give the time zone, as in"
            " --timezone Europe/Berlin."
        )
    middles = {track.series.sensor: int(np.median(track.time)) for track in tracks}
    if odd := {name: at for name, at in middles.items() if not _EARLIEST < at < time.time() * SECOND + DAY}:
        mend = f", or {flag('time', TIMESTAMP)} for Kafka's timestamp" * has_paths
        remarks.warnings.append(
            f"The readings of {listing(odd, 3)} are dated about {format_time(next(iter(odd.values())))[:10]}."
            f" If that is wrong, set the sender's clock, or give --time-unit{mend}."
        )


def _clashes(track: Track) -> int:
    order = np.argsort(track.time, kind="stable")
    return int(((np.diff(track.time[order]) == 0) & (np.diff(track.value[order]) != 0)).sum())


def remark_on_sample(
    sampler: Sampler,
    tally: Tally,
    tracks: list[Track],
    cadences: dict[Series, Cadence],
    choices: Choices,
    remarks: Remarks,
) -> None:
    for reason, times in tally.reasons.most_common(3):
        remarks.warnings.append(
            f"{times:,} of the latest {tally.messages:,} messages would be dead letters, {reason}, such as"
            f" {tally.examples[reason]}"
        )
    if sampler.blocked:
        remarks.warnings.append(
            f"A producer has a transaction open on {min(sampler.blocked)}. What follows it was not read."
        )
    clocked = {series.sensor for series, cadence in cadences.items() if not cadence.hold}
    held = dict.fromkeys(
        f"{field} of {sensor}" if sensor in clocked else sensor
        for (sensor, field), cadence in cadences.items()
        if cadence.hold
    )
    if held and choices.on_change is None:
        remarks.notes.append(
            f"{listing(held, 3)}: no regular step was seen, so the last value is taken to stand until the next"
            f" change. If readings only go missing, give {flag('on-change', '')}, or name with that flag the"
            " sensors that do report on change."
        )
    if unsure := dict.fromkeys(track.series.sensor for track in tracks if track.series not in cadences):
        more = f", or look further with --sample {choices.messages * 10}" if sampler.unread else ""
        remarks.notes.append(
            f"{listing(unsure, 3)}: too few readings to tell a step. A worker finds it from the first five. Name a"
            f" sensor that reports only on change with --on-change{more}."
        )
    if len(tracks) >= _MANY_SERIES:
        remarks.notes.append(
            f"Each of the {len(tracks):,} series costs memory. To forecast fewer, give --fields or --measurements."
        )
    if sampler.offsets >= _LONG_BACKLOG:
        remarks.notes.append(
            "A worker first forecasts all of the topic's past, from which it learns. To start cold at the present, set"
            " input.start: latest."
        )
