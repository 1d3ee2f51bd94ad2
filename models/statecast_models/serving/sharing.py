"""One engine for all the models on the same pretrained weights, whatever their steps, horizons and quantiles.

The weights name none of those. So the network is built once, for the longest horizon and every quantile, and each
model's steps are padded to that and cut back afterwards. Only where that would more than quadruple a model's horizon
is there a second, narrower network.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from statecast_models.core.arrays import Flags, Ints, Singles, Weights
from statecast_models.device.backends import Backend
from statecast_models.device.batching import SCRATCH, Shape, within
from statecast_models.device.engine import Engine
from statecast_models.device.network import Result
from statecast_models.kinds.interface import Kind
from statecast_models.kinds.pretrained.kind import Pretrained
from statecast_models.kinds.pretrained.spec import PretrainedSpec
from statecast_models.serving.model import Model, fingerprint

CHUNK_VALUES = 1_500_000  # computed at once and in one call, which bounds the memory of any input and any model
_MOST_PADDING, _NARROW = 4, 96  # any horizon may be padded to so many times itself, or to so many steps
_MOST_QUANTILES = 33


def chunk_steps(kind: Kind) -> int:
    return max(CHUNK_VALUES // kind.values_per_step, 1)


def shapes_for(kind: Kind, shapes: tuple[Shape, ...]) -> tuple[Shape, ...]:
    return within(shapes or kind.shapes, chunk_steps(kind))


class _Steps(NamedTuple):
    row: Ints
    restart: Flags
    inputs: Singles
    ahead: Singles  # [n, horizon, cues]


@dataclass
class _Call:
    parts: list[_Steps] = field(default_factory=list)
    count: int = 0  # of their steps
    output: Result | None = None  # once it has been made


class Pending(NamedTuple):
    result: Callable[[], Singles]


class _Bus:
    """An engine that gathers steps until it is flushed."""

    def __init__(self, spec: PretrainedSpec, weights: Weights, backend: Backend, rows: int, shapes: tuple[Shape, ...]):
        kind, self.spec = Pretrained(spec), spec
        self.engine = Engine(kind.network(weights, backend), backend, rows, shapes_for(kind, shapes))
        self._rows, self._reserved, self._call, self._is_warm = rows, SCRATCH + 1, _Call(), False

    def reserve(self, count: int) -> Ints:
        self._reserved += count
        if self._reserved > self._rows:
            self.flush()
            self._rows, self._is_warm = max(4 * self._rows, self._reserved), False
            self.engine.grow(self._rows)
        return np.arange(self._reserved - count, self._reserved)

    def warm(self) -> None:
        if not self._is_warm:
            self.engine.warm()
        self._is_warm = True

    def add(self, steps: _Steps, levels: tuple[float, ...]) -> Pending:
        call, own = self._call, slice(self._call.count, self._call.count + len(steps.row))
        call.parts.append(steps)
        call.count, horizon = own.stop, steps.ahead.shape[1]

        def result() -> Singles:
            if call.output is None:
                self.flush()
            assert call.output is not None
            output = call.output.result()[own, :, :horizon]
            if levels != self.spec.levels:
                output = output[:, np.searchsorted(self.spec.levels, levels)]
            return np.ascontiguousarray(output)

        return Pending(result)

    def flush(self) -> None:
        call, self._call = self._call, _Call()
        if not call.parts:
            return
        row, restart, inputs, ahead = call.parts[0]
        if len(call.parts) > 1 or ahead.shape[1] < self.spec.horizon:
            row, restart, inputs = map(np.concatenate, list(zip(*call.parts, strict=True))[:3])
            ahead, start = np.zeros((call.count, self.spec.horizon, ahead.shape[2]), np.float32), 0
            for part in call.parts:
                ahead[start : start + len(part.row), : part.ahead.shape[1]] = part.ahead
                start += len(part.row)
        call.output, call.parts = self.engine.start(row, restart, inputs, ahead), []


class Seat:
    """One model's part in the shared engines. It stands in for an `Engine`, with rows of its own.

    Steps wait for those of the other models until `flush`, or until anything depends on them.
    """

    def __init__(self, spec: PretrainedSpec, buses: Sequence[_Bus]) -> None:
        self._spec, self._buses = spec, sorted(buses, key=lambda bus: bus.spec.horizon)
        self.engines = [bus.engine for bus in self._buses]
        self._rows = np.zeros((len(buses), 0), np.int64)  # [buses, rows] what each row is there
        self._home = np.zeros(0, np.int8)  # the bus that holds each row's state. A change of step may move it

    def grow(self, rows: int) -> None:
        more = rows - len(self._home)
        self._rows = np.hstack([self._rows, [bus.reserve(more) for bus in self._buses]])
        self._home = np.append(self._home, np.zeros(more, np.int8))

    def warm(self) -> None:
        for bus in self._buses:
            bus.warm()

    def start(self, row: Ints, restart: Flags, *cues: Singles) -> Pending:
        inputs, ahead = cues
        place = next(place for place, bus in enumerate(self._buses) if bus.spec.horizon >= ahead.shape[1])
        if len(self._buses) > 1 and len(moving := np.unique(row[self._home[row] != place])):
            states = self.read(moving)
            self._home[moving] = place
            self.write(moving, states)
        return self._buses[place].add(_Steps(self._rows[place, row], restart, inputs, ahead), self._spec.levels)

    def flush(self) -> None:
        for bus in self._buses:
            bus.flush()

    def read(self, rows: Ints) -> Singles:
        self.flush()
        states = np.empty((len(rows), 2 * self._spec.units), np.float32)
        for place, engine in enumerate(self.engines):
            if (here := self._home[rows] == place).any():
                states[here] = engine.read(self._rows[place, rows[here]])
        return states

    def write(self, rows: Ints, states: Singles) -> None:
        self.flush()
        for place, engine in enumerate(self.engines):
            if (here := self._home[rows] == place).any():
                engine.write(self._rows[place, rows[here]], states[here])


def families(models: Sequence[Model]) -> list[list[int]]:
    """The places of the models on the pretrained network, by their weights."""
    found: defaultdict[str, list[int]] = defaultdict(list)
    for place, model in enumerate(models):
        if isinstance(model.spec, PretrainedSpec):
            found[fingerprint({}, model.weights)].append(place)
    return list(found.values())


def seats_for(
    models: Sequence[Model], backend: Backend, rows: int, shapes: tuple[Shape, ...] = ()
) -> list[Seat | None]:
    """None for a model that has one horizon, and its weights to itself. A shared engine begins with `rows`."""
    seats: list[Seat | None] = [None] * len(models)
    for family in families(models):
        specs = {place: spec for place in family if isinstance(spec := models[place].spec, PretrainedSpec)}
        if len(specs) > 1 or any(spec.reach for spec in specs.values()):
            weights, own = models[min(specs)].weights, defaultdict(list)
            for network, riders in _networks(specs):
                bus = _Bus(network, weights, backend, rows + 2, shapes)
                for place in riders:
                    own[place].append(bus)
            for place, buses in own.items():
                seats[place] = Seat(specs[place], buses)
    return seats


def _networks(specs: dict[int, PretrainedSpec]) -> list[tuple[PretrainedSpec, set[int]]]:
    """As few as serve every horizon that these may have, each with the places of those that it serves."""
    wanted = [(horizon, place) for place, spec in specs.items() for horizon in _horizons(spec)]
    plans: list[tuple[int, set[float], set[int]]] = []
    for horizon, place in sorted(wanted, reverse=True):
        spec = specs[place]
        # With a duration, it stands for shorter horizons too, and so is padded already.
        most = max(horizon if spec.reach else _MOST_PADDING * horizon, _NARROW)
        fitting = (one for one in plans[::-1] if one[0] <= most and len({*one[1], *spec.quantiles}) <= _MOST_QUANTILES)
        if (plan := next(fitting, None)) is None:
            plans.append(plan := (horizon, set(), set()))
        plan[1].update(spec.quantiles)
        plan[2].add(place)
    sizes = specs[min(specs)].model_dump(include={"version", "units", "context", "hidden"})
    return [(PretrainedSpec(horizon=one, quantiles=tuple(levels), **sizes), riders) for one, levels, riders in plans]


def _horizons(spec: PretrainedSpec) -> list[int]:
    horizons = [spec.horizon]
    while spec.reach and horizons[-1] > _NARROW:
        horizons.append(-(-horizons[-1] // _MOST_PADDING))
    return horizons
