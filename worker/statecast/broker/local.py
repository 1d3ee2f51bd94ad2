"""A cluster of one or more nodes in one folder."""

import fcntl
import secrets
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Self

from statecast.broker.download import fetch_kafka
from statecast.broker.node import Node
from statecast.broker.ports import HOST, Reservation, require_free
from statecast.broker.properties import Ports, server_properties
from statecast_models.core.errors import InputError

_START_SECONDS = 120


def _new_cluster_id() -> str:
    """16 bytes in Base64, as Kafka writes them, with no dash in front for its tool to take for a flag."""
    return "A" + secrets.token_urlsafe(16)[1:]


class LocalKafka:
    """Apache Kafka on loopback. Its data stays in `directory`, and a later start there carries on with it.

    Nodes are numbered from 0, which is also their broker id. Node 0 listens on `port`, and the others on
    free ports. `settings` are server properties, which override ours.
    """

    def __init__(
        self,
        directory: Path,
        port: int | None = None,
        nodes: int = 1,
        settings: Mapping[str, str] | None = None,
    ) -> None:
        self._directory = directory.absolute()
        if "," in str(self._directory):
            raise InputError(f"Kafka cannot keep its data in {self._directory}: choose a path with no comma")
        self._settings = dict(settings or {})
        self._nodes = [Node(self._directory / f"node-{node}") for node in range(nodes)]
        numbers = [] if port is None else [port]
        self._reservations: list[Reservation] = []  # which keep a node's ports while it is down
        while len(numbers) < 2 * nodes:
            self._reservations.append(Reservation(besides=numbers))
            numbers.append(self._reservations[-1].port)
        self._ports = [Ports(*numbers[2 * node : 2 * node + 2]) for node in range(nodes)]
        self._lock: IO[bytes] | None = None

    @property
    def bootstrap_servers(self) -> str:
        return ",".join(f"{HOST}:{ports.client}" for ports in self._ports)

    def pid(self, node: int = 0) -> int | None:
        """The id of the node's JVM, while it runs."""
        return self._nodes[node].pid

    def start(self, node: int | None = None) -> None:
        """Starts that node, or all that are not running, and returns when they serve.

        A node serves only while most of the cluster runs.
        """
        starting = [index for index in self._chosen(node) if self._nodes[index].pid is None]
        try:
            self._claim_directory()
            cluster_id = next(filter(None, (one.cluster_id for one in self._nodes)), None) or _new_cluster_id()
            self._launch(starting, cluster_id)
            self._await(starting, cluster_id)
        except BaseException:
            for index in starting:
                self._nodes[index].kill()
            self._release_directory()
            raise

    def kill(self, node: int | None = None) -> None:
        """Ends that node, or all, with SIGKILL."""
        for index in self._chosen(node):
            self._nodes[index].kill()
        self._release_directory()

    def stop(self) -> None:
        try:
            # The last nodes of a larger cluster would wait in vain for a quorum to hand over to.
            if len(self._nodes) == 1:
                self._nodes[0].stop()
        finally:
            self.kill()

    def wait(self) -> None:
        """Blocks until a node exits by itself or by another's hand, or until none is left."""
        while any(node.pid for node in self._nodes) and not any(node.exited for node in self._nodes):
            time.sleep(0.2)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _chosen(self, node: int | None) -> list[int]:
        return list(range(len(self._nodes))) if node is None else [node]

    def _launch(self, starting: list[int], cluster_id: str) -> None:
        for index in starting:
            for port in self._ports[index]:
                require_free(port)
        kafka = fetch_kafka()

        def launch(index: int) -> None:
            node = self._nodes[index]
            node.launch(kafka, cluster_id, server_properties(index, self._ports, node.data) | self._settings)

        with ThreadPoolExecutor() as pool:
            list(pool.map(launch, starting))

    def _await(self, starting: list[int], cluster_id: str) -> None:
        from statecast.broker.readiness import ask

        deadline = time.monotonic() + _START_SECONDS
        expected = {self._ports[index].client for index in starting}
        for index in starting:
            while (answer := ask(self._ports[index].client)).cluster_id != cluster_id or expected - answer.live_ports:
                for other in starting:
                    if self._nodes[other].exited:
                        raise self._nodes[other].failure("stopped while starting")
                if time.monotonic() > deadline:
                    raise self._nodes[index].failure(f"was not ready after {_START_SECONDS} s")
                time.sleep(0.05)

    def _claim_directory(self) -> None:
        if self._lock:
            return
        try:
            self._directory.mkdir(parents=True, exist_ok=True)
            self._lock = (self._directory / "lock").open("ab")
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another broker is using {self._directory}: stop it, or choose another") from None
        except OSError as error:
            raise InputError(f"cannot keep Kafka's data in {self._directory}: {error.strerror}") from None
        found = len(list(self._directory.glob("node-*/data/meta.properties")))
        if found not in (0, len(self._nodes)):
            raise InputError(
                f"{self._directory} holds a cluster of {found} nodes, not {len(self._nodes)}: choose another"
            )

    def _release_directory(self) -> None:
        if self._lock and not any(node.pid for node in self._nodes):
            self._lock.close()
            self._lock = None
