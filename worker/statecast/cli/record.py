"""`statecast record`."""

import threading
import time
from contextlib import closing
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from statecast.cli.options import ConfigFile
from statecast.terminal import progress_bar, say, stop_event
from statecast_models.core.durations import parse_duration
from statecast_models.core.errors import InputError, StatecastError

if TYPE_CHECKING:
    from statecast.config import Config
    from statecast.operations.record import Recorder


def record(
    config: ConfigFile,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write: .parquet, .csv or .jsonl.")],
    since: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Only messages this recent, as in 14d; else all.")
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="The zone of times without an offset; else the model's, or UTC.")
    ] = None,
    ordered: Annotated[
        bool, typer.Option("--ordered", help="What the ordering stage has passed on, with held steps, and no inputs.")
    ] = False,
) -> None:
    """Write the input's readings to a file to train on. It joins no group and commits no offsets."""
    from statecast.config import load_config

    stop = stop_event()
    settings = load_config(config)
    start = None if since is None else time.time_ns() // 1_000_000 - parse_duration(since) // timedelta(milliseconds=1)
    from statecast.formats import decoder_for
    from statecast.formats.input.decoded import Decoder
    from statecast.formats.input.zones import decoder_in_zones
    from statecast.operations.record import Recorder
    from statecast.operations.record_file import check_destination, record_file
    from statecast.ordering.messages import OrderedDecoder
    from statecast.ordering.rules import is_asked_for
    from statecast.recovery.model import model_if_any
    from statecast.recovery.ordered import ordered_topic
    from statecast_models.core.clock import format_time

    check_destination(out)
    decoder: Decoder
    names = (ordered_topic(settings),) if ordered else settings.input.topics
    if ordered:
        decoder = OrderedDecoder(())
    elif timezone is None:
        zones = [model.spec.grid.timezone if model else "UTC" for model in map(model_if_any, settings.entries)]
        decoder = decoder_in_zones(settings, zones)
    else:
        decoder = decoder_for(settings, timezone)
    with record_file(out) as write:
        recorder = Recorder(decoder, start, write)
        _read_input(settings, names, start, recorder, stop)
        if stop.is_set():
            raise StatecastError(f"stopped before the end, so {out} was not written")
        for line in recorder.warnings(is_asked_for(settings)):
            say(line)
        if recorder.span is None:
            topics = ", ".join(names)
            if recorder.messages:
                mend = "check input.format, input.paths, input.measurements and input.fields"
                raise InputError(f"none of the {recorder.messages:,} messages in {topics} gave a reading: {mend}")
            raise InputError(
                f"{topics} has no messages" + (f" of the last {since}: widen --since" if since else " yet")
            )
    first, last = map(format_time, recorder.span)
    print(f"Recorded {recorder.readings:,} readings of {len(recorder.series):,} series, {first} to {last}, in {out}.")


def _read_input(
    settings: "Config", names: tuple[str, ...], start: int | None, recorder: "Recorder", stop: threading.Event
) -> None:
    from statecast.kafka import connect
    from statecast.kafka.scan import patiently, read_topic

    with closing(connect(settings.kafka)) as cluster, progress_bar() as bar:
        topics = []
        for name in names:
            if (topic := cluster.topic(name)) is None:
                mend = "check input.topic" if name in settings.input.topics else "run a worker with the ordering stage"
                raise InputError(f"there is no topic {name}: {mend}")
            topics.append(topic)
        for topic in topics:
            task, done = bar.add_task(topic.name, total=None), 0
            total: dict[object, int] = {}
            for batch in read_topic(cluster, topic, stop, since=start):
                total.setdefault(batch.source, len(batch.offsets) + batch.lag)
                done += len(batch.offsets)
                bar.update(task, completed=done, total=sum(total.values()))
                while batch.offsets:
                    batch = patiently(partial(recorder.take, batch), stop, say)
