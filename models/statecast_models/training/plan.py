"""Everything that is decided about a training run before the network is loaded."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from statecast_models.core.arrays import Flags, Ints
from statecast_models.core.clock import format_time
from statecast_models.core.durations import format_duration
from statecast_models.core.errors import InputError
from statecast_models.core.fields import Wiring
from statecast_models.core.readings import Readings
from statecast_models.core.settings import explained
from statecast_models.core.spec import Grid, Spec, steps_of, usual_seasons
from statecast_models.kinds import AnySpec, kind_of
from statecast_models.kinds.imported.spec import ImportedSpec
from statecast_models.kinds.pretrained.spec import PretrainedSpec
from statecast_models.series.ahead import with_inputs
from statecast_models.series.grid import REPEATED, describe_outcomes
from statecast_models.series.history import History
from statecast_models.series.phase import infer_phase
from statecast_models.series.suitability import explain, misfits
from statecast_models.serving.shipped import pretrained
from statecast_models.training.init_from import InitFrom, Start
from statecast_models.training.recipe import Recipe
from statecast_models.training.seasons import learnable_seasons
from statecast_models.training.step import infer_step
from statecast_models.training.strays import last_strays, strays_at_both_ends
from statecast_models.training.tuning import objection, pretrained_spec, wants_pretrained

_VALIDATION_SHARE = 0.15
_MIN_STEPS = 16
_TUNING_RATE = 5e-4


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    spec: AnySpec
    readings: Readings  # all that training and validation may see
    history: History
    training: Flags  # for each step of the history
    trained_until: int | None
    updates: int
    strays: int  # readings left out for a wild time
    start: Start
    inherits: bool  # from the model that `--init-from` names
    first_rules: bool  # see `make_plan`

    @cached_property
    def rest(self) -> History:
        """What the network is to forecast: the history, less the effect of its inputs and holidays."""
        return replace(self.history, placed=kind_of(self.spec).responses.rest(self.history.placed))

    @property
    def first_validation_steps(self) -> Ints:
        starts, steps = self.history.starts[:-1], self.history.placed.step
        count = self.history.count(self.training)
        return np.where(count > 0, steps[starts + count - 1] + 1, steps.min())

    @property
    def first_validation_times(self) -> Ints:
        """For each series, a time after its last step of training and not after the next."""
        starts, times = self.history.starts[:-1], self.history.placed.time
        count = self.history.count(self.training)
        return np.where(count > 0, times[starts + count - 1] + 1, times.min())

    def notes(self) -> list[str]:
        """What was decided, for a person."""
        spec, step, steps = self.spec, self.spec.grid.step, int(self.training.sum())
        how = "the step is inferred; --step sets it" if step else "--step sets one for all"
        return [
            f"Grid: {spec.grid}" + ("" if self.recipe.step else f" ({how})"),
            describe_outcomes(self.history.outcomes),
            f"Horizon: {spec.ahead}" + (f" ({format_duration(spec.horizon * step)})" if step else ""),
            f"Split: {steps:,} steps to train on, {len(self.training) - steps:,} to validate on",
            *([f"Known ahead: {', '.join(names)}"] if (names := kind_of(spec).responses.names) else []),
            *self._season_notes(),
            *self._start_notes(),
        ]

    def _season_notes(self) -> list[str]:
        spec = self.spec
        if isinstance(spec, PretrainedSpec):
            unlearned, cause = (spec.grid.seasons or ())[2:], "the pretrained network follows two seasons"
        else:
            unlearned = spec.grid.seasons[spec.learned_seasons :][:1] if isinstance(spec, Spec) else ()
            cause = "the model was made without it" if self.start.model else "the training range does not show it"
        return [f"Not learning a season of {format_duration(season)} or more: {cause}." for season in unlearned]

    def _start_notes(self) -> list[str]:
        if self.inherits:
            return self.start.notes()
        if isinstance(self.spec, PretrainedSpec):
            return [f"Starting from the pretrained network, version {self.spec.version}"]
        if self.first_rules:
            return ["Starting from scratch, as the interrupted run did"]
        if wants_pretrained(self.recipe, None) and isinstance(self.spec, Spec):
            return [f"Starting from scratch, because {objection(self.spec.grid)}"]
        return ["Starting from scratch"]

    def warnings(self) -> list[str]:
        """Signs that the grid does not suit the data."""
        history, warnings = self.history, []
        if (share := history.outcomes[REPEATED] / len(self.readings)) > 0.05:
            warnings.append(
                f"{share:.0%} of readings fall on a step that already has one. Unless they are copies, choose a"
                " shorter step, or set `aggregate` in a recipe."
            )
        warnings += explain(misfits(self.readings, self.spec.grid), self.spec.grid)
        if self.strays:
            warnings.append(f"Left out {self.strays:,} readings whose time is far beyond the rest of their series.")
        return warnings


def make_plan(
    readings: Readings,
    recipe: Recipe,
    train_until: int | None,
    validate_until: int | None,
    *,
    init: InitFrom | None = None,
    first_rules: bool = False,
) -> Plan:
    """`readings` must be in time order.

    `first_rules` plans as version 0.1 did, to finish a run that it began: from scratch, and with no phase.
    """
    readings = with_inputs(readings, recipe.inputs)
    if train_until is not None and validate_until is not None and validate_until < train_until:
        raise InputError("validation cannot end before training does: check --train-until and --validate-until")
    for end in (train_until, validate_until):
        if end is not None and end <= readings.time[0]:
            raise InputError(
                f"no reading is before {format_time(end)}: the first is at {format_time(readings.time[0])}"
            )
    if validate_until is not None:
        readings = readings[: np.searchsorted(readings.time, validate_until)]
    fields = {series.field for series in readings.series}
    if unknown := recipe.named_fields - fields - (init.fields if init else set()):
        raise InputError(f"the recipe names the field {min(unknown)!r}, but the data has {sorted(fields)[:20]}")

    earlier = init.model.spec if init else None
    if init and isinstance(earlier, ImportedSpec):
        recipe = recipe.model_copy(update={"horizon": steps_of(recipe.horizon, earlier.grid.step)})
        init.check_unchanged(recipe)
        readings = _wired(readings, earlier.wiring)

    grid = _fixed_grid(readings, recipe, earlier, phased=not first_rules)
    step = grid.step
    if len(strays := (last_strays if first_rules else strays_at_both_ends)(readings, grid)):
        readings = readings[np.delete(np.arange(len(readings)), strays)]
    inherits, tuned = init is not None, None
    if wants_pretrained(recipe, earlier) and (init or recipe.start or not (objection(grid) or first_rules)):
        init = init or InitFrom(pretrained())
        tuned = pretrained_spec(recipe, grid, readings, init.model)
    history = History.of(readings, tuned.grid if tuned else grid)
    placed = history.placed
    if tuned and tuned.reach:  # it learns no further ahead than its fastest series needs
        tuned = tuned.model_copy(update={"horizon": int(np.max(tuned.horizon_at(placed.length), initial=1))})
    if train_until is None:
        rank = np.arange(len(placed)) - history.starts[placed.row]
        training = rank < (1 - _VALIDATION_SHARE) * history.lengths[placed.row]
    else:
        training = placed.time < (tuned.grid if tuned else grid).edge(train_until)

    counts = history.count(training)
    if counts.max() < _MIN_STEPS:
        raise InputError(
            f"too little to train on: the longest series has {counts.max()} steps of {format_duration(step)}"
            f" in the training range, and {_MIN_STEPS} is the least"
        )
    if (placed.restart[training]).all():
        raise InputError(f"the step {format_duration(step)} is far shorter than the time between any two readings")
    spec = (
        earlier if isinstance(earlier, ImportedSpec) else tuned or _own_spec(recipe, grid, history, training, earlier)
    )
    start = init.start(kind_of(spec).weight_shapes()) if init else Start()
    usual = np.clip(counts.sum() / 100, 60, 240) if start.tunes else np.clip(counts.sum() / 50, 300, 1000)
    updates = recipe.updates or int(usual)
    if start.tunes and "learning_rate" not in recipe.model_fields_set:
        recipe = recipe.model_copy(update={"learning_rate": _TUNING_RATE})
    return Plan(
        recipe, spec, readings, history, training, train_until, updates, len(strays), start, inherits, first_rules
    )


def _fixed_grid(readings: Readings, recipe: Recipe, earlier: AnySpec | None, *, phased: bool) -> Grid:
    step, phase = recipe.step or infer_step(readings, phased=phased), None
    if phased and not recipe.aggregate:
        # On another phase than the earlier model's, its states would be of no use.
        theirs = earlier.grid if earlier else None
        phase = theirs.phase if isinstance(theirs, Grid) and theirs.step == step else infer_phase(readings, step)
    with explained("recipe"):
        seasons = usual_seasons(step) if recipe.seasons is None else recipe.seasons
        settings = recipe.model_dump(include={"timezone", "aggregate", "counters"})
        return Grid(step=step, seasons=seasons, phase=phase, **settings)


def _own_spec(recipe: Recipe, grid: Grid, history: History, training: Flags, earlier: AnySpec | None) -> Spec:
    horizon = steps_of(recipe.horizon, grid.step)
    if isinstance(earlier, Spec) and earlier.grid.seasons == grid.seasons:
        learned = earlier.learned_seasons  # they decide what the first layer's inputs are
    else:
        learned = learnable_seasons(grid, horizon, history, training)
    settings = recipe.model_dump(include=set(Spec.model_fields) - {"horizon"})
    return Spec(grid=grid, learned_seasons=learned, horizon=horizon, **settings)


def _wired(readings: Readings, wiring: Wiring) -> Readings:
    """With a series for every target of every sensor, even where it has no reading."""
    present = {series.field for series in readings.series}
    if lacking := [field for field in (*wiring.fields, *wiring.targets) if field not in present]:
        raise InputError(f"the model needs the field {lacking[0]!r}, but the data has only {sorted(present)[:20]}")
    outputs = [one for series in readings.series for one in wiring.outputs(wiring.holder(*series))]
    return replace(readings, series=list(dict.fromkeys([*readings.series, *outputs])))
