from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from statecast_models.core.errors import InputError
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.read import read_frame
from statecast_models.device.backends import open_backend
from statecast_models.device.batching import Shape
from statecast_models.serving import folder, ship, shipped
from statecast_models.serving.forecaster import Forecaster

SHAPES = (Shape(1, 64),)


@pytest.mark.parametrize("version", shipped.VERSIONS)
def test_every_version_ships_with_a_probe_in_two_megabytes(version):
    assert shipped.file_of(version).stat().st_size <= 2_000_000
    assert np.isfinite(shipped.pretrained(version).probe.expected[:, 0]).all()


def test_a_shipped_version_is_never_replaced(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["ship", "missing.npz", "1"])
    with pytest.raises(SystemExit):
        ship.main()
    assert "version 1 is shipped, and never changes" in capsys.readouterr().err


def test_a_field_that_its_settings_name_is_not_left_out_of_the_data():
    times = pd.date_range("2026-03-01", periods=30, freq="h", name="time")
    frame = pd.DataFrame({"flow": np.sin(np.arange(30)), "cycles": np.arange(30), "valve": 0.0}, times)
    model = shipped.pretrained(counters=["cycles"], bounds={"valve": [0, 1]})
    readings = read_frame(frame, DataOptions(known_fields=model.fields)).readings
    assert {series.field for series in readings.series} == {"flow", "cycles", "valve"}


def test_the_probe_passes_whatever_the_settings_and_catches_other_weights():
    settings = {"step": "90s", "timezone": "Asia/Kolkata", "aggregate": "max", "seasons": ["8h"]}
    model = shipped.pretrained(horizon=5, quantiles=[0.123, 0.95], **settings)
    assert np.isfinite(model.probe.expected).sum(axis=1).tolist() == [0, 4, 4]
    Forecaster(model, open_backend(), 1, SHAPES)
    other = model.weights | {"lstm_0/kernel": model.weights["lstm_0/kernel"][::-1].copy()}
    with pytest.raises(InputError, match="does not give its saved test forecast"):
        Forecaster(replace(model, weights=other), open_backend(), 1, SHAPES)


@pytest.mark.parametrize("settings", [{}, {"step": "5min", "horizon": 7, "seasons": [], "bounds": {"a": [0, None]}}])
def test_it_is_saved_and_loaded_as_any_model(tmp_path, settings):
    model = shipped.pretrained(**settings)
    folder.save(model, tmp_path / "model")
    loaded = folder.load(tmp_path / "model")
    assert (loaded.spec, loaded.fingerprint) == (model.spec, model.fingerprint)
    np.testing.assert_array_equal(loaded.probe.expected, model.probe.expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"version": 99}, "no pretrained version 99, only 1"),
        ({"aggregate": "mean"}, "an aggregate needs a step"),
        ({"step": "10ms"}, "steps from 100ms to 7d, not 10ms"),
        ({"horizon": 1025}, "a horizon is 1 to 1024 steps, or a duration"),
        ({"timezone": "Mars"}, "not a time zone"),
    ],
)
def test_a_bad_setting_is_refused_in_a_line(settings, message):
    with pytest.raises(InputError, match=message):
        shipped.pretrained(**settings)
