"""Whether a run starts from the pretrained network, and as what."""

from statecast_models.core.errors import InputError
from statecast_models.core.readings import Readings
from statecast_models.core.settings import explained
from statecast_models.core.spec import Grid, OpenGrid
from statecast_models.kinds import AnySpec
from statecast_models.kinds.pretrained.spec import PretrainedSpec, reaching
from statecast_models.series.pace import LONGEST, SHORTEST
from statecast_models.series.suitability import misfits
from statecast_models.serving.model import Model
from statecast_models.training.recipe import SHAPE, Recipe


def wants_pretrained(recipe: Recipe, earlier: AnySpec | None) -> bool:
    """`earlier` is that of the model that `--init-from` names."""
    if earlier is None:
        return recipe.start != "scratch" and not recipe.model_fields_set & SHAPE
    pretrained = isinstance(earlier, PretrainedSpec)
    if recipe.start and (recipe.start == "pretrained") != pretrained:
        raise InputError(f"the model of --init-from was not made with `start: {recipe.start}`: leave out one of them")
    return pretrained and not recipe.model_fields_set & SHAPE


def objection(grid: Grid) -> str | None:
    """Why a run on this grid starts from scratch, unless it is told otherwise."""
    if not SHORTEST <= grid.step_us <= LONGEST:
        return "the pretrained network serves steps from 100ms to 7d"
    if grid.counts_dates and grid.timezone != "UTC":
        return f"these steps are dates in {grid.timezone}, and the pretrained network's are instants"
    return None


def pretrained_spec(recipe: Recipe, grid: Grid, readings: Readings, earlier: Model) -> PretrainedSpec:
    """`grid` is the one that a network from scratch would have."""
    # A model that was trained on several steps must still serve them after data that has only one.
    had_own_steps = bool(earlier.trained.series) and not earlier.spec.grid.step
    own_steps = not (recipe.step or recipe.aggregate) and (had_own_steps or _mixes_steps(readings, grid))
    settings = recipe.model_dump(include=set(OpenGrid.model_fields)) | {"step": None if own_steps else grid.step}
    with explained("recipe"):
        outlook = recipe.model_dump(include={"quantiles", "bounds"}) | reaching(recipe.horizon, settings["step"])
        outlook |= {"holidays": recipe.holidays, "inputs": recipe.inputs}
        return PretrainedSpec.model_validate(dict(earlier.spec) | outlook | {"grid": OpenGrid.model_validate(settings)})


def _mixes_steps(readings: Readings, grid: Grid) -> bool:
    """Series that all misfit alike are merely irregular, and the step was chosen so."""
    intervals = [interval for _, interval in misfits(readings, grid)]
    return bool(intervals) and (len(intervals) < len(readings.series) or max(intervals) >= 2 * min(intervals))
