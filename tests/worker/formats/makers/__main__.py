"""Remakes the messages of programs that are too heavy for every test run: `python -m tests.worker.formats.makers`.

It needs Maven, a JDK and Go. TELEGRAF names a Telegraf to use in place of building one, which takes minutes.
"""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from contextlib import closing
from pathlib import Path

from statecast.broker import LocalKafka
from statecast.config import KafkaConfig
from statecast.kafka import connect
from statecast.kafka.scan import read_topic
from tests.support.pipeline import eventually

HERE = Path(__file__).parent
TELEGRAF_MODULE = "module small\n\ngo 1.25\n\nrequire github.com/influxdata/telegraf v1.37.2\n"
METRICS, INTERVALS = 5, 12


def kafka_connect(scratch):
    classes = scratch / "classpath"
    maven = ["mvn", "-q", "-B", "dependency:build-classpath", f"-Dmdep.outputFile={classes}"]
    subprocess.run(maven, cwd=HERE / "connect", check=True)
    printed = subprocess.check_output(["java", "-cp", classes.read_text(), "Messages.java"], cwd=HERE / "connect")
    cases = (line.split("\t") for line in printed.decode().splitlines())
    return {name: {"key": key or None, "value": value} for name, key, value in cases}


def build_telegraf(scratch):
    shutil.copy(HERE / "telegraf" / "main.go", scratch)
    (scratch / "go.mod").write_text(TELEGRAF_MODULE)
    subprocess.run(["go", "build", "-mod=mod", "-o", "telegraf", "."], cwd=scratch, check=True)
    return scratch / "telegraf"


def telegraf(scratch):
    """What its Kafka output writes to a real broker, in its default format and as JSON. It also watches this host."""
    program = os.environ.get("TELEGRAF") or build_telegraf(scratch)
    with (
        LocalKafka(scratch / "kafka", settings={"log.retention.ms": "-1"}) as broker,
        closing(connect(KafkaConfig(bootstrap_servers=broker.bootstrap_servers))) as cluster,
    ):
        topics = [cluster.create_topic(name, 1, {}) for name in ("influx", "telegraf")]

        def messages(topic):
            return [
                {"key": key and key.decode(), "value": value.decode()}
                for batch in read_topic(cluster, topic, threading.Event())
                for key, value in zip(batch.keys, batch.values, strict=True)
            ]

        def run(config, is_done):
            environment = os.environ | {"BROKERS": broker.bootstrap_servers}
            with subprocess.Popen([program, "--config", config], cwd=HERE / "telegraf", env=environment) as agent:
                try:
                    eventually(is_done, 300, 0.5)
                finally:
                    agent.send_signal(signal.SIGINT)

        run("telegraf.conf", lambda: all(len(messages(topic)) == METRICS for topic in topics))
        host = cluster.create_topic("defaults", 1, {})
        run("defaults.conf", lambda: sum(one["value"].startswith("mem,") for one in messages(host)) >= INTERVALS)
        (HERE / "telegraf" / "defaults.txt").write_text("".join(one["value"] for one in messages(host)))
        return {topic.name: messages(topic) for topic in topics}


with tempfile.TemporaryDirectory() as scratch:
    for folder, make in (("connect", kafka_connect), ("telegraf", telegraf)):
        text = json.dumps(make(Path(scratch)), indent=1, ensure_ascii=False)
        (HERE / folder / "messages.json").write_text(text + "\n")
