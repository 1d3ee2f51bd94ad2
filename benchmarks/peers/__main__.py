"""Statecast beside Quix Streams and bare relays, on a local Kafka with exactly-once."""

import argparse
import json
import signal
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from rich.console import Console

from benchmarks.peers import chart, report
from benchmarks.peers.pipelines import PIPELINES
from benchmarks.peers.run import PARTS, Plan, run
from statecast.config import CheckpointConfig
from statecast.config.messages import OutputConfig
from statecast_models.core.errors import StatecastError


def _arguments() -> argparse.Namespace:
    names = [pipeline.name for pipeline in PIPELINES]
    commit, checkpoint = OutputConfig().commit_interval.total_seconds(), CheckpointConfig().interval.total_seconds()
    parser = argparse.ArgumentParser(
        "python -m benchmarks.peers", description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--pipelines", nargs="+", choices=names, default=names, help="which to run")
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="what to measure; latency and idle include speed")
    add("--series", type=int, default=10_000, help="the number of readings grows with it")
    add("--seconds", type=float, default=20, help="of the latency and idle windows")
    add("--commit-interval", type=float, default=commit, help="seconds, for every pipeline")
    add("--checkpoint-interval", type=float, default=checkpoint, help="seconds, in the state part")
    add("--chart", type=Path, metavar="PNG", help="where to draw the chart")
    add("--json", type=Path, metavar="FILE", help="where to write the figures")
    arguments = parser.parse_args()
    if min(arguments.series, arguments.seconds, arguments.commit_interval, arguments.checkpoint_interval) <= 0:
        parser.error("numbers must be above zero")
    return arguments


def main() -> None:
    arguments = _arguments()
    pipelines = [pipeline for pipeline in PIPELINES if pipeline.name in arguments.pipelines]
    intervals = arguments.commit_interval, arguments.checkpoint_interval
    plan = Plan(pipelines, arguments.parts, arguments.series, arguments.seconds, *intervals)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the pipeline's process is ended too
    results: dict[str, report.Result] = {}
    try:
        with tempfile.TemporaryDirectory(prefix="statecast-peers-") as scratch:
            results.update(run(plan, Path(scratch)))
    except StatecastError as error:
        sys.exit(str(error))
    finally:
        if results:  # a pipeline that fails does not cost the figures of those before it
            _publish(results, plan, arguments.chart, arguments.json)


def _publish(results: dict[str, report.Result], plan: Plan, picture: Path | None, data: Path | None) -> None:
    title = f"{plan.series:,} series, horizon 24, exactly-once, a commit every {plan.commit_interval * 1000:g} ms"
    tables = report.figures(results), report.ratios(results, plan.commit_interval)
    Console(width=140, highlight=False).print(title, *(table for table in tables if table.row_count))
    if data:
        data.write_text(json.dumps({name: asdict(result) for name, result in results.items()}, indent=2))
    if picture:
        chart.draw(results, title, picture)


if __name__ == "__main__":
    main()
