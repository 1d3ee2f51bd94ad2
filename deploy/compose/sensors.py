"""The demo's simulated plant for Compose: its past as a file to train on, and its future as a stream."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
import typer

from statecast.config import load_config
from statecast.demo.plant import STEP, Plant
from statecast.kafka import connect
from statecast.operations.send import send_readings
from statecast.terminal import stop_event
from statecast_models.core.clock import format_times
from statecast_models.core.readings import Readings

HISTORY_HOURS = 8 * 7 * 24
PARTITIONS = 4
# The plant runs ahead of the clock, and a worker drops readings that go back in time. So a restart goes on from here.
NEXT_HOUR = Path("next-hour")

app = typer.Typer(add_completion=False)


@app.command()
def history(out: Path) -> None:
    """Write eight weeks up to now as CSV."""
    now = int(time.time() / STEP.total_seconds())
    readings = Plant(now - HISTORY_HOURS).advance(HISTORY_HOURS)
    table = pd.DataFrame([readings.series[index] for index in readings.index])
    table = table.assign(time=format_times(readings.time), value=readings.value)
    table.pivot(index=["time", "sensor"], columns="field", values="value").to_csv(out)
    note_next_hour(now)


@app.command()
def stream(
    config: Annotated[Path, typer.Option()],
    plant: Literal["usual", "adrift"] = "usual",
    hours_per_second: int = 1,
) -> None:
    """Send the hours that follow, until SIGTERM."""
    stop, settings, hour = stop_event(), load_config(config), int(NEXT_HOUR.read_text())
    (topic,) = settings.input.topics
    ticks = (usual if plant == "usual" else adrift)(hour, hours_per_second)
    with closing(connect(settings.kafka)) as cluster, closing(cluster.writer()) as writer:
        if cluster.topic(topic) is None:
            cluster.create_topic(topic, PARTITIONS, {})
        while not stop.wait(1):
            hour += hours_per_second
            note_next_hour(hour)
            send_readings(writer, topic, settings, next(ticks))


def usual(hour: int, hours: int) -> Iterator[Readings]:
    plant = Plant(hour, seed=hour)
    while True:
        yield plant.advance(hours)


def adrift(hour: int, hours: int) -> Iterator[Readings]:
    """Each value takes a random walk, so what a model has learned about shifts and days only misleads it."""
    random, last = np.random.default_rng(hour), Plant(hour).advance(1).value
    stride = 0.03 * last
    for readings in usual(hour, hours):
        values = last + (stride * random.normal(size=(hours, len(last)))).cumsum(axis=0)
        last = values[-1]
        yield Readings(readings.series, readings.index, readings.time, values.round(2).ravel())


def note_next_hour(hour: int) -> None:
    draft = NEXT_HOUR.with_suffix(".new")
    draft.write_text(str(hour))
    draft.replace(NEXT_HOUR)


if __name__ == "__main__":
    app()
