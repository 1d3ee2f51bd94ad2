"""The figures as a picture: a panel for each measure, and a bar for each pipeline."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.peers.report import Result

_OURS, _THEIRS = "#1f6fb4", "#9aa0a6"


def draw(results: dict[str, Result], title: str, path: Path) -> None:
    speeds = {result.label: result.speed for result in results.values() if result.speed}
    delays = {result.label: result.latency for result in results.values() if result.latency}
    panels = {
        "Thousands of readings a second": {label: each.readings_per_second / 1e3 for label, each in speeds.items()},
        "CPU per reading, µs": {label: each.cpu_per_reading * 1e6 for label, each in speeds.items()},
        "Latency at half speed, ms (p50 / p99)": {label: each.p99 * 1e3 for label, each in delays.items()},
        "Resident memory, MB": {label: each.memory / 1e6 for label, each in speeds.items()},
    }
    figure = Figure((11, 5.5), layout="constrained")
    figure.suptitle(title)
    for axes, (heading, values) in zip(figure.subplots(2, 2).flat, panels.items(), strict=True):
        axes.set_visible(bool(values))
        labels = list(values)
        colours = [_OURS if label.startswith("Statecast") else _THEIRS for label in labels]
        texts = [f"{value:,.{int(value < 100)}f}" for value in values.values()]
        bars = axes.barh(labels, list(values.values()), color=colours)
        if heading.startswith("Latency"):
            medians = [delays[label].p50 * 1e3 for label in labels]
            axes.scatter(medians, labels, marker="|", s=300, color="white", zorder=3)
            texts = [f"{median:,.0f} / {text}" for median, text in zip(medians, texts, strict=True)]
        axes.bar_label(bars, texts, padding=3)
        axes.set_title(heading, loc="left", fontsize=11)
        axes.invert_yaxis()
        axes.margins(x=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)
