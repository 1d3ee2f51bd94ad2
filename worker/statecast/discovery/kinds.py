"""What a field's values show it to be: a measurement, a counter, or a label that is not worth a forecast."""

from collections import Counter, defaultdict
from fnmatch import fnmatchcase

import numpy as np

from statecast.discovery.choices import Choices, Remarks, flag, listing
from statecast.discovery.tracks import Track
from statecast.discovery.words import (
    COUNTER,
    GAUGE,
    QUANTITY,
    STANDING,
    TIME,
    VALUE,
    family,
    is_steady,
    label_of,
    says,
    subject,
    words,
)
from statecast.formats.input.values import matcher
from statecast_models.core.clock import DAY, SECOND
from statecast_models.core.readings import Series

_STILL = 12  # readings that make a constant
# A first sample of Telegraf is short, and most of these stand still in it.
_TELEGRAF_COUNTERS: dict[str, tuple[str, ...]] = {
    "cpu": ("time_*",),
    "diskio": ("reads", "writes", "*_bytes", "*_time", "merged_*"),
    "kernel": ("context_switches", "interrupts", "processes_forked", "disk_pages_*"),
    "net": ("bytes_*", "packets_*", "err_*", "drop_*"),
    "swap": ("in", "out"),
    **dict.fromkeys(("disk", "mem", "processes", "system"), ()),
}


def _by_field(tracks: list[Track]) -> dict[str, list[Track]]:
    fields = defaultdict(list)
    for track in tracks:
        fields[track.series.field].append(track)
    return fields


def find_labels(tracks: list[Track], are_declared: bool, choices: Choices, remarks: Remarks) -> dict[str, str]:
    """The fields to leave out, and why. Where fields `are_declared`, the sender has set them apart as measurements."""
    is_kept = matcher((*choices.keep, *choices.fields)) or (lambda _: False)
    fields = _by_field(tracks)
    changing = {track.series.sensor for track in tracks if np.ptp(track.value)}
    widths = Counter(track.series.sensor for track in tracks)
    labels, still = {}, []
    for name, own in fields.items() if not choices.values else ():
        if is_kept(name) or is_kept(name.rpartition(".")[2]):
            continue
        values = np.concatenate([track.value for track in own])
        is_constant = not any(np.ptp(track.value) for track in own)
        sensors = [track.series.sensor for track in own]
        is_accompanied = not changing.isdisjoint(sensors) and all(widths[sensor] > 1 for sensor in sensors)
        readings = max(len(track.in_time) for track in own)
        constant = f"always {values[0]:.10g}" if not np.ptp(values) else "constant for each sensor"
        if label := label_of(name, bool((values % 1 == 0).all())) or (is_accompanied and _running(name, own)):
            labels[name] = label
        elif is_constant and is_steady(name) and words(name)[-1] not in QUANTITY and is_accompanied:
            labels[name] = constant
        elif is_constant and readings >= _STILL:
            is_long = max(np.ptp(track.time) for track in own) >= DAY
            could_move = says(subject(name), QUANTITY | VALUE) or not values.any() or (are_declared and not is_long)
            if is_accompanied and not could_move:
                labels[name] = constant
            else:
                still.append(name)
    if len(labels) == len(fields):
        labels = {}
    if still:
        remarks.notes.append(
            f"{listing(still)} never changed in the sample, but may, and so {'is' if len(still) == 1 else 'are'}"
            " forecast. To leave a field out, list it in input.exclude_fields."
        )
    return labels


def _running(name: str, tracks: list[Track]) -> str | None:
    """A number that only tells of the message: its place in a sequence, or a time."""
    time, value = (np.concatenate([getattr(one, of)[one.in_time] for one in tracks]) for of in ("time", "value"))
    if says(subject(name), QUANTITY | VALUE) or len(time) < _STILL:
        return None
    if any(np.median(np.abs(value * unit - time)) < DAY for unit in (SECOND, 1000, 1, 0.001)):
        return "a time"
    if says(name, STANDING) and says(name, TIME) and value.min() > 1e9:  # such as `boot_time`
        return "a time"
    steps = np.concatenate([np.diff(track.value[track.recent]) for track in tracks])
    # Each sensor may number its own messages, or a gateway those of all.
    distinct = np.unique(value)
    if not len(steps) or (steps > 0).mean() < 0.9:
        return None
    is_shared = len(distinct) > 0.9 * len(value) and np.median(np.diff(distinct)) == 1
    return "a sequence number" if is_shared or (steps == 1).mean() >= 0.9 else None


def find_counters(tracks: list[Track], has_tags: bool, choices: Choices, remarks: Remarks) -> set[Series]:
    if choices.counters is not None:
        is_named = matcher(choices.counters) or (lambda _: False)
        return {track.series for track in tracks if any(map(is_named, track.series))}
    counters: set[Series] = set()
    unsure: dict[str, None] = {}
    for name, own in _by_field(tracks).items():
        families = defaultdict(list)
        for track in own:
            families[family(track.series.sensor)].append(track)
        verdicts = {track.series: _verdict(track) for track in own}
        seen = set(verdicts.values())
        for pattern, members in families.items():
            found = [verdicts[track.series] for track in members]
            if has_tags and (stock := _TELEGRAF_COUNTERS.get(pattern.partition(",")[0])) is not None:
                counters.update(track.series for track in members if any(fnmatchcase(name, one) for one in stock))
            elif "falls" in found:
                counters.update(
                    one.series for one in members if verdicts[one.series] == "counts" and len(one.in_time) > 100
                )
            elif "counts" in found or ("counts" in seen and "falls" not in seen and name not in VALUE):
                counters.update(track.series for track in members)
            elif "rises" in found and (name in VALUE or "falls" not in seen):
                unsure[pattern if name in VALUE else name] = None
    if unsure:
        sure = dict.fromkeys(series.sensor if series.field in VALUE else series.field for series in sorted(counters))
        give = flag("counters", *sure, *unsure) if len(sure) + len(unsure) <= 6 else "--counters"
        remarks.notes.append(
            f"{listing(unsure)} only rose in the sample, as a counter does, or a level for a while. It is forecast as a"
            f" level; for its rate, give {give}."
        )
    return counters


def _verdict(track: Track) -> str:
    values, (sensor, field) = track.value[track.in_time], track.series
    steps = np.diff(values)
    rises, falls = int((steps > 0).sum()), steps < 0
    name = sensor if field in VALUE else field
    is_named = says(name, COUNTER) and (words(name)[-1] in COUNTER - {"bytes", "count"} or not says(name, GAUGE))
    resets = int((values[1:][falls] < values[:-1][falls] / 2).sum())
    if values.min() < 0 or falls.sum() - resets > rises / 500 or resets > rises / (10 if is_named else 200):
        return "falls"
    if is_named and rises >= (_STILL if field in VALUE else _STILL / 2):
        return "counts"
    if rises < _STILL:
        return "unknown"
    is_long = np.ptp(track.time) >= DAY or (rises >= 50 and (values % 1 == 0).all())
    return "counts" if is_long and rises >= 20 and not says(name, GAUGE) else "rises"
