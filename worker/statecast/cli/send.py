"""`statecast send`."""

from contextlib import closing
from typing import Annotated

import typer

from statecast.cli.options import ConfigFile, DataFiles, DataFlags, with_data_flags
from statecast.terminal import progress_bar, say
from statecast_models.core.errors import InputError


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
    from statecast.operations.send import send_readings
    from statecast.recovery.model import model_if_any

    if model := model_if_any(settings.model):  # read the files as `forecast` would
        readings = flags.read_for(model, data)
    else:
        if not flags.timezone:
            say(f"There is no model at {settings.model.path} to take a time zone from; --timezone gives one.")
        readings = flags.read(data, "UTC", None)
    with closing(connect(settings.kafka)) as cluster, progress_bar() as bar:
        if cluster.topic(topic) is None:
            cluster.create_topic(topic, partitions, {})
            say(f"Created the topic {topic} with {partitions} partitions.")
        task = bar.add_task("Sending", total=len(readings))
        with closing(cluster.writer()) as writer:
            messages = send_readings(writer, topic, settings, readings, lambda done: bar.update(task, completed=done))
    print(f"Sent {len(readings):,} readings of {len(readings.series):,} series to {topic}, in {messages:,} messages.")
