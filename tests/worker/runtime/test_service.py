"""`statecast run` as a supervisor sees it: endpoints, logs, signals and exit codes."""

import json
import signal
import socket
import subprocess
import sys
import threading
from typing import get_args

from statecast.broker.ports import free_port
from statecast.monitoring.stages import Stage
from statecast.runtime.loop import Worker
from tests.support.pipeline import Message, eventually
from tests.support.processes import fresh_environment
from tests.support.threads import Endpoints, ThreadWorker, Undisturbed
from tests.support.verdict import EXACT, compare

CONTRACT = {"readings", "forecasts", "series", "inference_batch_size", "inference_seconds", "checkpoint_age_seconds"}


def test_the_unpatched_command_serves_compiles_once_logs_json_and_stops_clean(pipeline, verdict):
    http = Endpoints()
    command = [sys.executable, "-m", "statecast", "run", "--config", pipeline.config_file(metrics={"port": http.port})]
    out, log = pipeline.directory / "stdout", pipeline.directory / "stderr"
    # Were matplotlib imported, it would list the fonts afresh, and Fontconfig would complain in plain text.
    fonts = {"MPLCONFIGDIR": str(pipeline.directory / "plots"), "FONTCONFIG_FILE": str(pipeline.directory / "none")}
    with (
        out.open("w") as stdout,
        log.open("w") as stderr,
        subprocess.Popen(command, stdout=stdout, stderr=stderr, env=fresh_environment() | fonts) as worker,
    ):
        try:
            eventually(lambda: http.get("/readyz") == (503, "compiling the model") or http.is_ready(), 300)
            assert http.get("/healthz") == (200, "ok")
            assert {family.name.removeprefix("statecast_") for family in http.metrics()} >= CONTRACT
            eventually(http.is_ready, 400, 0.2)
            compiled = http.metric("compilations_total")

            for steps, sensors in ((1, 1), (150, 1), (40, 8), (1, 100), (1, 2500)):  # between them, every shape
                pipeline.feed(steps, [f"{sensors}-{steps}-{number}" for number in range(sensors)])
                pipeline.drain()
            count = len(pipeline.sent)
            pipeline.send([pipeline.sent[0], Message("1-1-0", 1, {"value": None})])
            eventually(lambda: http.metric("readings_total") == count + 2)
            assert http.metric("compilations_total") == compiled > 0
            assert (http.metric("forecasts_total"), http.metric("series")) == (count, 2610)
            assert http.metric("readings_skipped_total", reason="repeated") == 1
            assert http.metric("readings_skipped_total", reason="missing") == 1
            assert http.metric("inference_batch_size_sum") == count
            assert http.metric("inference_seconds_count", device="cpu")
            assert 0 <= http.metric("inference_padding_total") < count
            assert all(http.metric("stage_seconds_total", stage=stage) for stage in get_args(Stage))
            assert http.metric("gpu_memory_bytes") == 0
            assert http.metric("checkpoint_age_seconds") > 0
            assert http.get("/elsewhere")[0] == 404
            assert pipeline.to_replay() == count + 2

            worker.send_signal(signal.SIGTERM)
            assert worker.wait(90) == 0
        finally:
            worker.kill()
    assert (pipeline.to_replay(), pipeline.cluster.group_size()) == (0, 0)
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert {line["level"] for line in lines} == {"INFO"}
    assert all(line.keys() >= {"time", "logger", "message"} for line in lines)
    assert (lines[-1]["message"], out.read_text()) == ("stopped", "")
    assert not (pipeline.directory / "plots").exists()
    assert verdict(pipeline, pipeline.sent[:count]) == EXACT


def test_a_worker_is_alive_but_not_ready_through_an_outage_and_then_carries_on(pipeline, kafka, verdict):
    settings = {"kafka": {"session_timeout": "3s", "transaction_timeout": "3s"}}
    worker, leaving = ThreadWorker(pipeline, **settings), ThreadWorker(pipeline, **settings)
    pipeline.wait(lambda: worker.metric("partitions", phase="live") == leaving.metric("partitions", phase="live") == 1)
    pipeline.feed(10)
    pipeline.drain()
    kafka.kill()
    try:
        pipeline.wait(lambda: not worker.is_ready())
        beat = worker.health._beat
        leaving.stop()  # with no way to sweep or to leave the group
        pipeline.wait(lambda: worker.health._beat > beat)
        assert worker.get("/healthz") == (200, "ok")
        assert worker.get("/readyz")[0] == 503
    finally:
        kafka.start()
    pipeline.wait(worker.is_ready)
    pipeline.new_writer()
    pipeline.feed(10)
    assert verdict(pipeline) == EXACT


def test_a_worker_whose_loop_is_stuck_is_not_alive(pipeline, monkeypatch):
    worker = ThreadWorker(pipeline)
    pipeline.wait(worker.is_ready)
    stuck, released = threading.Event(), threading.Event()
    monkeypatch.setattr(Worker, "_check_topics", lambda _: (stuck.set(), released.wait(90)))
    pipeline.wait(stuck.is_set)
    worker.health._patience = 0.5
    pipeline.wait(lambda: worker.get("/healthz")[1].startswith("the loop has not turned for"))
    assert worker.get("/healthz")[0] == worker.get("/readyz")[0] == 503
    released.set()
    pipeline.wait(lambda: worker.get("/healthz")[0] == 200)


def test_time_starts_a_sweep_and_the_checkpoint_age_falls_back(pipeline):
    worker = ThreadWorker(pipeline, checkpoint={"interval": "1s"})
    pipeline.feed(5)
    pipeline.drain()
    pipeline.wait(lambda: pipeline.to_replay() == 0 == worker.metric("checkpoint_age_seconds"))
    assert [one.record.header.offset for one in pipeline.stored().states] == [12, 12, 13, 13, 14, 14]


def test_what_prevents_a_start_is_said_in_one_line(pipeline, statecast, monkeypatch):
    monkeypatch.setattr("statecast.cli.run.configure_logging", lambda: None)

    def refusal(**settings):
        code, out, error = statecast("run", "--config", pipeline.config_file(**settings))
        assert (out, error.count("\n")) == ("", 1)
        return code, error

    address = f"127.0.0.1:{free_port()}"
    code, error = refusal(kafka={"bootstrap_servers": address, "transaction_timeout": "1s"})
    assert (code, f"no Kafka broker answers at {address}" in error) == (1, True)
    code, error = refusal(model={"path": "absent"})
    assert (code, "no model at" in error) == (2, True)
    code, error = refusal(input={"topik": "readings"})
    assert (code, "topik" in error) == (2, True)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, error = refusal(metrics={"port": taken.getsockname()[1]})
    assert (code, "change metrics.port" in error) == (2, True)


def test_only_the_first_reading_in_every_few_steps_is_published_but_all_are_absorbed(pipeline, model):
    ThreadWorker(pipeline, output={"every": 4})
    steps = [step for step in range(1, 24) if step not in (8, 9, 16, 17, 18, 19)]
    expected = Undisturbed(model).forecast(pipeline.send([Message.of("s0", step) for step in steps]))
    pipeline.drain()
    assert compare(pipeline.published(), [expected[steps.index(step)] for step in (1, 4, 10, 12, 20)]) == EXACT
