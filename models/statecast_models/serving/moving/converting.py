"""A trained model's averages and profiles as the pretrained network keeps them."""

from collections.abc import Callable

import numpy as np

from statecast_models.core import clock
from statecast_models.core.arrays import Floats, Ints, Records
from statecast_models.core.spec import Grid, OpenGrid, periods_of
from statecast_models.kinds.pretrained.averages import AVERAGES
from statecast_models.kinds.pretrained.cues import DAY, DAY_TYPE, WEEK
from statecast_models.kinds.pretrained.seasons import FIRST_BIN, LONG_BINS, SEASONS, SHORT_BINS, choose
from statecast_models.kinds.trained.statistics import profile_layout

_DECILE = 1.6  # mean distances from the median, as for a normal distribution
_SAMPLES = 8192  # of a season's steps, at most about


def averages(statistics: Records, step: Ints) -> Records:
    """An average that the trained model lacks is taken between its neighbours, or starts at zero."""
    old, new = statistics["averages"], np.zeros(len(statistics), AVERAGES)
    for name in ("count", "reading", "change", "low", "high", "jolt", "scale", "stillness", "lean", "rise"):
        new[name] = old[name]
    fast, level, slow, long = old["levels"].T
    new["step"], new["levels"] = step, np.stack([fast, (fast + level) / 2, level, slow, long], axis=1)
    low, high = np.minimum(old["low"], old["reading"])[:, None], np.maximum(old["high"], old["reading"])[:, None]
    new["deciles"] = (old["middle"][:, None] + _DECILE * old["scale"][:, None] * [-1, 0, 1]).clip(low, high)
    new["floors"], new["ceilings"] = low, high
    new["movement"] = np.sqrt(old["noise"] * old["scale"])[:, None]
    new["roughness"] = np.stack([old["turbulence"], old["turbulence"], old["roughness"]], axis=1)
    return new


def profiles(statistics: Records, old: Grid, new: OpenGrid) -> Records:
    """Each new bin takes the mean of the old ones that its steps fall in. A season that `old` lacks starts empty."""
    length, phase = (old.step_us, old.phase_us) if new.step_us in (None, old.step_us) else (new.step_us or 0, 0)
    shape, own = np.zeros((2, 2), np.int64), np.zeros(len(statistics), SEASONS)
    choose(np.array(periods_of(new), np.int64), length, shape)
    own["periods"], own["widths"], own["count"] = shape[:, 0], shape[:, 1], statistics["averages"]["count"]
    own["bases"] = statistics["averages"]["levels"][:, 1:2]
    (short, short_width), (long, long_width) = shape.tolist()
    layout, latest = profile_layout(old)[0], int(statistics["position"]["time"].max())
    steady = {period: j for j, period in reversed(list(enumerate(layout["period"].tolist())))}
    offsets = [clock.zone(grid.timezone).offset_at(latest) for grid in (old, new)]

    def rebinned(source: int, span: int, bins: int, bin_of: Callable[[Ints], Ints]) -> tuple[Floats, Floats]:
        """The means and passes of new bins, by the steps of the last `span`. `bin_of` takes local times."""
        steps = -(-span // length)
        times = (latest // length - np.arange(0, steps, -(-steps // _SAMPLES))) * length + phase
        profile, weights = layout[source], np.zeros((statistics["profiles"].shape[1], bins))
        before = profile["first"] + (times + offsets[0]) % profile["period"] // profile["width"]
        np.add.at(weights, (before, bin_of(times + offsets[1] + (clock.DAY // 12 if length >= clock.DAY else 0))), 1)
        seen = (statistics["visits"] > 0) @ weights
        means = statistics["profiles"] @ weights / np.maximum(seen, 1)
        return means, np.ceil(statistics["visits"] @ weights / np.maximum(seen, 1) * old.step_us / profile["width"])

    def short_bin(local: Ints) -> Ints:
        bins: Ints = local % short // length * length // short_width
        return bins

    def long_bin(local: Ints) -> Ints:
        bins: Ints = local % long // length * length // long_width
        return bins

    def typed_bin(local: Ints) -> Ints:
        return short_bin(local) + SHORT_BINS * (((local // clock.DAY + 3) % 7 >= 5) & (short == clock.DAY))

    def put(profile: int, source: int, means: Floats, passes: Floats) -> None:
        at = slice(FIRST_BIN[profile], FIRST_BIN[profile] + means.shape[1])
        own["means"][:, at], own["passes"][:, at] = means * (passes > 0), np.minimum(passes, 255)
        own["bases"][:, profile] = statistics["averages"]["bases"][:, source]

    if short not in steady:
        return own
    day = steady[short]
    put(DAY, day, *rebinned(day, short, SHORT_BINS, short_bin))
    week = 7 * clock.DAY
    typed = steady.get(week, day) if short == clock.DAY else day
    put(DAY_TYPE, typed, *rebinned(typed, week if short == clock.DAY else short, 2 * SHORT_BINS, typed_bin))
    own["bases"][:, WEEK] = own["bases"][:, DAY]
    if long in steady:
        means, passes = rebinned(steady[long], long, LONG_BINS, long_bin)
        put(WEEK, steady[long], means - rebinned(day, long, LONG_BINS, long_bin)[0], passes)
    return own
