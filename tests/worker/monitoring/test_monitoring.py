"""What Prometheus sees of a worker: live accuracy, latency, and the gauges of chosen sensors."""

import subprocess
import time

import numpy as np
import pytest
from prometheus_client import generate_latest

from statecast.config import MetricsConfig
from statecast.kafka.client import Aborted
from statecast.kafka.kafka_python.transactor import KafkaPythonTransactor
from statecast.monitoring.latency import Latency
from statecast.monitoring.metrics import Metrics
from statecast.monitoring.sensor_gauges import Watchlist
from statecast.operations.tail import describe
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.readings import Series
from tests.deploy.tools import tool
from tests.support.pipeline import Message
from tests.support.stale import one_step_scores
from tests.support.threads import ThreadWorker, Undisturbed
from tests.support.verdict import EXACT

ODD = 'tank[1]? "a",b=\\{é}\n0'


def watching(pipeline, *sensors, **settings):
    return ThreadWorker(pipeline, metrics={"sensors": sensors, **settings})


def counted(worker, pipeline, readings):
    pipeline.wait(lambda: worker.metric("readings_total") == readings)
    return worker


def samples(worker, name):
    return [one for family in worker.metrics() for one in family.samples if one.name == f"statecast_{name}"]


def test_live_accuracy_is_the_offline_one_through_an_abort_and_a_replay(pipeline, model, verdict, monkeypatch):
    first = ThreadWorker(pipeline, checkpoint={"max_replay_offsets": 120})
    pipeline.feed(40)
    counted(first, pipeline, 240)
    pipeline.wait(lambda: pipeline.to_replay() == 0)

    def refuse_once(*_):
        monkeypatch.setattr(*commit)
        raise Aborted("refused")

    commit = KafkaPythonTransactor, "commit", KafkaPythonTransactor.commit
    monkeypatch.setattr(KafkaPythonTransactor, "commit", refuse_once)
    pipeline.feed(15)
    counted(first, pipeline, 330)
    names = [*one_step_scores(pipeline.published(), pipeline.sent)]
    before = {name: first.metric(f"{name}_total", model=model.fingerprint) for name in names}
    assert first.metric("aborts_total") >= 1
    first.crash()

    pipeline.feed(15)
    second = counted(ThreadWorker(pipeline), pipeline, 90)
    assert verdict(pipeline) == EXACT
    assert sum("anomaly" in one for one in pipeline.published()) == 6 * (70 - 33)
    live = {name: before[name] + second.metric(f"{name}_total", model=model.fingerprint) for name in names}
    assert live == pytest.approx(one_step_scores(pipeline.published(), pipeline.sent), rel=1e-3)
    assert (live["scored_readings"], second.metric("band_target_ratio")) == (6 * (70 - 25), 0.8)

    assert second.metric("replayed_messages_total") >= 90
    assert second.metric("latency_seconds_count") == second.metric("latency_seconds_bucket", le="3600.0") == 90
    assert (second.metric("restored_series_total"), second.metric("restore_seconds_count")) == (6, 2)
    pipeline.wait(lambda: second.metric("checkpoint_behind_offsets") == pipeline.to_replay() > 0)
    assert second.metric("state_bytes") > 6 * len(pipeline.stored().states[0].record.body) > 0
    assert (second.metric("ready"), second.metric("checkpoint_interval_seconds")) == (1, 3600)
    assert 0 < second.metric("last_commit_timestamp_seconds") <= time.time()


def test_readings_are_scored_against_forecasts_that_every_holds_back(pipeline, model):
    worker = ThreadWorker(pipeline, output={"every": 4})
    pipeline.feed(48)
    counted(worker, pipeline, 288)
    expected = one_step_scores(Undisturbed(model).forecast(pipeline.sent), pipeline.sent)
    assert {name: worker.metric(f"{name}_total") for name in expected} == pytest.approx(expected, rel=1e-3)
    assert worker.metric("forecasts_total") == 72


def test_gauges_show_the_last_committed_forecast_until_the_series_leaves(pipeline):
    worker = watching(pipeline, ODD, "s1*")
    pipeline.feed(40, [ODD, "s1", "s3", 'tank1! "a",b=\\{é}\n0'])
    counted(worker, pipeline, 160)
    last = [one for one in pipeline.published() if one["sensor"] == ODD][-1]
    assert {one.labels["sensor"] for one in samples(worker, "sensor_forecast_next")} == {ODD, "s1"}
    bands = {"low": last["quantiles"]["0.1"], "median": last["forecast"], "high": last["quantiles"]["0.9"]}
    for band, values in bands.items():
        shown = [
            worker.metric(f"sensor_forecast_{one}", sensor=ODD, band=band) for one in ("next", "lowest", "highest")
        ]
        assert shown == [values[0], min(values), max(values)]
    facts = [worker.metric(f"sensor_{one}", sensor=ODD) for one in ("anomaly", "warm", "origin_timestamp_seconds")]
    assert facts == [last["anomaly"], 1, pipeline.sent[-1].time / 1e6]

    other = watching(pipeline, ODD, "s1*")
    pipeline.wait(lambda: other.metric("series") == worker.metric("series") == 2)
    pipeline.feed(1, [ODD, "s1"])
    pipeline.wait(lambda: len(samples(other, "sensor_warm")) == len(samples(worker, "sensor_warm")) == 1)
    assert {samples(one, "sensor_warm")[0].labels["sensor"] for one in (worker, other)} == {ODD, "s1"}


def test_a_scrape_does_not_grow_with_the_series(pipeline):
    worker = watching(pipeline, "*", max_series=4)
    pipeline.feed(2)
    few = counted(worker, pipeline, 12).get("/metrics")[1]
    pipeline.send([Message.of(f"more-{number}", 0) for number in range(3000)])
    pipeline.wait(lambda: worker.metric("series") == 3006)
    many = counted(worker, pipeline, 3012).get("/metrics")[1]
    assert [line.rpartition(" ")[0] for line in many.split("\n")] == [one.rpartition(" ")[0] for one in few.split("\n")]
    assert (len(samples(worker, "sensor_warm")), worker.metric("sensor_series_omitted")) == (4, 3002)


def test_a_place_under_the_cap_passes_on_and_nothing_uncommitted_shows(model):
    def pick(*rows):
        row, ones = np.array(rows), np.ones(len(rows))
        made = Forecasts(row, row, row, ones, np.ones((len(row), 3, 6)), ones, ones > 0, ones, step=1)
        return watchlist.pick(0, made)

    def shown():
        return [one.labels["sensor"] for family in watchlist.collect() for one in family.samples if "warm" in one.name]

    watchlist = Watchlist()
    watchlist.choose(MetricsConfig(sensors="*", max_series=2), [model.spec])
    watchlist.enter(0, np.arange(1, 5), [Series(name, "value") for name in "aabc"])  # two partitions hold the first
    picked = pick(1, 2, 3, 4)
    assert shown() == []
    watchlist.committed(picked)
    assert shown() == ["a"]
    watchlist.remove(np.array([1, 2, 3]))
    watchlist.enter(0, np.array([1]), [Series("d", "value")])
    watchlist.committed(picked)
    assert shown() == []
    watchlist.committed(pick(1, 4))
    assert shown() == ["d", "c"]


def test_tail_shows_the_score_where_there_is_one():
    start = b'{"sensor": "a", "field": "b", "origin": "c", "warm": true, "forecast": [1, 2]'
    assert describe(start + b', "anomaly": 4.26}') == describe(start + b"}") + "  anomaly 4.3"


def test_latency_counts_each_message_that_has_a_timestamp():
    latency = Latency()
    for _ in range(2):
        latency.observe(np.array([-1, 100_000, 98_000, 999_000]), 100.2)
    seen = {(one.name.rpartition("_")[2], *one.labels.values()): one.value for one in next(latency.collect()).samples}
    assert [seen["bucket", edge] for edge in ("0.005", "0.1", "0.25", "1.0", "2.5", "+Inf")] == [2, 2, 4, 4, 6, 6]
    assert (seen["count",], seen["sum",]) == (6, pytest.approx(4.8))


def test_promtool_finds_no_fault_before_or_after_the_first_forecast(pipeline):
    promtool, worker = tool("promtool"), watching(pipeline, ODD)
    pipeline.feed(40, [ODD])
    for text in (generate_latest(Metrics().registry).decode(), counted(worker, pipeline, 40).get("/metrics")[1] + "\n"):
        checked = subprocess.run([promtool, "check", "metrics"], input=text, capture_output=True, text=True)
        assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
