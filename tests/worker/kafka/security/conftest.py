import logging

import pytest

from tests.conftest import CLIENTS
from tests.worker.kafka.security.secured import secured_kafka


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """Stands in for the open broker in this folder."""
    with secured_kafka(tmp_path_factory.mktemp("secured")) as broker:
        yield broker


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture
def endpoint(kafka):
    kafka.endpoint.reset()
    yield kafka.endpoint
    kafka.endpoint.reset()


@pytest.fixture(autouse=True)
def no_secret_is_logged(caplog):
    caplog.set_level(logging.INFO, "kafka")
    caplog.set_level(logging.DEBUG, "statecast")
    yield
    assert not [record for record in caplog.get_records("call") if "hunter" in caplog.handler.format(record)]
