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
    families: defaultdict[tuple[str, str], list[tuple[Track, Cadence | None]]] = defaultdict(list)
    for track in tracks:
        gaps = np.diff(track.time[track.recent])
        cadence = _clocked(gaps, track.value[track.recent], says(" ".join(track.series), SWITCH), span)
        if any(map(is_named, track.series)):
            cadence = _NO_CLOCK
        elif cadence is _NO_CLOCK and choices.on_change is not None:
            cadence = _cadence(gaps, float(np.median(gaps))) if len(gaps) else None
        families[family(track.series.sensor), track.series.field].append((track, cadence))

    found: dict[Series, Cadence] = {}
    changing: defaultdict[str, list[Track]] = defaultdict(list)
    for (pattern, _), members in families.items():
        # A quiet valve is like the other valves, and so is one whose changes chanced to be evenly spread.
        judged = [cadence is _NO_CLOCK for track, cadence in members if cadence is _NO_CLOCK or len(track.recent) > 3]
        most_change = choices.on_change is None and sum(judged) >= max(len(judged) / 2, 1)
        for track, cadence in members:
            if cadence is _NO_CLOCK or (most_change and not _is_strict(np.diff(track.time[track.recent]), 3)):
                changing[pattern].append(track)
            elif cadence:
                found[track.series] = cadence
    for siblings in changing.values():
        found |= dict.fromkeys((track.series for track in siblings), _held(siblings, end))
    return found


def _typical(gaps: Ints) -> float:
    """The lower median, since readings go missing more often than they double."""
    return float(np.sort(gaps)[(len(gaps) - 1) // 2])


def _is_strict(gaps: Ints, fewest: int) -> bool:
    return len(gaps) >= fewest and bool((np.abs(gaps / _typical(gaps) - 1) <= 0.1).mean() >= 0.8)


def _clocked(gaps: Ints, values: Floats, is_switch: bool, span: int) -> Cadence | None:
    """None if there is no telling. The topic was watched for `span`."""
    if len(gaps) < 2 and is_switch and span > 3 * gaps.sum():
        return _NO_CLOCK
    if not len(gaps):
        return None
    if (typical := _typical(gaps)) < SHORTEST or _is_strict(gaps, 1):
        return _cadence(gaps, typical)
    # A sensor on a clock repeats its value now and then, if it has few.
    counts = np.unique(values, return_counts=True)[1]
    expected, repeats = (counts * (counts - 1)).sum() / len(values), (np.diff(values) == 0).sum()
    if expected >= max(len(gaps) / 6, 1 if is_switch or len(counts) == 2 else 2) and repeats <= expected / 5:
        return _NO_CLOCK
    if (np.abs(gaps / typical - 1) <= (0.2 if is_switch else 0.4)).mean() >= 0.85:
        return _cadence(gaps, typical)
    # With readings missing, the intervals are whole steps, and one step is the commonest.
    for step, near, share in (typical, 0.3, 0.6), (float(np.quantile(gaps, 0.2, method="lower")), 0.2, 0.35):
        whole = np.maximum((gaps / step).round(), 1)
        fits = np.abs(gaps / step - whole) <= near
        if fits.mean() >= 0.9 and (single := (fits & (whole == 1)).mean()) >= (0.7 if is_switch else share):
            return _cadence(gaps, step)._replace(has_gaps=bool(len(gaps) >= _SURE and single < 0.8))
    return _NO_CLOCK if len(gaps) >= 4 or is_switch else None


def _cadence(gaps: Ints, typical: float) -> Cadence:
    alike = gaps[(gaps >= 0.5 * typical) & (gaps <= 1.5 * typical)]
    pace = float(alike.mean()) if len(alike) else typical
    if not SHORTEST * 0.97 <= pace <= LONGEST * 1.05:
        return Cadence(int(float(f"{pace:.2g}")))
    return Cadence(round_step(pace, 3 * float(alike.std()) / len(alike) ** 0.5 if len(alike) > 1 else 0.0))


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
