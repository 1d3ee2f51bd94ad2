"""`statecast run`, `send` and `tail`."""

import sys
from contextlib import closing
from functools import partial
from typing import Annotated

import typer

from statecast.cli.options import ConfigFile, DataFiles, DataFlags, with_data_flags
from statecast.logs import configure_logging
from statecast.terminal import progress_bar, say, stop_event
from statecast_models.core.errors import InputError


def run(config: ConfigFile) -> None:
    """Run the worker until SIGTERM or Ctrl-C."""
    from statecast.config import load_config

    stop = stop_event()
    settings = load_config(config)
    from statecast.formats import check_formats

    check_formats(settings)
    from statecast.runtime.start import run_worker

    configure_logging()
    run_worker(settings, stop)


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
    from statecast_models.serving import folder

    if settings.model.path.exists():  # read the files as `forecast` would
        readings = flags.read_for(folder.load(settings.model.path), data)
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


def tail(
    config: ConfigFile,
    sensor: Annotated[str | None, typer.Option(metavar="NAME", help="Only this sensor's forecasts.")] = None,
    from_beginning: Annotated[bool, typer.Option("--from-beginning", help="All, not just the latest few.")] = False,
    follow: Annotated[bool, typer.Option(help="Wait for new forecasts, until Ctrl-C.")] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print them as JSON, whatever their format.")] = False,
) -> None:
    """Show committed forecasts as they are published."""
    from statecast.config import load_config

    stop = stop_event()
    settings = load_config(config)
    from statecast.formats import forecasts_as_json
    from statecast.formats.input.decoded import Unreadable
    from statecast.kafka import connect
    from statecast.operations.tail import describe, patiently, read_topic

    read = forecasts_as_json(settings)
    name, key = settings.output.topic, None if sensor is None else sensor.encode(errors="replace")
    with closing(connect(settings.kafka)) as cluster:
        if (topic := cluster.topic(name)) is None:
            if not follow:
                raise InputError(f"there is no topic {name} yet: a worker creates it when it starts")
            say(f"Waiting for a worker to create the topic {name}.")
        while topic is None:
            if stop.wait(0.5):
                return
            topic = cluster.topic(name)
        latest = None if from_beginning else 12 if key is None else 2000
        for batch in read_topic(cluster, topic, stop, latest=latest, follow=follow):
            for sender, value in zip(batch.keys, batch.values, strict=True):
                if not value or key not in (None, sender):
                    continue
                try:
                    message = patiently(partial(read, sender, value), stop, say)
                except Unreadable as error:
                    say(f"not a forecast in output.format {settings.output.format}: {error}")
                    continue
                sys.stdout.buffer.write((message if as_json else describe(message).encode()) + b"\n")
            sys.stdout.flush()
