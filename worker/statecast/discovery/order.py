"""Whether a topic needs the ordering stage: for its keys, or for readings that come late."""

from dataclasses import dataclass
from datetime import timedelta
from math import ceil

import numpy as np

from statecast.config.messages import MAX_LATE_STEPS
from statecast.discovery.cadence import Cadence
from statecast.discovery.choices import Remarks, listing
from statecast.discovery.tracks import Track
from statecast.kafka.client import Topic
from statecast_models.core.arrays import Ints
from statecast_models.core.clock import DAY, SECOND
from statecast_models.core.durations import MICROSECOND, format_duration
from statecast_models.core.readings import Series
from statecast_models.series.pace import ROUND

_NEGLIGIBLE = 0.001  # of the readings
_FEW_STEPS = 10
_WILD_STEPS = 10


@dataclass(frozen=True)
class Order:
    rekey: str | None  # the reason
    lateness: int | str | None
    why_late: str = ""


def duration(microseconds: int) -> str:
    return format_duration(timedelta(microseconds=int(microseconds)))


def find_order(topic: Topic, tracks: list[Track], cadences: dict[Series, Cadence], remarks: Remarks) -> Order:
    rekey = _why_rekey(topic, tracks)
    kept = "one partition, so they do not matter" if topic.partitions == 1 else "keep each sensor on one partition"
    remarks.facts["Keys"] = f"{rekey}, so the worker regroups the readings by sensor" if rekey else kept
    delays, steps, sensors = [], [], set()
    for track in tracks:
        cadence = cadences.get(track.series)
        if not (cadence and cadence.hold) and len(late := _delays(track, cadence.step if cadence else 0)):
            delays.append(late)
            steps.append(late / cadence.step if cadence else np.full(len(late), np.nan))
            sensors.add(track.series.sensor)
    if not delays:
        remarks.facts["Order"] = "no reading came late"
        return Order(rekey, None)
    delay, step = np.concatenate(delays), np.concatenate(steps)
    share = len(delay) / sum(int(track.is_whole.sum()) for track in tracks)
    in_steps = step[~np.isnan(step)]
    if len(in_steps) >= len(step) / 2 and (most := _most(in_steps)) <= _FEW_STEPS:
        whole = max(1, ceil(most - 0.3))
        lateness: int | str = min(whole + 1 + whole // 4, MAX_LATE_STEPS)
        by, beyond = f"{whole} step{'s' * (whole > 1)}", int((in_steps > most).sum())
    else:
        most = _most(delay)
        lateness, by, beyond = duration(_round_up(1.25 * most)), duration(_round_up(most)), int((delay > most).sum())
    fact = f"{f'{share:.1%}' if share >= 0.001 else f'{len(delay):,}'} of the readings came late, by up to {by}"
    if beyond:
        remarks.warnings.append(
            f"{beyond:,} readings came far later than the others. Such ones are counted and dropped."
        )
    if share < _NEGLIGIBLE and not rekey and not any(cadence.hold for cadence in cadences.values()):
        remarks.facts["Order"] = fact
        remarks.notes.append(
            f"The few late readings, of {listing(sorted(sensors), 3)}, are dropped. To wait for them, at twice the"
            f" cost, set input.lateness: {lateness}."
        )
        return Order(rekey, None)
    remarks.facts["Order"] = f"{fact}, so the worker waits for them"
    return Order(rekey, lateness, fact)


def _why_rekey(topic: Topic, tracks: list[Track]) -> str | None:
    if "compact" in topic.config.get("cleanup.policy", ""):
        return "the topic is compacted and cannot be replayed"
    if topic.partitions == 1:
        return None
    if all((track.key < 0).all() for track in tracks):
        return "the messages have none"
    for track in tracks:
        if np.ptp(track.partition):
            return f"{listing([track.series.sensor])} is on {len(np.unique(track.partition))} partitions"
    if any((track.key < 0).any() for track in tracks):
        return "some messages have none"
    changing = next((track.series.sensor for track in tracks if np.ptp(track.key)), None)
    return changing and f"{listing([changing])} has several"


def _delays(track: Track, step: int) -> Ints:
    """How far each late reading is behind the newest before it. A copy is not late, nor one after a wild time."""
    time, partition, turn = (column[track.is_whole] for column in (track.time, track.partition, track.turn))
    if (np.diff(time) >= 0).all():
        return time[:0]
    newest = time.copy()  # between partitions, the stage settles a tie of timestamps by the readings' own times
    for number in np.unique(partition):
        newest[partition == number] = np.maximum.accumulate(time[partition == number])
    time = time[np.lexsort((newest, turn))]
    time = time[np.sort(np.unique(time, return_index=True)[1])]
    far = _WILD_STEPS * (step or DAY)
    # The median of its neighbours stays true through a few wild times in a row.
    around = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(time, 3, "reflect"), 7), axis=1)
    is_out_of_step = np.append(np.minimum.accumulate(time[::-1])[::-1][1:] < time[:-1], False)
    time = time[~((time > around + far) & is_out_of_step) & (time > around - max(1000 * step, 30 * DAY))]
    delays: Ints = np.maximum.accumulate(time) - time
    return delays[delays > 0]


def _most(delays: np.ndarray) -> float:
    """The longest, of those that are not far beyond all the rest."""
    return float(delays[delays <= 10 * np.quantile(delays, 0.9, method="lower")].max())


def _round_up(microseconds: float) -> int:
    fits = ROUND[(microseconds <= ROUND) & (ROUND >= SECOND // 10)]
    return int(fits[0]) if len(fits) else min(ceil(microseconds / DAY) * DAY, timedelta(days=3650) // MICROSECOND)
