"""What a pipeline's process is told. It imports nothing that would add to that process's memory."""

import json
import sys
import uuid
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class Job:
    servers: str
    group: str
    folder: str  # the pipeline's own
    model: str
    message_size: int  # of a forecast, for the relays
    commit_interval: float
    checkpoint_interval: float
    metrics_port: int

    @classmethod
    def create(cls, servers: str, scratch: Path, message_size: int, commit: float, checkpoint: float) -> Self:
        """With a new group. The model is expected in `scratch / "model"`."""
        from statecast.broker import free_port

        group = f"peers-{uuid.uuid4().hex[:8]}"
        (scratch / group).mkdir()
        return cls(
            servers, group, str(scratch / group), str(scratch / "model"), message_size, commit, checkpoint, free_port()
        )

    @classmethod
    def from_arguments(cls) -> Self:
        return cls(**json.loads(sys.argv[1]))

    @property
    def input(self) -> str:
        return f"{self.group}-readings"

    @property
    def output(self) -> str:
        return f"{self.group}-forecasts"

    def path(self, name: str) -> Path:
        return Path(self.folder, name)

    def to_json(self) -> str:
        return json.dumps(asdict(self))
