"""The command line. Commands import what they need when they run, so that `--help` answers at once."""

import io
import logging
import os
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

# Before NumPy loads. OpenBLAS would start a thread for each core, which spins for a while, and no command needs them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from statecast.cli import (
    backtest,
    broker,
    check,
    demo,
    forecast,
    importing,
    init,
    inspect,
    precompile,
    record,
    run,
    send,
    serve,
    state,
    tail,
    trace,
    train,
)
from statecast.terminal import say
from statecast_models.core.errors import InputError, StatecastError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

_PANELS: dict[str, list[Callable[..., None]]] = {
    "Try it": [demo.demo, broker.broker],
    "Models": [train.train, importing.import_, forecast.forecast, backtest.backtest, inspect.inspect, trace.trace],
    "Kafka": [init.init, check.check, run.run, serve.serve, send.send, record.record, tail.tail],
    "Install": [precompile.precompile],
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(command.__name__.rstrip("_"), rich_help_panel=panel)(command)
app.add_typer(state.app, name="state", rich_help_panel="Kafka")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"statecast {version('statecast')}")
        raise typer.Exit


@app.callback()
def _statecast(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Streaming LSTM forecasts for sensors on Kafka, exactly once."""


def main() -> None:
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # it logs tracebacks for routine events
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the locale cannot spell
    try:
        app(prog_name="statecast")
    except StatecastError as error:
        say(f"error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the last flush would fail again
