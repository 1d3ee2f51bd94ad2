"""`statecast precompile`."""

import os
import subprocess
import sys
from typing import Annotated

import typer

from statecast_models.core.errors import InputError, StatecastError


def precompile(
    older_cpus: Annotated[
        bool, typer.Option("--for-older-cpus", help="Also for processors with fewer vector instructions than this one.")
    ] = False,
) -> None:
    """Compile the kernels now, so that no start has to, even on a read-only root. An install does this too."""
    from statecast_models.core.kernel_cache import LEVELS, mark_of

    levels = LEVELS if older_cpus else LEVELS[:1]
    for mark in map(mark_of, levels):
        try:
            mark.parent.mkdir(exist_ok=True)
            mark.touch()
        except OSError as error:
            raise InputError(f"cannot write to {mark.parent}: {error.strerror}. Run this as its owner") from None
    # Numba takes its target from the environment, once in a process.
    scripts = [f"from statecast.cli import rehearsal; rehearsal.{half}()" for half in ("pretrained", "others")]
    portable = os.environ | {"NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": ""}
    for level in levels:
        children = [
            subprocess.Popen([sys.executable, "-c", one], env=portable | {"NUMBA_CPU_NAME": level}) for one in scripts
        ]
        if sum(child.wait() != 0 for child in children):
            raise StatecastError("not every kernel was compiled. The rest will be when they are first used")
