"""Stored states as plain values, for `statecast state`."""

import zipfile
from itertools import zip_longest
from typing import Any, BinaryIO

import numpy as np

from statecast.operations.state import Saved
from statecast.recovery.codec import Codecs, Damaged, StateCodec
from statecast.recovery.model import Models
from statecast_models.core.arrays import groups
from statecast_models.core.clock import format_times
from statecast_models.core.errors import StatecastError
from statecast_models.serving.model import Model
from statecast_models.serving.moving import Kept

_TEXT_BYTES = 4 << 20  # of padded names in memory at once


def as_arrays(models: Models, saved: list[Saved]) -> list[dict[str, Any]]:
    """For each model that has states, or else for one: an array per fact, with a row per series.

    What a model cannot read of a state is NaN or empty. Where there are several, `entry` says whose each state is.
    """
    codecs, parts = Codecs(models), []
    try:
        for one in saved:
            codecs.checked(one.record)
    except Damaged as fault:
        raise StatecastError(f"a state record cannot be shown, because {fault}") from None
    for model, at in groups(models.holding([one.series for one in saved])) or [(0, np.zeros(0, np.int64))]:
        own = [saved[i] for i in at.tolist()]
        parts.append(arrays := _facts(models[model], codecs[model], own))
        if len(models.of_entry) > 1:
            if step := models[model].spec.grid.step:
                arrays.setdefault("step_seconds", np.full(len(own), step.total_seconds()))
            arrays["entry"] = np.array([models.entry_holding(model, one.series) for one in own], str)
    return parts


def merged(parts: list[dict[str, Any]]) -> dict[str, Any]:
    """With NaN where a model lacks a fact, or has fewer numbers for it than another."""
    if len(parts) == 1:
        return parts[0]
    ends, arrays = np.cumsum([len(part["sensor"]) for part in parts]), {}
    for name in dict.fromkeys(name for part in parts for name in part):
        columns = {end: part[name] for end, part in zip(ends, parts, strict=True) if name in part}
        shapes = [column.shape[1:] for column in columns.values()]
        if len(columns) == len(parts) and len(set(shapes)) == 1:
            arrays[name] = np.concatenate(list(columns.values()))
            continue
        widest = tuple(map(max, zip_longest(*shapes, fillvalue=1)))
        arrays[name] = np.full((ends[-1], *widest), np.nan, np.result_type(np.float32, *columns.values()))
        for end, column in columns.items():
            column = column.reshape(column.shape + (1,) * (arrays[name].ndim - column.ndim))
            arrays[name][slice(end - len(column), end), *map(slice, column.shape[1:])] = column
    return arrays


def _facts(model: Model, codec: StateCodec, saved: list[Saved]) -> dict[str, Any]:
    """Names are Python's own strings, since NumPy's would all be as wide as the longest."""
    headers = [one.record.header for one in saved]
    states, kept = codec.states([one.record for one in saved], [one.series for one in saved])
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
