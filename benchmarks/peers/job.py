"""What a pipeline's process is told. It imports nothing that would add to that process's memory."""

import json
import sys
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
