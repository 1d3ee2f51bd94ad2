"""Comparing what workers published with what an undisturbed run gives."""

from typing import NamedTuple

import numpy as np

# A few units in the last printed digit, which the shape of a batch may tip either way.
TOLERANCE = 5e-4
ANOMALY_TOLERANCE = 0.011


class Verdict(NamedTuple):
    lost: int = 0
    repeated: int = 0
    altered: int = 0
    unexpected: int = 0
    out_of_order: int = 0


EXACT = Verdict()


def compare(published, expected):
    """Both are forecast messages as dictionaries, each series' in the order of their publication."""
    wanted = {_identity(message): message for message in expected}
    seen, latest = set(), {}
    repeated = altered = unexpected = out_of_order = 0
    for message in published:
        identity = sensor, field, origin = _identity(message)
        if identity in seen:
            repeated += 1
            continue
        seen.add(identity)
        out_of_order += origin < latest.get((sensor, field), "")
        latest[sensor, field] = origin
        if identity not in wanted:
            unexpected += 1
        elif not _same(message, wanted[identity]):
            altered += 1
    return Verdict(len(wanted.keys() - seen), repeated, altered, unexpected, out_of_order)


def numbers(message):
    return np.array([message["forecast"], *message.get("quantiles", {}).values()], float)


def _identity(message):
    return message["sensor"], message["field"], message["origin"]


def _same(one, other):
    if one == other:
        return True
    if abs(one.get("anomaly", -1) - other.get("anomaly", -1)) > ANOMALY_TOLERANCE:
        return False
    blank = {"forecast": None, "quantiles": None, "anomaly": None}
    return one | blank == other | blank and np.abs(numbers(one) - numbers(other)).max() <= TOLERANCE
