"""A virtual environment for another tool, whose dependencies must not mix with ours. It is made once."""

import hashlib
import subprocess
import sys
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from statecast_models.core.errors import StatecastError


def python_with(name: str, packages: list[str]) -> Path:
    digest = hashlib.sha256(repr((sys.base_prefix, sys.version, packages)).encode()).hexdigest()[:8]
    home = user_cache_path("statecast", ensure_exists=True) / f"{name}-{digest}"
    python, finished = home / "bin" / "python", home / "finished"
    with FileLock(home.with_suffix(".lock")):
        if not finished.exists():
            print(f"Installing {packages[0]} into {home}", file=sys.stderr)
            options = "--quiet", "--no-compile", "--disable-pip-version-check"
            install = [str(python), "-m", "pip", "install", *options, *packages]
            for command in ([sys.executable, "-m", "venv", "--clear", str(home)], install):
                if subprocess.run(command, stdout=sys.stderr).returncode:
                    raise StatecastError(f"could not install {packages[0]}: mend the above, or leave it out")
            finished.touch()
    return python
