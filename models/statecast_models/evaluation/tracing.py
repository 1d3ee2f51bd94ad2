"""Every layer's state after every step, as a worker with no checkpoint would pass through them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Ints, Singles
from statecast_models.core.errors import InputError
from statecast_models.core.readings import Readings, Series
from statecast_models.device.backends import Backend
from statecast_models.device.batching import Shape
from statecast_models.device.engine import Engine
from statecast_models.kinds.layers import split_states
from statecast_models.series import grid
from statecast_models.series.ahead import with_inputs
from statecast_models.series.states import States, StateTable
from statecast_models.serving.model import Model
from statecast_models.serving.offline import OfflineRun

MAX_BYTES = 2 << 30
_CHUNK_VALUES = 1 << 23
_SHAPES = (Shape(1, 128), Shape(64, 16))  # few, because each takes longer to compile than most traces take to run

Tracer = Callable[[grid.Steps], Singles]  # absorbs `n` steps, and gives the state after each, `[n, width]`


@dataclass(frozen=True)
class Trace:
    """Each series' steps come first on the time axis, and padding follows."""

    series: list[Series]
    length: Ints  # [series]
    time: Any  # [series, time] datetime64 in UTC
    value: Floats  # [series, time], or [series, time, fields] for a multivariate network; NaN where unobserved
    restart: Flags  # [series, time]
    states: dict[str, Singles]  # [series, time, units] under names such as `lstm_0/h`
    outcomes: Ints
    fields: tuple[str, ...]  # those that the model names as its inputs
    warnings: list[str]

    def arrays(self) -> dict[str, Any]:
        return {
            "sensor": np.array([series.sensor for series in self.series], str),
            "field": np.array([series.field for series in self.series], str),
            "length": self.length,
            "time": self.time,
            "value": self.value,
            "restart": self.restart,
            **self.states,
        }


def of_sensors(readings: Readings, sensors: Collection[str], inputs: Sequence[str] = ()) -> Readings:
    """All the readings, if no sensor is named. The `inputs` may come from any sensor."""
    readings = with_inputs(readings, inputs)
    present = {series.sensor for series in readings.series}
    if unknown := set(sensors) - present:
        raise InputError(f"the data has no sensor {min(unknown)!r}, but has {sorted(present)[:20]}")
    kept = np.array([not sensors or series.sensor in sensors for series in readings.series], np.bool_)
    part, series = readings[kept[readings.index]], [readings.series[i] for i in np.flatnonzero(kept).tolist()]
    return replace(part, series=series, index=(np.cumsum(kept) - 1)[part.index])


def trace(model: Model, backend: Backend, readings: Readings, since: int | None, until: int | None) -> Trace:
    """Streams the readings from their beginning, and keeps the steps from `since` on and before `until`."""
    readings = with_inputs(readings, model.inputs)
    run = OfflineRun(model, backend, readings)
    on, count, layers = model.spec.grid, len(run.holders), model.kind.layers(model.weights)
    placed = run.place(readings)
    rest, tracer = _tracer(model, backend, run.rows, run.forecaster.export(run.rows), placed)
    owner = run.owners[readings.index[placed.source]]

    def step_at(time: int) -> Ints | int:
        return -((placed.phase - on.edge(time)) // placed.length)

    # Of each observed step and the gap before it, `kept` steps from `first` on are in the range.
    first = placed.step - placed.gap if since is None else np.maximum(placed.step - placed.gap, step_at(since))
    end = placed.step + 1 if until is None else np.minimum(placed.step + 1, step_at(until))
    kept = np.maximum(end - first, 0)
    length = np.bincount(owner, kept, count).astype(np.int64)
    shape, width = (count, int(length.max(initial=0))), sum(layer.units * len(layer.state) for layer in layers)
    if not shape[1] and run.waiting.any():
        raise InputError(f"nothing to trace. {run.warnings()[-1]}")
    _check_size(shape, width + 2 * (model.spec.wiring.width - 1))
    order, slot = np.argsort(owner, kind="stable"), np.empty_like(kept)
    slot[order] = np.cumsum(kept[order]) - kept[order] - (np.cumsum(length) - length)[owner[order]]

    time, value = np.full(shape, np.datetime64("NaT", "us")), np.full((*shape, model.spec.wiring.width), np.nan)
    restart, states = np.zeros(shape, np.bool_), np.full((*shape, width), np.nan, np.float32)
    total, chunk = (
        placed.position[np.flatnonzero(kept)[-1]] + 1,
        _CHUNK_VALUES // max(width, model.kind.values_per_step, 64),
    )
    for start in range(0, total, chunk):
        positions = np.arange(start, min(start + chunk, total))
        steps, at = placed.steps(positions), np.searchsorted(placed.position, positions)
        offset = steps.step - first[at]
        inside = (offset >= 0) & (offset < kept[at])
        where = owner[at][inside], (slot[at] + offset)[inside]
        states[where] = tracer(rest.steps(positions))[inside]
        time[where] = steps.time[inside].astype(time.dtype)
        value[where], restart[where] = steps.value.reshape(len(inside), -1)[inside], steps.restart[inside]
    value = value[..., 0] if value.shape[-1] == 1 else value
    parts, fields = split_states(layers, states), model.spec.wiring.fields
    return Trace(run.holders, length, time, value, restart, parts, run.outcomes, fields, run.warnings())


def _check_size(shape: tuple[int, int], width: int) -> None:
    series, steps = shape
    if not steps:
        raise InputError("nothing to trace: no reading completes a step in the range, so check --from and --until")
    if (size := series * steps * (4 * width + 17)) > MAX_BYTES:  # a step's time, value and restart take 17
        raise InputError(
            f"a trace of {series:,} series and {steps:,} steps takes {size / 2**30:.1f} GiB, and the limit is"
            f" {MAX_BYTES >> 30}: narrow it with --from, --until, --only or --fields"
        )


def _tracer(
    model: Model, backend: Backend, rows: Ints, states: States, placed: grid.Placed
) -> tuple[grid.Placed, Tracer]:
    """For `rows` that start from `states`. It is to be given the steps as they are here, less the inputs' effect."""
    capacity = int(rows.max(initial=0)) + 1
    engine = Engine(model.kind.tracing_network(model.weights, backend), backend, capacity, _SHAPES)
    table = StateTable(model.kind.layouts, capacity)
    table.write(rows, states)
    engine.write(rows, states.network["lstm"])
    return model.kind.responses.absorb(table.columns, placed, 0)[0], partial(model.kind.trace, table, engine)
