"""A model's own state records, many at once, as `codec` lays them out.

Reading only ever accepts. A record of any other model or version, or a damaged one, is left to `codec`.
"""

from collections.abc import Collection, Sequence

import msgspec
import numpy as np
from crc32c import crc32c

from statecast.kafka.blobs import Blobs
from statecast.recovery.codec import FORMAT_VERSION
from statecast_models.core.arrays import Ints, Records
from statecast_models.core.readings import Series
from statecast_models.series.states import NETWORK_VERSION, STATISTICS_VERSION, States, as_bytes
from statecast_models.serving.model import Model

_SERIES = msgspec.json.Decoder(Series)


def series_of(topic: str, keys: Collection[bytes | None]) -> dict[Series, bytes]:
    """The keys that are plainly those of this topic's states, by their series. Empty if one of them is damaged."""
    start = msgspec.json.encode([topic, ""])[:-2]
    own = [key for key in keys if key and key.startswith(start)]
    try:
        return dict(zip(map(_SERIES.decode, [b'["' + key[len(start) :] for key in own]), own, strict=True))
    except (msgspec.DecodeError, UnicodeError):
        return {}


class StateColumns:
    def __init__(self, model: Model) -> None:
        statistics, network = model.kind.layouts
        names = [("checksum", "<u4"), ("versions", "V3"), ("grid", "S8"), ("model", "S8")]
        places = [("offset", "<i8"), ("seen", "<i8"), ("statistics_size", "<u4")]
        self._layout = np.dtype([*names, *places, ("statistics", statistics), ("network", network)])
        self._common = {
            "versions": np.void(bytes([FORMAT_VERSION, STATISTICS_VERSION, NETWORK_VERSION])),
            "grid": model.kind.statistics_key.encode()[:8],
            "model": model.fingerprint.encode()[:8],
            "statistics_size": statistics.itemsize,
        }

    def encode(self, states: States, offsets: Ints, seen: Ints) -> Blobs:
        records = np.empty(len(offsets), self._layout)
        for name, value in (self._common | {"offset": offsets, "seen": seen}).items():
            records[name] = value
        for name, part in vars(states).items():
            as_bytes(records[name])[:] = as_bytes(part)
        records["checksum"] = _checksums(records)
        return Blobs.rows(records)

    def decode(self, values: Sequence[bytes | None]) -> tuple[Ints, Records]:
        """The places of those that are sound and this model's, and each with the fields that `encode` takes."""
        places = [place for place, value in enumerate(values) if value and len(value) == self._layout.itemsize]
        records = np.frombuffer(b"".join(filter(None, map(values.__getitem__, places))), self._layout)
        is_own = records["checksum"] == _checksums(records)
        for name, value in self._common.items():
            is_own &= records[name] == value
        return np.array(places, np.int64)[is_own], records if is_own.all() else as_bytes(records)[is_own].view(
            self._layout
        )


def _checksums(records: Records) -> Ints:
    data, size = records.view(np.uint8).data, records.itemsize
    return np.array([crc32c(data[at + 4 : at + size]) for at in range(0, len(data), size)], np.int64)
