"""The results as two tables: the figures, and their ratios beside the project's targets."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich import box
from rich.table import Table

from benchmarks.peers.measures import Latency, Speed, StateWrites

# The most CPU per reading that a worker may use: over that of Quix Streams, and over that of its client's relay.
_CPU_TARGETS = {"kafka-python": (1 / 2.5, 1.6), "librdkafka": (1 / 8, 4.5)}
_P99_INTERVALS, _IDLE_SHARE, _STATE_SHARE = 2.5, 0.02, 1 / 100


@dataclass
class Result:
    label: str
    speed: Speed | None = None
    latency: Latency | None = None
    idle: float | None = None
    state: StateWrites | None = None


def figures(results: dict[str, Result]) -> Table:
    table = Table("Pipeline", box=box.MARKDOWN)
    for heading in ("Readings/s", "CPU µs a reading", "p50 ms", "p99 ms", "at readings/s", "Memory MB"):
        table.add_column(heading, justify="right")
    for result in results.values():
        if speed := result.speed:
            delays = ["", "", ""]
            if late := result.latency:
                delays = [f"{value:,.0f}" for value in (late.p50 * 1e3, late.p99 * 1e3, late.readings_per_second)]
            rate, cpu = f"{speed.readings_per_second:,.0f}", f"{speed.cpu_per_reading * 1e6:.1f}"
            table.add_row(result.label, rate, cpu, *delays, f"{speed.memory / 1e6:,.0f}")
    return table


def ratios(results: dict[str, Result], commit_interval: float) -> Table:
    table = Table("Pipeline", "Ratio", "Measured", "At most", "Met", box=box.MARKDOWN)
    for client in _CPU_TARGETS:
        for name, measured, target in _ratios(results, client, commit_interval) if client in results else ():
            met = "yes" if measured <= target else "no"
            table.add_row(results[client].label, name, _shown(measured), _shown(target), met)
    return table


def _ratios(results: dict[str, Result], client: str, commit_interval: float) -> Iterator[tuple[str, float, float]]:
    worker = results[client]
    peers = ("quix", "CPU over that of Quix Streams"), (f"relay-{client}", "CPU over the bare relay's")
    for (peer, name), target in zip(peers, _CPU_TARGETS[client], strict=True):
        if worker.speed and peer in results and (theirs := results[peer].speed):
            yield name, worker.speed.cpu_per_reading / theirs.cpu_per_reading, target
    if worker.latency:
        yield "p99 in commit intervals", worker.latency.p99 / commit_interval, _P99_INTERVALS
    if worker.idle is not None:
        yield "Idle CPU, in cores", worker.idle, _IDLE_SHARE
    if worker.state:
        yield "State bytes over writing at every commit", worker.state.written / worker.state.every_commit, _STATE_SHARE


def _shown(ratio: float) -> str:
    return f"1/{1 / ratio:,.1f}".removesuffix(".0") if 0 < ratio < 0.5 else f"{ratio:.2f}"
