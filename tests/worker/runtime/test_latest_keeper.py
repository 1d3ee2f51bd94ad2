import json
import random

from statecast.recovery import latest
from tests.support.bench import SOURCE, Bench, as_records
from tests.support.pipeline import Message
from tests.support.threads import borrowed


def test_each_series_last_message_is_written_once_however_the_sweeps_fall(model):
    chance, kept, last = random.Random(0), {}, {}
    with borrowed(model) as forecaster:
        bench = Bench(forecaster)
        for step in range(40):
            sensors = chance.sample([f"s{'x' * number}" for number in range(3 * step + 3)], step + 1)
            readings = [Message.of(sensor, 2 * step + half) for half in (0, 1) for sensor in sensors]
            last |= {one["sensor"]: one for one in bench.absorb(as_records(readings))}
            rows = bench.index.rows(SOURCE)
            for outgoing in bench.absorber.latest.write(rows if step == 39 else rows[:: chance.randint(2, 9)]):
                for key, value in zip(outgoing.keys, outgoing.values, strict=True):
                    sensor, forecast = json.loads(key)[1], json.loads(latest.decode(value)[1])
                    assert kept.get(sensor) != forecast == last[sensor]
                    kept[sensor] = forecast
        assert kept == last
        assert not bench.absorber.latest.sizes_of(rows).any()


def test_the_arena_has_room_when_new_series_come_among_those_just_swept(model):
    with borrowed(model) as forecaster:
        bench = Bench(forecaster)
        keeper, sensors = bench.absorber.latest, [f"{'s' * 200}{number}" for number in range(60)]
        for step in range(50):
            made = bench.absorb(as_records([Message.of(sensor, step) for sensor in sensors[: 10 + step]]))
            assert keeper._used <= len(keeper._arena)  # its kernel checks no bounds
            (outgoing,) = keeper.write(bench.index.rows(SOURCE))
            assert [json.loads(latest.decode(value)[1]) for value in outgoing.values] == made
