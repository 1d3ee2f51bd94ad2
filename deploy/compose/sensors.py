"""The demo's simulated plant for Compose: its last weeks at once, and then its future as a stream."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import typer

from statecast.config import load_config
from statecast.demo.plant import PAST_STEPS, STEP, Plant
from statecast.kafka import connect
from statecast.operations.send import send_readings
from statecast.terminal import stop_event
from statecast_models.core.readings import Readings

PARTITIONS = 4
# The plant runs ahead of the clock, and a worker drops readings that go back in time. So a restart goes on from here.
NEXT_HOUR = Path("next-hour")

app = typer.Typer(add_completion=False)


@app.command()
def stream(
    config: Annotated[Path, typer.Option()],
    plant: Literal["usual", "adrift"] = "usual",
    hours_per_second: int = 1,
) -> None:
    """Send the past, on a first start, and then the hours that follow, until SIGTERM."""
    stop, settings, is_first = stop_event(), load_config(config), not NEXT_HOUR.exists()
    hour = int(time.time() / STEP.total_seconds()) if is_first else int(NEXT_HOUR.read_text())
    (topic,) = settings.input.topics
    ticks = (usual if plant == "usual" else adrift)(hour, hours_per_second)
    with closing(connect(settings.kafka)) as cluster, closing(cluster.writer()) as writer:
        if cluster.topic(topic) is None:
            cluster.create_topic(topic, PARTITIONS, {})
        if is_first:
            note_next_hour(hour)
            send_readings(writer, topic, settings, Plant(hour - PAST_STEPS).advance(PAST_STEPS))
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
