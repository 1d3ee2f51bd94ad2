"""The configuration files of a node."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from statecast.broker.ports import HOST

LOGGING = {
    "rootLogger.level": "WARN",
    "rootLogger.appenderRef.out.ref": "out",
    "appender.out.type": "Console",
    "appender.out.name": "out",
    "appender.out.layout.type": "PatternLayout",
    "appender.out.layout.pattern": "%d %p %m (%c)%n",
}


class Ports(NamedTuple):
    client: int
    controller: int


def server_properties(node: int, ports: Sequence[Ports], data: Path) -> dict[str, object]:
    """Every node is broker and controller. The quorum is static, so its ports may change between runs."""
    own = ports[node]
    replicas = min(len(ports), 3)
    in_sync = replicas // 2 + 1
    return {
        "node.id": node,
        "process.roles": "broker,controller",
        "log.dirs": data,
        "listeners": f"PLAINTEXT://{HOST}:{own.client},CONTROLLER://{HOST}:{own.controller}",
        "advertised.listeners": f"PLAINTEXT://{HOST}:{own.client}",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": ",".join(f"{i}@{HOST}:{p.controller}" for i, p in enumerate(ports)),
        "num.partitions": 4,
        "default.replication.factor": replicas,
        "min.insync.replicas": in_sync,
        "offsets.topic.replication.factor": replicas,
        "offsets.topic.num.partitions": 1,
        "transaction.state.log.replication.factor": replicas,
        "transaction.state.log.min.isr": in_sync,
        "transaction.state.log.num.partitions": 1,
        "group.initial.rebalance.delay.ms": 0,
        "group.min.session.timeout.ms": 500,
        # A killed node cannot register again until its old session has run out.
        "broker.heartbeat.interval.ms": 500,
        "broker.session.timeout.ms": 3000,
        "log.cleaner.dedupe.buffer.size": 16 << 20,
        # The system then sizes them. Kafka's own 100 KB take a large request in many small pieces.
        "socket.receive.buffer.bytes": -1,
        "socket.send.buffer.bytes": -1,
        "num.network.threads": 2,
        "num.io.threads": 4,
    }


def write_properties(path: Path, properties: Mapping[str, object]) -> None:
    path.write_text("".join(f"{key}={_escaped(str(value))}\n" for key, value in properties.items()))


def _escaped(text: str) -> str:
    """Java reads these files as Latin-1, with escapes for UTF-16 code units."""
    units = memoryview(text.encode("utf-16")).cast("H")[1:]
    return "".join(chr(unit) if 32 <= unit < 127 and unit != ord("\\") else f"\\u{unit:04x}" for unit in units)
