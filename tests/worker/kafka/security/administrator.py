"""Runs command lines as an administrator would: in a shell, with Apache Kafka's own tools on the path."""

import os
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor

import platformdirs

from statecast.broker.download import Jar, fetch_jars, fetch_kafka
from statecast.broker.properties import write_properties
from tests.worker.kafka.security.secured import ADMIN, PASSWORD

_TOOLS = Jar("894caaca48b11d351cbe1f27d58c7a3c09ff22563bf3ab4bccf1ef69933e099c", "org.apache.kafka:kafka-tools:4.2.2")
# What each of Kafka's scripts starts.
_CLASSES = {
    "acls": "org.apache.kafka.tools.AclCommand",
    "topics": "org.apache.kafka.tools.TopicCommand",
    "configs": "kafka.admin.ConfigCommand",
}


def run_printed_commands(kafka, report, directory):
    """Returns how many there were."""
    java, jars = fetch_kafka()
    jars += fetch_jars([_TOOLS], platformdirs.user_cache_path("statecast") / "kafka")
    for tool, main in _CLASSES.items():
        script = directory / f"kafka-{tool}.sh"
        script.write_text(f'#!/bin/sh\nexec {shlex.quote(str(java))} -XX:TieredStopAtLevel=1 {main} "$@"\n')
        script.chmod(0o700)
    module = "org.apache.kafka.common.security.plain.PlainLoginModule"
    login = {
        "security.protocol": "SASL_SSL",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": kafka.authority.file,
        "sasl.mechanism": "PLAIN",
        "sasl.jaas.config": f'{module} required username="{ADMIN}" password="{PASSWORD}";',
    }
    write_properties(directory / "admin.properties", login)
    environment = os.environ | {"PATH": f"{directory}:{os.environ['PATH']}", "CLASSPATH": ":".join(map(str, jars))}

    def run(command):
        result = subprocess.run(["sh", "-c", command], cwd=directory, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, command + result.stdout + result.stderr

    commands = [line for line in report.splitlines() if line.startswith("kafka-")]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, commands))
    kafka.settle()
    return len(commands)
