import io
import json
import random
from contextlib import closing
from datetime import datetime

import fastavro
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statecast.config import Config
from statecast.formats.output.avro import FIRST_SCHEMA, SCHEMA
from statecast.serve.hindsight import inputs_of
from statecast.serve.json_columns import json_columns
from statecast.serve.parsing import Parser
from tests.support.serving import message
from tests.worker.formats.registry import LocalRegistry

NO_FORECASTS = [
    *(b"", b"[]", b"{}", b"\xff", b"\0\0\0\0\1", message()[:-1], b'{"a":' + b"[" * 100_000),
    *(message(forecast=one) for one in ([], "1", 1, {}, [1, 2, 3, "4"], [1, 2, 3, None], [[1, 2, 3, 4]], [1, 2])),
    *(message(quantiles={level: [1, 2, 3, 4]}) for level in ("", "a", "1", "0.5x", "0.5e", '0.5"', "-")),
    *(message(quantiles=one) for one in ([], 1, {"0.1": 1}, {"0.1": []}, {"0.1": [1, 2, 3, True]})),
    *(message(origin="now"), message(step_seconds=0), message(sensor=1), message(inputs={"a": 1}), message(warm=None)),
    message(median=[7], band=0).replace(b"[7]", b"[1e999]"),
]


def rows(columns):
    facts = columns.facts[["origin", "step", "reading", "anomaly", "warm", "held"]].tolist()
    return [
        repr((one, facts[i], [part.tolist() for part in columns.curves(i)])) for i, one in enumerate(columns.series)
    ]


def test_what_is_no_forecast_spoils_no_other():
    columns = json_columns([one for bad in NO_FORECASTS for one in (bad, message())])
    assert columns.facts["curves"].tolist() == [0, 3] * len(NO_FORECASTS)
    assert set(rows(columns.where(columns.facts["curves"] > 0))) == set(rows(json_columns([message()])))


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e300, 1e300) | st.integers(-(10**20), 10**20), min_size=1), st.sampled_from([None, 2]))
def test_numbers_are_read_in_any_spelling(values, indent):
    content = json.loads(message()) | {"forecast": values, "quantiles": {"1e-05": values[::-1]}}
    curves = json_columns([json.dumps(content, indent=indent, separators=(" , ", " : ")).encode()]).curves(0)
    assert curves.levels.tolist() == [0.5, 1e-5]
    np.testing.assert_allclose(curves.values, np.array([values, values[::-1]], float), rtol=1e-14, atol=1e-290)


def test_the_order_of_keys_and_unknown_ones_make_no_difference():
    inputs = {"a": {"effect": [1, 2], "known": 2}, "b": {"effect": [0], "known": 0}}
    usual = message('泵"', reading=0.1 + 0.2, held=True, anomaly=2, inputs=inputs)
    others = dict(reversed(json.loads(usual).items())) | {"model": "é", "new": [{}]}
    assert len(set(rows(json_columns([usual, json.dumps(others).encode(), usual + b"\n"])))) == 1
    assert json_columns([usual]).facts["reading"] == 0.1 + 0.2


def test_damaged_json_is_taken_only_if_it_still_is_a_forecast():
    sound = message(held=True, anomaly=1e-7, inputs={"t": {"effect": [-1.0], "known": 10}}).replace(b" ", b"")
    bytes_ = [b"", *(bytes([byte]) for byte in b'\0\t \xff"\\,:[]{}0.e-+x')]
    changed = [sound[:at] + one + sound[at + cut :] for at in range(len(sound)) for one in bytes_ for cut in (0, 1)]
    for some in (changed[at : at + 8] for at in range(0, len(changed), 8)):  # a bad name slows all beside it
        columns = json_columns(some)
        columns = columns.where(columns.facts["curves"] > 0)
        for place, one in enumerate(columns.messages):
            content = json.loads(one.decode(errors="replace"))
            assert columns.series[place] == (content["sensor"], content["field"])
            assert columns.curves(place).values[0].tolist() == pytest.approx(content["forecast"])
            assert inputs_of(one.decode(errors="replace")) or "inputs" not in content


def test_damaged_influx_is_passed_over_or_can_be_served():
    line = "forecast,field=f,sensor=s reading=1.5,held=true,anomaly=2.0,value=1.0,q0.1=0.5,known.t=1i,effect.t=0.5"
    sound = f'{line},origin="2026-03-01T10:00:00Z",model="m",warm=true 1772362800000000000\n'.encode()
    bytes_ = [b"", *(bytes([byte]) for byte in b'\0\n \xff"\\,=09ie-')]
    changed = [sound[:at] + one + sound[at + cut :] for at in range(len(sound)) for one in bytes_ for cut in (0, 1)]
    parser = Parser(Config(output={"format": "influx"}))
    assert not parser.parse([b"\xff"] * len(NO_FORECASTS), NO_FORECASTS).facts["curves"].any()
    columns = parser.parse([None] * len(changed), changed)
    columns = columns.where(columns.facts["curves"] > 0)
    assert 0 < len(columns) < len(changed)
    assert rows(parser.again(columns.messages)) == rows(columns)


@pytest.fixture
def avro():
    """A parser, and a function that writes a JSON message as Avro."""
    with closing(LocalRegistry()) as registry:

        def written(text, schema):
            record, stream = {"anomaly": None, "quantiles": {}} | json.loads(text), io.BytesIO()
            record |= {key: datetime.fromisoformat(record[key]) for key in ("origin", "start")}
            fastavro.schemaless_writer(stream, schema, record)
            return registry.add(schema) + stream.getvalue()

        yield Parser(Config(output={"format": "avro"}, schema_registry={"url": registry.url})), written


def test_avro_gives_what_json_does_under_any_schema(avro):
    parser, written = avro
    ours, first = json.loads(SCHEMA), json.loads(FIRST_SCHEMA)
    rich = message("泵", median=[1.5, -2.25], anomaly=3.5, held=True, inputs={"t": {"effect": [1.0, 2.0], "known": 1}})
    plain = message(reading=None, band=0, warm=False)
    cases = [(rich, ours), (plain, ours), (plain, first), (rich, ours | {"fields": ours["fields"][::-1]})]
    columns = parser.parse([None] * 4, [written(*case) for case in cases])
    assert rows(columns) == rows(parser.again(columns.messages)) == rows(json_columns([text for text, _ in cases]))
    assert [json.loads(parser.as_json(one)) for one in columns.messages] == [json.loads(text) for text, _ in cases]
    assert [one[0] for one in columns.messages] == [0, 0, 0, ord("{")]


def test_damaged_avro_is_passed_over_or_can_be_served(avro):
    parser, written = avro
    sound, chance = written(message(inputs={"t": {"effect": [1.0], "known": 1}}), json.loads(SCHEMA)), random.Random(0)
    cut = [sound[:size] for size in range(len(sound))]
    assert not parser.parse([None] * (len(cut) + len(NO_FORECASTS)), cut + NO_FORECASTS).facts["curves"].any()
    changed = [sound[:at] + chance.randbytes(1) + sound[at + 1 :] for at in range(5, len(sound)) for _ in range(5)]
    columns = parser.parse([None] * len(changed), changed)
    columns = columns.where(columns.facts["curves"] > 0)
    assert 0 < len(columns) < len(changed)
    for place, one in enumerate(columns.messages):
        assert json.loads(parser.as_json(one))["forecast"] == pytest.approx(columns.curves(place).values[0].tolist())
