"""Asks a starting node whether it serves yet."""

import socket
from typing import NamedTuple

from kafka.protocol.metadata import MetadataRequest
from kafka.protocol.parser import KafkaProtocol

from statecast.broker.ports import HOST


class Answer(NamedTuple):
    cluster_id: str | None
    live_ports: set[int]


def ask(port: int) -> Answer:
    """The cluster of the node on `port`, and the brokers that it knows to be in service; none if it does not answer.

    An open port proves nothing: a node listens before the controller has admitted it, and the port may be another's.
    """
    protocol = KafkaProtocol(client_id="statecast")
    protocol.send_request(MetadataRequest(version=2, topics=[]))
    try:
        with socket.create_connection((HOST, port), timeout=1) as connection:
            connection.sendall(protocol.send_bytes())
            while received := connection.recv(4096):
                for _, response in protocol.receive_bytes(received):
                    return Answer(response.cluster_id, {broker.port for broker in response.brokers})
    except OSError:
        pass
    return Answer(None, set())
