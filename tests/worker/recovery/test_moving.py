"""State records of one model, read by the pretrained network, and the other way round."""

import base64
import json
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

from statecast.recovery import codec
from statecast.recovery.codec import StateCodec
from statecast_models.core.readings import Series
from statecast_models.core.spec import Grid, Spec, usual_seasons
from statecast_models.device.backends import open_backend
from statecast_models.device.batching import Shape
from statecast_models.kinds.pretrained.cues import DAY, DAY_TYPE, WEEK
from statecast_models.kinds.pretrained.statistics import Observed, Statistics
from statecast_models.kinds.trained import statistics as trained
from statecast_models.series.states import StateTable
from statecast_models.serving import folder, shipped
from statecast_models.serving.forecaster import Forecaster
from statecast_models.serving.model import Model, TrainingSeries
from statecast_models.serving.moving import Kept
from tests.support.models import HOUR, START, table

FIXTURES = Path(__file__).parents[2] / "fixtures"
MINUTE = HOUR // 60
SERIES = [Series("s", "value")]


def trained_on(step="1h", **grid):
    """Its network is never run."""
    spec = Spec(grid=Grid(**{"step": step, "seasons": usual_seasons(Grid(step=step).step)} | grid))
    return Model(spec, {}, "00000000", TrainingSeries.none(spec))


def value_at(time):
    """A daily wave, which is lower at weekends."""
    return 20 + 5 * np.sin(2 * np.pi * time / (24 * HOUR)) - 4 * ((time // (24 * HOUR) + 3) % 7 >= 5)


class Host:
    """One series' way through a model, as far as its statistics."""

    def __init__(self, model):
        self.model, self.row = model, np.zeros(1, np.int64)
        self.table = StateTable(model.kind.layouts, 1)
        model.kind.describe(self.table, self.row, ["value"])

    def absorb(self, times, values=None):
        """The origins."""
        rows, values = self.row.repeat(len(times)), value_at(times) if values is None else values
        placed, _ = self.model.kind.place(self.table, rows, 0, times, values, None)
        steps, spec = placed.steps(), self.model.spec
        if isinstance(spec, Spec):
            trained.Statistics(spec).absorb(self.table.columns, steps)
        else:
            observed = Observed.of(steps, ~np.isnan(steps.value))
            self.cues = Statistics(spec.grid.timezone).absorb(self.table.columns, observed, np.arange(1, 169))
        return placed.time

    def moved_to(self, model):
        (value,) = StateCodec(self.model).encode(self.table.read(self.row), self.row, self.row)
        host = Host(model)
        states, (host.kept,) = read(model, [value])
        host.table.write(host.row, states)
        return host


def read(model, values, series=SERIES):
    reader = StateCodec(model)
    return reader.states([reader.checked(codec.decode_state(value)) for value in values], series)


@pytest.mark.parametrize(
    ("grid", "settings", "error"),
    [
        ({}, {}, 0.3),
        ({"step": "5min"}, {}, 0.3),
        ({"step": "15min", "timezone": "Asia/Tokyo"}, {}, 0.3),
        ({"phase": "20min"}, {}, 0.3),
        ({"step": "1d"}, {}, 0.8),
        ({"step": "30min", "aggregate": "last"}, {"step": "30min", "aggregate": "last"}, 0.3),
        ({"step": "15min"}, {"step": "1h"}, 0.8),
    ],
)
def test_a_trained_models_profiles_expect_the_same_on_the_pretrained_network(grid, settings, error):
    old = Host(trained_on(**grid))
    on = old.model.spec.grid
    times = on.time_of(START // on.step_us + np.arange(timedelta(weeks=12) // on.step))
    origins = old.absorb(times)
    new = old.moved_to(shipped.pretrained(**settings))
    assert new.kept == Kept.PROFILES
    before, after = old.table.columns["averages"][0], new.table.columns["running"][0]
    assert (after["count"], after["scale"], after["levels"][2]) == (len(origins), before["scale"], before["levels"][1])

    step = new.model.spec.grid.step_us or on.step_us
    following = (times[-1] // step + 1) * step + on.phase_us
    (origin,) = new.absorb(np.append(times[-3:] if step == on.step_us else times[:0], following))
    assert origin == (times[-1] if on.aggregate else following)
    expected = value_at(origin) + new.cues.unit[0] * new.cues.ahead[0]
    errors = np.abs(expected - value_at(origin + np.arange(1, 169) * step)[:, None]).mean(axis=0)
    assert errors[DAY if on.counts_dates else WEEK] < error
    assert errors[DAY_TYPE] < 2 * error or on.timezone != "UTC"


@pytest.mark.parametrize(
    ("grid", "settings", "kept"),
    [
        ({"seasons": ["8h"]}, {"seasons": ["8h"]}, Kept.PROFILES),
        ({"seasons": ["8h"]}, {}, Kept.LEVELS),
        ({"counters": ["other"]}, {}, Kept.LEVELS),
        ({"counters": ["value"]}, {"counters": ["value"]}, Kept.PROFILES),
        ({"counters": ["value"]}, {}, Kept.PLACE),
        ({}, {"counters": ["value"]}, Kept.PLACE),
        ({"aggregate": "sum"}, {}, Kept.PLACE),
        ({"aggregate": "sum"}, {"step": "1h", "aggregate": "mean"}, Kept.PLACE),
        ({}, {"step": "1h", "aggregate": "mean"}, Kept.PLACE),
    ],
)
@pytest.mark.parametrize("is_pretrained", [False, True])
def test_what_is_of_another_quantity_is_dropped_and_no_origin_repeats(is_pretrained, grid, settings, kept):
    old = Host(shipped.pretrained(step="1h", **grid) if is_pretrained else trained_on(**grid))
    times = START + np.arange(110) * HOUR
    origins = old.absorb(times[:100], np.arange(100.0))
    new = old.moved_to(shipped.pretrained(**settings))
    assert new.kept == (Kept.STATISTICS if is_pretrained and (kept == Kept.PROFILES or "seasons" in grid) else kept)
    assert (new.table.columns["running"]["count"][0] > 90) == (kept > Kept.PLACE)
    later = new.absorb(times[97:], np.arange(97.0, 110))
    assert len(later) >= 8
    assert later[0] > origins[-1]


@pytest.mark.parametrize(
    ("settings", "kept"),
    [({"horizon": 100}, Kept.STATISTICS), ({"step": "1h"}, Kept.STATISTICS), ({"timezone": "CET"}, Kept.LEVELS)],
)
def test_the_pretrained_network_keeps_its_statistics_through_other_settings(settings, kept):
    old = Host(shipped.pretrained())
    old.absorb(START + np.arange(50) * HOUR)
    new = old.moved_to(shipped.pretrained(**settings))
    assert new.kept == kept
    for name in ("position", "cadence", "running", "recall", "residuals", "seasons"):
        same = new.table.columns[name].tobytes() == old.table.columns[name].tobytes()
        assert same == (name != "seasons" or kept == Kept.STATISTICS)


@pytest.mark.parametrize("grid", [{}, {"step": "10min"}, {"step": "1d"}, {"aggregate": "max"}, None])
def test_going_back_keeps_the_place_on_the_grid(grid):
    old, times = Host(shipped.pretrained()), START + 20 * MINUTE + np.arange(100) * HOUR
    origins = old.absorb(times[:50])
    new = old.moved_to(folder.load(FIXTURES / "imported-v1/stateful") if grid is None else trained_on(**grid))
    assert new.kept == Kept.PLACE
    later = new.model.kind.place(new.table, 0 * times[45:], 0 * times[45:], times[45:], value_at(times[45:]), None)[0]
    assert later.time[0] > origins[-1]


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_stored_state_topic_moves_whole(version):
    topic = json.loads((FIXTURES / version / "state-topic.json").read_text())
    stored = {codec.parse_key(key.encode())[1]: base64.b64decode(value) for key, value in topic.items()}
    stored = {series: value for series, value in stored.items() if isinstance(series, Series)}
    models = folder.load(FIXTURES / version / "model"), shipped.pretrained()
    (old, _), (new, kept) = (read(model, stored.values(), list(stored)) for model in models)
    assert kept.tolist() == [Kept.PROFILES] * 2
    for name in ("readings", "last_value", "level", "scale"):
        assert models[1].kind.facts(new)[name].tolist() == models[0].kind.facts(old)[name].tolist()
    np.testing.assert_array_equal(models[1].kind.progress(new), models[0].kind.progress(old))
    assert (new.statistics["seasons"]["passes"][:, :24] > 10).all()


@pytest.mark.parametrize("name", ["stateful", "window"])
def test_an_imported_models_state_is_not_mistaken_for_a_trained_ones(name):
    record = json.loads((FIXTURES / f"imported-v1/{name}.json").read_text())["record"]
    states, kept = read(shipped.pretrained(), [base64.b64decode(record)])
    assert (kept.tolist(), any(states.statistics.tobytes())) == ([Kept.NOTHING], False)


def test_a_pretrained_state_is_under_eight_kilobytes():
    assert StateCodec(shipped.pretrained(step="1h")).size < 8000


def test_a_stored_pretrained_model_continues_from_a_stored_record():
    content = json.loads((FIXTURES / "pretrained-v1/continuation.json").read_text())
    model = folder.load(FIXTURES / "pretrained-v1/model")
    states, kept = read(model, [base64.b64decode(content["record"])])
    assert kept.tolist() == [Kept.EVERYTHING]
    forecaster = Forecaster(model, open_backend(), 1, (Shape(1, 16),))
    readings = table(content["readings"], step=content["step"], start=content["start"])
    readings = replace(readings, index=forecaster.restore(SERIES, states)[readings.index])
    (made,) = forecaster.advance(forecaster.place(readings.index, readings.time, readings.value)[0])
    assert (made.origin.tolist(), made.warm.all()) == (readings.time.tolist(), True)
    np.testing.assert_allclose(made.values, content["forecasts"], atol=1e-3)
    np.testing.assert_allclose(made.anomaly, content["anomaly"], atol=0.01)
