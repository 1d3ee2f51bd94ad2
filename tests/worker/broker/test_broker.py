import hashlib
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import psutil
import pytest
from jgo.maven import Artifact

from statecast.broker import LocalKafka, fetch_kafka, free_port, local
from statecast.broker.download import Jar, fetch_jars
from statecast_models.core.errors import InputError, StatecastError
from tests.worker.kafka.harness import Harness, eventually, to


@pytest.fixture
def repository(monkeypatch):
    """Stands in for the download: every jar has the bytes in `content`."""

    def resolve(artifact):
        repository.downloads += 1
        path = artifact.context.repo_cache / artifact.filename
        path.write_bytes(repository.content)
        return path

    repository = SimpleNamespace(content=b"genuine", downloads=0)
    monkeypatch.setattr(Artifact, "resolve", resolve)
    return repository


JAR = Jar(hashlib.sha256(b"genuine").hexdigest(), "group:artifact:1")


def test_a_jar_with_another_sum_is_refused_and_not_kept(tmp_path, repository):
    repository.content = b"altered"
    with pytest.raises(StatecastError, match=r"group:artifact:1.*SHA-256"):
        fetch_jars([JAR], tmp_path)
    assert list(tmp_path.rglob("*.jar")) == []


def test_a_cached_jar_is_downloaded_again_only_when_damaged(tmp_path, repository):
    (path,) = fetch_jars([JAR], tmp_path)
    fetch_jars([JAR], tmp_path)
    assert repository.downloads == 1
    path.write_bytes(b"gen")
    fetch_jars([JAR], tmp_path)
    assert (repository.downloads, path.read_bytes()) == (2, b"genuine")


def test_kafka_home_replaces_the_download(tmp_path, monkeypatch, repository):
    monkeypatch.setenv("KAFKA_HOME", str(tmp_path))
    with pytest.raises(InputError, match="KAFKA_HOME"):
        fetch_kafka()
    jar = tmp_path / "libs" / "kafka_2.13-4.0.0.jar"
    jar.parent.mkdir()
    jar.touch()
    assert (fetch_kafka().jars, repository.downloads) == ([jar], 0)


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "platformdirs", None)
    with pytest.raises(InputError, match=r'pip install "\.\[demo\]"'):
        fetch_kafka()


def test_a_missing_java_is_one_line(monkeypatch):
    def offline(**_):
        raise OSError("no network")

    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setattr("cjdk.java_home", offline)
    with pytest.raises(StatecastError, match=r"^Kafka needs Java 17 or later.*JAVA_HOME$"):
        fetch_kafka()


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as occupant:
        port = occupant.getsockname()[1]
        with pytest.raises(InputError, match=f"{port} .*in use"):
            LocalKafka(tmp_path, port).start()


def test_a_broker_that_loses_its_port_to_another_while_starting_says_so(kafka, tmp_path, monkeypatch):
    monkeypatch.setattr(local, "require_free", lambda port: None)  # as it was a moment before the other listened
    port = int(kafka.bootstrap_servers.rpartition(":")[2])
    with pytest.raises(StatecastError, match=r"stopped while starting: .*in use"), LocalKafka(tmp_path, port):
        pass


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux reserves a port")
def test_a_chosen_port_is_given_to_nobody_else_before_its_server_listens(tmp_path):
    def any_port():
        with socket.create_server(("127.0.0.1", 0)) as probe:
            return probe.getsockname()[1]

    brokers = LocalKafka(tmp_path, nodes=3)
    descriptors = psutil.Process().num_fds()
    chosen = [free_port() for _ in range(500)][-30:]
    assert psutil.Process().num_fds() < descriptors + 100
    chosen += [int(address.rpartition(":")[2]) for address in brokers.bootstrap_servers.split(",")]
    assert {any_port() for _ in range(20_000)}.isdisjoint(chosen)
    assert len(set(chosen)) == 33
    for port in chosen:
        socket.create_server(("127.0.0.1", port)).close()


def test_a_failed_start_names_its_cause_in_one_line(tmp_path):
    with pytest.raises(StatecastError, match=r"^Kafka .*num\.partitions.*kafka\.log\)$"):
        LocalKafka(tmp_path, settings={"num.partitions": "many"}).start()


def test_the_broker_listens_on_loopback_only(kafka):
    sockets = psutil.Process(kafka.pid()).net_connections()
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    assert sum(each.status == psutil.CONN_LISTEN for each in sockets) == 2  # clients and the controller


@pytest.mark.slow
def test_the_broker_dies_with_its_parent_and_another_carries_on_with_its_data(tmp_path):
    directory = tmp_path / "a földer"
    script = (
        "import pathlib, sys; from statecast.broker import LocalKafka;"
        "broker = LocalKafka(pathlib.Path(sys.argv[1])); broker.start();"
        "print(broker.pid(), broker.bootstrap_servers, flush=True); broker.wait()"
    )
    with subprocess.Popen([sys.executable, "-c", script, directory], stdout=subprocess.PIPE, text=True) as parent:
        try:
            pid, servers = parent.stdout.readline().split()
            jvm = psutil.Process(int(pid))
            assert os.getsid(jvm.pid) != os.getsid(parent.pid)  # out of reach of the terminal's Ctrl-C
            with pytest.raises(InputError, match="another broker is using"):
                LocalKafka(directory).start()
            with ExitStack() as stack:
                harness = Harness(stack, SimpleNamespace(bootstrap_servers=servers), "kafka-python", "group")
                source = harness.partition()
                harness.write(to(source, b"kept"))
        finally:
            parent.kill()
    eventually(lambda: not jvm.is_running() or jvm.status() == psutil.STATUS_ZOMBIE)
    with pytest.raises(InputError, match="cluster of 1 nodes, not 3"):
        LocalKafka(directory, nodes=3).start()
    with LocalKafka(directory) as broker, ExitStack() as stack:
        assert Harness(stack, broker, "kafka-python", "group").committed(source) == [b"kept"]
        os.kill(broker.pid(), signal.SIGKILL)
        broker.wait()
        assert broker.pid() is None
