"""Asks a starting node whether it serves yet."""

import socket

from kafka.protocol.metadata import MetadataRequest
from kafka.protocol.parser import KafkaProtocol

from statecast.broker.ports import HOST


def live_ports(port: int) -> set[int]:
    """The ports of the brokers that the node on `port` knows to be in service; none if it does not answer.

    An open port proves nothing: a node listens before the controller has admitted it.
    """
    protocol = KafkaProtocol(client_id="statecast")
    protocol.send_request(MetadataRequest(version=1, topics=[]))
    try:
        with socket.create_connection((HOST, port), timeout=1) as connection:
            connection.sendall(protocol.send_bytes())
            while received := connection.recv(4096):
                for _, response in protocol.receive_bytes(received):
                    return {broker.port for broker in response.brokers}
    except OSError:
        pass
    return set()
