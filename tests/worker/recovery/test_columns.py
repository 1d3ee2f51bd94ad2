"""The quick way with a model's own records gives just what the codec would, and leaves all else to it."""

from dataclasses import replace

import numpy as np
import pytest

from statecast.recovery import codec
from statecast.recovery.columns import StateColumns, series_of
from statecast_models.core.readings import Series
from statecast_models.series.states import States
from statecast_models.serving.shipped import pretrained
from tests.support.bench import SOURCE

PLACES = np.array([7, 2**40]), np.array([1, 2])


def noise(model):
    random = np.random.default_rng(0)
    return States(*(np.frombuffer(random.bytes(2 * layout.itemsize), layout) for layout in model.kind.layouts))


@pytest.mark.parametrize("is_pretrained", [False, True])
def test_a_state_comes_back_bit_for_bit_either_way(model, is_pretrained):
    model = pretrained() if is_pretrained else model
    states, columns = noise(model), StateColumns(model)
    values = list(columns.encode(states, *PLACES))
    assert values == codec.StateCodec(model).encode(states, *PLACES)
    places, records = columns.decode([None, *values, b"short"])
    assert (places.tolist(), records["offset"].tolist(), records["seen"].tolist()) == ([1, 2], [7, 2**40], [1, 2])
    for i, value in enumerate(values):
        record = codec.StateCodec(model).checked(codec.decode_state(value))
        assert (record.header.offset, record.header.seen) == (PLACES[0][i], PLACES[1][i])
        assert record.body == states.statistics[i].tobytes() + states.network[i].tobytes()
        assert record.body == records["statistics"][i].tobytes() + records["network"][i].tobytes()


def test_a_damaged_record_and_another_models_are_left(model):
    columns = StateColumns(model)
    sound = columns.encode(noise(model), *PLACES)[0]
    flipped = [sound[:i] + bytes([sound[i] ^ 1 << i % 8]) + sound[i + 1 :] for i in range(len(sound))]
    others = StateColumns(replace(model, fingerprint="0badcafe")).encode(noise(model), *PLACES)
    places, records = columns.decode([*others, sound, *flipped])
    assert (places.tolist(), records.tobytes()) == ([2], sound)


def test_only_a_topics_own_state_keys_are_taken():
    series = [Series('"a\\é', "b"), Series("c", "")]
    keys = [codec.state_key("readings", one) for one in series]
    others = [None, b"", codec.marker_key(SOURCE), codec.state_key("readings-2", series[0])]
    assert series_of("readings", [*others, *keys]) == dict(zip(series, keys, strict=True))
    for damaged in (keys[0][:-1], keys[0][:-1] + b',"c"]', b'["readings","\xff","b"]', b'["readings","a",1]'):
        assert series_of("readings", [*keys, damaged]) == {}
