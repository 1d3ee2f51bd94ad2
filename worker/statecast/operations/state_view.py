"""Stored states as plain values, for `statecast state`."""

import zipfile
from typing import Any, BinaryIO

import numpy as np

from statecast.operations.state import Saved
from statecast.recovery.codec import Damaged, StateCodec
from statecast_models.core.clock import format_times
from statecast_models.core.errors import StatecastError
from statecast_models.serving.model import Model
from statecast_models.serving.moving import Kept

_TEXT_BYTES = 4 << 20  # of padded names in memory at once


def as_arrays(model: Model, saved: list[Saved]) -> dict[str, Any]:
    """One array per fact, with a row per series. What this model cannot read of a state is NaN or empty.

    Names are Python's own strings, since NumPy's would all be as wide as the longest.
    """
    codec, headers = StateCodec(model), [one.record.header for one in saved]
    try:
        states, kept = codec.states([codec.checked(one.record) for one in saved], [one.series for one in saved])
    except Damaged as fault:
        raise StatecastError(f"a state record cannot be shown, because {fault}") from None
    started, times = model.kind.progress(states)
    facts = model.kind.facts(states)
    for name, column in facts.items():
        if column.dtype.kind == "f":
            least = Kept.EVERYTHING if name in ("h", "c") else Kept.PLACE if name == "step_seconds" else Kept.LEVELS
            column[(kept < least) | ~(started | (least == Kept.EVERYTHING))] = np.nan
    return {
        "sensor": np.array([one.series.sensor for one in saved], object),
        "field": np.array([one.series.field for one in saved], object),
        "topic": np.array([one.source.topic for one in saved], object),
        "partition": np.array([one.source.partition for one in saved], np.int64),
        "offset": np.array([header.offset for header in headers], np.int64),
        "model": np.array([header.model.decode(errors="replace") for header in headers], str),
        "origin": np.where(started, np.array(format_times(times), str), ""),
        **facts,
    }


def write_npz(file: BinaryIO, arrays: dict[str, Any]) -> None:
    """As `np.savez`. Without pickle, a reader can only be given names of one width, so the padding is deflated away."""
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, column in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                if column.dtype != object:
                    np.lib.format.write_array(member, column, allow_pickle=False)
                    continue
                padded = np.dtype((np.str_, max(map(len, column), default=1)))
                header = {"descr": padded.str, "fortran_order": False, "shape": column.shape}
                np.lib.format.write_array_header_1_0(member, header)
                count = _TEXT_BYTES // padded.itemsize + 1
                for start in range(0, len(column), count):
                    member.write(column[start : start + count].astype(padded).tobytes())
