"""How a series reports: on a clock of its own, or only when it changes."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from statecast.discovery.choices import Choices
from statecast.discovery.tracks import Track
from statecast.discovery.words import SWITCH, family, says
from statecast.formats.input.values import matcher
from statecast_models.core.arrays import Floats, Ints
from statecast_models.core.clock import DAY, SECOND
from statecast_models.core.readings import Series
from statecast_models.series.pace import LONGEST, SHORTEST, round_step

MINUTE, HOUR = 60 * SECOND, 3600 * SECOND
_HELD_STEPS = np.array([SECOND * n for n in (1, 2, 5, 10, 15, 30)] + [MINUTE * n for n in (1, 2, 5, 10, 15)])
_HOLDS = np.array([HOUR, 6 * HOUR, DAY, 3 * DAY, 7 * DAY, 30 * DAY])
_SURE = 8  # intervals


class Cadence(NamedTuple):
    step: int  # microseconds
    hold: int = 0  # for a series that reports on change
    has_gaps: bool = False  # so many that a worker could take a multiple of the step from its first readings


_NO_CLOCK = Cadence(0)


def cadences_of(tracks: list[Track], choices: Choices) -> dict[Series, Cadence]:
    """A series with too few readings to tell is left out."""
    is_named = matcher(choices.on_change or ()) or (lambda _: False)
    lengths = [len(track.recent) for track in tracks]
    longest = tracks[int(np.argmax(lengths))]
    times = longest.time[longest.recent]
    end, span = (times[-2], times[-2] - times[1]) if len(times) > 20 else (0, 0)
    found: dict[Series, Cadence] = {}
    changing: defaultdict[str, list[Track]] = defaultdict(list)
    for track in tracks:
        gaps = np.diff(track.time[track.recent])
        cadence = _clocked(gaps, track.value[track.recent], says(" ".join(track.series), SWITCH), span)
        if any(map(is_named, track.series)):
            cadence = _NO_CLOCK
        elif cadence is _NO_CLOCK and choices.on_change is not None:
            cadence = _cadence(gaps, float(np.median(gaps))) if len(gaps) else None
        if cadence is _NO_CLOCK:
            changing[family(track.series.sensor)].append(track)
        elif cadence:
            found[track.series] = cadence
    for track in tracks if choices.on_change is None else ():  # a quiet valve is like the other valves
        siblings = changing.get(family(track.series.sensor), [])
        if len(track.recent) <= 3 and any(one.series.field == track.series.field for one in siblings[:50]):
            siblings.append(track)
    for siblings in changing.values():
        found |= dict.fromkeys((track.series for track in siblings), _held(siblings, end))
    return found


def _clocked(gaps: Ints, values: Floats, is_switch: bool, span: int) -> Cadence | None:
    """None if there is no telling. The topic was watched for `span`."""
    if len(gaps) < 2:
        if is_switch and span > 3 * gaps.sum():
            return _NO_CLOCK
        return _cadence(gaps, float(gaps[0])) if len(gaps) else None
    typical = float(np.partition(gaps, middle := (len(gaps) - 1) // 2)[middle])
    off = np.abs(gaps / typical - 1)
    if (off <= 0.1).mean() >= 0.8 or typical < SHORTEST:
        return _cadence(gaps, typical)
    # A sensor on a clock repeats its value now and then, if it has few.
    shares = np.unique(values, return_counts=True)[1] / len(values)
    expected, repeats = (shares**2).sum() * len(gaps), (np.diff(values) == 0).sum()
    if expected >= max(len(gaps) / 5, 1.2) and repeats <= expected / 5 and shares.max() > 1 / len(values):
        return _NO_CLOCK
    if (off <= 0.4).mean() >= (0.65 if len(gaps) >= _SURE else 0.75):
        is_strict = (off <= 0.1).mean() >= 0.5
        return _cadence(gaps, typical) if is_strict or not is_switch or repeats else _NO_CLOCK
    shortest = float(np.quantile(gaps, 0.2, method="lower"))
    steps = gaps / shortest
    if (np.abs(steps - 1) <= 0.2).mean() >= 0.35 and (
        np.abs(steps - steps.round()) <= 0.2 * np.sqrt(steps).clip(1, 1.5)
    ).mean() >= 0.9:
        return _cadence(gaps, shortest)._replace(has_gaps=len(gaps) >= _SURE)
    return _NO_CLOCK if len(gaps) >= 4 or is_switch else None


def _cadence(gaps: Ints, typical: float) -> Cadence:
    alike = gaps[(gaps >= 0.5 * typical) & (gaps <= 1.5 * typical)]
    pace = float(alike.mean()) if len(alike) else typical
    if not SHORTEST * 0.97 <= pace <= LONGEST * 1.05:
        return Cadence(int(float(f"{pace:.2g}")))
    return Cadence(round_step(pace, 2 * float(alike.std()) / len(alike) ** 0.5 if len(alike) > 1 else 0.0))


def _held(tracks: list[Track], end: int) -> Cadence:
    """A step that few changes share, and a hold that outlasts the longest silence well."""
    times = [track.time[track.recent] for track in tracks if len(track.recent)]
    gaps = np.concatenate([np.zeros(0, np.int64), *map(np.diff, times)])
    if len(gaps) < 2:
        return Cadence(5 * MINUTE, 7 * DAY)
    typical = np.median(gaps)
    most = np.clip(np.quantile(gaps, 0.03, method="lower"), typical / 50, typical / (4 if len(gaps) >= 30 else 12))
    silence = max(np.quantile(gaps, 0.999), *(end - own[-1] for own in times))
    step = _HELD_STEPS[max(np.searchsorted(_HELD_STEPS, most, "right") - 1, 0)]
    return Cadence(int(step), int(_HOLDS[min(np.searchsorted(_HOLDS, 3 * silence), len(_HOLDS) - 1)]))
