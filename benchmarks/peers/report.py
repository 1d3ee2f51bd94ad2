"""The results as two tables: the figures, and their ratios beside the project's targets."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich import box
from rich.table import Column, Table

from benchmarks.peers.measures import Latency, Speed, StateWrites

# The most CPU per reading that a worker may use, over that of another pipeline.
_CPU_TARGETS = {
    "kafka-python": {"quix": 1 / 12, "relay-librdkafka": 2.5},
    "librdkafka": {"quix": 1 / 8, "relay-librdkafka": 4.5},
    "pretrained": {"kafka-python": 3},
}
_P99_INTERVALS, _IDLE_SHARE, _STATE_SHARE = 2.5, 0.02, 1 / 100


@dataclass
class Result:
    label: str
    speed: Speed | None = None
    latency: Latency | None = None
    latency_as_quix: Latency | None = None  # at the rate of Quix Streams' `latency`
    idle: float | None = None
    state: StateWrites | None = None


def figures(results: dict[str, Result]) -> Table:
    headings = "Readings/s", "CPU µs a reading", "p50 ms", "p99 ms", "In a sweep", "At Quix's rate", "Memory MB"
    table = Table("Pipeline", *(Column(heading, justify="right") for heading in headings), box=box.MARKDOWN)
    for result in results.values():
        if speed := result.speed:
            late, as_quix = result.latency, result.latency_as_quix
            delays = (late.p50, late.p99, late.p99_in_sweep, as_quix and as_quix.p99) if late else (None,) * 4
            texts = (f"{delay * 1e3:,.0f}" if delay else "" for delay in delays)
            rate, cpu = f"{speed.readings_per_second:,.0f}", f"{speed.cpu_per_reading * 1e6:.1f}"
            table.add_row(result.label, rate, cpu, *texts, f"{speed.memory / 1e6:,.0f}")
    return table


def ratios(results: dict[str, Result], commit_interval: float) -> Table:
    table = Table("Pipeline", "Ratio", "Measured", "At most", "Met", box=box.MARKDOWN)
    for worker in _CPU_TARGETS:
        for name, measured, target in _ratios(results, worker, commit_interval) if worker in results else ():
            met = "yes" if measured <= target else "no"
            table.add_row(results[worker].label, name, _shown(measured), _shown(target), met)
    return table


def _ratios(results: dict[str, Result], name: str, commit_interval: float) -> Iterator[tuple[str, float, float]]:
    worker = results[name]
    for peer, target in _CPU_TARGETS[name].items():
        if worker.speed and peer in results and (theirs := results[peer].speed):
            yield f"CPU over: {results[peer].label}", worker.speed.cpu_per_reading / theirs.cpu_per_reading, target
    if late := worker.latency:
        yield (
            f"p99 in commit intervals, at {late.readings_per_second:,.0f}/s",
            late.p99 / commit_interval,
            _P99_INTERVALS,
        )
        if late.p99_in_sweep:
            yield "The same during a sweep", late.p99_in_sweep / commit_interval, _P99_INTERVALS
    if (ours := worker.latency_as_quix) and (quix := results["quix"].latency):
        yield f"p99 over that of Quix Streams, at {ours.readings_per_second:,.0f}/s", ours.p99 / quix.p99, 1
    if worker.idle is not None:
        yield "Idle CPU, in cores", worker.idle, _IDLE_SHARE
    if worker.state:
        yield "State bytes over writing at every commit", worker.state.written / worker.state.every_commit, _STATE_SHARE


def _shown(ratio: float) -> str:
    return f"1/{1 / ratio:,.1f}".removesuffix(".0") if 0 < ratio < 0.5 else f"{ratio:.2f}"
