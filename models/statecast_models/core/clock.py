"""Time as integer microseconds since the epoch, and the local clock of a time zone."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from statecast_models.core.arrays import Floats, Ints
from statecast_models.core.durations import MICROSECOND, EpochUnit
from statecast_models.core.errors import InputError

SECOND = 1_000_000
DAY = 86_400 * SECOND
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Times outside this range are refused, so that every origin and start has a four-digit year.
EARLIEST = (datetime(1000, 1, 1, tzinfo=UTC) - EPOCH) // MICROSECOND
LATEST = (datetime(9000, 1, 1, tzinfo=UTC) - EPOCH) // MICROSECOND

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_UNITS_BY_SIZE, _SIZES = tuple(_NANOSECONDS.values()), (10**11, 10**14, 10**17)


@dataclass(frozen=True)
class Zone:
    """A time zone as a table: `offsets[i]` holds from `changes[i]` until the next change."""

    changes: Ints
    offsets: Ints

    def to_utc(self, local: Ints) -> tuple[Ints, Ints]:
        """The instants of local times, and how much later each comes round again (0 unless the clock goes back).

        A time that the clock skipped is read with the offset from before the change.
        """
        before, after = self._offset(local - DAY), self._offset(local + DAY)
        fits_before = self._offset(local - before) == before
        fits_after = self._offset(local - after) == after
        first = local - np.where(fits_after & ~fits_before, after, before)
        return first, np.where(fits_before & fits_after, before - after, 0)

    def offset_at(self, time: int) -> int:
        return int(self._offset(np.array(time)))

    def _offset(self, time: Ints) -> Ints:
        return self.offsets[np.searchsorted(self.changes, time, side="right") - 1]


class _Undecided(Zone):
    def to_utc(self, local: Ints) -> tuple[Ints, Ints]:
        return local, np.ones_like(local)


UNDECIDED = ""  # as a zone, leaves local times as they are written, and marks each by a fold of 1


def zone_info(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"{name!r} is not a time zone: use a name such as UTC or Europe/London") from None


@cache
def zone(name: str) -> Zone:
    """The table of a zone's clock changes from 1900 to 2200. Outside those years its clock does not change."""
    if name == UNDECIDED:
        return _Undecided(*vars(zone("UTC")).values())
    info = zone_info(name)

    def offset(second: int) -> int:
        return ((EPOCH + timedelta(seconds=second)).astimezone(info).utcoffset() or timedelta()) // MICROSECOND

    year, stride = 31_556_952, 6 * 86_400
    changes, offsets = [np.iinfo(np.int64).min], [offset(-70 * year)]
    for high in range(-70 * year, 230 * year, stride):
        if (new := offset(high)) != offsets[-1]:
            low = high - stride
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (low, middle) if offset(middle) == new else (middle, high)
            changes.append(high * SECOND)
            offsets.append(new)
    return Zone(np.array(changes), np.array(offsets))


def nanoseconds_per_unit(epoch: Floats | Ints, unit: EpochUnit = "auto") -> Ints:
    """The unit of each epoch time. Unless it is given, size tells it: seconds below 1e11, then ms, µs and ns."""
    if unit != "auto":
        return np.full(len(epoch), _NANOSECONDS[unit])
    return np.array(_UNITS_BY_SIZE)[np.searchsorted(_SIZES, np.abs(epoch), side="right")]


def from_epoch(epoch: float, unit: EpochUnit = "auto") -> int:
    """One epoch time in microseconds. A whole number is exact, however long. Infinity and NaN raise, as in `round`."""
    size = _UNITS_BY_SIZE[bisect_right(_SIZES, abs(epoch))] if unit == "auto" else _NANOSECONDS[unit]
    whole = math.floor(epoch)
    return whole * size // 1000 + round((epoch - whole) * size / 1000)


def from_epochs(epoch: Floats | Ints, unit: EpochUnit = "auto") -> Ints:
    """`from_epoch` for finite numbers that fit 64 bits. A time out of range stays out of range."""
    size = nanoseconds_per_unit(epoch, unit)
    factor, whole = np.maximum(size // 1000, 1), np.floor(epoch).astype(np.int64)
    most = np.iinfo(np.int64).max // factor
    fraction = np.rint((epoch - whole) * size / 1000).astype(np.int64)
    time: Ints = whole.clip(1 - most, most - 1) * factor // np.maximum(1000 // size, 1) + fraction
    return time


def parse_time(text: str, timezone: str) -> int:
    """An ISO 8601 date or time. One without an offset is read in `timezone`."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise InputError(f"{text!r} is not a time: write it as 2026-03-01 or 2026-03-01T10:00:00Z") from None
    return (moment.replace(tzinfo=moment.tzinfo or zone_info(timezone)) - EPOCH) // MICROSECOND


def format_times(time: Ints) -> list[str]:
    """ISO 8601 in UTC, with a fraction of a second only where there is one."""
    texts = np.datetime_as_string(time.astype("datetime64[us]"), unit="us").tolist()
    return [text.removesuffix(".000000").removesuffix("000") + "Z" for text in texts]


def format_time(time: int) -> str:
    return format_times(np.array([time]))[0]
