import io
import logging
import sys
import threading
from contextlib import ExitStack, closing

import pytest
from kafka import KafkaAdminClient

from statecast import cli
from statecast.cli import record, run, tail
from statecast.runtime import start
from statecast_models.serving import folder
from tests.conftest import CLIENTS
from tests.support.models import random_model
from tests.support.pipeline import Pipeline
from tests.support.threads import ThreadWorker, Undisturbed
from tests.support.verdict import compare


def pytest_itemcollected(item):
    """Every wait has a deadline of its own. The first test also pays for the broker, TensorFlow and the kernels."""
    item.add_marker(pytest.mark.timeout(900))


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_clients"):
        metafunc.parametrize("worker_client", CLIENTS)


@pytest.fixture
def worker_client(pytestconfig):
    return pytestconfig.getoption("client")


@pytest.fixture(scope="session")
def model():
    return random_model()


@pytest.fixture
def new_pipeline(kafka, model, tmp_path, monkeypatch, caplog, worker_client):
    """Makes pipelines with no input topic yet, and ends their workers after the test."""
    monkeypatch.setattr(start, "Forecaster", ThreadWorker.lend)
    monkeypatch.setattr(start, "Health", ThreadWorker.new_health)
    caplog.set_level(logging.CRITICAL, "kafka")
    caplog.set_level(logging.INFO, "statecast")
    folder.save(model, tmp_path / "model")
    with ExitStack() as stack:

        def end_workers(pipeline):
            with ExitStack() as workers:
                for worker in pipeline.workers:
                    workers.callback(worker.crash)

        def new(broker=kafka, **settings):
            settings["kafka"] = {"client": worker_client} | settings.get("kafka", {})
            pipeline = stack.enter_context(closing(Pipeline(broker.bootstrap_servers, tmp_path, **settings)))
            stack.callback(end_workers, pipeline)
            return pipeline

        yield new


@pytest.fixture
def pipeline(new_pipeline):
    return new_pipeline().create_input()


@pytest.fixture
def verdict(model):
    """Waits for a pipeline's workers, and compares their output with an undisturbed run over `messages`."""

    def judge(pipeline, messages=None):
        pipeline.drain()
        return compare(pipeline.published(), Undisturbed(model).forecast(messages or pipeline.sent))

    return judge


@pytest.fixture
def admin(kafka):
    with closing(KafkaAdminClient(bootstrap_servers=kafka.bootstrap_servers)) as admin:
        yield admin


@pytest.fixture
def statecast(capfd, monkeypatch):
    """Runs the command line in this process. Returns the exit code, stdout and stderr."""
    for commands in (record, run, tail):
        monkeypatch.setattr(commands, "stop_event", threading.Event)  # pytest keeps its signal handlers

    def command(*arguments, answer=""):
        monkeypatch.setattr(sys, "argv", ["statecast", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
        capfd.readouterr()
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code, *capfd.readouterr()

    return command
