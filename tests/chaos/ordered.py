"""A run with the ordering stage on: no keys, late readings, valves that are held, and a shared weather feed."""

import json
import time
from collections import Counter, defaultdict
from itertools import pairwise

from statecast.formats.input.zones import decoder_for_models
from statecast.kafka.client import Outgoing, TopicPartition
from statecast.recovery.model import Models
from statecast.recovery.ordered import ordered_topic, stage_topic
from statecast_models.core.clock import format_time
from tests.chaos.bad_records import PREFIX, bad_record
from tests.chaos.feeder import Feeder, insist
from tests.support import poison
from tests.support.models import HOUR, START
from tests.support.ordered import read_ordered
from tests.support.pipeline import Message, Pipeline

HOLD_SECONDS = 6
_VALVE_STEP = 1_000_000
_SENSORS, _METERS, _VALVES = 16, 8, 4
_HORIZON = 6
_VERSIONS = 1 << 16  # a temperature's fraction tells the step at which it was sent
_CALM = 8  # steps at the start of a sensor and at the end of the run, in which nothing is late or missing


class OrderedPipeline(Pipeline):
    def __init__(self, servers, directory, partitions, **settings):
        self.feed_topic = f"weather-{time.time_ns()}"
        weather = {"sensor": "weather", "field": "temp", "topic": self.feed_topic}
        settings["input"] = {"rekey": True, "lateness": 4}
        settings["models"] = [
            {"sensors": "valve*", "step": f"{_VALVE_STEP}us", "hold": f"{HOLD_SECONDS}s", "horizon": 4},
            {"sensors": "meter*", "horizon": _HORIZON, "inputs": [weather, "plan"]},
        ]
        super().__init__(servers, directory, partitions, **settings)

    def create_input(self, compacting):
        self.cluster.create_topic(self.feed_topic, 1, {})
        self.cluster.create_topic(ordered_topic(self.config), self.partitions, {})
        self.cluster.create_topic(stage_topic(self.config), 1, compacting)
        return super().create_input()

    @property
    def sources(self):
        """All on which the workers must catch up."""
        ordered = [TopicPartition(ordered_topic(self.config), number) for number in range(self.partitions)]
        return [*super().sources, *ordered, TopicPartition(self.feed_topic, 0)]


class OrderedFeeder(Feeder):
    def __init__(self, pipeline, seed):
        self._late, self._step = defaultdict(list), 0
        super().__init__(pipeline, seed)

    def _send(self, step, is_calm=False):
        rng, self._step, values = self._random, step + 1, []
        temps = [rng.randint(5, 35) + step / _VERSIONS for _ in range(9)]
        versions = [Message("weather", step + n, {"temp": temp}).encode() for n, temp in enumerate(temps)]
        insist(self._pipeline.write, versions, None, 0, self._pipeline.feed_topic)
        firsts = {f"s{n}": 50 * max(n - _SENSORS, 0) for n in range(_SENSORS + step // 50 + 1)}
        for sensor, first in (firsts | {f"meter{n}": 0 for n in range(_METERS)}).items():
            chance = 1 if is_calm or step < first + _CALM else rng.random()
            if sensor.startswith("meter"):
                values.append(Message(sensor, step + 7, {"plan": rng.randrange(2)}).encode())
            if chance > 0.02:
                self._late[step + 2 * (chance < 0.08)].append(Message.of(sensor, step, ("a", "b")))
        for valve in (f"valve{n}" for n in range(_VALVES) if rng.random() < 0.08):
            values.append(json.dumps({"sensor": valve, "time": time.time_ns() // 10**6, "value": step}).encode())
        due = self._late.pop(step, [])[::-1]
        self._scatter([None] * (len(values) + len(due)), values + [one.encode() for one in due])
        self._pipeline.sent += due

        # The forecaster meets the other two kinds, and then sees readings of one sensor, and no longer this record.
        key, value = bad_record(rng, Message("s0", step + 1, {"a": 1000.0}))
        if rng.random() < 0.4 and b"too_much_output" not in key and poison.STAGES[1].encode() not in (value or b""):
            self._scatter([key], [value])

    def _end(self):
        for step in range(self._step, self._step + _CALM):
            self._send(step, is_calm=True)
            time.sleep(0.01)
        self._scatter([None], [Message("meter0", self._step + 7, {"plan": 0}).encode()])
        time.sleep(HOLD_SECONDS + 3)

    def _scatter(self, keys, values):
        parts = defaultdict(list)
        for pair in zip(keys, values, strict=True):
            parts[self._random.randrange(self._pipeline.partitions)].append(pair)
        messages = [Outgoing(self._pipeline.input, number, *zip(*some, strict=True)) for number, some in parts.items()]
        insist(self._pipeline._writer.write, messages)


def audit(pipeline, published):
    """Holds the ordered topic and the forecasts against the sources. Each count must be zero."""
    config, given, changes = pipeline.config, Counter(), {}
    decoder = decoder_for_models(config, Models.open(config).of_entry)
    for batch in (one for one in pipeline.batches(pipeline.input) if one.offsets):
        decoded = decoder.decode(batch, 10**8)
        for place, reading in zip(decoded.message, _readings(decoded), strict=True):
            if not (batch.keys[place] or b"").startswith(PREFIX) and reading[1] != "plan":
                given[reading] += 1
    for sensor, _, moment, value in sorted(one for one in given if one[0].startswith("valve")):
        changes[sensor] = moment, value

    decoded, steps = read_ordered(pipeline, ["temp", "plan"]), defaultdict(list)
    passed = Counter(_readings(decoded))
    for (sensor, _, moment, value), held in zip(_readings(decoded), decoded.held, strict=True):
        steps[sensor].append((moment, value, held))
    given, passed = (Counter({k: n for k, n in one.items() if k[0] not in changes}) for one in (given, passed))
    origins = {(one["sensor"], one["field"], one["origin"]) for one in published}
    return {
        "readings not passed on": (given - passed).total(),
        "passed on twice": (passed - given).total(),
        "without a forecast": sum((*one[:2], format_time(one[2])) not in origins for one in given),
        "with stale or missing inputs": _count_uninformed(decoded),
        "valves held wrongly": sum(not _is_held_well(steps[valve], *last) for valve, last in changes.items()),
    }


def _count_uninformed(decoded):
    """A meter's reading must carry its plan, and for its horizon the weather that was sent just before it, or later.

    One version less will do, since the ends of two topics are not noted at the same instant.
    """
    count, known = 0, decoded.known
    for i, (sensor, _, moment, _) in enumerate(_readings(decoded)):
        if sensor.startswith("meter"):
            step, spans = (moment - START) // HOUR, map(slice, known.start[i], known.end[i])
            temps, plans = (
                dict(zip((known.time[one] - START) // HOUR, known.value[one], strict=True)) for one in spans
            )
            versions = [temps[at] % 1 * _VERSIONS if at in temps else -2 for at in range(step, step + _HORIZON + 1)]
            count += min(versions) < step - 1 or (step >= _CALM and step + 1 not in plans)
    return count


def _readings(decoded):
    columns = zip(decoded.series, decoded.time.tolist(), decoded.value.tolist(), strict=True)
    return [(*series, moment, value) for series, moment, value in columns]


def _is_held_well(steps, last_time, last_value):
    """No step is repeated, a held one continues the one before, and the last change stands for its whole time."""
    for (before, was, _), (moment, value, held) in pairwise(steps):
        if moment <= before or (held and (moment - before, value) != (_VALVE_STEP, was)):
            return False
    return steps[-1][1] == last_value and steps[-1][0] > last_time + HOLD_SECONDS * 10**6 - _VALVE_STEP
