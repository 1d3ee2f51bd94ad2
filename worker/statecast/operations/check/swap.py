"""What it would cost to run this model on states that another one wrote."""

from collections.abc import Iterator
from typing import NamedTuple

from statecast.operations.check.findings import Finding, counted
from statecast.recovery import codec
from statecast.recovery.codec import Damaged, TooNew
from statecast_models.core.readings import Series
from statecast_models.series.grid import WARM_AFTER
from statecast_models.serving.model import Model


class Maker(NamedTuple):
    """The fingerprints in a state record."""

    grid: bytes
    model: bytes


def maker_of(value: bytes) -> Maker | None:
    try:
        header = codec.decode_state(value).header
    except (Damaged, TooNew):
        return None
    return Maker(header.grid, header.model)


def check_swap(model: Model, states: list[tuple[Series, Maker]]) -> Iterator[Finding]:
    own = Maker(model.kind.statistics_key.encode(), model.fingerprint.encode())
    if same_grid := sum(maker.grid == own.grid and maker.model != own.model for _, maker in states):
        yield Finding(
            "note",
            f"another model on this grid wrote the states of {counted(same_grid, 'series')}: each keeps its statistics,"
            f" and is not warm for {WARM_AFTER} readings unless the model's folder holds a state that is as recent",
        )
    other_grid = [series for series, maker in states if maker.grid != own.grid]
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
