"""The demo's simulated plant for Compose: its past as a file to train on, and its future as a stream."""

import time
from contextlib import closing
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import typer

from statecast.cli.terminal import stop_event
from statecast.config import load_config
from statecast.demo.plant import STEP, Plant
from statecast.kafka import connect
from statecast.sending import send_readings
from statecast_models.clock import format_times
from statecast_models.durations import MICROSECOND
from statecast_models.readings import Readings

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
    config: Path = typer.Option(),  # noqa: B008
    schedule: Literal["usual", "erratic"] = "usual",
    hours_per_second: int = 1,
) -> None:
    """Send the hours that follow, until SIGTERM. No model trained on the past can follow the erratic schedule."""
    stop, settings, hour = stop_event(), load_config(config), int(NEXT_HOUR.read_text())
    (topic,) = settings.input.topics
    plant = Plant(hour, seed=hour)
    with closing(connect(settings.kafka)) as cluster, closing(cluster.writer()) as writer:
        if cluster.topic(topic) is None:
            cluster.create_topic(topic, PARTITIONS, {})
        while not stop.wait(1):
            readings = plant.advance(hours_per_second) if schedule == "usual" else erratic(hour, hours_per_second)
            hour += hours_per_second
            note_next_hour(hour)
            send_readings(writer, topic, settings, readings)


def erratic(first_hour: int, hours: int) -> Readings:
    """A plant whose days are 53 hours long, so that its shifts meet neither the clock nor the calendar."""
    steps = first_hour + np.arange(hours)
    parts = [Plant(step * 24 / 53, seed=step).advance(1) for step in steps.tolist()]
    index, value = (np.concatenate([getattr(part, name) for part in parts]) for name in ("index", "value"))
    return Readings(Plant.series, index, steps.repeat(len(Plant.series)) * (STEP // MICROSECOND), value)


def note_next_hour(hour: int) -> None:
    draft = NEXT_HOUR.with_suffix(".new")
    draft.write_text(str(hour))
    draft.replace(NEXT_HOUR)


if __name__ == "__main__":
    app()
