"""A Python module run as a process that logs to a file and cannot outlive this one."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

from statecast.broker import tether
from statecast.terminal import say
from statecast_models.core.errors import StatecastError

_LAST_LINES = 15


class Child:
    def __init__(self, name: str, folder: Path, module: str, *arguments: str | Path) -> None:
        """Its log and its temporary files go into `folder`."""
        self._name = name
        self._log = folder / f"{name}.log"
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", tether.__file__, sys.executable, "-m", module, *arguments],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=folder,
                env=os.environ | {"TMPDIR": str(folder)},
                start_new_session=True,  # a terminal's Ctrl-C is for the parent
            )

    @property
    def status(self) -> int | None:
        """None while it runs."""
        return self._process.poll()

    def lines(self) -> list[str]:
        return self._log.read_text(errors="replace").splitlines()

    def fail(self, what: str | None = None) -> NoReturn:
        """Shows the end of the log, which is about to be deleted, and raises."""
        lines, status = self.lines()[-_LAST_LINES:], self.status or 0
        for line in lines:
            say(f"{self._name}: {line[:500]}")
        what = what or (f"was killed by signal {-status}" if status < 0 else f"exited with status {status}")
        raise StatecastError(f"the {self._name} {what}" + ("; the end of its log is above" if lines else ""))

    def close(self) -> None:
        """Kills it: what a clean stop would save is deleted next."""
        self._process.kill()
        self._process.communicate()  # closes the tether's pipe
