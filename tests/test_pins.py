"""The versions that the project pins fit what it runs on."""

import re
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13", "3.14"])
def test_each_python_gets_the_one_h5py_that_its_tensorflow_takes(python):
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if line.startswith("h5py")]
    (pin,) = (pin for pin in pins if not pin.marker or pin.marker.evaluate({"python_version": python}))
    assert str(pin.specifier).startswith("==3.15." if python == "3.14" else "==3.14.")


def test_only_the_librdkafka_extra_pins_confluent_kafka():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    (pin,), (allowed,) = (
        [one.specifier for one in map(Requirement, extras[name]) if one.name == "confluent-kafka"]
        for name in ("librdkafka", "avro")
    )
    (exact,) = pin
    assert (exact.operator, exact.version in allowed, "2.99" in allowed) == ("==", True, True)


def test_the_local_broker_is_none_of_those_that_the_manual_says_leave_a_transaction_open():
    (faulty,) = re.findall(r"Apache Kafka ([\d., and]+) skip a transaction", (ROOT / "docs/guarantees.md").read_text())
    (version,) = re.findall(r":kafka_[\d.]+:(\S+)", (ROOT / "worker/statecast/broker/jars.txt").read_text())
    assert re.findall(r"\d[\d.]+", faulty) == ["4.3.0", "4.3.1", "4.4.0"]
    assert version not in faulty
