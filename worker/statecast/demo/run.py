"""The demo from start to end: start Kafka, run a worker on the pretrained network and `serve`, stream and show."""

import math
import os
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

import yaml

from statecast.broker import LocalKafka, free_port
from statecast.config import load_config
from statecast.demo.board import Board
from statecast.demo.child import Child
from statecast.demo.display import Display, open_display
from statecast.demo.feed import Feed, simulated
from statecast.demo.interrupt import Interrupt
from statecast.demo.scratch import scratch_folder
from statecast.demo.stages import Stages
from statecast.demo.stream import TICK_SECONDS, Stream
from statecast.demo.view import Caption
from statecast.formats.output.message import ForecastMessage
from statecast_models.core.errors import StatecastError

_FIRST_FORECAST_SECONDS = 600
_STRAGGLER_SECONDS = 20  # of overtime, for a series that has had no forecast yet
_REFRESH_SECONDS = 0.25


def run_demo(read: Callable[[], Feed] | None, seconds: float | None, interrupt: Interrupt) -> None:
    """`read` gives the user's own data. Without it, a plant is simulated."""
    # These would override the config file, and could point the demo at a real cluster.
    for name in [name for name in os.environ if name.upper().startswith("STATECAST_")]:
        del os.environ[name]

    with ExitStack() as stack:
        stages = stack.enter_context(closing(Stages()))
        # Not announced, so that a bad file is one line in all.
        stage = stages.begin("Reading the data" if read else "Simulating a plant", announce=False)
        feed = read() if read else simulated()
        stages.finish(stage)
        interrupt.check()

        folder = stack.enter_context(scratch_folder())
        kafka = LocalKafka(folder / "kafka")
        stack.callback(kafka.kill)
        stage = stages.begin("Starting Apache Kafka", "the first run downloads it")
        kafka.start()
        stages.finish(stage)
        interrupt.check()

        stages.begin("Starting the worker and the web page", "the first run compiles the model")
        config_file = _write_config(folder, kafka, feed)
        config = load_config(config_file)
        worker = stack.enter_context(closing(Child("worker", folder, "statecast", "run", "--config", config_file)))
        server = stack.enter_context(closing(Child("server", folder, "statecast", "serve", "--config", config_file)))

        def check() -> None:
            interrupt.check()
            if kafka.pid() is None:
                raise StatecastError("Kafka stopped unexpectedly")
            for child in (worker, server):
                if child.status is not None:
                    child.fail()

        stack.enter_context(interrupt.deferred())
        board = Board(feed.past, feed.unshown)
        stream = stack.enter_context(closing(Stream(config, feed, board)))
        stream.send()
        deadline = time.monotonic() + _FIRST_FORECAST_SECONDS
        while not (first := stream.receive()):
            check()
            if time.monotonic() > deadline:
                worker.fail(f"published nothing in {_FIRST_FORECAST_SECONDS} s")
        while not _listens(config.serve.host, config.serve.port):
            check()
            if time.monotonic() > deadline:
                server.fail(f"did not answer in {_FIRST_FORECAST_SECONDS} s")
            time.sleep(_REFRESH_SECONDS)
        stages.close()

        pace = f"a step every {TICK_SECONDS} s"
        metrics = f"http://{config.metrics.host}:{config.metrics.port}/metrics"
        page = f"http://{config.serve.host}:{config.serve.port}"
        caption = Caption(feed.title, pace, kafka.bootstrap_servers, metrics, page)
        display = stack.enter_context(closing(open_display(board, caption)))
        _show(stream, first, board, display, math.inf if seconds is None else seconds, check)


def _write_config(folder: Path, kafka: LocalKafka, feed: Feed) -> Path:
    settings = {
        "model": feed.grid.model_dump(mode="json", exclude_defaults=True),
        "kafka": {"bootstrap_servers": kafka.bootstrap_servers},
        "metrics": {"port": (port := free_port())},
        "serve": {"port": free_port(besides=[port])},
    }
    path = folder / "statecast.yaml"
    path.write_text(yaml.safe_dump(settings | feed.settings))
    return path


def _listens(host: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def _show(
    stream: Stream,
    messages: list[ForecastMessage],
    board: Board,
    display: Display,
    seconds: float,
    check: Callable[[], None],
) -> None:
    """`messages` are the first forecasts, which start the clock."""
    began, next_refresh, said_so = time.monotonic(), 0.0, False
    while True:
        for message in messages:
            display.forecast(board.received(message), message)
        if stream.has_run_out and not said_so:
            display.note("The data has run out. Ctrl-C stops the demo.")
            said_so = True
        elapsed = time.monotonic() - began
        is_over = elapsed >= seconds + (0 if board.has_every_series else _STRAGGLER_SECONDS)
        if is_over or elapsed >= next_refresh:
            display.refresh(elapsed)
            next_refresh = elapsed + _REFRESH_SECONDS
        if is_over:
            return
        check()
        stream.send()
        messages = stream.receive()
