"""What the trained and the pretrained kind share: from a network's quantiles to calibrated, scored forecasts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from statecast_models.core.arrays import Flags, Floats, Ints
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.spec import Bounds, Outlook
from statecast_models.device.engine import Stepper
from statecast_models.kinds.informed.responses import Foreseen
from statecast_models.series import anomaly, bands, grid
from statecast_models.series.states import States, StateTable

FLOOR = 1e-3  # of the scale: far above float32's rounding of a forecast, and below any real error
_PLACE = {"position", "cadence"}  # the parts of a state that say where a series is in time


def network_layout(outlook: Outlook, slots: int, width: int) -> np.dtype[np.void]:
    """`slots` forecasts wait for their readings at a time. `width` is that of the LSTM's state."""
    quantiles = len(outlook.quantiles)
    return np.dtype([*bands.layout(quantiles, slots), *anomaly.layout(1, outlook.horizon), ("lstm", "<f4", (width,))])


def describe(
    table: StateTable, rows: Ints, fields: list[str], counters: tuple[str, ...], bounds: Mapping[str, Bounds]
) -> None:
    table.columns["counter"][rows] = [field in counters for field in fields] if counters else False
    limits = np.array([bounds.get(field, (None, None)) for field in fields] if bounds else (None, None), float)
    limits = limits.reshape(-1, 2)
    table.columns["bounds"][rows] = np.where(np.isnan(limits), [-np.inf, np.inf], limits)


def conclude(
    outlook: Outlook,
    table: StateTable,
    placed: grid.Placed,
    steps: grid.Steps,
    raw: bands.Raw,
    every: int,
    foreseen: Foreseen | None,
) -> tuple[Forecasts, Ints]:
    """`steps` are those of `placed`, with the gaps or without. Also gives the rows whose forecast was not finite."""
    gapless = len(placed) == len(steps.row)
    observed = np.arange(len(placed)) if gapless else placed.position
    if foreseen:
        raw = foreseen.added_to(raw, observed, outlook.levels)
    finished = bands.finish(outlook, table.columns, steps, raw)
    judged = made(steps, raw.scale, finished)
    if placed.stands is not None:
        judged.held[observed, 0] = placed.stands
    scores, tally = anomaly.judge(table.columns, outlook.median, judged, observed)
    finite = finished.finite[observed]
    wanted = finite if every == 1 else finite & placed.due(every)
    good: slice | Flags = slice(None) if np.count_nonzero(wanted) == len(wanted) else wanted  # a slice copies nothing
    at = good if gapless else observed[good]
    given = placed.source[good], placed.row[good], placed.time[good], placed.value[good]
    results = finished.values[at], raw.scale[at], finished.warm[at], scores[:, 0][good]
    step, held = grid.pick(placed.length, good), placed.stands is not None and placed.stands[good]
    effects = foreseen.effects[good] if foreseen else None
    return Forecasts(*given, *results, tally=tally, step=step, held=held, effects=effects), placed.row[~finite]


def reset(table: StateTable, engine: Stepper, rows: Ints) -> int:
    """Forgets all but the place on the grid, so that no step is forecast twice. Returns how many series that was."""
    if len(rows):
        rows = np.unique(rows)
        states = States.blank(table.layouts, len(rows))
        for name in _PLACE & table.columns.keys():
            states.statistics[name] = table.columns[name][rows]
        table.write(rows, states)
        engine.write(rows, states.network["lstm"])
    return len(rows)


def network_facts(states: States, layers: int) -> dict[str, Any]:
    lstm = states.network["lstm"]
    lstm = lstm.reshape(len(lstm), layers, 2, lstm.shape[1] // (2 * layers))
    return {"warm": states.network["trust"]["warmth"] > grid.WARM_AFTER, "h": lstm[:, :, 0], "c": lstm[:, :, 1]}


def made(steps: grid.Steps, scale: Floats, finished: bands.Finished) -> anomaly.Made:
    return anomaly.Made(
        row=steps.row,
        step=steps.step,
        restart=steps.restart,
        warm=finished.warm,
        finite=finished.finite,
        fallback=finished.doubt,
        reading=steps.value[:, None],
        held=np.zeros((len(steps.row), 1), np.bool_),
        floor=FLOOR * scale[:, None],
        values=finished.values[:, None],
    )
