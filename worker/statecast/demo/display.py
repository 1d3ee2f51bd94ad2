"""Where the demo's output goes: redrawn in place on a terminal, and line by line elsewhere."""

import io
import sys
from typing import Protocol

from rich.console import Console
from rich.live import Live

from statecast.demo import view
from statecast.demo.board import Board, Track
from statecast.formats.output.message import ForecastMessage


class Display(Protocol):
    def forecast(self, track: Track, message: ForecastMessage) -> None: ...

    def note(self, text: str) -> None: ...

    def refresh(self, elapsed: float) -> None: ...

    def close(self) -> None: ...


def open_display(board: Board, caption: view.Caption) -> Display:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # the locale may have no code for a name, or for the sparklines
    console = Console()
    if sys.stdout.isatty() and console.is_interactive:
        return _Screen(console, board, caption)
    return _Lines(caption)


class _Screen:
    def __init__(self, console: Console, board: Board, caption: view.Caption) -> None:
        self._board, self._caption = board, caption
        self._live = Live(console=console, auto_refresh=False)
        self._status = "Ctrl-C stops the demo and removes everything it made."
        self._live.start()

    def forecast(self, track: Track, message: ForecastMessage) -> None:
        """The next refresh finds it on the board."""

    def note(self, text: str) -> None:
        self._status = text

    def refresh(self, elapsed: float) -> None:
        size = self._live.console.size
        self._live.update(view.screen(self._board, self._caption, self._status, size, elapsed), refresh=True)

    def close(self) -> None:
        self._live.stop()


class _Lines:
    def __init__(self, caption: view.Caption) -> None:
        self.note(f"Kafka {caption.broker}  metrics {caption.metrics}  page {caption.page}")

    def forecast(self, track: Track, message: ForecastMessage) -> None:
        self.note(view.plain_line(track, message))

    def note(self, text: str) -> None:
        print(text, flush=True)

    def refresh(self, elapsed: float) -> None:
        """Every line is out already."""

    def close(self) -> None:
        """Nothing is held open."""
