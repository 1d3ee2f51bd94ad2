import uuid
from contextlib import ExitStack, closing

import pytest
from kafka import KafkaAdminClient

from tests.conftest import CLIENTS
from tests.worker.kafka.harness import Harness


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture
def harness(kafka, client):
    with ExitStack() as stack:
        yield Harness(stack, kafka, client, f"test-{uuid.uuid4().hex[:8]}")


@pytest.fixture(scope="session")
def admin(kafka):
    with closing(KafkaAdminClient(bootstrap_servers=kafka.bootstrap_servers, reconnect_backoff_max_ms=100)) as admin:
        yield admin
