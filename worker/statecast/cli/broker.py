"""`statecast broker`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from statecast.demo.interrupt import Interrupt
from statecast.terminal import say
from statecast_models.core.errors import StatecastError


def broker(
    port: Annotated[int, typer.Option(min=1, max=65535, metavar="P", help="The port to listen on.")] = 9092,
    directory: Annotated[
        Path | None, typer.Option("--dir", metavar="D", help="Keep the data here. Without it, nothing is kept.")
    ] = None,
) -> None:
    """Run Apache Kafka on loopback until SIGTERM or Ctrl-C. Prints its address when it is ready."""
    with Interrupt() as interrupt:
        from statecast.broker import LocalKafka
        from statecast.demo.scratch import scratch_folder

        with nullcontext(directory) if directory else scratch_folder() as folder:
            say("Starting Apache Kafka, which the first run has to download.")
            with LocalKafka(folder, port) as kafka:
                interrupt.check()
                print(kafka.bootstrap_servers, flush=True)
                say(f"Ready. Ctrl-C stops it and {f'keeps its data in {folder}' if directory else 'deletes its data'}.")
                kafka.wait()
                raise StatecastError(f"Kafka stopped unexpectedly (see {folder / 'node-0' / 'kafka.log'})")
