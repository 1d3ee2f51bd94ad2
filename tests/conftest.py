import ast
import os
import threading
from typing import get_args

import pytest

from statecast.broker import LocalKafka
from statecast.config import KafkaConfig

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

pytest_plugins = ["tests.tiers"]

CLIENTS = get_args(KafkaConfig.model_fields["client"].annotation)

# A timed-out transaction is aborted, and a closed segment compacted, within a moment.
QUICK_BROKER = {
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": "250",
    "log.cleaner.backoff.ms": "250",
    "log.retention.ms": "-1",  # or messages with old timestamps would vanish in the middle of a test
}


_parse, _parsing = ast.parse, threading.RLock()


def _parse_in_turn(*arguments, **options):
    with _parsing:
        return _parse(*arguments, **options)


# NumPy parses an array's header with it, and two workers in threads may load their model at once. Early releases of
# Python 3.11 then raise a SystemError: https://github.com/python/cpython/issues/106905
ast.parse = _parse_in_turn


def pytest_addoption(parser):
    parser.addoption("--client", choices=CLIENTS, default=CLIENTS[0], help="of the workers in tests/worker")


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """One broker for the whole run. A test that stops it starts it again, and names its own topics."""
    with LocalKafka(tmp_path_factory.mktemp("kafka"), settings=QUICK_BROKER) as broker:
        yield broker
