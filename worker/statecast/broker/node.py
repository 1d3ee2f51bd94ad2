"""One Kafka server: its folder and its process."""

import os
import re
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from statecast.broker import tether
from statecast.broker.download import Installation
from statecast.broker.properties import LOGGING, write_properties
from statecast_models.core.errors import StatecastError

# The first-tier compiler and the serial collector start fastest, and leave the cores to the worker.
_JVM_OPTIONS = ("-Xms128m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")
_STOP_SECONDS = 15


class Node:
    def __init__(self, directory: Path) -> None:
        self.data = directory / "data"
        self.log = directory / "kafka.log"
        self._meta = self.data / "meta.properties"
        self._directory = directory
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int | None:
        """None unless it is running."""
        return self._process.pid if self._process and self._process.poll() is None else None

    @property
    def exited(self) -> bool:
        """Whether it ended without being told to from here."""
        return self._process is not None and self._process.poll() is not None

    @property
    def cluster_id(self) -> str | None:
        """None until its folder is prepared."""
        found = self._meta.exists() and re.search(r"^cluster\.id=(.+)", self._meta.read_text(), re.MULTILINE)
        return found[1] if found else None

    def launch(self, kafka: Installation, cluster_id: str, properties: Mapping[str, object]) -> None:
        self.kill()
        self._directory.mkdir(exist_ok=True)
        self.log.write_bytes(b"")
        server = self._directory / "server.properties"
        write_properties(server, properties)
        write_properties(self._directory / "log4j2.properties", LOGGING)
        if not self._meta.exists():
            formatter = self._java(kafka, "kafka.tools.StorageTool", "format", "-t", cluster_id, "-c", server)
            if formatter.wait():
                raise self.failure("could not prepare its folder")
            self.kill()
        self._java(kafka, "kafka.Kafka", server)

    def stop(self) -> None:
        """A clean shutdown, which spares the next start a recovery of the logs."""
        try:
            if self._process:
                self._process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(_STOP_SECONDS)
        finally:
            self.kill()

    def kill(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.communicate()  # closes the tether's pipe

    def failure(self, what: str) -> StatecastError:
        output = self.log.read_text(errors="replace")
        causes = re.findall(r"(?:Exception|Error): (.+)", output) or output.strip().splitlines()
        cause = f": {causes[-1].strip()[:300]}" if causes else ""
        return StatecastError(f"Kafka {what}{cause} (see {self.log})")

    def _java(self, kafka: Installation, *arguments: str | Path) -> subprocess.Popen[bytes]:
        command = [
            kafka.java,
            *_JVM_OPTIONS,
            f"-Djava.io.tmpdir={self._directory}",
            "-Djava.net.preferIPv4Stack=true",
            f"-Dlog4j2.configurationFile={(self._directory / 'log4j2.properties').as_uri()}",
            *arguments,
        ]
        with self.log.open("ab") as output:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", tether.__file__, *map(str, command)],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=self._directory,
                env=os.environ | {"CLASSPATH": os.pathsep.join(map(str, kafka.jars))},
                start_new_session=True,  # a terminal's Ctrl-C is for the parent, which stops things in order
            )
        return self._process
