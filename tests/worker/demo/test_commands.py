"""`demo` and `broker` as real processes, each with a temporary folder of its own to inspect afterwards."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import closing

import psutil
import pytest

from statecast.broker import free_port
from statecast.config import KafkaConfig
from statecast.demo.child import Child
from statecast.demo.plant import CHILLER, SILENT, Plant
from statecast.kafka import connect
from statecast_models.core.errors import StatecastError
from tests.support.serving import Api
from tests.support.threads import Endpoints


class Command:
    def __init__(self, folder):
        self.temporary = folder / "tmp"
        self.temporary.mkdir()
        self.process = None

    def start(self, *arguments, **variables):
        self.process = subprocess.Popen(
            [sys.executable, "-m", "statecast", *map(str, arguments)],
            env=os.environ | variables | {"TMPDIR": str(self.temporary)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        return self.process

    def processes(self):
        """Its descendants, orphans too, known by the variable that they inherit."""
        return [
            process
            for process in psutil.process_iter(["environ", "cmdline"])
            if (process.info["environ"] or {}).get("TMPDIR", "").startswith(str(self.temporary))
        ]

    def runs(self, argument):
        return any(argument in (process.info["cmdline"] or ()) for process in self.processes())

    def left_nothing(self):
        return soon(lambda: not self.processes() and not any(self.temporary.iterdir()), 20)


def soon(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.2)
    return met


@pytest.fixture
def command(tmp_path):
    command = Command(tmp_path)
    yield command
    if command.process:
        command.process.kill()
        command.process.communicate()


@pytest.mark.slow
def test_the_demo_forecasts_every_series_whatever_the_environment_says_and_leaves_nothing(command):
    variables = {"STATECAST_KAFKA__BOOTSTRAP_SERVERS": f"127.0.0.1:{free_port()}", "STATECAST_NO__SUCH": "1"}
    demo = command.start("demo", "--seconds", 3, **variables)
    ports = re.search(r"metrics http://127.0.0.1:(\d+)/metrics  page http://127.0.0.1:(\d+)", demo.stdout.readline())
    assert ports, demo.stderr.read()
    worker, server = Endpoints(), Api()
    worker.port, server.port = ports.groups()
    demo.send_signal(signal.SIGSTOP)  # so that the worker is still there, however slowly it answers
    assert worker.metric("forecasts_total")
    assert "<title>Statecast</title>" in server.get("/")[1]
    assert soon(lambda: server.metric("watch_firing", watch="silent", sensor=SILENT.sensor))
    assert soon(lambda: server.count("series") == len(Plant.series))

    def weather_moves_the_chiller():
        (weather,) = server.ask("history", **CHILLER._asdict())["inputs"]
        return weather["known_steps"] == 24 and weather["mean_effect"] > 0.5

    assert soon(weather_moves_the_chiller)
    demo.send_signal(signal.SIGCONT)

    lines = demo.stdout.read().splitlines()
    assert demo.wait() == 0, demo.stderr.read()
    assert {tuple(line.split()[1:3]) for line in lines} == set(Plant.series) - {SILENT}
    assert not any("warming up" in line for line in lines)
    assert command.left_nothing()


@pytest.mark.slow
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 0), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_demo_stopped_while_it_starts_leaves_nothing(command, number, status):
    demo = command.start("demo")
    assert soon(lambda: command.runs("kafka.Kafka"))
    demo.send_signal(number)
    assert "Traceback" not in demo.communicate()[1]
    assert demo.returncode == status
    assert command.left_nothing()


@pytest.mark.parametrize("content", [None, "time,value\n2026-03-01T10:00Z,1\n2026-03-01T11:00Z,2\n"])
def test_a_bad_file_is_one_line(command, tmp_path, content):
    if content:
        (tmp_path / "data.csv").write_text(content)
    demo = command.start("demo", "--data", tmp_path / "data.csv")
    output, errors = demo.communicate()
    assert (demo.returncode, output) == (2, "")
    assert re.fullmatch(r"error: .+\n", errors)
    assert command.left_nothing()


def test_a_child_that_dies_has_the_end_of_its_log_shown(tmp_path, capsys):
    with closing(Child("worker", tmp_path, "statecast", "run", "--config", "absent.yaml")) as worker:
        assert soon(lambda: worker.status is not None)
        with pytest.raises(StatecastError, match="the worker exited with status 2"):
            worker.fail()
    assert "worker: error: cannot read absent.yaml" in capsys.readouterr().err


@pytest.mark.slow
def test_the_broker_serves_at_the_address_it_prints_and_leaves_nothing(command):
    port = free_port()
    broker = command.start("broker", "--port", port)
    assert broker.stdout.readline() == f"127.0.0.1:{port}\n"
    with closing(connect(KafkaConfig(bootstrap_servers=f"127.0.0.1:{port}"))) as cluster:
        assert cluster.create_topic("readings", 3, {}).partitions == 3
    broker.terminate()
    assert broker.wait() == 0
    assert command.left_nothing()
