"""What the state topic holds: a state record per series and a marker per partition."""

import struct
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from crc32c import crc32c

from statecast.kafka.client import TopicPartition
from statecast_models.core.arrays import Flags, Ints, Records
from statecast_models.core.errors import StatecastError
from statecast_models.core.readings import Series
from statecast_models.series.states import NETWORK_VERSION, STATISTICS_VERSION, States, first_layout, upgraded
from statecast_models.serving.model import Model
from statecast_models.serving.moving import Kept, Mover
from statecast_models.serving.sharing import families

FORMAT_VERSION = 1

# Every value, of every version, starts with the checksum of what follows and then the format version.
_ENVELOPE = struct.Struct("<IB")
_HEADER = struct.Struct("<BB8s8sqqI")
_KEY = msgspec.json.Decoder(list[str | int])


class Damaged(Exception):
    """The bytes are not a record that any version wrote."""


class TooNew(StatecastError):
    def __init__(self, part: str, version: int) -> None:
        super().__init__(
            f"the state topic holds a record with {part} version {version}, written by a newer Statecast:"
            " upgrade this worker, or give up the states with `statecast state reset`"
        )


class Marker(msgspec.Struct, frozen=True, omit_defaults=True):
    replay_from: Annotated[int, msgspec.Meta(ge=0)]  # every state holds all of its input before this offset
    next: Annotated[int, msgspec.Meta(ge=0)]  # where publishing resumes
    topic_id: str
    group: str = ""  # that owns the states. Version 0.1.0 did not say
    aside: tuple[int, ...] = ()  # offsets of messages that the worker failed on, which a replay must not read
    is_ordered: bool = False  # the ordering stage reads this partition, and its states are under the ordered topic


class Header(NamedTuple):
    statistics_version: int
    network_version: int
    grid: bytes
    model: bytes
    offset: int  # of the last message absorbed
    seen: int  # when that was absorbed, in milliseconds since the epoch
    statistics_size: int


@dataclass(frozen=True)
class StateRecord:
    header: Header
    body: bytes  # the statistics, then the network part


def marker_key(source: TopicPartition) -> bytes:
    return msgspec.json.encode(source)


def state_key(topic: str, series: Series) -> bytes:
    return msgspec.json.encode((topic, *series))


def parse_key(key: bytes | None) -> TopicPartition | tuple[str, Series]:
    try:
        match _KEY.decode(key or b""):
            case [str(topic), int(partition)]:
                return TopicPartition(topic, partition)
            case [str(topic), str(sensor), str(field)]:
                return topic, Series(sensor, field)
    except (msgspec.DecodeError, UnicodeError):
        pass
    raise Damaged("its key names neither a series nor a partition")


def encode_marker(marker: Marker) -> bytes:
    return seal(msgspec.json.encode(marker))


def decode_marker(value: bytes) -> Marker:
    try:
        return msgspec.json.decode(unseal(value), type=Marker)
    except msgspec.DecodeError as error:
        raise Damaged(str(error)) from None


def decode_state(value: bytes) -> StateRecord:
    content = unseal(value)
    if len(content) < _HEADER.size:
        raise Damaged("it is cut short")
    header = Header(*_HEADER.unpack_from(content))
    if header.statistics_version > STATISTICS_VERSION:
        raise TooNew("statistics", header.statistics_version)
    if header.network_version > NETWORK_VERSION:
        raise TooNew("network", header.network_version)
    return StateRecord(header, content[_HEADER.size :])


def with_offset(value: bytes, offset: int) -> bytes:
    """A state record, for a partition in which it has absorbed the messages up to `offset`."""
    record = decode_state(value)
    return seal(_HEADER.pack(*record.header._replace(offset=offset)) + record.body)


class StateCodec:
    """State records as one model writes and reads them. `kin` are other models on the same pretrained weights."""

    def __init__(self, model: Model, kin: Sequence[Model] = ()) -> None:
        self._layouts = model.kind.layouts
        self._grid, self._model = model.kind.statistics_key.encode(), model.fingerprint.encode()
        self._statistics, self._network = (layout.itemsize for layout in self._layouts)
        self._first, self._spec = first_layout(self._layouts.statistics), model.spec
        self._mover = Mover(model.spec, [one.spec.grid for one in kin])
        self._kin = {one.fingerprint.encode(): one for one in kin}
        self.names = self._grid, self._model  # as its records' headers have them
        self.size = _ENVELOPE.size + _HEADER.size + self._statistics + self._network

    def encode(self, states: States, offsets: Ints, seen: Ints) -> list[bytes]:
        common = STATISTICS_VERSION, NETWORK_VERSION, self._grid, self._model
        parts = zip(offsets.tolist(), seen.tolist(), *map(_as_bytes, vars(states).values()), strict=True)
        return [
            seal(b"".join((_HEADER.pack(*common, offset, time, self._statistics), statistics, network)))
            for offset, time, statistics, network in parts
        ]

    def checked(self, record: StateRecord) -> StateRecord:
        header = record.header
        size = self._first.itemsize if header.statistics_version == 1 else self._statistics
        if (header.grid == self._grid and not header.statistics_size == size <= len(record.body)) or (
            header.model == self._model and len(record.body) != size + self._network
        ):
            raise Damaged("it has the wrong size")
        return record

    def states(self, records: list[StateRecord], series: Sequence[Series]) -> tuple[States, Ints]:
        """What this model can use of each series' record, and how much is `Kept` so."""
        states = States.blank(self._layouts, len(records))
        same_grid = np.array([record.header.grid == self._grid for record in records], np.bool_)
        same_model = same_grid & np.array([record.header.model == self._model for record in records], np.bool_)
        first = np.array([record.header.statistics_version == 1 for record in records], np.bool_)

        def read(chosen: Flags, where: slice, layout: np.dtype[np.void]) -> Records:
            return np.frombuffer(b"".join(records[i].body[where] for i in np.flatnonzero(chosen)), layout)

        statistics, network = self._layouts
        states.statistics[same_grid & ~first] = read(same_grid & ~first, slice(self._statistics), statistics)
        if (old := same_grid & first).any() and self._spec.grid.step_us:
            stored = read(old, slice(self._first.itemsize), self._first)
            states.statistics[old] = upgraded(stored, statistics, self._spec.grid.step_us)
        states.network[same_model] = read(same_model, slice(-self._network, None), network)
        kept = np.select([same_model, same_grid], [Kept.EVERYTHING, Kept.STATISTICS], Kept.NOTHING)

        others: defaultdict[tuple[bytes, int, int], list[int]] = defaultdict(list)
        for i in np.flatnonzero(~same_grid).tolist():
            header = records[i].header
            if header.statistics_size <= len(records[i].body):
                others[header.grid, header.statistics_version, header.statistics_size].append(i)
        for (key, version, size), at in others.items():
            parts, fields = [records[i].body[:size] for i in at], [series[i].field for i in at]
            states.statistics[at], kept[at] = self._mover.move(key.decode(errors="replace"), version, parts, fields)
        if self._kin:
            self._take_from_kin(records, states, kept)
        return states, kept

    def _take_from_kin(self, records: list[StateRecord], states: States, kept: Ints) -> None:
        """The LSTM's state follows from the weights and the statistics, so a series that keeps both stays warm."""
        makers: defaultdict[bytes, list[int]] = defaultdict(list)
        for i in np.flatnonzero(kept == Kept.STATISTICS).tolist():
            makers[records[i].header.model].append(i)
        for maker in makers.keys() & self._kin.keys():
            layout, at = self._kin[maker].kind.layouts.network, makers[maker]
            theirs = np.frombuffer(b"".join(records[i].body[-layout.itemsize :] for i in at), layout)
            for name in ("lstm", "trust", "track"):
                states.network[name][at] = theirs[name]
            states.network["track"]["waiting"][at], kept[at] = False, Kept.EVERYTHING  # its last forecast is gone


class Codecs:
    """A codec for each of a worker's models."""

    def __init__(self, models: Sequence[Model]) -> None:
        kin = {one: [models[i] for i in family if i != one] for family in families(models) for one in family}
        self._codecs = [StateCodec(model, kin.get(place, ())) for place, model in enumerate(models)]
        self._by_name = {name: codec for codec in self._codecs for name in codec.names}
        self.sizes = np.array([codec.size for codec in self._codecs], np.int64)

    def __getitem__(self, model: int) -> StateCodec:
        return self._codecs[model]

    def checked(self, record: StateRecord) -> StateRecord:
        """Raises `Damaged` for one that names one of the models or their grids, and does not fit it."""
        by_grid, by_model = self._by_name.get(record.header.grid), self._by_name.get(record.header.model)
        if by_grid and by_grid is not by_model:
            by_grid.checked(record)
        return by_model.checked(record) if by_model else record


def _as_bytes(records: np.ndarray) -> list[bytes]:
    rows: list[bytes] = records.view(f"V{records.itemsize}").tolist()
    return rows


def seal(content: bytes) -> bytes:
    return _ENVELOPE.pack(crc32c(content, crc32c(bytes([FORMAT_VERSION]))), FORMAT_VERSION) + content


def unseal(value: bytes) -> bytes:
    if len(value) < _ENVELOPE.size or _ENVELOPE.unpack_from(value)[0] != crc32c(value[4:]):
        raise Damaged("its checksum is wrong")
    if (version := _ENVELOPE.unpack_from(value)[1]) > FORMAT_VERSION:
        raise TooNew("format", version)
    return value[_ENVELOPE.size :]
