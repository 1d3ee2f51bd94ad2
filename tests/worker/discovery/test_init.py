"""`statecast init` on Apache Kafka, and then `statecast run` with what it wrote, and nothing else."""

import json
import os
import signal
import subprocess
import sys
import threading
import uuid
from collections import Counter
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from kafka import KafkaProducer, OffsetAndMetadata, TopicPartition

from statecast.config import KafkaConfig, load_config
from statecast.kafka import connect
from statecast.kafka.scan import read_topic
from tests.support.pipeline import eventually
from tests.worker.discovery.topics import T0, Record, changes, delayed, partition_of, plant, wave
from tests.worker.formats.writers import FORMATS, Point, writer

TELEGRAF = Path(__file__).parents[1] / "formats/makers/telegraf"


class Site:
    """A topic of someone else's, and a folder to run the two commands in."""

    def __init__(self, servers, folder, stack, statecast):
        self.topic, self.out = f"plant-{uuid.uuid4().hex[:8]}", folder / "statecast.yaml"
        self.cluster = stack.enter_context(
            closing(connect(KafkaConfig(bootstrap_servers=servers, transaction_timeout="60s")))
        )
        self.servers, self._stack, self._statecast = servers, stack, statecast
        self.producer = self.new_producer()

    def new_producer(self, **settings):
        return self._stack.enter_context(closing(KafkaProducer(bootstrap_servers=self.servers, **settings)))

    def create(self, partitions=3, **settings):
        self._partitions = self.cluster.create_topic(
            self.topic, partitions, {"retention.ms": "-1"} | settings
        ).partitions
        return self

    def send(self, records, producer=None, *, stamped=False):
        """Unless `stamped`, with the time of sending, as when a backlog is loaded."""
        producer = producer or self.producer
        for place, record in enumerate(records):
            key, value = record.encoded
            partition = partition_of(record, place * 7 // 3, self._partitions)
            producer.send(self.topic, value, key, partition=partition, timestamp_ms=record.stamp if stamped else None)
        producer.flush()
        return self

    def init(self, *flags):
        return self._statecast(
            "init", "--bootstrap-server", self.servers, "--topic", self.topic, "--out", self.out, *flags
        )

    def start(self, *flags):
        code, report, error = self.init(*flags)
        assert (code, error) == (0, "")
        code, findings, _ = self._statecast("check", "--config", self.out)
        assert code == 0, findings
        self.config, self._log = load_config(self.out), self.out.with_suffix(".log")
        command = [sys.executable, "-m", "statecast", "run", "--config", self.out]
        log = self._stack.enter_context(self._log.open("w"))
        self.worker = subprocess.Popen(command, stderr=log, env=os.environ | {"STATECAST_METRICS__PORT": "0"})
        self._stack.callback(self.worker.wait)
        self._stack.callback(self.worker.send_signal, signal.SIGKILL)
        self._published, self._positions = [], {}
        return report

    def forecasts(self, is_enough):
        def arrived():
            assert self.worker.poll() is None, self._log.read_text()
            if topic := self.cluster.topic(self.config.output.topic):
                for batch in read_topic(self.cluster, topic, threading.Event(), positions=dict(self._positions)):
                    self._published += [one | {"s": second(one["origin"])} for one in map(json.loads, batch.values)]
                    self._positions[batch.source] = batch.position
            return is_enough(self._published)

        eventually(arrived, 300, 1)
        return self._published


def second(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.fixture
def site(kafka, tmp_path, statecast):
    with ExitStack() as stack:
        yield Site(kafka.bootstrap_servers, tmp_path, stack, statecast)


def assert_right(forecasts, steps, field):
    """Each is on its sensor's step, and once a few waves have passed is nearer to the wave than the last value is."""
    assert all(one["step_seconds"] == steps[one["sensor"]] for one in forecasts)
    for sensor, step in steps.items():
        own = [one for one in forecasts if (one["sensor"], one["field"]) == (sensor, field)][-48:]
        truth = np.array([[wave(sensor, one["s"] + step * ahead, step) for ahead in range(1, 25)] for one in own])
        errors = [
            np.abs(np.array([one[key] for one in own]).reshape(48, -1) - truth).mean()
            for key in ("forecast", "reading")
        ]
        assert errors[0] < errors[1] / 3, (sensor, errors)


def test_nested_json_with_no_keys_three_cadences_and_late_readings_as_a_backlog_and_live(site):
    steps = {"pump-1": 60, "pump-2": 60, "meter-1": 120, "tank-1": 300}
    arrivals = [r for _, r in delayed(plant(steps, 36 * 3600), steps, 0.02, 2)]
    records = [Record({"device": {"id": r.sensor, "fw": 3}, "ts": r.ms, "data": {"temp": r.temp}}) for r in arrivals]
    half = len(records) * 2 // 3
    report = site.create().send(records[:half]).start()
    assert all(
        words in report
        for words in ("every 1min", "every 2min", "every 5min", "by up to 2 steps", "device.fw (a version)")
    )
    site.forecasts(lambda found: len(found) >= half - 20)
    for start in range(half, len(records), 100):
        site.send(records[start : start + 100])
    # What waits behind a hole at the very end goes only when its lateness has passed.
    last = {sensor: T0 + 36 * 3600 - 4 * step for sensor, step in steps.items()}
    found = site.forecasts(
        lambda found: {one["sensor"] for one in found if one["s"] >= last[one["sensor"]]} == {*steps}
    )

    got = {(one["sensor"], one["s"]): one["reading"] for one in found}
    assert len(got) == len(found)
    for part in arrivals[:half], arrivals[half:]:
        due = [r for r in part if r.s < last[r.sensor]]
        missed = Counter(r.sensor for r in due if got.get((r.sensor, r.s)) != pytest.approx(r.temp))
        assert missed.total() <= 0.005 * len(due), missed
        assert all(missed[sensor] <= 0.05 * total for sensor, total in Counter(r.sensor for r in due).items())
    assert_right(found, steps, "temp")


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_is_forecast(site, format, registry):
    steps, write = {"pump-1": 60, "pump-2": 60}, writer(format, registry)
    readings = plant(steps, 300 * 60)
    site.create().send(Record(write([Point(r.sensor, r.s * 10**6, {"temp": r.temp})]), r.sensor) for r in readings)
    site.start(*["--schema-registry", registry.url] * (format == "avro"))
    found = site.forecasts(lambda found: len(found) >= len(readings))
    assert sorted((one["sensor"], one["s"], one["reading"]) for one in found) == sorted(r[:3] for r in readings)
    assert_right(found, steps, "temp")


def test_what_telegraf_writes_with_its_default_settings_is_forecast(site):
    lines = (TELEGRAF / "defaults.txt").read_text().splitlines(keepends=True)
    site.create().send([Record(line, None, int(line.split()[-1]) // 10**6) for line in lines], stamped=True).start()
    assert (site.config.input.rekey, site.config.input.exclude_fields) == (True, ("boot_time", "uptime"))
    used = [
        float(line.partition("used_percent=")[2].split(",")[0].split()[0]) for line in lines if line.startswith("mem")
    ]
    switches = [
        int(line.partition("context_switches=")[2].partition("i")[0]) for line in lines if line.startswith("kernel")
    ]

    def own(found, measurement, field):
        return [one for one in found if one["sensor"].startswith(f"{measurement},") and one["field"] == field]

    found = site.forecasts(
        lambda found: (
            len(own(found, "mem", "used_percent")) == len(used) == len(own(found, "kernel", "context_switches")) + 1
        )
    )
    assert {one["step_seconds"] for one in found} == {10}
    assert [one["reading"] for one in own(found, "mem", "used_percent")] == pytest.approx(used, rel=1e-4)
    assert [one["reading"] for one in own(found, "kernel", "context_switches")] == pytest.approx(
        np.diff(switches) / 10, rel=1e-4
    )
    assert own(found, "mem", "used_percent")[-1]["forecast"][0] == pytest.approx(used[-1], abs=np.ptp(used))


def test_a_valve_is_forecast_as_standing_where_it_is_until_its_hold_runs_out(site):
    valve = changes("valve-1", 86_400, 2 * 3600)
    readings = sorted([*valve, *plant({"tank-1": 900}, 86_400)], key=lambda r: r.s)
    site.create().send(
        [Record({"sensor": r.sensor, "time": r.s, "value": r.temp}, r.sensor, r.ms) for r in readings], stamped=True
    )
    site.start()
    (entry,) = site.config.models
    step, end = entry.step.total_seconds(), valve[-1].s + entry.hold.total_seconds()
    site.forecasts(lambda found: any(one["sensor"] == "valve-1" and one["s"] > end - step for one in found))
    site.send([Record({"sensor": "tank-1", "time": T0 + 99 * 86_400, "value": 1}, "tank-1")])
    found = [
        one
        for one in site.forecasts(lambda found: any(one["s"] > T0 + 98 * 86_400 for one in found))
        if one["sensor"] == "valve-1"
    ]

    assert np.diff([one["s"] for one in found]).tolist() == [step] * (len(found) - 1)
    assert end - step < found[-1]["s"] <= end
    stands = [next(r.temp for r in valve[::-1] if r.s <= one["s"]) for one in found]
    assert [one["reading"] for one in found] == stands
    assert np.mean([abs(one["forecast"][0] - at) < 5 for one, at in zip(found, stands, strict=True)]) > 0.9
    assert found[-1]["forecast"] == pytest.approx([valve[-1].temp] * 24, abs=5)


def plain(count, sensor="pump-1"):
    return [Record({"sensor": r.sensor, "time": r.s, "value": r.temp}, sensor) for r in plant({sensor: 60}, 60 * count)]


def test_it_writes_nothing_to_kafka_picks_free_names_and_replaces_no_file(site, admin):
    def traces():
        names = [*admin.list_topics(), *(group["group_id"] for group in admin.list_groups())]
        return sorted(name for name in names if site.topic in name)

    code, _, error = site.init()
    assert (code, "there is no topic" in error, traces()) == (2, True, [])
    site.create()
    assert site.init()[::2] == (
        2,
        f"error: {site.topic} is empty: start its producer and try again, or name another --topic\n",
    )
    assert (site.send(plain(30)).init()[0], traces()) == (0, [site.topic])

    first, text = load_config(site.out), site.out.read_text()
    site.out.write_text(text + "# mine\n")
    assert (site.init()[0], site.out.read_text()) == (2, text + "# mine\n")
    admin.alter_group_offsets(first.kafka.group_id, {TopicPartition(site.topic, 0): OffsetAndMetadata(0, "", -1)})
    site.cluster.create_topic(f"{first.output.topic}-2", 1, {})
    assert f"--group {first.kafka.group_id}" in site.init("--force")[1]
    config = load_config(site.out)
    assert (config.kafka.group_id, config.output.topic) == (f"{first.kafka.group_id}-3", f"{first.output.topic}-3")
    assert list(site.out.parent.iterdir()) == [site.out]


def test_only_committed_messages_count_however_far_back_they_are(site):
    producer = site.create(1).send(plain(30)).new_producer(transactional_id=site.topic)
    producer.init_transactions()
    producer.begin_transaction()
    site.send(plain(900, "aborted-1"), producer)
    producer.abort_transaction()
    producer.begin_transaction()
    site.send(plain(300, "open-1"), producer)
    code, report, _ = site.init("--sample", 100)
    producer.abort_transaction()
    assert (code, "1 series of 1 sensor" in report, "has a transaction open" in report) == (0, True, True)


def test_a_compacted_topic_of_many_partitions_is_forecast(site):
    site.create(24, **{"cleanup.policy": "compact"}).send([*plain(30), Record(None, "gone")]).start()
    assert len(site.forecasts(lambda found: len(found) >= 30)) == 30
