"""`statecast tail`."""

import sys
from contextlib import closing
from functools import partial
from typing import Annotated

import typer

from statecast.cli.options import ConfigFile
from statecast.terminal import say, stop_event
from statecast_models.core.errors import InputError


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
    from statecast.kafka.scan import patiently, read_topic
    from statecast.operations.latest import FEW, latest_of
    from statecast.operations.tail import describe

    read = forecasts_as_json(settings)
    name, key = settings.output.topic, None if sensor is None else sensor.encode(errors="replace")

    def show(sender: bytes | None, value: bytes) -> None:
        try:
            message = patiently(partial(read, sender, value), stop, say)
        except Unreadable as error:
            say(f"not a forecast in output.format {settings.output.format}: {error}")
        else:
            sys.stdout.buffer.write((message if as_json else describe(message).encode()) + b"\n")

    with closing(connect(settings.kafka)) as cluster:
        if (topic := cluster.topic(name)) is None:
            if not follow:
                raise InputError(f"there is no topic {name} yet: a worker creates it when it starts")
            say(f"Waiting for a worker to create the topic {name}.")
        while topic is None:
            if stop.wait(0.5):
                return
            topic = cluster.topic(name)

        positions = None
        if key is not None and not from_beginning:
            values, positions = latest_of(cluster, topic, key, stop, say, insist=not follow)
            for value in values:
                show(key, value)
            sys.stdout.flush()
            if not follow:
                if not values and not stop.is_set():
                    say(f"{name} holds no forecast of {sensor!r}: `statecast state list` shows the names.")
                return
        latest = None if from_beginning else FEW
        for batch in read_topic(cluster, topic, stop, latest=latest, positions=positions, follow=follow):
            for sender, forecast in zip(batch.keys, batch.values, strict=True):
                if forecast and key in (None, sender):
                    show(sender, forecast)
            sys.stdout.flush()
