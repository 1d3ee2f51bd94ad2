"""`statecast demo`."""

import io
import sys
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from statecast.cli.options import DataFlags, with_data_flags
from statecast.demo.interrupt import Interrupt
from statecast.terminal import say
from statecast_models.core.durations import parse_duration
from statecast_models.core.errors import InputError

if TYPE_CHECKING:
    from statecast.demo.feed import Feed


@with_data_flags
def demo(
    flags: DataFlags,
    data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Send the first part of this file at once, and stream the rest.")
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(min=0, metavar="N", help="Stop this long after the first forecast.")
    ] = None,
) -> None:
    """Watch live forecasts of a simulated plant, or of your own file, on a local Kafka and the web page."""
    if data is None and flags != DataFlags():
        raise InputError("the options for reading files need a file: add --data FILE")
    with Interrupt() as interrupt:
        from statecast.demo.run import run_demo

        run_demo(partial(_read, data, flags) if data else None, seconds, interrupt)


def _read(data: Path, flags: DataFlags) -> "Feed":
    from statecast.demo.feed import recorded

    step, timezone = parse_duration(flags.step) if flags.step else None, flags.timezone or "UTC"
    # What was made of the file is told only once it has proved usable.
    with redirect_stderr(io.StringIO()) as report:
        feed = recorded(data.absolute().name, flags.read([data], timezone, step), step, timezone)
    sys.stderr.write(report.getvalue())
    if feed.left_out:
        say(f"The demo leaves out the {feed.left_out:,} shortest series. `statecast send` takes them all.")
    return feed
