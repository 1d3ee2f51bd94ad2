"""What a released version stored must open whole. A new format gets a new folder, and the old ones never change."""

import base64
import json
from pathlib import Path

import numpy as np
import pytest

from statecast.config import Config
from statecast.kafka.client import TopicPartition
from statecast.recovery import codec
from statecast.recovery.model import Models
from statecast.runtime.series_index import SeriesIndex
from statecast.runtime.store import StateStore
from statecast_models.device.backends import open_backend
from statecast_models.serving import folder
from statecast_models.serving.forecaster import Forecaster
from statecast_models.serving.pool import Pool
from tests.support.models import forecast_all, table


@pytest.fixture(params=sorted((Path(__file__).parents[2] / "fixtures").glob("v*")), ids=lambda path: path.name)
def stored(request):
    return request.param


def continuation(stored):
    """Readings that follow the stored states, and the forecasts that the version which stored them gave."""
    content = json.loads((stored / "continuation.json").read_text())
    return table(content["readings"], start=content["start"]), content["forecasts"]


def test_a_stored_model_continues_from_its_final_states(stored):
    readings, expected = continuation(stored)
    np.testing.assert_allclose(forecast_all(folder.load(stored / "model"), readings)[2], expected, atol=1e-3)


def test_a_stored_state_topic_is_restored_whole(stored):
    topic = json.loads((stored / "state-topic.json").read_text())
    values = {codec.parse_key(key.encode()): base64.b64decode(value) for key, value in topic.items()}
    marker = codec.decode_marker(values.pop(TopicPartition("readings", 0)))
    assert (marker.replay_from, marker.next) == (840, 852)

    model = folder.load(stored / "model")
    forecaster, index = Forecaster(model, open_backend(), 2), SeriesIndex()
    store = StateStore(Models(Config(), [model]), Pool([forecaster]), index)
    states = {series: store.checked(codec.decode_state(value)) for (_, series), value in values.items()}
    source = TopicPartition("readings", 0)
    rows, _ = store.restore(source, states)
    assert index.entries["offset"][rows].tolist() == [838, 839]
    readings, expected = continuation(stored)
    placed, _ = forecaster.place(index.find(source, readings.series)[readings.index], readings.time, readings.value)
    made = np.concatenate([forecasts.values for forecasts in forecaster.advance(placed)])
    np.testing.assert_allclose(made, expected, atol=1e-3)
