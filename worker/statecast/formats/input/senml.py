"""Readings as a SenML pack in JSON (RFC 8428)."""

from collections import defaultdict
from typing import Any, NamedTuple

from statecast.formats.input.decoded import Unreadable, shown
from statecast.formats.input.json_text import JsonText
from statecast.formats.input.messagewise import Message, Parser, Point
from statecast.formats.input.values import ABSENT, MAX_NAME, Instant, read_value

_RELATIVE_BELOW = 2**28
_VERSIONS = (*range(1, 11), 26)  # 26 adds only more units (RFC 9100)
_BASES = {"bn": "", "bt": 0, "bu": "", "bv": ABSENT, "bs": ABSENT}
_OWN = {"n", "t", "u", "ut"}  # which make a record more than a holder of bases
_TEXTS = {"vs", "vd", "vlo"}  # the last is LwM2M's link to an object
_LABELS = {*_BASES, "n", "t", "u", "v", "vb", "s"}


class _Record(NamedTuple):
    sensor: str
    field: str
    unit: str
    time: object
    value: object


def senml_parser(max_depth: int) -> Parser:
    text = JsonText(list[dict[str, Any]], "a SenML pack, which is a JSON array of objects", max_depth)

    def parse(message: Message) -> list[Point]:
        records, units = [], defaultdict(set)
        base, texts = _BASES, 0
        for labels in text.parse(message.value):
            if not _LABELS.issuperset(labels):
                _check_understood(labels)
            if not base.keys().isdisjoint(labels):
                base = {label: labels.get(label, earlier) for label, earlier in base.items()}
            if record := _resolved(labels, base, message.timestamp):
                records.append(record)
                units[record.sensor, record.field].add(record.unit)
            elif not _TEXTS.isdisjoint(labels):
                texts += 1
        # The RFC lets one name carry several quantities, which only their units tell apart.
        points: list[Point] = [
            (sensor, sensor, time, 0, {f"{field} {unit}".rstrip() if len(units[sensor, field]) > 1 else field: value})
            for sensor, field, unit, time, value in records
        ]
        return [*points, ("", "", ABSENT, texts, {})] if texts else points

    return parse


def _check_understood(labels: dict[str, Any]) -> None:
    if labels.get("bver", 10) not in _VERSIONS:
        raise Unreadable("malformed", f"SenML version {shown(labels['bver'])} is not known: send version 10")
    for label in labels:
        if label.endswith("_"):
            raise Unreadable("malformed", f"the SenML label {shown(label)} must be understood, and is not")


def _resolved(labels: dict[str, Any], base: dict[str, Any], timestamp: int) -> _Record | None:
    """None for text, data, and a record that only sets bases."""
    if "v" in labels:
        value = _sum(base["bv"], labels["v"], "v")
    elif "vb" in labels:
        value = labels["vb"]
    elif "s" in labels:
        value = _sum(base["bs"], labels["s"], "s")
    elif not _TEXTS.isdisjoint(labels) or (_OWN.isdisjoint(labels) and _sets_bases(labels)):
        return None
    elif base["bv"] is not ABSENT:  # a missing value counts as zero: section 4.5.4
        value = base["bv"]
    elif base["bs"] is not ABSENT:
        value = base["bs"]
    elif "n" not in labels and _sets_bases(labels):
        return None
    else:
        raise Unreadable("bad_value", f'the SenML record {shown(labels)} has no "v", "vb" or "s"')

    prefix, name = base["bn"], labels.get("n", "")
    if type(prefix) is not str or type(name) is not str or not 0 < len(prefix) + len(name) <= MAX_NAME:
        detail = f'"bn" and "n" must be text of 1 to {MAX_NAME} characters together, not {shown([prefix, name])}'
        raise Unreadable("bad_sensor", detail)
    sensor, field = prefix.rstrip(":/."), name.lstrip(":/.")
    if not sensor:
        sensor, field = name, ""
    unit = labels.get("u", base["bu"])
    time = _time(base["bt"], labels.get("t", 0), timestamp)
    return _Record(sensor, field or "value", unit[:MAX_NAME] if type(unit) is str else "", time, value)


def _sets_bases(labels: dict[str, Any]) -> bool:
    return "bver" in labels or not _BASES.keys().isdisjoint(labels)


def _sum(base: object, own: object, label: str) -> object:
    return own if base is ABSENT or base == 0 else read_value(base, f"b{label}") + read_value(own, label)


def _time(base: Any, own: Any, timestamp: int) -> object:
    if not all(type(part) in (int, float) and abs(part) < 2**63 for part in (base, own)):
        raise Unreadable("bad_time", f'"bt" and "t" must be numbers of seconds, not {shown([base, own])}')
    if (time := base + own) >= _RELATIVE_BELOW:
        return time
    return ABSENT if timestamp < 0 else Instant(timestamp * 1000 + round(time * 1_000_000))
