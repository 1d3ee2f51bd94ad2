"""A state with responses: stored, restored, and moved to a model with other inputs."""

import base64
import json
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from statecast.recovery import codec
from statecast_models.core import calendars
from statecast_models.core.readings import Series
from statecast_models.device.backends import open_backend
from statecast_models.kinds.informed import responses
from statecast_models.series.ahead import with_inputs
from statecast_models.serving.forecaster import Forecaster
from statecast_models.serving.moving import Kept
from statecast_models.serving.offline import OfflineRun
from statecast_models.serving.shipped import pretrained
from tests.support.informed import building, forecast, readings_of

TEMP, LOAD = building(700)
SERIES, CUT = [Series("site", "load")], 600
FIELDS = {"temp": TEMP, "wind": np.cos(LOAD * 99), "open": np.arange(700) % 11 // 6}


def _model(*inputs, **settings):
    return pretrained(step="1h", inputs=inputs, **settings)


def _readings(model):
    return with_inputs(readings_of(load=LOAD, **{name: FIELDS[name] for name in model.inputs}), model.inputs)


def _stored(model):
    run = OfflineRun(model, open_backend(), _readings(model)[:CUT])
    list(run)
    (record,) = codec.StateCodec(model).encode(run.forecaster.export(run.rows), np.zeros(1, int), np.zeros(1, int))
    return record


def _continued(record, model):
    """What is kept, and the forecasts for the readings from a little before the cut."""
    own, forecaster, part = codec.StateCodec(model), Forecaster(model, open_backend(), 1), _readings(model)[CUT - 5 :]
    states, kept = own.states([own.checked(codec.decode_state(record))], SERIES)
    row = forecaster.restore(SERIES, states).repeat(len(part))
    (made,) = forecaster.advance(forecaster.place(row, part.time, part.value, known=part.known)[0])
    assert len(made) == len(LOAD) - CUT
    return kept[0], made


def test_a_restored_series_goes_on_as_if_it_had_never_stopped():
    model = _model("temp", "open", holidays="US")
    kept, made = _continued(_stored(model), model)
    assert kept == Kept.EVERYTHING
    np.testing.assert_allclose(made.values, forecast(model, _readings(model)).values[CUT:], atol=1e-3)


def test_a_record_of_the_first_version_goes_on():
    stored = json.loads((Path(__file__).parents[3] / "fixtures" / "informed-v1.json").read_text())
    kept, made = _continued(zlib.decompress(base64.b64decode(stored["record"])), _model("temp", holidays="US"))
    assert kept == Kept.EVERYTHING
    # Four small weights were learned for other features. That moves a forecast by less than the readings' noise.
    np.testing.assert_allclose(made.values[:3], stored["forecasts"], atol=1)
    assert np.abs(made.effects.values[:3]).max() > 5


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (_model("temp"), _model("wind", "temp", holidays="DE")),
        (_model("wind", "temp"), _model("temp", "open")),
        (_model("open", "temp", "wind"), _model("temp", quantiles=(0.2, 0.8))),
    ],
)
def test_a_response_follows_its_name_when_the_inputs_change(old, new):
    kept, made = _continued(_stored(old), new)
    expected = forecast(old, _readings(old)).effects[CUT, old.inputs.index("temp")]
    assert kept >= Kept.STATISTICS
    assert np.abs(expected).max() > 5
    np.testing.assert_allclose(made.effects.values[0, new.inputs.index("temp")], expected, atol=0.2)


@pytest.mark.parametrize(("old", "new"), [(_model(), _model("temp")), (_model("temp"), _model())])
def test_the_first_input_comes_and_the_last_goes_with_the_statistics_kept(old, new):
    assert _continued(_stored(old), new)[0] >= Kept.STATISTICS


def test_in_another_time_zone_the_levels_stay_and_the_responses_start_afresh():
    kept, made = _continued(_stored(_model("temp")), _model("temp", timezone="Asia/Tokyo"))
    assert (kept, np.abs(made.effects.values[0]).max()) == (Kept.LEVELS, 0)


def test_a_library_with_other_holidays_reads_the_same_state(monkeypatch):
    model = _model(holidays="US")
    record = _stored(model)
    monkeypatch.setattr(responses, "holiday_table", lambda name: np.roll(calendars.holiday_table(name), 3))
    assert _continued(record, replace(model))[0] == Kept.EVERYTHING


def test_a_series_with_no_inputs_has_the_state_that_it_had():
    assert (codec.StateCodec(pretrained()).size, pretrained().kind.responses.columns) == (7891, [])
