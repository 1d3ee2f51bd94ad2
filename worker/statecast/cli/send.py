"""`statecast send`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from statecast.cli.options import ConfigFile, DataFiles, DataFlags, say_what_is_new, with_data_flags
from statecast.terminal import progress_bar, say
from statecast_models.core.errors import InputError

if TYPE_CHECKING:
    from statecast.config import Config
    from statecast_models.core.readings import Readings


@with_data_flags
def send(
    data: DataFiles,
    flags: DataFlags,
    config: ConfigFile,
    topic: Annotated[str | None, typer.Option(metavar="NAME", help="Which input topic, if there are several.")] = None,
    partitions: Annotated[int, typer.Option(min=1, metavar="N", help="Of the input topic, if it is missing.")] = 4,
) -> None:
    """Send files of readings to the input topic, keyed by sensor and in time order."""
    from statecast.config import load_config

    settings = load_config(config)
    if not settings.input.is_plain_json:
        layout = "its input.paths" if settings.input.format == "json" else f"input.format: {settings.input.format}"
        raise InputError(
            f"`send` writes plain JSON, which a worker with {layout} would not read:"
            " send to another topic with a config that has neither, or use `forecast` on the files"
        )
    if topic is None and len(settings.input.topics) == 1:
        (topic,) = settings.input.topics
    if topic is None or topic not in settings.input.topics:
        raise InputError(f"name an input topic with --topic: {', '.join(settings.input.topics)}")
    from statecast.kafka import connect
    from statecast.operations.send import input_topics, send_readings

    readings, names = _read(data, flags, settings)
    inputs = input_topics(topic, settings, readings.series, names)
    topics = list(dict.fromkeys([topic, *inputs.values()]))
    with closing(connect(settings.kafka)) as cluster, progress_bar() as bar:
        for name in topics:
            if cluster.topic(name) is None:
                cluster.create_topic(name, partitions, {})
                say(f"Created the topic {name} with {partitions} partitions.")
        task = bar.add_task("Sending", total=len(readings))
        with closing(cluster.writer()) as writer:
            messages = send_readings(
                writer, topic, settings, readings, lambda done: bar.update(task, completed=done), inputs
            )
    where = " and ".join(topics)
    print(f"Sent {len(readings):,} readings of {len(readings.series):,} series to {where}, in {messages:,} messages.")


def _read(data: list[Path], flags: DataFlags, config: "Config") -> tuple["Readings", list[tuple[str, ...]]]:
    """As `forecast` would, with the names that any of the config's models knows. Also gives each entry's inputs."""
    from statecast.recovery.model import model_if_any

    opened = [(entry, model_if_any(entry)) for entry in config.entries]
    models = [model for _, model in opened if model]
    usual = opened[-1][1]
    timezone, step = (usual.spec.grid.timezone, usual.spec.grid.step) if usual else ("UTC", None)
    if not flags.timezone and not usual:
        say(f"There is no model at {config.model.path} to take a time zone from; --timezone gives one.")
    elif not flags.timezone and any(model.spec.grid.timezone != timezone for model in models):
        say("The config's models are in several time zones: send each zone's files on their own, with --timezone.")
    fields = frozenset[str]().union(*(model.fields for model in models))
    sensors = frozenset[str]().union(*(model.sensors for model in models))
    inputs = {one.field: None for entry, model in opened if model for one in entry.sources_of(model.inputs)}
    readings = flags.read(data, timezone, step, fields, sensors, tuple(inputs), inputs_may_lack=True)
    if usual and not config.models:
        say_what_is_new(usual, readings, tuple(inputs))
    return readings, [model.inputs if model else () for _, model in opened]
