"""Pictures: a backtest's forecasts with their bands, and a trace's states as heat maps."""

import importlib.util
import warnings
from datetime import UTC
from pathlib import Path
from typing import Any

import numpy as np

from statecast_models.core.arrays import Floats
from statecast_models.core.clock import zone_info
from statecast_models.core.errors import InputError
from statecast_models.core.readings import Series
from statecast_models.core.spec import AnyGrid
from statecast_models.evaluation.backtest import Backtest, Example
from statecast_models.evaluation.scoring import band
from statecast_models.evaluation.tracing import Trace

_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_MAX_NAMED = 6  # fields in a legend
_MAX_PANELS, _MAX_STEPS = 12, 500  # of a trace, so that each step is wider than a pixel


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
    _save(figure, path)


def _draw_series(axes: Any, backtest: Backtest, series: int, examples: list[Example]) -> None:
    from matplotlib import dates

    spec, placed = backtest.scores.spec, backtest.history.one(series)
    first = min(example.origin - max(2 * example.values.shape[1], 48) * example.step for example in examples)
    last = max(example.origin + example.values.shape[1] * example.step for example in examples)
    placed = placed[(first <= placed.time) & (placed.time <= last)]

    def times(microseconds: Any) -> Any:
        return microseconds.astype("datetime64[us]")

    breaks = np.flatnonzero(np.diff(placed.time) > 3 * placed[1:].length) + 1  # no line across a gap
    moments, values = np.insert(placed.time, breaks, placed.time[breaks]), np.insert(placed.value, breaks, np.nan)
    axes.plot(times(moments), values, ".-", color="0.25", linewidth=0.9, markersize=2, label="readings")
    for example in examples:
        ahead = times(example.origin + example.step * np.arange(1, example.values.shape[1] + 1))
        axes.axvline(times(np.int64(example.origin)), color="0.6", linewidth=0.7, linestyle=":", label="origin")
        axes.plot(ahead, example.values[spec.median], ".-", color="C0", linewidth=1.6, markersize=2, label="median")
        if levels := band(spec):
            low, high = (example.values[spec.levels.index(level)] for level in levels)
            axes.fill_between(
                ahead,
                low,
                high,
                color="C0",
                alpha=0.2,
                linewidth=0 if len(ahead) > 1 else 6,
                label=f"{levels[0]} to {levels[1]}",
            )

    _set_title(axes, backtest.series[series])
    zone = zone_info(spec.grid.timezone)
    locator = dates.AutoDateLocator(tz=zone)  # type: ignore[no-untyped-call]
    axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator, tz=zone))  # type: ignore[no-untyped-call]
    axes.spines[["top", "right"]].set_visible(False)


def draw_trace(trace: Trace, grid: AnyGrid, path: Path) -> int:
    """Draws the first series that have steps, as many as fit. Returns how many."""
    from matplotlib.figure import Figure

    rows = 1 + len(trace.states)
    shown = np.flatnonzero(trace.length)[: max(_MAX_PANELS // rows, 1)]
    figure = Figure(figsize=(11, (0.6 + 1.15 * rows) * len(shown)), layout="constrained")
    for part, series in zip(figure.subfigures(len(shown), squeeze=False)[:, 0], shown, strict=True):
        _draw_states(part, trace, int(series), grid)
    _save(figure, path)
    return len(shown)


def _draw_states(figure: Any, trace: Trace, series: int, grid: AnyGrid) -> None:
    """The axis counts steps, so a long gap takes no room. A dashed line marks the restart that follows it."""
    length = int(trace.length[series])
    at = series, slice(max(length - _MAX_STEPS, 0), length)
    panels = figure.subplots(1 + len(trace.states), sharex=True)
    _draw_readings(panels[0], trace.value[at], trace.fields)
    panels[0].spines[["top", "right"]].set_visible(False)
    _set_title(panels[0], trace.series[series], f": the last {_MAX_STEPS} of {length:,} steps" * (length > _MAX_STEPS))
    for axes, (name, states) in zip(panels[1:], trace.states.items(), strict=True):
        sizes = np.abs(states[at][np.isfinite(states[at])])
        limit = np.quantile(sizes, 0.99) if sizes.any() else 1  # so that one runaway unit does not wash out the rest
        image = axes.imshow(
            states[at].T, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest"
        )
        axes.set_ylabel(f"{name}\nunit", parse_math=False)
        axes.yaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
        figure.colorbar(image, ax=axes, pad=0.01, aspect=8)
    for axes in panels:
        for step in np.flatnonzero(trace.restart[at][1:]):
            axes.axvline(step + 0.5, color="black", linewidth=0.8, linestyle="--")

    zone = "UTC" if grid.counts_dates else grid.timezone
    times = trace.time[at]
    ticks = np.unique(np.linspace(0, len(times) - 1, 7).astype(int))
    labels = [time.replace(tzinfo=UTC).astimezone(zone_info(zone)) for time in times[ticks].tolist()]
    is_quick = (np.diff(times) < np.timedelta64(1, "m")).any()
    clock = "" if grid.counts_dates else "\n%H:%M:%S" if is_quick else "\n%H:%M"
    panels[-1].set_xticks(ticks, [label.strftime(f"%Y-%m-%d{clock}") for label in labels])


def _draw_readings(axes: Any, values: Floats, fields: tuple[str, ...]) -> None:
    if values.ndim == 1:
        axes.plot(values, ".-", color="0.25", linewidth=0.9, markersize=2)
        axes.set_ylabel("reading")
        return
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    lines = axes.plot((values - low) / np.where(high > low, high - low, 1), ".-", linewidth=0.9, markersize=2)
    axes.set(ylabel="readings,\nlow to high", yticks=[])
    names = ["".join(filter(str.isprintable, field))[:20] for field in fields[:_MAX_NAMED]]
    legend = axes.legend(lines[:_MAX_NAMED], names, loc="upper left", bbox_to_anchor=(1, 1), fontsize=7, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)


def _set_title(axes: Any, series: Series, remark: str = "") -> None:
    name = "".join(filter(str.isprintable, " ".join(series)))[:120]
    axes.set_title(name + remark, loc="left", fontsize=10, parse_math=False)


def _save(figure: Any, path: Path) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):  # of letters in a sensor's name that the font lacks
            figure.savefig(path, dpi=110)
    except OSError as error:
        raise InputError(f"cannot draw to {path}: {error.strerror}") from None
