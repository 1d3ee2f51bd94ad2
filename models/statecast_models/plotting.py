"""A picture of a backtest: readings, and a few forecasts with their bands."""

import importlib.util
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from statecast_models.backtest import Backtest, Example
from statecast_models.clock import zone_info
from statecast_models.errors import InputError
from statecast_models.scoring import band

_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def check_destination(path: Path) -> None:
    if importlib.util.find_spec("matplotlib") is None:
        raise InputError('plots need matplotlib: pip install ".[plot]"')
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"cannot draw to {path}: end its name with one of {', '.join(_FORMATS)}")
    if not path.parent.is_dir():
        raise InputError(f"cannot draw to {path}: there is no folder {path.parent}")


def draw(backtest: Backtest, path: Path) -> None:
    from matplotlib.figure import Figure

    shown = sorted({example.series for example in backtest.examples})
    if not shown:
        raise InputError("nothing to draw: no series has a whole horizon of readings in the range")
    figure = Figure(figsize=(11, 0.6 + 2.1 * len(shown)), layout="constrained")
    for axes, series in zip(figure.subplots(len(shown), squeeze=False)[:, 0], shown, strict=True):
        _draw_series(axes, backtest, series, [example for example in backtest.examples if example.series == series])
    handles, labels = figure.axes[0].get_legend_handles_labels()
    legend = dict(zip(labels, handles, strict=True))
    figure.legend(legend.values(), legend.keys(), loc="outside upper right", ncols=len(legend), frameon=False)
    try:
        with warnings.catch_warnings(action="ignore"):  # of letters in a sensor's name that the font lacks
            figure.savefig(path, dpi=110)
    except OSError as error:
        raise InputError(f"cannot draw to {path}: {error.strerror}") from None


def _draw_series(axes: Any, backtest: Backtest, series: int, examples: list[Example]) -> None:
    from matplotlib import dates

    spec, history = backtest.scores.spec, backtest.history
    origins = [example.origin // spec.grid.step_us for example in examples]
    placed = history.placed[history.starts[series] : history.starts[series + 1]]
    placed = placed[
        (min(origins) - max(2 * spec.horizon, 48) <= placed.step) & (placed.step <= max(origins) + spec.horizon)
    ]

    def times(steps: Any) -> Any:
        return (steps * spec.grid.step_us).astype("datetime64[us]")

    breaks = np.flatnonzero(np.diff(placed.step) > 3) + 1  # no line across a gap
    steps, values = (
        np.insert(placed.step, breaks, placed.step[breaks]),
        np.insert(placed.value, breaks, np.nan),
    )
    axes.plot(times(steps), values, ".-", color="0.25", linewidth=0.9, markersize=2, label="readings")
    for origin, example in zip(origins, examples, strict=True):
        ahead = times(origin + 1 + np.arange(spec.horizon))
        axes.axvline(times(np.int64(origin)), color="0.6", linewidth=0.7, linestyle=":", label="origin")
        axes.plot(ahead, example.values[spec.median], ".-", color="C0", linewidth=1.6, markersize=2, label="median")
        if levels := band(spec):
            low, high = (example.values[spec.levels.index(level)] for level in levels)
            axes.fill_between(
                ahead,
                low,
                high,
                color="C0",
                alpha=0.2,
                linewidth=0 if spec.horizon > 1 else 6,
                label=f"{levels[0]} to {levels[1]}",
            )

    name = " ".join(backtest.series[series])
    axes.set_title("".join(filter(str.isprintable, name))[:120], loc="left", fontsize=10, parse_math=False)
    zone = zone_info(spec.grid.timezone)
    locator = dates.AutoDateLocator(tz=zone)  # type: ignore[no-untyped-call]
    axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator, tz=zone))  # type: ignore[no-untyped-call]
    axes.spines[["top", "right"]].set_visible(False)
