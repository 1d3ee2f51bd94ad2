"""Carrying series' statistics between the pretrained network and other models, whose states are laid out otherwise."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Ints, Records
from statecast_models.core.spec import AnyGrid, Grid, OpenGrid
from statecast_models.kinds import AnySpec, kind_of
from statecast_models.kinds.informed import layout as informed
from statecast_models.kinds.pretrained.kind import STATISTICS
from statecast_models.kinds.trained.layout import statistics_layout
from statecast_models.series.grid import POSITION
from statecast_models.series.jumps import SETTLED
from statecast_models.series.states import first_layout, upgraded
from statecast_models.serving.moving import converting, recognising


class Kept(IntEnum):
    """How much a model can use of a stored state. Each holds those before it."""

    NOTHING = 0
    PLACE = 1  # on the grid, so that no origin repeats
    LEVELS = 2  # with the count and the spreads
    PROFILES = 3
    STATISTICS = 4
    EVERYTHING = 5


class Mover:
    """Reads statistics that were stored under another key than this model's."""

    def __init__(self, spec: AnySpec, others: Sequence[AnyGrid] = ()) -> None:
        """`others` are grids that states may come from, and that need not be guessed."""
        kind = kind_of(spec)
        self._others = {one.fingerprint: one for one in others if isinstance(one, OpenGrid)}
        self._grid, self._whole = spec.grid, kind.layouts.statistics
        self._layout = np.dtype(informed.parts(self._whole))
        self._key, self._names = informed.split_key(kind.statistics_key)[0], informed.hashes(kind.responses.names)
        self._grids: dict[str, Grid | None] = {}  # by key, because looking for one takes a moment

    def move(self, key: str, version: int, stored: list[bytes], fields: list[str]) -> tuple[Records, Ints]:
        """For series of these fields, whose statistics are all of one size. Gives what is `Kept` of each too.

        The responses to inputs of the same name go with statistics that are kept whole.
        """
        key, count = informed.split_key(key)
        tail = np.dtype(informed.columns(count))
        size, moved = len(stored[0]) - tail.itemsize, np.zeros(len(stored), self._whole)
        if size <= 0:
            return moved, np.full(len(stored), Kept.NOTHING)
        old = np.frombuffer(b"".join(one[size:] for one in stored), tail) if count else None
        readings = None if old is None else old["target"]["reading"]
        plain, kept = self._move(key, version, [one[:size] for one in stored], fields, readings)
        moved[list(plain.dtype.names or ())] = plain
        if old is not None and self._names:
            at = np.flatnonzero(kept == Kept.STATISTICS)
            moved["target"][at] = old["target"][at]
            moved["responses"][at] = informed.rearranged(old["responses"][at], self._names)
        return moved, kept

    def _move(
        self, key: str, version: int, stored: list[bytes], fields: list[str], readings: Floats | None
    ) -> tuple[Records, Ints]:
        """`readings` are the last ones, where the averages hold only what inputs left of them."""
        moved, kept = np.zeros(len(stored), self._layout), np.zeros(len(stored), np.int64)
        content, size, new = b"".join(stored), len(stored[0]), self._grid
        counter = np.array([field in new.counters for field in fields], np.bool_)
        if (
            key == self._key
            and size == (layout := first_layout(self._layout) if version == 1 else self._layout).itemsize
        ):
            old, kept[:] = np.frombuffer(content, layout), Kept.STATISTICS  # only the inputs differ
            moved = upgraded(old, self._layout, new.step_us or 0) if version == 1 else old
        elif version > 1 and size == STATISTICS.itemsize and recognising.is_pretrained(content):
            old = _with_readings(np.frombuffer(content, STATISTICS), "running", readings)
            if isinstance(new, OpenGrid):
                known = self._others.get(key) or recognising.open_grid(key, new)
                _between_pretrained(old, known, new, counter, moved, kept)
            else:
                _from_pretrained(old, new, moved, kept)
        elif isinstance(new, OpenGrid) and (bins := recognising.trained_bins(size, version)) is not None:
            layout = statistics_layout(bins)
            old = np.frombuffer(content, first_layout(layout) if version == 1 else layout)
            old = _with_readings(old, "averages", readings)
            at = np.flatnonzero(recognising.are_trained(old))
            if len(at):
                moved[at], kept[at] = self._from_trained(old[at], key, version, new, counter[at])
        return moved, kept

    def _from_trained(
        self, old: Records, key: str, version: int, new: OpenGrid, counter: Flags
    ) -> tuple[Records, Ints]:
        if key not in self._grids:
            self._grids[key] = recognising.trained_grid(key, old[:1], new)
        known, moved = self._grids[key], np.zeros(len(old), STATISTICS)
        length = known.step_us if known else recognising.likely_step(old[:1])
        if not length:
            return moved, np.full(len(old), Kept.NOTHING)
        if version == 1:
            old = upgraded(old, statistics_layout(old["profiles"].shape[1]), length)

        position, phase = old["position"], known.phase_us if known else 0
        alike = known.aggregate == new.aggregate if known else not (new.aggregate or position["open_count"].any())
        if known and alike:
            moved["position"] = position
        else:
            # Where the phase is not known, the last origin may be a little after the last reading.
            origin = (
                known.time_of(position["step"]) if known else np.maximum(position["step"] * length, position["time"])
            )
            phase = 0 if new.aggregate else phase
            moved["position"] = _after(origin, position, length, phase)
        own = moved["cadence"]
        own["length"], own["phase"], own["times"][:, 0] = length, phase, position["time"]

        same = alike & (_is_counter(position, old["averages"]) == counter)
        moved["running"][same] = converting.averages(old[same], position["step"][same])
        if known and same.any():
            moved["seasons"][same] = converting.profiles(old[same], known, new)
        return moved, np.where(same, Kept.PROFILES if known else Kept.LEVELS, Kept.PLACE)


def _with_readings(statistics: Records, averages: str, readings: Floats | None) -> Records:
    if readings is not None:
        statistics = statistics.copy()
        statistics[averages]["reading"] = readings
    return statistics


def _between_pretrained(
    old: Records, known: OpenGrid | None, new: OpenGrid, counter: Flags, moved: Records, kept: Ints
) -> None:
    """The two differ in time zone, aggregate or counters. `known` is the old grid, if it was recognised."""
    alike = known.aggregate == new.aggregate if known else not (new.aggregate or old["position"]["open_count"].any())
    same = alike & (_is_counter(old["position"], old["running"]) == counter)
    moved[same], kept[:] = old[same], np.where(same, Kept.STATISTICS, Kept.PLACE)
    if not known or known.timezone != new.timezone:
        moved["seasons"], kept[same] = np.zeros(1, STATISTICS["seasons"]), Kept.LEVELS

    at = np.flatnonzero(~same & (old["position"]["started"] > 0))
    own, position = old["cadence"][at], old["position"][at]
    phase = 0 * own["phase"] if new.aggregate else own["phase"]
    moved["position"][at] = _after(position["step"] * own["length"] + own["phase"], position, own["length"], phase)
    own["phase"] = phase
    moved["cadence"][at] = own


def _from_pretrained(old: Records, new: Grid, moved: Records, kept: Ints) -> None:
    at = np.flatnonzero(old["position"]["started"])
    own, position = old["cadence"][at], old["position"][at]
    placed = _after(position["step"] * own["length"] + own["phase"], position, new.step_us, new.phase_us)
    moved["position"].T[..., at] = placed  # an imported model has one for each field
    kept[:] = Kept.PLACE


def _after(origin: Ints, old: Records, length: Ints | int, phase: Ints | int) -> Records:
    """Positions from which only steps after these origins are taken."""
    new = np.zeros(len(old), POSITION)
    new["step"] = new["floor"] = new["next_floor"] = (origin - phase) // length
    new["started"], new["before"], new["taken"] = 1, new["step"] - 1, SETTLED
    new["time"], new["value"] = old["time"], old["value"]
    return new


def _is_counter(position: Records, averages: Records) -> Flags:
    """A counter's averages are of its rate, and any other series' of the readings themselves."""
    is_counter: Flags = position["value"] != averages["reading"]
    return is_counter
