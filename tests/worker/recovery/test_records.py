from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statecast.kafka.client import TopicPartition
from statecast.recovery import codec
from statecast.recovery.codec import Damaged, Marker, StateCodec, TooNew
from statecast_models.core.readings import Series
from statecast_models.series.states import States
from statecast_models.serving.moving import Kept

seeded = settings(derandomize=True, deadline=None, database=None)


@pytest.fixture
def states(model):
    blank, noise = States.blank(model.kind.layouts, 2), np.random.default_rng(0).bytes
    return States(*(np.frombuffer(noise(part.nbytes), part.dtype) for part in (blank.statistics, blank.network)))


def written(model, states):
    return StateCodec(model).encode(states, np.array([7, 2**40]), np.array([1, 2]))


def read(model, values):
    state_codec = StateCodec(model)
    return state_codec.states(
        [state_codec.checked(codec.decode_state(value)) for value in values], [Series("s", "v")] * 2
    )


def test_a_state_comes_back_bit_for_bit(model, states):
    values = written(model, states)
    back, kept = read(model, values)
    assert (back.statistics.tobytes(), back.network.tobytes()) == (
        states.statistics.tobytes(),
        states.network.tobytes(),
    )
    assert (kept == Kept.EVERYTHING).all()
    assert [codec.decode_state(value).header.offset for value in values] == [7, 2**40]
    assert {len(value) for value in values} == {StateCodec(model).size}


def test_another_model_gets_the_statistics_and_another_grid_nothing(model, states):
    retrained = replace(model, fingerprint="0badcafe", spec=model.spec.model_copy(update={"units": 3}))
    back, kept = read(retrained, written(model, states))
    assert (back.statistics.tobytes(), any(back.network.tobytes())) == (states.statistics.tobytes(), False)
    assert (kept == Kept.STATISTICS).all()

    grid = model.spec.grid.model_copy(update={"step": timedelta(minutes=5)})
    regridded = replace(retrained, spec=model.spec.model_copy(update={"grid": grid}))
    back, kept = read(regridded, written(model, states))
    assert not any(back.statistics.tobytes() + back.network.tobytes())
    assert (kept == Kept.NOTHING).all()


def test_any_flipped_bit_or_cut_is_damage_and_never_a_newer_version(model, states):
    state, marker = written(model, states)[0], codec.encode_marker(Marker(1, 2, "id"))
    assert codec.decode_marker(marker) == Marker(1, 2, "id")
    for value, decode in ((state, codec.decode_state), (marker, codec.decode_marker)):
        for i in range(len(value)):
            for damaged in (value[:i], value[:i] + bytes([value[i] ^ 1 << i % 8]) + value[i + 1 :]):
                with pytest.raises(Damaged):
                    decode(damaged)


def test_a_sound_checksum_does_not_excuse_the_wrong_size(model, states):
    for cut in (codec.seal(written(model, states)[0][5:-1]), codec.seal(b"short")):
        with pytest.raises(Damaged):
            read(model, [cut])


@pytest.mark.parametrize("part", ["FORMAT", "STATISTICS", "NETWORK"])
def test_a_newer_version_of_any_part_is_told_from_damage(model, states, monkeypatch, part):
    with monkeypatch.context() as future:
        future.setattr(codec, f"{part}_VERSION", 200)
        values = written(model, states)
    with pytest.raises(TooNew, match=f"{part.lower()} version 200"):
        read(model, values)


@seeded
@given(st.text(), st.text(), st.integers(0, 2**31))
def test_a_key_names_its_series_or_partition_and_no_other(sensor, field, number):
    assert codec.parse_key(codec.state_key("in", Series(sensor, field))) == ("in", Series(sensor, field))
    assert codec.parse_key(codec.marker_key(TopicPartition("in", number))) == TopicPartition("in", number)


@seeded
@given(st.binary() | st.sampled_from([b"[]", b'["in"]', b'["in",1,2]', b'["in","\xff","x"]', b'{"topic_id":"\xff"}']))
def test_foreign_bytes_are_damage(noise):
    for decode, value in ((codec.parse_key, noise), (codec.decode_marker, codec.seal(noise))):
        with pytest.raises(Damaged):
            decode(value)
