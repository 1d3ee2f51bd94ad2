"""Every output format says the same, and other people's software reads it."""

import io
import json
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import fastavro
import numpy as np
import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from jsonschema import Draft202012Validator
from line_protocol_parser import parse_line

from statecast.config import Config
from statecast.formats import encoder_for, forecasts_as_json
from statecast.formats.input.decoded import Unreadable
from statecast.formats.input.zones import decoder_for_models
from statecast.formats.output.avro import FIRST_SCHEMA, SCHEMA
from statecast.kafka.client import Refused
from statecast.operations.tail import describe
from statecast_models.core.clock import EPOCH, parse_time
from statecast_models.core.forecasts import Effects, Forecasts
from statecast_models.core.readings import Series
from statecast_models.core.spec import Grid, Spec
from tests.support.models import HOUR
from tests.worker.formats.invariants import seeded
from tests.worker.formats.registry import LocalRegistry
from tests.worker.formats.writers import TEN, batch

PUBLISHED = json.loads((Path(__file__).parents[3] / "docs/forecast.schema.json").read_bytes())
VALUES = [[[40.8, 40.6], [41.9, 42.3], [43.0, 44.1]]]


def model_of(step=timedelta(hours=1), horizon=2, **spec):
    return SimpleNamespace(spec=Spec(grid=Grid(step=step), horizon=horizon, **spec), fingerprint="3f9a1c0e", inputs=())


def config_of(format, registry, reads="json"):
    sections = {"input": {"format": reads}, "output": {"format": format}, "schema_registry": {"url": registry.url}}
    return Config(model={"path": "unused"}, **sections)


def ready(config, model):
    encoder = encoder_for(config, model)
    encoder.prepare()
    return encoder


def encode(encoder, series, values, scale=1.0, step=HOUR, readings=1.0, **more):
    places = np.arange(len(values))
    origin, ones = TEN + HOUR * (places // 2), np.ones(len(values))
    made = np.array(values, float), scale * ones, places % 2 == 0, np.resize([1.234, np.nan, 100], len(values))
    forecasts = Forecasts(places, places, origin, readings * ones, *made, step=step, **more)
    return encoder.encode([encoder.prefix(series)] * len(values), forecasts)


@pytest.fixture(scope="module", params=[(), (0.025, 0.1, 0.9)], ids=["point", "quantiles"])
def formats(request, registry):
    model = model_of(timedelta(milliseconds=250), quantiles=request.param)
    configs = [config_of(name, registry, "influx") for name in ("json", "influx", "avro")]
    return len(model.spec.levels), [(ready(config, model), forecasts_as_json(config)) for config in configs]


@settings(seeded, max_examples=60)
@given(
    st.text(st.sampled_from(' ,="\\\n%') | st.characters(codec="utf-8"), min_size=1, max_size=8),
    st.text(' ,="é%b', min_size=1, max_size=4),
    arrays(float, st.tuples(st.integers(0, 3), st.just(4), st.integers(1, 2)), elements=st.floats(-1e31, 1e31)),
    st.sampled_from([0, 1e-12, 1, 1e9]),
)
def test_every_format_reads_back_as_the_json_which_fits_its_published_schema(formats, sensor, field, values, scale):
    levels, pairs = formats
    as_json, *others = (
        [
            json.loads(read(sensor.encode(), one))
            for one in encode(encoder, Series(sensor, field), values[:, :levels], scale)
        ]
        for encoder, read in pairs
    )
    assert (len(as_json), others) == (len(values), [as_json, as_json])
    for message in as_json:
        Draft202012Validator(PUBLISHED | {"additionalProperties": False}).validate(message)


@settings(seeded, max_examples=40)
@given(st.lists(st.floats(allow_infinity=False) | st.integers(-(10**9), 10**9).map(lambda n: n / 1000), max_size=5))
def test_a_reading_comes_back_as_it_was_sent_in_every_format(formats, readings):
    levels, pairs = formats
    held = np.arange(len(readings)) % 3 == 1
    wanted = [
        {} if np.isnan(one) else {"reading": one} | ({"held": True} if is_held else {})
        for one, is_held in zip(readings, held, strict=True)
    ]
    for encoder, read in pairs:
        messages = encode(encoder, Series("a", "b"), np.ones((len(readings), levels, 2)), readings=readings, held=held)
        found = [json.loads(read(b"a", message)) for message in messages]
        assert [{key: one[key] for key in ("reading", "held") if key in one} for one in found] == wanted


def test_every_format_tells_what_each_input_did(formats):
    levels, pairs = formats
    names = "holidays", 'q %d, ="é'
    effects = Effects(names, np.array([[[0, 1.23456], [-2, 3]], [[4, 5], [6, 1e20]]]), np.array([[2, 0], [1, 200]]))
    for encoder, read in pairs:
        messages = encode(encoder, Series("a", "b"), np.ones((2, levels, 2)), effects=effects)
        first, second = (json.loads(read(b"a", message)) for message in messages)
        Draft202012Validator(PUBLISHED | {"additionalProperties": False}).validate(first)
        assert first["inputs"] == {
            names[0]: {"effect": [0, 1.2346], "known": 2},
            names[1]: {"effect": [-2, 3], "known": 0},
        }
        assert second["inputs"] == {
            names[0]: {"effect": [4, 5], "known": 1},
            names[1]: {"effect": [6, 1e20], "known": 200},
        }
        line = describe(read(b"a", messages[0]))
        assert line.endswith(' after 1  ▁▁  1.00 in 2 steps  holidays up to +1.23  q %d, ="é up to +3  anomaly 1.2')


@pytest.mark.parametrize("steps", [[HOUR] * 4, [HOUR, 250_000, 250_000, 168 * HOUR]])
def test_every_format_gives_each_forecast_its_own_step(formats, steps):
    levels, pairs = formats
    for encoder, read in pairs:
        messages = encode(encoder, Series("a", "b"), np.ones((4, levels, 2)), step=np.array(steps))
        for message, step in zip(messages, steps, strict=True):
            forecast = json.loads(read(b"a", message))
            assert forecast["step_seconds"] == step / 1e6
            assert parse_time(forecast["start"], "UTC") - parse_time(forecast["origin"], "UTC") == step


def test_the_published_schema_is_valid_and_refuses_what_is_no_forecast(registry):
    Draft202012Validator.check_schema(PUBLISHED)
    message = json.loads(encode(ready(config_of("json", registry), model_of()), Series("a", "b"), VALUES)[0])
    changes = [{}, {"forecast": [None]}, {"origin": TEN}, {"quantiles": {"low": [1]}}, {"warm": "yes"}]
    assert [Draft202012Validator(PUBLISHED).is_valid(message | one) for one in changes] == [True] + [False] * 4


def test_influx_has_a_point_per_target_time_with_the_tags_of_its_source(registry):
    encoder = ready(config_of("influx", registry, "telegraf"), model_of())
    key = r"forecast,field=°C,host=a\ b,measurement=temp,sensor=temp\,host\=a\ b\,sensor\=core,source_sensor=core"
    facts = 'origin="2026-03-01T10:00:00Z",model="3f9a1c0e",warm=true'
    assert encode(encoder, Series("temp,host=a b,sensor=core", "°C"), VALUES)[0].decode() == (
        f"{key} reading=1.0,anomaly=1.23,value=41.9,q0.1=40.8,q0.9=43.0,ahead=1i,{facts} 1772362800000000000\n"
        f"{key} value=42.3,q0.1=40.6,q0.9=44.1,ahead=2i,{facts} 1772366400000000000\n"
    )


def test_a_reading_whose_forecast_influx_cannot_time_is_rejected(registry):
    times = ["8000-01-01", "1600-01-01", "2262-04-01", "2262-01-01", "1678-01-01"]
    messages = batch(
        *({"time": time, "value": 1} for time in times), "{", [{"value": 1}, {"time": times[0], "value": 1}]
    )
    model, config = model_of(timedelta(days=1), horizon=24), config_of("influx", registry)
    decoded = decoder_for_models(config, [model]).decode(messages, 100)
    reasons = [(0, "bad_time"), (1, "bad_time"), (2, "bad_time"), (5, "malformed"), (6, "bad_time")]
    assert ([one[:2] for one in decoded.rejections], decoded.message.tolist()) == (reasons, [3, 4])
    assert decoded.rejections[0].detail.startswith("8000-01-01T00:00:00Z cannot be forecast in output.format influx")
    assert len(decoder_for_models(config_of("json", registry), [model]).decode(messages, 100).rejections) == 1


def test_the_longest_names_and_horizon_still_fit_a_kafka_message_and_stay_apart(registry):
    encoder, values = (
        ready(config_of("influx", registry, "influx"), model_of(horizon=1024)),
        np.full((1, 3, 1024), -1 / 3),
    )
    messages = [encode(encoder, Series("\U000e0001" * 1023 + end, "\U000e0001" * 1024), values, 0)[0] for end in "ab"]
    assert max(map(len, messages)) < 1_000_000
    assert len({parse_line(message.split(b"\n")[0])["tags"]["sensor"] for message in messages}) == 2


def test_confluents_deserializer_reads_avro(registry):
    (message,) = encode(ready(config_of("avro", registry), model_of()), Series("pump", "°C"), VALUES)
    client = SchemaRegistryClient({"url": registry.url})
    read = AvroDeserializer(client, conf={"subject.name.strategy": topic_subject_name_strategy})
    assert read(message, SerializationContext("forecasts", MessageField.VALUE)) == {
        "sensor": "pump",
        "field": "°C",
        "origin": EPOCH + timedelta(microseconds=TEN),
        "start": EPOCH + timedelta(microseconds=TEN + HOUR),
        "step_seconds": 3600,
        "model": "3f9a1c0e",
        "warm": True,
        "anomaly": 1.23,
        "forecast": [41.9, 42.3],
        "quantiles": {"0.1": [40.8, 40.6], "0.9": [43.0, 44.1]},
        "reading": 1.0,
        "held": False,
        "inputs": {},
    }


def test_a_registry_that_takes_no_new_schema_gets_records_of_the_first(caplog):
    first = (Path(__file__).parent / "forecast-0.1.0.avsc").read_text()
    assert json.loads(FIRST_SCHEMA) == json.loads(first)
    with closing(LocalRegistry()) as registry:
        prefix, registry.read_only = registry.add(first, "forecasts-value"), True
        config = config_of("avro", registry)
        (old,) = encode(ready(config, model_of()), Series("a", "b"), VALUES)
        assert "without reading, held and inputs: cannot register" in caplog.text
        registry.read_only = False
        (new,) = encode(ready(config, model_of()), Series("a", "b"), VALUES)
        read = forecasts_as_json(config)
        assert json.loads(read(None, new)) == json.loads(read(None, old)) | {"reading": 1.0}
    stream, schemas = io.BytesIO(old.removeprefix(prefix)), (json.loads(SCHEMA), json.loads(first))
    record = fastavro.schemaless_reader(stream, schemas[1])
    assert (record, stream.read()) == (fastavro.schemaless_reader(io.BytesIO(new[5:]), *schemas), b"")


def test_one_who_may_not_register_the_schema_uses_the_administrators():
    with closing(LocalRegistry()) as registry:
        registry.read_only = True
        with pytest.raises(Refused, match=r"cannot register the schema of forecasts as forecasts-value: .* denied"):
            ready(config_of("avro", registry), model_of())
        prefix = registry.add(SCHEMA, "forecasts-value")
        assert encode(ready(config_of("avro", registry), model_of()), Series("a", "b"), VALUES)[0].startswith(prefix)


@pytest.mark.parametrize("format", ["influx", "avro"])
def test_other_messages_in_the_output_topic_are_no_forecasts(registry, format):
    for message in (b"{}", b"\n", b"cpu idle=3", registry.add("int") + b"\2"):
        with pytest.raises(Unreadable):
            forecasts_as_json(config_of(format, registry))(None, message)
