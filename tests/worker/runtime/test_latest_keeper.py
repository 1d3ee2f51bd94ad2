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
