"""Hypothesis strategies for messages that no sensor should send."""

import json

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from statecast.kafka.client import Batch, TopicPartition
from tests.support.models import START
from tests.support.wire import Record

_EDGES = [0.0, 5e-324, 1e-300, 1e-30, 1e29, 1e30, -1e30, 1e308, 2**63, 10**400]
_YEARS = ["1000-01-01T00:00:00Z", "9000-01-01T00:00:00Z", "0999-12-31T23:59:59", "9999-12-31T23:59:59-23:59"]

_anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=4,
)
numbers = st.floats(-1e30, 1e30) | st.floats() | st.sampled_from(_EDGES)
_near = st.integers(-120, 120).map(lambda hours: START // 1_000_000 + 3600 * hours)
times = _near | st.integers(-(2**64), 2**64) | st.floats() | st.datetimes().map(str) | st.sampled_from(_YEARS)
_sensors = st.sampled_from(["wild0", "wild2"])
_fields = st.dictionaries(st.text(st.characters(), max_size=2), numbers | _anything, max_size=3)

_plausible = st.fixed_dictionaries({"sensor": _sensors, "time": times, "value": numbers})
_odd = st.fixed_dictionaries(
    {}, optional={"sensor": _sensors | _anything, "time": times | _anything, "value": _anything, "values": _fields}
)
_json = st.one_of(_plausible, _plausible, _odd).map(lambda message: json.dumps(message).encode())


@st.composite
def _mutated(draw):
    payload = draw(_json)
    at = draw(st.integers(0, len(payload)))
    return payload[:at] + draw(st.binary(max_size=3)) + payload[at + draw(st.integers(0, 3)) :]


payloads = st.one_of(_json, _json.map(bytes), _mutated(), st.none() | st.binary())
# The key, value and timestamp of a Kafka record.
records = st.tuples(st.none() | st.binary(max_size=4), payloads, st.integers(-1, 2**63 - 1))
_header_keys = st.binary(max_size=4) | st.sampled_from([b"temp\xb0C", b"__value_schema_id", b"__key_schema_id"])
_headers = st.lists(st.tuples(_header_keys, st.none() | st.binary(max_size=17)), max_size=3).map(tuple)
_timestamps = st.integers(-(2**63), 2**63 - 1) | st.sampled_from([-1, 0, START // 1000, -(2**63), 2**63 - 1])
whole_records = st.builds(Record, st.none() | st.binary(max_size=70), payloads, _timestamps, _headers)


def drawn(strategy, count):
    """The same examples each time, for a test that sends them all through one broker."""
    examples, quietly = [], {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
    collect = given(strategy)(lambda one: examples.append(one))
    settings(derandomize=True, max_examples=count, phases=[Phase.generate], **quietly)(collect)()
    return examples


def batch_of(some, first=0):
    keys, values, timestamps = ([record[i] for record in some] for i in range(3))
    end = first + len(some)
    return Batch(TopicPartition("readings", 0), list(range(first, end)), timestamps, keys, values, end, 0)
