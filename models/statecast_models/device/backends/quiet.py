"""Importing TensorFlow and Keras without a word on stderr.

TensorFlow's libraries write notices straight to the stderr descriptor while they load, before they have read
TF_CPP_MIN_LOG_LEVEL. So stderr goes through a filter meanwhile. The filter is a process, because a library that cannot
run on this machine says why and then aborts, and a thread would die with those last words unsaid.
"""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from statecast_models.core.errors import InputError

# Only lines of severity I, and the preamble to them. Warnings, errors and what other threads write all pass.
_FILTER = r"""
import os, re, sys
notice = re.compile(rb"I\d{4} [\d:.]+ +\d+ \S+:\d+\] |WARNING: All log messages before absl::InitializeLog")
for line in sys.stdin.buffer:
    if not notice.match(line):
        os.write(2, line)
"""


def import_tensorflow() -> None:
    """Call it before anything imports TensorFlow or Keras. TF_CPP_MIN_LOG_LEVEL=0 shows all that TensorFlow says."""
    wanted = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "0"
    unfiltered = wanted or "tensorflow" in sys.modules or sys.__stderr__ is None
    with contextlib.nullcontext() if unfiltered else _without_notices():
        try:
            import tensorflow  # noqa: F401
        except ModuleNotFoundError as error:
            mend = "pip install tensorflow, or use the image that is not slim"
            raise InputError(f"this needs TensorFlow, but {error.name} is not installed: {mend}") from None


@contextlib.contextmanager
def without_matplotlib() -> Iterator[None]:
    """For importing Keras in a process that draws nothing.

    Keras imports matplotlib where it is installed. That lists the system's fonts, with a program that writes to stderr.
    """
    modules: dict[str, Any] = sys.modules
    modules.setdefault("matplotlib", None)  # which makes its import fail
    try:
        yield
    finally:
        if modules.get("matplotlib") is None:
            modules.pop("matplotlib", None)


@contextlib.contextmanager
def _without_notices() -> Iterator[None]:
    source, sink = os.pipe()
    # In a session of its own, since a terminal's Ctrl-C is for this process.
    sieve = subprocess.Popen([sys.executable, "-I", "-S", "-c", _FILTER], stdin=source, start_new_session=True)
    stderr = os.dup(2)
    os.dup2(sink, 2)
    try:
        yield
    finally:
        os.dup2(stderr, 2)
        for descriptor in (source, sink, stderr):
            os.close(descriptor)
        with contextlib.suppress(subprocess.TimeoutExpired):  # a child of another thread has inherited the pipe
            sieve.wait(5)
