"""Stored states as plain values, for `statecast state`."""

from typing import Any

import numpy as np

from statecast.operations.state import Saved
from statecast.recovery.codec import Damaged, StateCodec
from statecast_models.core.clock import format_times
from statecast_models.core.errors import StatecastError
from statecast_models.serving.model import Model


def as_arrays(model: Model, saved: list[Saved]) -> dict[str, Any]:
    """One array per fact, with a row per series. What this model cannot read of a state is NaN or empty."""
    codec, headers = StateCodec(model), [one.record.header for one in saved]
    try:
        states, _, same_model = codec.states([codec.checked(one.record) for one in saved])
    except Damaged as fault:
        raise StatecastError(f"a state record cannot be shown, because {fault}") from None
    started, times = model.kind.progress(states)
    facts = model.kind.facts(states)
    for name, column in facts.items():
        if column.dtype.kind == "f":
            column[~(same_model if name in ("h", "c") else started)] = np.nan
    return {
        "sensor": np.array([one.series.sensor for one in saved], str),
        "field": np.array([one.series.field for one in saved], str),
        "topic": np.array([one.source.topic for one in saved], str),
        "partition": np.array([one.source.partition for one in saved], np.int64),
        "offset": np.array([header.offset for header in headers], np.int64),
        "model": np.array([header.model.decode(errors="replace") for header in headers], str),
        "origin": np.where(started, np.array(format_times(times), str), ""),
        **facts,
    }
