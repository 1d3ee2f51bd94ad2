"""Carrying out an import: hand out the final state, stream any sample, and add the bands and the probe."""

from dataclasses import dataclass, replace

import numpy as np

from statecast_models.core.arrays import Floats
from statecast_models.core.errors import InputError
from statecast_models.core.fields import WHOLE_SENSOR
from statecast_models.core.readings import Readings
from statecast_models.core.spec import Outlook
from statecast_models.device.backends import Backend
from statecast_models.device.batching import Shape
from statecast_models.evaluation.residuals import FEWEST, Residuals
from statecast_models.evaluation.scoring import NEVER, Scorer, Scores
from statecast_models.importers.plan import Plan
from statecast_models.kinds import kind_of
from statecast_models.kinds.imported.spec import BAND_OFFSETS, ImportedSpec
from statecast_models.series.grid import WARM_AFTER, describe_outcomes
from statecast_models.series.history import History
from statecast_models.series.phase import infer_phase
from statecast_models.series.states import States
from statecast_models.serving.forecaster import Forecaster
from statecast_models.serving.model import Model, Probe, TrainingSeries, fingerprint
from statecast_models.serving.offline import OfflineRun

_PROBE_STEPS = 16


@dataclass(frozen=True)
class Imported:
    model: Model
    notes: list[str]
    scores: Scores | None  # on the sample, before any bands were derived from it


def run_import(plan: Plan, backend: Backend, sample: Readings | None) -> Imported:
    """`sample` must be in time order."""
    if plan.settings.quantiles and sample is None:
        raise InputError("--quantiles needs sample data, because the bands are derived from its residuals")
    if sample is not None and not plan.spec.grid.aggregate:
        grid = plan.spec.grid.model_copy(update={"phase": infer_phase(sample, plan.spec.grid.step)})
        plan = replace(plan, spec=plan.spec.model_copy(update={"grid": grid}))
    result = Imported(Model(plan.spec, plan.stack.weights(), "", _given_states(plan)), [], None)
    if sample is not None:
        result = _with_sample(plan, result.model, backend, sample)
    model = result.model
    readings = _probe_readings(plan.spec)
    expected = Forecaster(model, backend, 1, (Shape(1, _PROBE_STEPS),)).probe(readings)
    if not np.isfinite(expected).all():
        raise InputError("the network's forecasts overflow on ordinary readings: check --scaler and --activation")
    name = fingerprint(model.spec.model_dump(mode="json"), model.weights)
    return replace(result, model=replace(model, fingerprint=name, probe=Probe(readings, expected)))


def _given_states(plan: Plan) -> TrainingSeries:
    """They have no time, so a sensor's first reading continues from its own, whenever that comes."""
    rows, spec = plan.settings.state_for, plan.spec
    states = States.blank(kind_of(spec).layouts, len(rows))
    if rows and plan.stack.state is not None:
        states.network["lstm"], states.network["warmth"] = plan.stack.state[list(rows.values())], WARM_AFTER
        if not np.isfinite(states.network["lstm"]).all():
            raise InputError("the final state holds NaN or infinity: leave out --state-for")
    series = [spec.wiring.holder(sensor, WHOLE_SENSOR) for sensor in rows]
    return TrainingSeries(series, states, np.full(len(rows), np.nan))


def _with_sample(plan: Plan, model: Model, backend: Backend, sample: Readings) -> Imported:
    spec = plan.spec
    run = OfflineRun(model, backend, sample)
    history = History.of(replace(sample, series=run.series), spec.grid)
    deviations = history.deviations(np.ones(len(history.placed), np.bool_))
    scorer = Scorer(spec, history, deviations, np.full(len(history), -NEVER), np.full(len(history), NEVER))
    residuals = Residuals(spec, history)
    for series, forecasts in run:
        scorer.add(series, forecasts)
        residuals.add(series, forecasts)

    trained = _final_states(run, model.trained, deviations)
    warm = int(model.kind.facts(trained.states)["warm"][: len(run.holders)].sum())
    notes = [describe_outcomes(run.outcomes), f"The sample leaves {warm:,} of {len(run.holders):,} series warm."]
    notes += [f"Grid: {spec.grid}"] * bool(spec.grid.phase) + run.warnings()
    model = replace(model, trained=trained, seen_until=int(sample.time[-1]))
    quantiles = Outlook().quantiles if plan.settings.quantiles is None else plan.settings.quantiles
    if quantiles and not spec.outputs_quantiles:
        if residuals.fewest >= FEWEST:
            spec = spec.model_copy(update={"quantiles": quantiles})
            model = replace(model, spec=spec, weights=model.weights | {BAND_OFFSETS: residuals.offsets(spec.levels)})
            notes.append(f"Bands: {list(quantiles)}, from at least {residuals.fewest:,} residuals for each step ahead")
        else:
            cause = f"each step ahead needs {FEWEST} warm forecasts to check, and the sample gives {residuals.fewest}"
            if plan.settings.quantiles:
                raise InputError(f"too little data for --quantiles: {cause}")
            notes.append(f"No bands: {cause}.")
    scores = scorer.scores()
    return Imported(model, notes, scores if scores.by_horizon["count"].any() else None)


def _final_states(run: OfflineRun, given: TrainingSeries, deviations: Floats) -> TrainingSeries:
    """Those that the sample leaves, then the given ones that it did not continue."""
    others = np.setdiff1d(np.arange(len(given.series)), given.find(run.holders))
    series = run.holders + [given.series[i] for i in others.tolist()]
    warmed, kept = run.forecaster.export(run.rows), given.states[others]
    states = States(np.append(warmed.statistics, kept.statistics), np.append(warmed.network, kept.network))
    by_series = dict(zip(run.series, deviations.tolist(), strict=True))
    return TrainingSeries(series, states, np.array([by_series.get(one, np.nan) for one in series]))


def _probe_readings(spec: ImportedSpec) -> Floats:
    """Within the range that the network has learned on. Those of a counter add up to such rates."""
    wave = 0.5 + 0.4 * np.sin(np.arange(_PROBE_STEPS)[:, None] / 2 + np.arange(spec.wiring.width))
    readings: Floats = np.array(spec.scaler.offset) + wave * np.array(spec.scaler.scale)
    counters = [lane for lane, field in enumerate(spec.fields) if field in spec.grid.counters]
    readings[:, counters] = np.cumsum(np.abs(readings[:, counters]), axis=0) * spec.grid.step.total_seconds()
    return readings
