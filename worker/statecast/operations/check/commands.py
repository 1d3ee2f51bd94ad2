"""Command lines for Apache Kafka's own tools, quoted for a POSIX shell."""

import shlex
from collections.abc import Iterable, Mapping

from statecast.config import KafkaConfig

ADMIN_FILE = "admin.properties"


class Commands:
    def __init__(self, config: KafkaConfig) -> None:
        self._connection = _option("bootstrap-server", config.bootstrap_servers)
        if config.protocol != "PLAINTEXT":
            self._connection += _option("command-config", ADMIN_FILE)

    def create(self, topic: str, partitions: int, settings: Mapping[str, str]) -> str:
        configs = [word for pair in settings.items() for word in _option("config", "=".join(pair))]
        wanted = *_option("topic", topic), *_option("partitions", str(partitions)), *configs
        return self._line("topics", "--create", "--if-not-exists", *wanted)

    def grow(self, topic: str, partitions: int) -> str:
        return self._line("topics", "--alter", *_option("topic", topic), *_option("partitions", str(partitions)))

    def configure(self, topic: str, key: str, value: object) -> str:
        return self._line("configs", "--alter", *_option("topic", topic), *_option("add-config", f"{key}={value}"))

    def allow(self, principal: str, operations: Iterable[str], kind: str, names: Iterable[str]) -> str:
        """A transactional id is allowed by its beginning, since each worker has its own."""
        words = _option("allow-principal", principal)
        for operation in operations:
            words += _option("operation", operation)
        for name in names:
            words += _option(kind, name)
        if kind == "transactional-id":
            words += _option("resource-pattern-type", "prefixed")
        return self._line("acls", "--add", *words)

    def _line(self, tool: str, *words: str) -> str:
        return shlex.join([f"kafka-{tool}.sh", *self._connection, *words])


def _option(name: str, value: str) -> list[str]:
    return [f"--{name}={value}"] if value.startswith("-") else [f"--{name}", value]
