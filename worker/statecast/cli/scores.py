"""Scores as tables for a person."""

from collections.abc import Mapping, Sequence
from itertools import islice, pairwise
from typing import Any

import numpy as np

from statecast.logs import printable
from statecast.terminal import print_table
from statecast_models.core.durations import format_duration
from statecast_models.core.readings import Series
from statecast_models.evaluation.chance import FEWEST_BLOCKS, LEVEL
from statecast_models.evaluation.comparison import Comparison, Figure
from statecast_models.evaluation.scoring import METHODS, Scores, band

_MOST_SERIES, _MOST_HORIZONS = 40, 8


def print_overall(title: str, scores: Scores) -> None:
    figures = scores.figures()
    names = {"mae": "MAE", "scaled_mae": "scaled MAE", "scaled_mse": "scaled MSE", "scaled_pinball": "scaled pinball"}
    if scores.mixed_units:
        del names["mae"]
    rows = [
        [
            method.replace("_", " "),
            *(_number(figures[method].get(name)) for name in names),
            _share(figures[method].get("coverage")),
        ]
        for method in METHODS
    ]
    header = ["", *names.values(), _band_name(scores)]
    print_table(f"{title}: {scores.forecasts:,} forecasts of {scores.spec.ahead}", header, rows)


def print_inputs(inputs: Mapping[str, Mapping[str, float]]) -> None:
    if inputs:
        rows = [[name, f"{one['effect']:.4g}", f"{one['known']:.1%}"] for name, one in inputs.items()]
        print_table("Known ahead", ["input", "mean effect", "steps known"], rows)


def print_unscored(unscored: Mapping[Series, str], title: str = "Not scored") -> None:
    if unscored:
        rows = [[*series, reason] for series, reason in islice(unscored.items(), _MOST_SERIES)]
        rest = f", of which these are the first {_MOST_SERIES} (--json has all)" if len(unscored) > len(rows) else ""
        print_table(f"{title}: {len(unscored):,} series{rest}", ["sensor", "field", "reason"], rows, names=3)


def print_by_series(series: Sequence[Series], scores: Scores) -> None:
    sums = scores.by_series
    shown = np.flatnonzero(sums["count"])
    title = "MAE by series"
    if len(shown) > _MOST_SERIES:
        title += f": the worst {_MOST_SERIES} of {len(shown):,} against the naive forecasts (--json has all)"
        errors = sums["absolute"][shown]
        shown = shown[np.argsort(-errors[:, 0] / (errors[:, 1:].min(axis=1) + 1e-300))[:_MOST_SERIES]]
    rows = [[*series[i], *_comparison(scores, sums[i : i + 1], "")] for i in shown.tolist()]
    print_table(title, ["sensor", "field", *_comparison_header(scores)], rows, names=2)


def print_by_horizon(scores: Scores) -> None:
    horizon = len(scores.by_horizon)
    edges = np.unique([0, *np.rint(np.geomspace(1, horizon, _MOST_HORIZONS)).astype(int)])
    rows = [
        [
            str(high) if high == low + 1 else f"{low + 1}-{high}",
            *_comparison(scores, scores.by_horizon[low:high], "scaled_"),
        ]
        for low, high in pairwise(edges)
    ]
    print_table("Scaled MAE by horizon", ["steps ahead", *_comparison_header(scores)], rows)


def print_comparison(compared: Comparison, name: str, other: str) -> None:
    """Ends with the verdict."""
    errors = compared.by_series
    wins = sum(ours < theirs for ours, theirs in errors.values())
    title, shown = f"MAE by series: {name} has the lower on {wins:,} of {len(errors):,}", list(errors)
    if len(shown) > _MOST_SERIES:
        title += f". These are its worst {_MOST_SERIES} (--json has all)"
        shown = sorted(shown, key=lambda one: -errors[one][0] / (errors[one][1] + 1e-300))[:_MOST_SERIES]
    rows = [
        [*one, *map(_number, errors[one]), _change(errors[one][0] - errors[one][1], errors[one][1])] for one in shown
    ]
    print_table(title, ["sensor", "field", name, other, "change"], rows, names=2)
    print_unscored(compared.left_out, "Not compared")

    figures = {"scaled MAE": compared.mae, f"scaled pinball at {list(compared.levels)}": compared.pinball}
    print_table(
        f"Against {other}: {compared.forecasts:,} forecasts by both, up to {format_duration(compared.ahead)} ahead",
        ["", name, other, "change", f"{1 - LEVEL:.0%} interval", "verdict"],
        [[label, *_figure_cells(figure)] for label, figure in figures.items() if figure],
    )
    print(printable(f"Verdict: {_verdict(compared, name, other)}"))


def _figure_cells(figure: Figure) -> list[str]:
    gap, base = figure.difference, figure.means[1]
    interval = " to ".join(_change(end, base) for end in gap.interval) if gap.interval else "-"
    return [*map(_number, figure.means), _change(gap.mean, base), interval, gap.verdict.replace("_", " ")]


def _verdict(compared: Comparison, name: str, other: str) -> str:
    gap = compared.mae.difference
    if gap.p_value is None:
        needed = format_duration((FEWEST_BLOCKS * compared.shortest_block) + compared.ahead)
        return f"too little data to tell a difference from chance. That takes a range of over {needed}."
    chance = "p < 0.001" if gap.p_value < 0.001 else f"p = {gap.p_value:.2g}"
    text = f"{name} is {gap.verdict} than {other}, by more than chance ({chance})."
    if gap.verdict == "no_clear_difference":
        text = f"no clear difference between {name} and {other}: it could be chance ({chance})."
    seen = [own for own, result in zip((name, other), compared.backtests, strict=True) if result.includes_training]
    return text + (f" But the range holds readings that {' and '.join(seen)} saw in training." if seen else "")


def _change(difference: float, base: float) -> str:
    return f"{difference / base:+.1%}" if base else "-"


def _comparison_header(scores: Scores) -> list[str]:
    return [*(method.replace("_", " ") for method in METHODS), "pinball", _band_name(scores)]


def _comparison(scores: Scores, sums: Any, prefix: str) -> list[str]:
    figures = scores.figures(sums)
    errors = [_number(figures[method][f"{prefix}mae"]) for method in METHODS]
    return [*errors, _number(figures["model"][f"{prefix}pinball"]), _share(figures["model"]["coverage"])]


def _band_name(scores: Scores) -> str:
    levels = band(scores.spec)
    return f"in {levels[1] - levels[0]:.0%} band" if levels else "in band"


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}" if 1000 <= value < 1e9 else f"{value:#.4g}"


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"
