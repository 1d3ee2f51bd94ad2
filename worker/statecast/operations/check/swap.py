"""What it would cost to run this model on states that another one wrote."""

from collections.abc import Iterator

from statecast.operations.check.findings import Finding, counted
from statecast.recovery import codec
from statecast.recovery.codec import Damaged, StateCodec, TooNew
from statecast_models.core.readings import Series
from statecast_models.series.grid import WARM_AFTER
from statecast_models.serving.model import Model
from statecast_models.serving.moving import Kept


class Appraiser:
    """Says how much of a state record the model could use. A maker's first record stands for its others."""

    def __init__(self, model: Model) -> None:
        self._codec = StateCodec(model)
        self._by_maker: dict[tuple[bytes, bytes], Kept] = {}

    def kept(self, series: Series, value: bytes) -> Kept | None:
        try:
            record = self._codec.checked(codec.decode_state(value))
        except (Damaged, TooNew):
            return None
        maker = record.header.grid, record.header.model
        if maker not in self._by_maker:
            self._by_maker[maker] = Kept(self._codec.states([record], [series])[1][0])
        return self._by_maker[maker]


def check_swap(model: Model, states: list[tuple[Series, Kept]]) -> Iterator[Finding]:
    if converted := sum(kept in (Kept.LEVELS, Kept.PROFILES) for _, kept in states):
        profiles = "" if any(kept == Kept.LEVELS for _, kept in states) else " and seasonal profiles"
        text = f"the states of {counted(converted, 'series')} would be converted for this model"
        yield Finding("note", f"{text}: each keeps its levels{profiles}, and is not warm for {WARM_AFTER} readings")
    if same_grid := sum(kept == Kept.STATISTICS for _, kept in states):
        yield Finding(
            "note",
            f"another model on this grid wrote the states of {counted(same_grid, 'series')}: each keeps its statistics,"
            f" and is not warm for {WARM_AFTER} readings unless the model's folder holds a state that is as recent",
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
        yield Finding(
            "warning",
            f"the states of {counted(len(cold), 'series')} {fact}, and its folder has none for them, so they would"
            f" start cold, such as {cold[0].field!r} of {cold[0].sensor!r}: train on a recording that has them",
        )
