"""Telling a person what the start is waiting for, on stderr."""

import sys

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn

from statecast.terminal import say


class Stages:
    """A checklist on a terminal, which vanishes at `close`. Elsewhere, a line as each stage begins."""

    def __init__(self) -> None:
        console = Console(file=sys.stderr)
        self._progress = Progress(
            SpinnerColumn(finished_text="[green]✓"),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            TextColumn("{task.fields[detail]}", style="dim", markup=False),
            console=console,
            transient=True,
            refresh_per_second=5,
            redirect_stdout=False,
            disable=not (sys.stderr.isatty() and console.is_interactive),
        )
        self._progress.start()

    def begin(self, text: str, detail: str = "", *, announce: bool = True) -> TaskID:
        if self._progress.disable and announce:
            say(f"{text} ({detail})" if detail else text)
        return self._progress.add_task(text, total=1, detail=detail)

    def finish(self, stage: TaskID) -> None:
        self._progress.update(stage, completed=1, detail="")

    def close(self) -> None:
        if self._progress.live.is_started:
            self._progress.stop()
