"""Several models in one worker. Each series must be forecast as if its model were the only one."""

import json
import re
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from statecast.config import Config
from statecast.formats.input.zones import decoder_for_models
from statecast.formats.output.json import JsonEncoder, series_prefix
from statecast.operations.check.swap import check_swap
from statecast.recovery.codec import Codecs, decode_state
from statecast.recovery.model import Models
from statecast.runtime import forecast
from statecast.runtime.budget import MAX_BYTES
from statecast.runtime.quarantine import Quarantine, Tainted
from statecast_models.core.clock import format_time
from statecast_models.core.errors import InputError
from statecast_models.core.readings import Readings, Series
from statecast_models.device.backends import open_backend
from statecast_models.serving import folder
from statecast_models.serving.forecaster import Forecaster
from statecast_models.serving.moving import Kept
from statecast_models.serving.offline import OfflineRun
from statecast_models.serving.sharing import seats_for
from tests.support import poison
from tests.support.arbitrary import batch_of
from tests.support.bench import SOURCE, Bench, as_records
from tests.support.pipeline import Message
from tests.support.processes import WorkerProcess
from tests.support.threads import ThreadWorker
from tests.support.verdict import EXACT, compare

WINDOW = Path(__file__).parents[2] / "fixtures/imported-v1/window"  # from these three fields to load and temp
FIELDS = ("temp", "rpm", "load")
TANKS = {"sensors": "tank*", "step": "2h", "aggregate": "mean", "horizon": "12h", "timezone": "Asia/Tokyo"}
METERS = {"sensors": "meter*", "horizon": "50h", "quantiles": [0.05, 0.25]}
PUMPS = {"sensors": "pump*", "fields": list(FIELDS), "path": str(WINDOW)}
HOURS = {"tank0": 1, "tank1": 0.5, "meter0": 0.25, "meter1": 2, "pump0": 1, "pump1": 1, "fan0": 1, "other1": 1}


def plant(since, until):
    def fields(sensor):
        return (*FIELDS, "spare") if sensor.startswith("pump") else ("value",)

    steps = [(hour, name) for name, step in HOURS.items() for hour in np.arange(since, until, step).tolist()]
    return [Message.of(name, hour, fields(name)) for hour, name in sorted(steps)]


def opened(entries):
    return Models.open(Config(models=entries))


def bench_for(entries, **settings):
    """With few rows, so that the tables have to grow."""
    models, backend = opened(entries), open_backend("cpu")
    seats = zip(models, seats_for(models, backend, 1), strict=True)
    return Bench([Forecaster(model, backend, 1, seat=seat) for model, seat in seats], models=entries, **settings)


def each_alone(models, messages):
    """What `statecast forecast` prints for each model and its own readings."""
    readings = [(Series(one.sensor, name), one.time, value) for one in messages for name, value in one.values.items()]
    made = []
    for place, model in enumerate(models):
        if own := [reading for reading in readings if models.taking(*reading[0]) == place]:
            names, times, values = zip(*own, strict=True)
            series = list(dict.fromkeys(names))
            table = Readings(series, np.array(list(map(series.index, names))), np.array(times), np.array(values))
            for index, forecasts in (run := OfflineRun(model, open_backend("cpu"), table)):
                made += JsonEncoder(model).encode([series_prefix(run.series[i]) for i in index], forecasts)
    return list(map(json.loads, made))


def checkpoint(bench):
    rows = bench.index.rows(SOURCE)
    return dict(zip(bench.index.series[rows], map(decode_state, bench.store.checkpoint(rows)), strict=True))


@pytest.fixture
def entries(model, tmp_path):
    folder.save(model, tmp_path / "fans")
    return [TANKS, METERS, PUMPS, {"sensors": "fan?", "path": str(tmp_path / "fans")}]


@pytest.mark.parametrize("full_batch", [7, 4096])
def test_each_series_is_forecast_as_by_its_model_alone_also_after_a_restore(entries, monkeypatch, full_batch):
    monkeypatch.setattr(forecast, "_FULL_BATCH", full_batch)
    first, second, records = bench_for(entries), bench_for(entries), as_records(plant(0, 60))
    made = first.absorb(records[:150], budget=50_000)
    assert set(second.store.restore(SOURCE, checkpoint(first))[1]) == {Kept.EVERYTHING}
    made += first.absorb(records[150:300])
    second.absorber.replay(batch_of(records[:300]), {}, 0)
    second.partition.position = 300
    made += second.absorb(records[300:])

    assert compare(made, each_alone(opened(entries), plant(0, 60))) == EXACT
    lengths = {(one["sensor"], one["field"]): len(one["forecast"]) for one in made}
    assert [lengths[sensor, "value"] for sensor in ("tank1", "meter0", "meter1", "fan0")] == [6, 200, 25, 6]
    assert (lengths["pump0", "load"], lengths["pump0", "spare"]) == (2, 24)
    assert second.store.counts.tolist() == [2, 2, 2, 1, 3]
    second.store.forget(SOURCE)
    assert not second.store.counts.any()
    assert not any(map(len, second.forecaster))


def test_series_that_share_weights_share_one_call_of_one_engine():
    bench = bench_for([TANKS, {"sensors": "meter*", "horizon": 48, "quantiles": [0.3]}])
    (engine,), calls = {engine for one in bench.forecaster for engine in one.engines}, []
    bench.absorb(as_records(plant(0, 12)))
    engine.observer = lambda steps, *_: calls.append(steps)
    made = bench.absorb(as_records(plant(12, 13)))
    assert len({one["model"] for one in made}) == 3
    assert sum(calls) == len(made)
    assert len(calls) == 1 or open_backend().name != "numba"  # which alone needs no padded shapes


def test_a_long_horizon_does_not_make_short_ones_pay_for_it():
    bench = bench_for([{"sensors": "far", "horizon": 1000}, {"sensors": "near", "horizon": 6}])
    far, near, rest = (one.engines for one in bench.forecaster)
    assert near == rest != far


def test_editing_adding_and_reordering_entries_leaves_the_other_states_alone(entries):
    first = bench_for(entries)
    first.absorb(as_records(plant(0, 60)))
    saved = checkpoint(first)
    added = {"sensors": "other*", "horizon": 3, "quantiles": []}
    second = bench_for([added, *entries[:0:-1], TANKS | {"timezone": "UTC"}])
    kept = dict(zip(saved, second.store.restore(SOURCE, saved)[1], strict=True))
    assert {series.sensor: part for series, part in kept.items() if part < Kept.EVERYTHING} == {
        "tank0": Kept.LEVELS,
        "tank1": Kept.LEVELS,
    }
    now = checkpoint(second)
    assert {series.sensor for series in saved if now[series] != saved[series]} == {"tank0", "tank1", "other1"}

    # That one has moved to other settings of the same weights, and goes on where it was.
    second.partition.position = first.partition.position
    stayed, moved = (bench.absorb(as_records([Message.of("other1", 60)]))[0] for bench in (first, second))
    assert (moved["warm"], moved["forecast"]) == (True, pytest.approx(stayed["forecast"][:3], abs=0.03))
    lstm = slice(-8 * second.forecaster[0].model.spec.units, None)
    assert now["other1", "value"].body[lstm] == saved["other1", "value"].body[lstm]


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({}, Kept.EVERYTHING),
        ({"holidays": "DE"}, Kept.EVERYTHING),
        ({"timezone": "CET"}, Kept.LEVELS),
        ({"counters": ["value"]}, Kept.PLACE),
    ],
)
def test_a_series_that_leaves_an_entry_keeps_what_it_soundly_can(settings, kept):
    old = {"sensors": "fan*", "counters": ["energy"]}
    first = bench_for([old])
    first.absorb(as_records([Message.of("fan0", hour) for hour in range(40)]))
    models = opened([{"sensors": "fan0"} | settings, old])
    ((series, record),) = checkpoint(first).items()
    assert Codecs(models)[0].states([record], [series])[1].tolist() == [kept]


def test_another_counter_costs_an_entrys_other_series_no_profile_and_check_names_no_folder():
    first = bench_for([{"sensors": "fan*", "counters": ["energy"]}])
    first.absorb(as_records([Message.of("fan0", hour) for hour in range(40)]))
    models = opened([{"sensors": "fan*", "counters": ["air", "energy"]}])
    ((series, record),) = checkpoint(first).items()
    assert Codecs(models)[0].states([record], [series])[1].tolist() == [Kept.STATISTICS]
    note, warning = (one.text for one in check_swap(models, [(series, Kept.STATISTICS), (series, Kept.PLACE)]))
    assert ("folder" in note + warning, "to or from a counter" in warning) == (False, True)


def test_a_sensor_may_have_two_models_of_several_fields():
    model = folder.load(WINDOW)
    spec = model.spec.model_copy(update={"fields": ("a", "b", "c"), "targets": ("a", "b")})
    config = Config(models=[{"fields": ["a", "b", "c"], "path": "first"}, PUMPS])
    models = Models(config, [SimpleNamespace(spec=spec), model, opened([]).of_entry[0]])
    ways = [models.way_in("pump0", field) for field in ("b", "load", "spare", "*")]
    assert [(holder.field, lane) for holder, lane in ways] == [("*a", 1), ("*", 2), ("spare", 0), ("*", -1)]
    assert models.holding([holder for holder, _ in ways]).tolist() == [0, 1, 2, 1]
    assert models.way_in("fan0", "b") == (Series("fan0", "*"), 1)


def test_a_time_without_an_offset_is_in_the_zone_of_its_series_entry():
    config = Config(models=[TANKS, {"fields": "york", "timezone": "America/New_York"}], model={"timezone": "CET"})
    texts = [
        '{"sensor": "tank", "time": "2026-03-01T09:00", "value": 1}',
        '{"sensor": "tank", "time": "2026-03-01T09:00Z", "value": 1}',
        '{"sensor": "pump", "time": "2026-11-01T01:30", "values": {"york": 1, "oslo": 2}}',
        json.dumps([{"sensor": "a", "time": f"2026-03-01T0{hour}:00", "value": 1} for hour in (2, 1)]),
    ]
    decoder = decoder_for_models(config, Models.open(config).of_entry)
    decoded = decoder.decode(batch_of([(None, text.encode(), 0) for text in texts]), 100)
    times = [format_time(time)[5:16] for time in decoded.time.tolist()]
    assert times == ["03-01T00:00", "03-01T09:00", "11-01T05:30", "11-01T00:30", "03-01T00:00", "03-01T01:00"]
    assert (decoded.fold // 3_600_000_000).tolist() == [0, 0, 1, 0, 0, 0]


def test_an_inputs_time_without_an_offset_is_in_the_zone_of_the_entry_that_names_it():
    inputs = ["open", {"sensor": "sky", "field": "temp"}]
    config = Config(models=[{"sensors": "meter", "fields": "load", "timezone": "Asia/Tokyo", "inputs": inputs}])
    names = [("sky", "temp"), ("meter", "open"), ("sky", "wind"), ("door", "open")]
    texts = [
        json.dumps({"sensor": sensor, "time": "2026-03-01T09:00", "values": {field: 1}}) for sensor, field in names
    ]
    decoder = decoder_for_models(config, Models.open(config).of_entry)
    decoded = decoder.decode(batch_of([(None, text.encode(), 0) for text in texts]), 100)
    assert [format_time(time)[11:16] for time in decoded.time.tolist()] == ["00:00", "00:00", "09:00", "09:00"]


def test_the_limit_counts_every_models_series_and_a_cut_horizon_is_said_once(caplog):
    bench = bench_for([TANKS, METERS | {"horizon": "20d"}], limits={"max_series": 3})
    for hours in ((0, 2), (2, 4)):
        bench.absorb(as_records([one for one in plant(*hours) if one.sensor[:4] in ("mete", "tank")]))
    assert (len(bench.index), {reason for _, reason in bench.dead_letters()}) == (3, {"series_limit"})
    assert caplog.text.count("is over 1,024 steps of 15min, so series on that step are forecast for 256h only") == 1


def test_a_message_that_fails_is_set_aside_after_a_drill_of_every_model(entries, monkeypatch):
    bench, records = bench_for(entries), as_records(plant(0, 10))
    bench.absorb(records)
    poison.plant(monkeypatch.setattr)
    bad = batch_of([(None, poison.message("fails-in-decoding", Message.of("tank0", 10)), 0)], len(records))
    quarantine, before = Quarantine(bench.absorber), checkpoint(bench)
    with pytest.raises(Tainted), quarantine.guarding([bad]):
        bench.absorber.absorb([(bench.partition, bad)], MAX_BYTES, 0, 0)
    quarantine.screen(bench.partition, bad, MAX_BYTES, [])
    assert (list(bench.partition.aside), checkpoint(bench)) == ([len(records)], before)
    assert sum(map(len, bench.forecaster)) == len(before)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"path": "nowhere"}, "models.1: no model at nowhere"),
        (PUMPS | {"fields": ["temp", "load"]}, "models.1: the model at .* takes the field 'rpm': add it to fields"),
        (PUMPS | {"inputs": ["price"]}, "has no input 'price': train it with --inputs"),
        (PUMPS | {"hold": "5min"}, "hold needs to last 1h or more"),
    ],
)
def test_an_entry_that_does_not_fit_its_folder_is_refused(entry, message):
    with pytest.raises(InputError, match=message):
        opened([TANKS, entry])


def test_entries_that_are_alike_have_one_model():
    models = opened([PUMPS, {"sensors": "a"}, PUMPS | {"sensors": "b"}])
    assert [models.entries_of(place) for place in range(len(models))] == [
        ["models.0", "models.2"],
        ["models.1", "model"],
    ]


def test_several_models_are_exactly_once_through_a_kill_and_an_edit(new_pipeline, entries, statecast, tmp_path):
    pipeline = new_pipeline(model={"path": None}, models=entries).create_input()
    settings = {"kafka": {"session_timeout": "4s", "instance_id": "pod-0"}, "metrics": {"sensors": ["pump0", "meter0"]}}

    def serve(worker, since, until, **changes):
        worker = worker(pipeline, **settings, **changes)
        pipeline.send(plant(since, until))
        pipeline.drain()
        return worker

    serve(ThreadWorker, 0, 30).stop()
    serve(WorkerProcess, 30, 40).crash()
    assert pipeline.to_replay() > 0
    edited = [*entries[:0:-1], TANKS | {"horizon": "1d"}]
    report = statecast("check", "-c", pipeline.config_file(models=edited))[1]
    assert re.findall("note +(.*): another model on this grid wrote the states of (.*) series", report) == [
        ("models.3", "2")
    ]
    last = serve(ThreadWorker, 40, 70, models=edited)

    published, models = pipeline.published(), opened(edited)
    verdict = compare(published, each_alone(opened(entries), pipeline.sent))
    renamed = [one for one in published if one["model"] == models.of_entry[3].fingerprint]
    assert verdict == EXACT._replace(altered=len(renamed))
    assert Counter((one["sensor"], len(one["forecast"])) for one in renamed) == {("tank0", 12): 15, ("tank1", 12): 15}

    assert last.metric("replayed_messages_total") > 0
    pipeline.wait(lambda: last.metric("model_forecasts_total", model=models.of_entry[3].fingerprint) == 30)
    for place, (model, series) in enumerate(zip(models, (1, 2, 2, 2, 3), strict=True)):
        assert last.metric("model_series", model=model.fingerprint) == series
        assert last.metric("worker_info", model=model.fingerprint) == 1
        assert last.metric("model_entry", model=model.fingerprint, entry=models.entries_of(place)[0]) == 1
        assert last.metric("band_target_ratio", model=model.fingerprint) == (0.45 if place == 2 else 0.8)
    latest = {(one["sensor"], one["field"]): one for one in published}
    for sensor, field in (("pump0", "load"), ("pump0", "spare"), ("meter0", "value")):
        shown = last.metric("sensor_forecast_next", sensor=sensor, field=field, band="median")
        assert shown == pytest.approx(latest[sensor, field]["forecast"][0])
    last.stop()

    config = pipeline.config_file(models=edited)
    listed = [line.split("\t") for line in statecast("state", "list", "-c", config)[1].splitlines()]
    assert {(row[0], row[1]): (float(row[-2]) / 3600, row[-1]) for row in listed[1:] if row[0].endswith("0")} == {
        ("fan0", "value"): (1, "models.0"),
        ("pump0", "*"): (1, "models.1"),
        ("pump0", "spare"): (1, "model"),
        ("meter0", "value"): (0.25, "models.2"),
        ("tank0", "value"): (2, "models.3"),
    }
    wide, spare = map(json.loads, statecast("state", "show", "pump0", "-c", config, "--json")[1].splitlines())
    assert statecast("state", "export", "-c", config, "--out", tmp_path / "states.npz")[0] == 0
    with np.load(tmp_path / "states.npz") as arrays:
        at = arrays["sensor"] == "pump0"
        np.testing.assert_equal(arrays["last_value"][at], [wide["last_value"], [spare["last_value"], np.nan, np.nan]])
        np.testing.assert_allclose(arrays["h"][at][1], spare["h"], atol=1e-6)


def test_check_names_what_matches_nothing(new_pipeline, statecast):
    pipeline = new_pipeline(model={"path": None, "bounds": {"spar": [0, 1]}}).create_input()
    pipeline.send(plant(0, 8))
    entries = [
        TANKS | {"counters": ["valeu"], "aggregate": None},
        {"sensors": "metre*"},
        {"sensors": "*0", "fields": "value", "horizon": "100d"},
        {"sensors": "fan*", "holidays": "DE"},
        {"sensors": "pump*", "fields": "rmp"},
        {"sensors": "pump1", "fields": ["load", "lod"], "inputs": ["tmp", {"sensor": "sky", "field": "sun"}]},
    ]
    watches = [{"name": "quiet", "sensors": "tank*", "silent_for": "5min"}]
    file = pipeline.config_file(models=entries, input={"fields": ["*", "valve"], "lateness": "5min"}, watches=watches)
    code, report, _ = statecast("check", "-c", file)
    assert code == 0, report
    for warning in (
        "models.0.counters names 'valeu', which none of its series has. Did you mean 'value'?",
        "but for models.0 the step is 2h, so all but the first of a step are skipped: set models.0.aggregate",
        "models.1 takes none of those series: no sensor matches 'metre*'. Did you mean 'meter",
        "models.2: A horizon of 100d is over 1,024 steps of 15min",
        "models.3 takes none of those series: models.2 comes first and takes 'value' of 'fan0'",
        "models.4 takes none of those series: its sensors have no field 'rmp'. Did you mean 'rpm'?",
        "models.3: holidays begin at midnight in UTC: set models.3.timezone",
        "models.5.fields names 'lod'",
        "models.5: the input 'tmp' matches no field of 'pump1'. Did you mean 'temp'?",
        "models.5: the input 'sun' has no reading of 'sky'",
        "model.bounds names 'spar'",
        "the watch 'quiet' may fire while 'tank0' reports, whose forecasts can be 5min apart by input.lateness",
        "input.fields names 'valve'",
    ):
        assert warning in report
    assert re.search(r"models.0 +\w{8} +2 +value of tank0", report)
