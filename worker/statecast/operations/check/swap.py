"""What it would cost to run these models on states that others wrote."""

from collections.abc import Iterator

from statecast.operations.check.findings import Finding, counted
from statecast.recovery import codec
from statecast.recovery.codec import Codecs, Damaged, TooNew
from statecast.recovery.model import Models
from statecast_models.core.arrays import groups
from statecast_models.core.readings import Series
from statecast_models.kinds.pretrained.spec import PretrainedSpec
from statecast_models.series.grid import WARM_AFTER
from statecast_models.serving.model import Model
from statecast_models.serving.moving import Kept


class Appraiser:
    """Says how much of a state record its series' model could use. A maker's first record stands for its others."""

    def __init__(self, models: Models) -> None:
        self._models, self._codecs = models, Codecs(models)
        self._by_maker: dict[tuple[int, bytes, bytes, bool], Kept] = {}

    def kept(self, series: Series, value: bytes) -> Kept | None:
        try:
            record = self._codecs.checked(codec.decode_state(value))
        except (Damaged, TooNew):
            return None
        model = int(self._models.holding([series])[0])
        maker = model, record.header.grid, record.header.model, series.field in self._models[model].spec.grid.counters
        if maker not in self._by_maker:
            self._by_maker[maker] = Kept(self._codecs[model].states([record], [series])[1][0])
        return self._by_maker[maker]


def check_swap(models: Models, states: list[tuple[Series, Kept]]) -> Iterator[Finding]:
    for model, at in groups(models.holding([series for series, _ in states])):
        whose = f"{', '.join(models.entries_of(model))}: " if len(models) > 1 else ""
        for finding in _losses(models[model], [states[i] for i in at.tolist()]):
            yield finding._replace(text=whose + finding.text)


def _losses(model: Model, states: list[tuple[Series, Kept]]) -> Iterator[Finding]:
    if converted := sum(kept in (Kept.LEVELS, Kept.PROFILES) for _, kept in states):
        profiles = "" if any(kept == Kept.LEVELS for _, kept in states) else " and seasonal profiles"
        text = f"the states of {counted(converted, 'series')} would be converted for this model"
        yield Finding("note", f"{text}: each keeps its levels{profiles}, and is not warm for {WARM_AFTER} readings")
    has_states = bool(model.trained.series)  # the pretrained network has no folder to take any from
    if same_grid := sum(kept == Kept.STATISTICS for _, kept in states):
        unless = " unless the model's folder holds a state that is as recent" * has_states
        yield Finding(
            "note",
            f"another model on this grid wrote the states of {counted(same_grid, 'series')}: each keeps its statistics,"
            f" and is not warm for {WARM_AFTER} readings{unless}",
        )
    other_grid = [series for series, kept in states if kept < Kept.LEVELS]
    cold = [series for series, saved in zip(other_grid, model.trained.find(other_grid), strict=True) if saved < 0]
    fact = f"are from another grid than this model's ({model.spec.grid})"
    if saved := len(other_grid) - len(cold):
        yield Finding(
            "note",
            f"the states of {counted(saved, 'series')} {fact}: each goes on from its state in the model's folder,"
            " if its next reading is later than that",
        )
    if cold:
        lack, mend = ", and its folder has none for them", "train on a recording that has them"
        if isinstance(model.spec, PretrainedSpec) and not has_states:
            lack, mend = "", "another aggregate, or a change to or from a counter, begins a series anew"
        yield Finding(
            "warning",
            f"the states of {counted(len(cold), 'series')} {fact}{lack}, so they would start cold, such as"
            f" {cold[0].field!r} of {cold[0].sensor!r}: {mend}",
        )
