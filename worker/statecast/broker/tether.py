"""A script that becomes the given command, which is killed when its standard input closes.

The parent holds the pipe's other end, so the command cannot outlive it, even if the parent dies by SIGKILL.
Unlike Linux's parent-death signal, this holds on macOS, and whichever thread started the command.
"""

import os
import signal
import sys


def main(command: list[str]) -> None:
    leader = os.getpid()
    if os.fork():
        os.execv(command[0], command)
    os.read(0, 1)
    # This watcher is in the group too, so the group's id cannot have been reused.
    os.killpg(leader, signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1:])
