"""`statecast run` in an interpreter of its own, with nothing patched."""

import subprocess
import sys
import uuid

from tests.support.threads import Endpoints


class StandaloneWorker(Endpoints):
    def __init__(self, pipeline, **settings):
        super().__init__()
        self.log = pipeline.directory / f"{uuid.uuid4().hex[:8]}.log"
        config = pipeline.config_file(metrics={"port": self.port}, **settings)
        with self.log.open("w") as log:
            command = [sys.executable, "-m", "statecast", "run", "--config", config]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        pipeline.workers.append(self)

    def check(self):
        assert self.process.poll() is None, f"the worker ended by itself: {self.log.read_text()[-5000:]}"

    def crash(self):
        self.process.kill()
        self.process.wait()
