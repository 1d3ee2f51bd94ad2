"""Accuracy against CPU, as a picture."""

from pathlib import Path

from matplotlib.figure import Figure

_OURS, _THEIRS = "#1f6fb4", "#6b7075"


def draw(points: dict[str, tuple[float, float]], path: Path) -> None:
    """`points` has each forecaster's CPU seconds for one forecast, and its loss."""
    figure = Figure((8, 4.6), layout="constrained")
    axes = figure.subplots()
    ours = sorted((name for name in points if name.startswith("Statecast")), key=lambda name: points[name][1])
    for name, (seconds, loss) in points.items():
        if not seconds:
            axes.axhline(loss, color=_THEIRS, linestyle="--", linewidth=1)
            axes.text(
                0.01, loss, f"{name}: {loss:.3f}", color=_THEIRS, va="bottom", transform=axes.get_yaxis_transform()
            )
            continue
        colour = _OURS if name in ours else _THEIRS
        axes.scatter(seconds * 1e6, loss, s=60, color=colour, zorder=3)
        rise = 12 * (ours.index(name) - (len(ours) - 1) / 2) if name in ours else 0  # ours lie close together
        place = {"xytext": (10, rise), "textcoords": "offset points", "va": "center"}
        axes.annotate(f"{name}: {loss:.3f}", (seconds * 1e6, loss), color=colour, **place)
    axes.set(xscale="log", xlabel="CPU for one forecast, µs", ylabel="Pinball loss (lower is better)")
    axes.margins(y=0.12)
    axes.set_xlim(right=axes.get_xlim()[1] * 12)
    axes.set_title("Accuracy against CPU, on five public sets", loc="left")
    axes.grid(color="#e8eaed")
    axes.spines[["top", "right"]].set_visible(False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)
