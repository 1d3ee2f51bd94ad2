"""What must hold of any decoded batch. The property tests and the fuzzer share it."""

import numpy as np
from hypothesis import HealthCheck, settings

from statecast.formats.input.decoded import REASONS
from statecast.formats.input.values import MAX_NAME
from statecast_models.core import clock
from statecast_models.series.grid import MAX_VALUE

seeded = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))


def assert_sound(decoded):
    assert len({len(one) for one in (decoded.message, decoded.series, decoded.time, decoded.fold, decoded.value)}) == 1
    assert (np.diff(decoded.message) >= 0).all()
    rejected = [one.message for one in decoded.rejections]
    assert rejected == sorted(set(rejected) - set(decoded.message.tolist()))
    assert (np.diff(decoded.filtered) >= 0).all()
    assert set(rejected).isdisjoint(decoded.filtered.tolist())
    assert all(place < decoded.messages for place in [*rejected, *decoded.message, *decoded.filtered])
    assert all(one.reason in REASONS and 0 < len(one.detail) < 400 for one in decoded.rejections)
    assert not (np.abs(decoded.value) > MAX_VALUE).any()
    assert ((decoded.time >= clock.EARLIEST - clock.DAY) & (decoded.time <= clock.LATEST + clock.DAY)).all()
    assert all(name.encode() and len(name) <= MAX_NAME for series in decoded.series for name in series)


def plain(decoded):
    """As lists that compare equal where the two are the same, NaN included."""
    arrays = (decoded.message, decoded.time, decoded.fold, decoded.filtered)
    values = list(map(repr, decoded.value.tolist()))
    return decoded.messages, decoded.series, [one.tolist() for one in arrays], values, decoded.rejections
