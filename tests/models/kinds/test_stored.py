"""Imported models and their state records, as the first version stored them. This runs on JAX too."""

import base64
import json
from pathlib import Path

import numpy as np
import pytest

from statecast.recovery import codec
from statecast_models.device.backends import open_backend
from statecast_models.serving import folder
from statecast_models.serving.forecaster import Forecaster
from statecast_models.serving.moving import Kept
from tests.models.importers.serving import ONE_SHAPE, readings_of

STORED = Path(__file__).parents[2] / "fixtures" / "imported-v1"


@pytest.mark.parametrize("name", ["stateful", "window"])
def test_a_stored_model_continues_from_its_own_state_and_from_a_record(name):
    content = json.loads((STORED / f"{name}.json").read_text())
    model = folder.load(STORED / name)
    forecaster, state_codec = Forecaster(model, open_backend(), 2, ONE_SHAPE), codec.StateCodec(model)
    _, series = codec.parse_key(content["key"].encode())
    readings = readings_of(
        np.array(content["readings"], float), model.spec.fields or ("value",), first=content["first"]
    )
    states, kept = state_codec.states(
        [state_codec.checked(codec.decode_state(base64.b64decode(content["record"])))], [series]
    )
    assert kept.tolist() == [Kept.EVERYTHING]
    for row in (forecaster.create([series], readings.time[:1]), forecaster.restore([series], states)):
        placed, _ = forecaster.place(row.repeat(len(readings)), readings.time, readings.value, lane=readings.index)
        (made,) = forecaster.advance(placed)
        assert made.warm.all()
        np.testing.assert_allclose(made.values, content["forecasts"], rtol=0, atol=1e-4)
