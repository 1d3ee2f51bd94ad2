"""Running another version of Statecast, in this environment."""

from pathlib import Path


def within(checkout: Path) -> list[str]:
    """What to put before a command, so that it imports that checkout's packages."""
    return ["env", f"PYTHONPATH={checkout / 'models'}:{checkout / 'worker'}"]
