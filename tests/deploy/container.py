"""What a container of the image would get, without a container engine.

Bubblewrap gives it a read-only root that holds the system's programs and this Python, and nothing else: no home folder
and no entry in /etc/passwd. The environment, user and entry point are read from the Dockerfile.
"""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from tests.deploy.tools import DEPLOY, ROOT, attempt, tool

_SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives", "/etc/hosts", "/etc/ssl/certs")
_SOURCES = (ROOT / "models", ROOT / "worker")


def instructions(stage="cpu"):
    """Those of a stage of the Dockerfile and of the stages that it begins from, in order."""
    text = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "")
    found = re.search(rf"^FROM (\S+) AS {re.escape(stage)}\n(.*?)(?=^FROM|\Z)", text, re.M | re.S)
    return instructions(found[1]) + re.findall(r"^([A-Z]+) (.*)", found[2], re.M) if found else []


def folder(path):
    """An empty volume, which any user may write to."""
    path.mkdir()
    path.chmod(0o777)
    return path


def command(mounts, environment, entrypoint=None, arguments=None, user=None, program=None):
    """`mounts` maps a path inside to a folder outside and whether it is read-only. `program` is one more to install."""
    if (trial := attempt("bwrap", "--ro-bind", "/", "/", "true")).returncode:
        pytest.skip(f"this machine allows no mount namespace: {trial.stderr}")
    image = dict(instructions())
    variables = dict(pair.split("=") for name, text in instructions() if name == "ENV" for pair in text.split())
    variables["PATH"] = variables["PATH"].replace("/opt/statecast", sys.prefix).replace("$PATH", "/tools:/usr/bin:/bin")
    variables["PYTHONPATH"] = os.pathsep.join(map(str, _SOURCES))
    uid, gid = user or image["USER"].split(":")

    line = [tool("bwrap"), "--die-with-parent", "--clearenv", "--dev", "/dev", "--ro-bind", "/proc", "/proc"]
    line += ["--perms", "1777", "--tmpfs", "/dev/shm"]
    shared = {path: path for path in (*_SYSTEM, "/sys", sys.base_prefix, sys.prefix, *_SOURCES) if Path(path).exists()}
    shared |= {f"/tools/{program}": tool(program)} if program else {}
    binds = {inside: (outside, True) for inside, outside in shared.items()} | mounts
    # Outer folders first, and each open to all, as in an image.
    for inside, (outside, read_only) in sorted(binds.items(), key=lambda bind: Path(bind[0]).parts):
        line += [
            "--perms",
            "0755",
            "--dir",
            Path(inside).parent,
            "--ro-bind" if read_only else "--bind",
            outside,
            inside,
        ]
    line += ["--dir", image["WORKDIR"], "--chdir", image["WORKDIR"], "--remount-ro", "/"]
    for name, value in (variables | environment).items():
        line += ["--setenv", name, value]
    if os.geteuid() == 0:
        line += ["setpriv", f"--reuid={uid}", f"--regid={gid}", "--clear-groups", "--bounding-set=-all"]
    else:
        line += ["--unshare-user", "--uid", uid, "--gid", gid]
    if entrypoint:
        return [*line, *entrypoint, *(arguments or ())]
    return [*line, *json.loads(image["ENTRYPOINT"]), *(arguments or json.loads(image["CMD"]))]
