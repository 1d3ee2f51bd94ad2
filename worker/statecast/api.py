"""Training, forecasting, backtests and traces on a DataFrame, for notebooks."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
import pandas as pd

from statecast_models.core.clock import parse_time
from statecast_models.core.errors import InputError
from statecast_models.core.readings import Readings
from statecast_models.core.spec import Aggregate, format_reach
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.read import read_files, read_frame
from statecast_models.device.backends import Backend, Device, open_backend
from statecast_models.evaluation import inspection, tracing
from statecast_models.evaluation.backtest import Trial
from statecast_models.evaluation.comparison import compare, settings_like
from statecast_models.importers.plan import make_plan as make_import_plan
from statecast_models.importers.run import run_import
from statecast_models.importers.settings import settings_from
from statecast_models.serving import folder, shipped
from statecast_models.serving.forecaster import Forecaster
from statecast_models.serving.model import Model as ServedModel
from statecast_models.serving.offline import OfflineRun
from statecast_models.training import run
from statecast_models.training.init_from import init_from as plan_start
from statecast_models.training.plan import make_plan
from statecast_models.training.recipe import load_recipe
from statecast_models.training.resume import ResumeFile, has_first_rules
from statecast_models.training.tensorboard import EventLog

logger = logging.getLogger("statecast")

Data = pd.DataFrame | str | os.PathLike[str]
Time = str | date | None
Names = str | Sequence[str]


class Columns(TypedDict, total=False):
    """How to read the data. An ordinary frame or file needs none of these."""

    time_column: str
    sensor_column: str
    sensor: str
    fields: Sequence[str]
    missing: Sequence[str | float]
    date_order: Literal["dmy", "mdy", "ymd"]
    decimal: Literal[".", ","]
    encoding: str
    cell_units: Names
    start: str


class Network(Columns, total=False):
    """What to say of an imported network. They are the flags of `statecast import`."""

    timezone: str
    aggregate: Aggregate
    counters: Names
    targets: Names
    horizon: int
    window: int
    stateful: bool
    quantiles: Sequence[float]
    output_quantiles: Sequence[float]
    state_for: Mapping[str, int]
    allow_pickle: bool
    activation: Names
    recurrent_activation: Names
    dense_activation: Names
    forget_bias: float
    ignore: Names


class Model:
    """Get one from `pretrained`, `train`, `import_model` or `load`."""

    def __init__(self, model: ServedModel, device: Device) -> None:
        self._model, self._device = model, device
        self._idle: list[Forecaster] = []  # compiled by earlier calls, and holding no series

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle": []}

    def __repr__(self) -> str:
        horizon = format_reach(self.horizon)
        return f"<statecast.Model {self.fingerprint}: {self._model.spec.grid}, horizon {horizon}>"

    @property
    def fingerprint(self) -> str:
        """The `model` of its forecast messages."""
        return self._model.fingerprint

    @property
    def step(self) -> timedelta | None:
        """None where each series has its own."""
        return self._model.spec.grid.step

    @property
    def horizon(self) -> int | timedelta:
        """In steps, unless it was given as a duration and each series has its own step."""
        return self._model.spec.asked

    @property
    def quantiles(self) -> tuple[float, ...]:
        return self._model.spec.quantiles

    @property
    def inputs(self) -> tuple[str, ...]:
        """The fields that it reads as known ahead."""
        return self._model.inputs

    @property
    def weights(self) -> dict[str, Any]:
        """A copy of every variable, under names such as `lstm_0/kernel`."""
        return {name: weight.copy() for name, weight in self._model.weights.items()}

    @property
    def states(self) -> dict[str, Any]:
        """The saved states: `sensor`, `field`, `origin`, and `[series, units]` under names like `lstm_0/h`."""
        return inspection.saved_states(self._model)

    def inspect(self) -> dict[str, Any]:
        """What `statecast inspect --json` prints."""
        return inspection.describe(self._model)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the folder that the worker and the command line read."""
        folder.save(self._model, Path(path))

    def forecast(
        self, data: Data, *, origins: Literal["last", "all"] = "last", **columns: Unpack[Columns]
    ) -> pd.DataFrame:
        """Streams the readings, and returns the forecasts after each series' last one, or after all of them.

        A row for each step ahead: `sensor`, `field`, `origin`, `time`, `warm`, `anomaly`, `forecast`, and a column for
        each quantile, such as `q0.1`. `anomaly` is that of the reading at the origin, or `pd.NA`. The model itself does
        not change.
        """
        if origins not in ("last", "all"):
            raise ValueError(f"origins must be 'last' or 'all', not {origins!r}")
        spec, readings = self._model.spec, self._read(data, columns)
        empty = np.zeros(0, np.int64)
        parts: list[tuple[Any, ...]] = [
            (empty, empty, empty, empty > 0, np.zeros(0), empty, np.zeros((0, len(spec.levels))))
        ]
        with self._forecaster(readings) as (backend, forecaster):
            offline = OfflineRun(self._model, backend, readings, forecaster=forecaster)
            for index, made in offline:
                step = np.broadcast_to(made.step, len(made))
                horizon = np.full(len(made), made.values.shape[2])
                values = made.values.swapaxes(1, 2).reshape(-1, len(spec.levels))
                parts.append((index, made.origin, step, made.warm, made.anomaly, horizon, values))
                # Only when as much has arrived as is held, so that many series do not make the cost quadratic.
                if origins == "last" and sum(len(part[0]) for part in parts[1:]) >= len(parts[0][0]):
                    parts = [_joined(parts, last_only=True)]
            forecaster.release(offline.rows)
        for warning in offline.warnings():
            logger.warning(warning)
        index, origin, step, warm, anomaly, horizon, values = _joined(parts, last_only=origins == "last")

        def times(microseconds: Any) -> pd.DatetimeIndex:
            instants = pd.DatetimeIndex(microseconds.ravel().astype("datetime64[us]"), tz="UTC")
            return instants if spec.grid.counts_dates else instants.tz_convert(spec.grid.timezone)

        frame: pd.DataFrame = pd.DataFrame(offline.series).iloc[index.repeat(horizon)].reset_index(drop=True)
        return frame.assign(
            origin=times(origin.repeat(horizon)),
            time=times(origin.repeat(horizon) + (_counting(horizon) + 1) * step.repeat(horizon)),
            warm=warm.repeat(horizon),
            anomaly=pd.array(anomaly.repeat(horizon), "Float64"),
            forecast=values[:, spec.median],
            **{f"q{level}": values[:, spec.levels.index(level)] for level in spec.quantiles},
        )

    def backtest(
        self,
        data: Data,
        *,
        since: Time = None,
        until: Time = None,
        against: "Model | str | os.PathLike[str] | None" = None,
        **columns: Unpack[Columns],
    ) -> dict[str, Any]:
        """What `statecast backtest --json` prints. `since` is inclusive and `until` exclusive.

        `against` is a model to compare with, its folder, or "pretrained".
        """
        start, end = _instants(since, until, timezone=self._model.spec.grid.timezone)
        other = against if isinstance(against, Model | None) else self._rival(Path(against))
        readings = self._read(data, columns, other)
        with ExitStack() as stack:
            trials = []
            for own in filter(None, (self, other)):
                backend, forecaster = stack.enter_context(own._forecaster(readings))
                trials.append(Trial(own._model, backend, readings, start, end, forecaster))
            compared = compare(*trials) if other else None
            results = compared.backtests if compared else (trials[0].finish(),)
        for warning in dict.fromkeys(warning for result in results for warning in result.warnings):
            logger.warning(warning)
        return (compared or results[0]).as_json()

    def trace(
        self, data: Data, *, since: Time = None, until: Time = None, only: Names = (), **columns: Unpack[Columns]
    ) -> dict[str, Any]:
        """The arrays that `statecast trace` writes: `[series, time, units]` under names such as `lstm_0/h`."""
        ends = _instants(since, until, timezone=self._model.spec.grid.timezone)
        readings = tracing.of_sensors(self._read(data, columns), _texts(only), self.inputs)
        result = tracing.trace(self._model, open_backend(self._device), readings, *ends)
        for warning in result.warnings:
            logger.warning(warning)
        return result.arrays()

    @contextmanager
    def _forecaster(self, readings: Readings) -> Iterator[tuple[Backend, Forecaster]]:
        """It is out of the list while in use, so that no two threads share one, and a failed call leaves none."""
        backend = open_backend(self._device)
        try:
            forecaster = self._idle.pop()
        except IndexError:
            forecaster = Forecaster(self._model, backend, len(readings.series))
        yield backend, forecaster
        self._idle.append(forecaster)

    def _rival(self, path: Path) -> "Model":
        if shipped.is_named_by(path):
            return Model(shipped.pretrained(None, **settings_like(self._model)), self._device)
        return load(path, device=self._device)

    def _read(self, data: Data, columns: Columns, other: "Model | None" = None) -> Readings:
        grid, own, others = self._model.spec.grid, self._model, (other or self)._model
        known = {"known_fields": own.fields | others.fields, "known_sensors": own.sensors | others.sensors}
        inputs = tuple(dict.fromkeys(own.inputs + others.inputs))
        return _read(data, columns, timezone=grid.timezone, step=grid.step, inputs=inputs, **known)


def train(
    data: Data,
    *,
    horizon: int | str | timedelta | None = None,
    step: str | timedelta | None = None,
    timezone: str | None = None,
    train_until: Time = None,
    validate_until: Time = None,
    seed: int | None = None,
    inputs: Names | None = None,
    holidays: str | None = None,
    recipe: dict[str, Any] | str | os.PathLike[str] | None = None,
    device: Device = "auto",
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    logdir: str | os.PathLike[str] | None = None,
    init_from: Model | str | os.PathLike[str] | None = None,
    reinit: Names = (),
    freeze: Names = (),
    **columns: Unpack[Columns],
) -> Model:
    """Trains as `statecast train` does. `recipe` is a recipe file, or its keys as a dict.

    With `out`, the model is saved there, and an interrupted call can be repeated with `resume=True`.
    """
    if resume and out is None:
        raise InputError("`resume` needs `out`, beside which the interrupted run is kept")
    earlier = init_from if isinstance(init_from, Model | None) else Model(shipped.named(Path(init_from)), device)
    init = plan_start(earlier._model if earlier else None, _texts(reinit), _texts(freeze))
    source = recipe if isinstance(recipe, dict | None) else Path(recipe)
    overrides = {"horizon": horizon, "step": step, "timezone": timezone, "seed": seed}
    foresight = {"inputs": None if inputs is None else _texts(inputs), "holidays": holidays}
    settings = load_recipe(source, overrides | foresight, init.settings if init else None)
    ends = _instants(train_until, validate_until, timezone=settings.timezone)
    path = None if out is None else Path(out)
    if path:
        folder.check_destination(path)
    log = None if logdir is None else EventLog(Path(logdir), path)
    fields, sensors = (init.fields, init.model.sensors) if init else (frozenset(), frozenset())
    known = {"known_fields": settings.named_fields | fields, "known_sensors": sensors}
    readings = _read(data, columns, timezone=settings.timezone, step=settings.step, inputs=settings.inputs, **known)
    plan = make_plan(readings, settings, *ends, init=init, first_rules=bool(resume and path and has_first_rules(path)))
    saved = ResumeFile(plan, path, resume=resume) if path else None
    logger.info("\n".join(plan.notes() + (saved.notes() if saved else [])))
    for warning in plan.warnings() + (saved.warnings() if saved else []):
        logger.warning(warning)
    result = run.train(plan, open_backend(device), resume=saved, log=log)
    if path and saved:
        folder.save(result.model, path)
        saved.remove()
    logger.info("On the validation range: %s", result.validation.figures())
    return Model(result.model, device)


def import_model(
    source: str | os.PathLike[str],
    data: Data | None = None,
    *,
    step: str | timedelta,
    scaler: Any = None,
    target_scaler: Any = None,
    device: Device = "auto",
    **options: Unpack[Network],
) -> Model:
    """Imports as `statecast import` does. A scaler is a file, its keys as a dict, or a fitted scikit-learn scaler."""
    given: Any = dict(options)
    columns: Any = {name: given.pop(name) for name in Columns.__annotations__.keys() - {"fields"} if name in given}
    settings = settings_from(step=step, **given)
    plan = make_import_plan(Path(source), settings, scaler, target_scaler)
    logger.info("\n".join(plan.notes()))
    for warning in plan.warnings():
        logger.warning(warning)
    columns["fields"], sensors, sample = settings.named_fields, frozenset(settings.state_for), None
    if data is not None:
        sample = _read(data, columns, timezone=settings.timezone, step=settings.step, known_sensors=sensors)
    result = run_import(plan, open_backend(device), sample)
    for note in result.notes:
        logger.info(note)
    return Model(result.model, device)


def pretrained(
    step: str | timedelta | None = None,
    horizon: int | str | timedelta = 24,
    quantiles: Sequence[float] = (0.1, 0.9),
    *,
    timezone: str = "UTC",
    aggregate: Aggregate | None = None,
    seasons: Sequence[str | timedelta] | None = None,
    counters: Names = (),
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    inputs: Names = (),
    holidays: str | None = None,
    version: int | None = None,
    device: Device = "auto",
) -> Model:
    """The network that ships with Statecast, which needs no training. The settings are a recipe's.

    Without `step`, each series is on its own, which its first five readings show. `version` pins the weights.
    """
    settings = {
        "inputs": _texts(inputs),
        "holidays": holidays,
        "step": step,
        "timezone": timezone,
        "aggregate": aggregate,
        "seasons": seasons,
        "counters": _texts(counters),
    }
    return Model(shipped.pretrained(version, horizon=horizon, quantiles=quantiles, bounds=bounds, **settings), device)


def load(path: str | os.PathLike[str], *, device: Device = "auto") -> Model:
    """Opens a model's folder, and checks it."""
    return Model(folder.load(Path(path)), device)


def _read(data: Data, columns: Columns, **from_model: Any) -> Readings:
    if unknown := columns.keys() - Columns.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}; a setting of the model belongs in `recipe`")
    chosen: dict[str, Any] = dict(columns)
    for name in ("fields", "missing"):
        chosen[name] = _texts(chosen.get(name, ()))
    chosen["units"] = _texts(chosen.pop("cell_units", ()))
    options = DataOptions(timezone_from="model", **chosen, **from_model)
    dataset = read_frame(data, options) if isinstance(data, pd.DataFrame) else read_files([Path(data)], options)
    logger.log(logging.WARNING if dataset.report.unusable else logging.INFO, "\n".join(dataset.report.lines()))
    return dataset.readings


def _texts(given: Any) -> tuple[str, ...]:
    """Of one value or several."""
    return tuple(map(str, [given] if isinstance(given, str | int | float) else given))


def _instants(*times: Time, timezone: str) -> list[int | None]:
    return [None if time is None else parse_time(str(time), timezone) for time in times]


def _joined(parts: list[tuple[Any, ...]], *, last_only: bool) -> tuple[Any, ...]:
    """By series, and within each in the order made. The last column has a row for each step of each horizon."""
    index, *others, horizon, values = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.argsort(index, kind="stable")
    if last_only:
        order = order[np.diff(index[order], append=-1) != 0]
    steps = (np.cumsum(horizon) - horizon)[order].repeat(horizon[order]) + _counting(horizon[order])
    return *(column[order] for column in (index, *others, horizon)), values[steps]


def _counting(lengths: Any) -> Any:
    """From 0 to each length, one after another."""
    return np.arange(lengths.sum()) - (np.cumsum(lengths) - lengths).repeat(lengths)
