import threading
import time
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from statecast.config import Config
from statecast.serve import answers, gauges
from statecast.serve.app import application
from statecast.serve.fleet import Fleet
from statecast.serve.parsing import Parser
from statecast.serve.reading import Follower
from tests.support.serving import NOW


class Desk:
    """All of `serve` but for Kafka and the socket, with a clock that the test sets."""

    def __init__(self, **settings):
        config, self.now = Config(**settings), NOW
        self.fleet, self._parser = Fleet(config), Parser(config)
        self.follower = Follower(config, self.fleet, self._parser, threading.Event())
        self.follower.is_ready = True
        self.app = application(config, self.fleet, self._parser, self.follower)
        self.get = TestClient(self.app, "http://127.0.0.1:9465").get

    def add(self, *messages, published=None, partition=0):
        """Each is published at its origin, unless a time is given."""
        columns = self._parser.parse([None] * len(messages), messages)
        columns.facts["published"], columns.facts["partition"] = published or columns.facts["origin"], partition
        self.fleet.add(columns)

    def ask(self, route, **parameters):
        response = self.get(f"/api/v1/{route}", params=parameters)
        assert response.status_code == 200, response.text
        return response.json()

    def gauges(self, name):
        samples = (
            one for family in text_string_to_metric_families(self.get("/metrics").text) for one in family.samples
        )
        wanted = [one for one in samples if one.name == f"statecast_{name}"]
        return {tuple(one.labels[key] for key in sorted(one.labels, reverse=True)): one.value for one in wanted}


@pytest.fixture
def new_desk(monkeypatch):
    def new(**settings):
        desk = Desk(**settings)
        for module in (answers, gauges):
            monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: desk.now, monotonic=time.monotonic))
        return desk

    return new
