"""Describes a new release for test_release.py: `pytest tests/worker/release/pin.py`. It never replaces a file."""

import json
from importlib.metadata import version
from pathlib import Path

from tests.worker.release.declared import DECLARED
from tests.worker.release.observed import observed


def test_pin(new_pipeline):
    parts = {name: dict(describe()) for name, describe in DECLARED.items()} | {"worker": observed(new_pipeline)}
    blocks = [
        f'"{part}": {{\n' + ",\n".join(f"  {json.dumps(name)}: {json.dumps(one)}" for name, one in things.items())
        for part, things in parts.items()
    ]
    text = "{\n" + "\n},\n".join(blocks) + "\n}\n}\n"
    assert json.loads(text) == parts
    with Path(__file__).with_name(f"{version('statecast')}.json").open("x") as file:
        file.write(text)
