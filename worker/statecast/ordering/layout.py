"""The arrays that the stage's kernels work on. Times and durations are in microseconds."""

from typing import NamedTuple

import numpy as np

from statecast.ordering.runs import RUN, Arena
from statecast_models.core.arrays import Flags, Floats, Ints, Records

NEVER = 2**62
MAX_WAITING, MAX_WAITING_IN_ALL = 1 << 14, 1 << 21  # readings, of one series and of all
MAX_POINTS, MAX_POINTS_IN_ALL = 1 << 16, 1 << 24  # of one input and of all
MAX_DAYS_AHEAD = 400  # of an input, after its record
MAX_WINDOW = 4_096  # points of one input that go with a reading

# What became of a reading that is worth counting.
FATES = ("taken", "late", "crowded", "too_far_ahead")
TAKEN, LATE, CROWDED, AHEAD = range(len(FATES))

# How the series of one entry of the config are treated.
RULE = np.dtype(
    [
        ("step", "i8"),  # zero where each series has its own
        ("phase", "i8"),
        ("aggregates", "?"),
        ("lateness", "i8"),
        ("late_steps", "i8"),
        ("expiry", "i8"),  # of a series, before which all its readings must have gone
        ("skew", "i8"),  # how far Kafka's timestamps may mislead about the order between partitions
        ("hold", "i8"),
        ("horizon", "i8"),  # in steps
        ("reach", "i8"),  # the horizon as a duration, where it is one
        ("inputs", "i8"),
    ]
)

# These two are stored. All zeros has seen nothing.
SERIES = np.dtype(
    [
        *RUN,  # the readings that wait
        ("seen", "<i8"),  # by the wall clock
        ("head", "<i8"),  # the time that was passed on last
        ("before", "<i8"),  # the head before its last jump. Under `hold`, the time of the value that stands
        ("latest", "<i8"),  # the time of the reading that came last
        ("step", "<i8"),
        ("odd_step", "<i8"),  # what the intervals that disagree with `step` suggest
        ("value", "<f8"),  # that stands
        ("lag", "<i8"),  # of its held steps behind the stage's clock
        ("home", "<i4"),  # the source that it was last seen on, counted from one
        ("behind", "<i2"),  # readings in a row that were before the head
        ("odd", "i1"),  # long intervals in a row, or below zero the weight of short ones
        ("passed", "u1"),  # readings, counted as far as matters
        ("is_old", "?"),  # it had a state before the stage was switched on
        ("stands", "?"),
    ]
)
INPUT = np.dtype([*RUN, ("seen", "<i8"), ("keep", "<i8")])  # `keep` is how far back its series look


class Memory(NamedTuple):
    rules: Records
    series: Records  # [rows]
    series_changed: Flags
    entry: Ints  # [rows] into `rules`
    due: Ints  # [rows] when the clock has something to decide for it
    links: Ints  # [rows, width] into `inputs`
    waiting: Arena
    inputs: Records
    inputs_changed: Flags
    is_shared: Flags
    points: Arena


class Released(NamedTuple):
    """The readings that have been passed on, and for each of their inputs a range of points."""

    counts: Ints  # of readings, and of points
    row: Ints
    time: Ints
    value: Floats
    held: Flags
    ranges: Ints  # [readings, width, 2]
    point_time: Ints
    point_value: Floats


class Arrivals(NamedTuple):
    """Readings in the order in which the stage takes them."""

    message: Ints
    stamp: Ints  # when it came
    row: Ints  # of a series, or `~row` of an input
    time: Ints
    fold: Ints
    value: Floats
