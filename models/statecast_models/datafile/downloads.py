"""The sensor of rows that name none: their file, or what several downloads have in common."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from statecast_models.core.arrays import Floats, Ints
from statecast_models.datafile.instants import NO_TIME
from statecast_models.datafile.labels import Labels
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.paths import without_years
from statecast_models.datafile.report import Report
from statecast_models.datafile.table import Table

_COMPARED_ROWS = 1_000


def file_labels(table: Table, time: Ints, values: Sequence[Floats], options: DataOptions) -> Labels:
    spans = list(table.spans())
    families = defaultdict(list)
    for source, span in zip(table.sources, spans, strict=True):
        if source.family and (rows := span.start + np.flatnonzero(time[span] != NO_TIME)).size:
            families[source.family].append(rows)
    alike = {
        family
        for family, files in families.items()
        if not any(_differ(*pair, time, values) for pair in pairwise(sorted(files, key=lambda own: time[own].min())))
    }
    own = [source.family if source.family and source.family in alike else source.sensor for source in table.sources]
    middles = [time[(span.start + span.stop) // 2] for span in spans]
    years = np.array(middles, "datetime64[us]").astype("datetime64[Y]").astype(np.int64) + 1970
    named = [options.sensor or sensor for sensor in without_years(own, years.tolist())]
    codes, sensors = pd.factorize(np.array(named, object))
    return Labels(
        np.repeat(codes, table.sizes) if len(sensors) > 1 else np.broadcast_to(0, len(time)), sensors.tolist()
    )


def note_downloads(table: Table, files: Labels, report: Report) -> None:
    if joined := sorted({source.sensor for source in table.sources} - set(files.names)):
        report.note("Taken for further downloads of a sensor (to keep them apart, rename them)", *joined)
    apart = {source.sensor for source in table.sources if source.family not in (None, source.sensor)}
    if apart := apart & set(files.names):
        report.note("Named like downloads of one sensor, but their values differ", *sorted(apart), flag="--sensor")


def _differ(earlier: Ints, later: Ints, time: Ints, values: Sequence[Floats]) -> bool:
    """Whether two files' rows tell different stories of one stretch of time. A last row may have been unfinished."""
    shared = later[time[later] < time[earlier].max()]
    if len(shared) < 2 or not values:
        return False
    both, first, second = np.intersect1d(time[earlier], time[shared], return_indices=True)
    if 2 * len(both) < len(np.unique(time[shared])):
        return True
    first, second = earlier[first[:_COMPARED_ROWS]], shared[second[:_COMPARED_ROWS]]
    has_moved_alike = has_its_own = False
    for column in values:
        known = np.isfinite(column[first]) & np.isfinite(column[second])
        before, after = column[first[known]], column[second[known]]
        if 2 * np.count_nonzero(before == after) >= len(before):
            has_moved_alike |= bool(np.diff(after).any())
        elif _is_one_total(before, after) or not (np.ptp(before) or np.ptp(after)):  # or each file's average
            has_its_own = True
        else:
            return True
    return has_its_own and not has_moved_alike


def _is_one_total(before: Floats, after: Floats) -> bool:
    """Such as the energy or the seconds since each download's first row."""
    steps = np.diff(after)
    return bool(
        steps.any() and steps.min() >= 0 and np.ptp(after - before) <= steps.mean() / 4
    )  # which allows for rounding
