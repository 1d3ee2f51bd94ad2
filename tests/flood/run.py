"""Sends the flood, and checks that every reading in it is applied, skipped, filtered or in a dead letter."""

import random
import threading
import zlib
from collections import Counter, defaultdict
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import confluent_kafka
import msgspec

from statecast.formats import decoder_for
from statecast.kafka.scan import read_topic
from tests.flood.records import WANTED, Generator
from tests.support import wire
from tests.support.pipeline import Pipeline
from tests.worker.formats.registry import LocalRegistry
from tests.worker.formats.writers import settings_for, writer
from tests.worker.kafka.fetching import read

_BATCH_SIZES = (1, 3, 40, 500)
_OVERSIZED_EVERY = 250_000  # records


class _Sent(NamedTuple):
    kind: str
    readings: int
    checksum: int  # of the value


class _Forecast(msgspec.Struct):
    sensor: str
    field: str
    origin: str
    forecast: list[float]  # so that a null, which stands for NaN, is refused


@dataclass
class Report:
    title: str
    counts: Counter = field(default_factory=Counter)
    faults: list = field(default_factory=list)

    def expect(self, what, found, wanted):
        if found != wanted:
            self.faults.append(f"{what}: {found!s:.300}, not {wanted!s:.300}")

    def __str__(self):
        counts = [f"  {what:40}{count:>12,}" for what, count in self.counts.items()]
        return "\n".join([self.title, *counts, *(f"  FAILED: {fault}" for fault in self.faults)])


def run(broker, directory, start_worker, client, format, count, seed=1):
    """The model is in `directory / "model"`. Plain JSON has no filter, which would turn off its fast decoder."""
    filters = format != "json"
    with closing(LocalRegistry()) as registry:
        settings = settings_for(format, registry if format == "avro" else None, fields=WANTED if filters else ())
        # Patient, since the counters leave out a commit whose outcome is unknown.
        settings["kafka"] = {"client": client, "session_timeout": "60s", "transaction_timeout": "60s"}
        settings["checkpoint"] = {"interval": "30s"}
        with closing(Pipeline(broker.bootstrap_servers, directory, 4, **settings)) as pipeline:
            pipeline.create_input(wire.LENIENT)
            worker = start_worker(pipeline)
            try:
                generator, sent = Generator(seed, writer(format, registry), filters), defaultdict(list)
                wire.produce(pipeline.config.kafka, _batches(pipeline, generator, random.Random(seed), count, sent))
                pipeline.drain(300 + count / 200)
                report = Report(f"{count:,} records as {format}, on {client}")
                _audit(pipeline, worker, generator.due, sent, report)
                worker.check()
            finally:
                worker.crash()
    return report


def _batches(pipeline, generator, rng, count, sent):
    """Each partition and batch in turn. `sent` gets an entry for each offset."""
    decoder, total, next_oversized = decoder_for(pipeline.config, "UTC"), 0, count // 2 % _OVERSIZED_EVERY
    while total < count:
        source, codec = rng.choice(pipeline.sources), rng.choice(list(wire.CODECS))
        made = generator.batch(source.partition, min(rng.choice(_BATCH_SIZES), count - total))
        if total >= next_oversized and codec == "zstd" and total + len(made) < count:
            made.insert(len(made) // 2, generator.oversized())
            next_oversized += _OVERSIZED_EVERY
        for record, kind, readings in made:
            if readings is None:
                decoded = decoder.decode(read(wire.batch([record])), 10**6)
                readings = len(decoded.value) + len(decoded.filtered)
            sent[source.partition].append(_Sent(kind, readings, zlib.crc32(record.value or b"")))
        total += len(made)
        yield source, wire.batch([one.record for one in made], codec)


def _audit(pipeline, worker, due, sent, report):
    letters, altered = Counter(), []
    for value, headers in _dead_letters(pipeline):
        partition, offset = int(headers["partition"]), int(headers["offset"])
        letters[partition, offset] += 1
        report.counts[f"dead letters, {headers['reason'].decode()}"] += 1
        is_oversized = value is None and headers["reason"] == b"too_large"
        if zlib.crc32(value or b"") != sent[partition][offset].checksum and not is_oversized:
            altered.append((partition, offset))
    everything = [((partition, offset), one) for partition, own in sent.items() for offset, one in enumerate(own)]
    misjudged = [place for place, one in everything if one.kind == ("steady" if place in letters else "bad")]
    report.expect("dead letters with other bytes than their messages", altered, [])
    report.expect("messages with several dead letters", [place for place, count in letters.items() if count > 1], [])
    report.expect("steady messages with a dead letter, or bad ones with none", misjudged, [])

    forecasts, steady = _forecasts(pipeline)
    report.expect("steady sensors with too few or too many forecasts", (steady - due) + (due - steady), Counter())
    with suppress(TimeoutError):  # the counters follow the commit that ended the drain
        pipeline.wait(lambda: worker.metric("forecasts_total") >= forecasts and not worker.metric("lag_offsets"), 30)
    readings = sum(one.readings for place, one in everything if place not in letters)
    report.counts.update({"readings in the other messages": readings, "forecasts": forecasts})
    skipped = Counter()
    for sample in (one for family in worker.metrics() for one in family.samples if one.value):
        if sample.name == "statecast_readings_skipped_total":
            skipped[f"skipped, {sample.labels['reason']}"] = int(sample.value)
    filtered = int(worker.metric("readings_filtered_total"))
    report.counts.update(skipped, filtered=filtered)
    report.expect("readings applied, skipped or filtered", forecasts + skipped.total() + filtered, readings)
    report.expect("statecast_forecasts_total", worker.metric("forecasts_total"), forecasts)
    report.expect("statecast_dead_letters_total", worker.metric("dead_letters_total"), letters.total())
    report.expect("messages set aside for an unforeseen failure", report.counts["dead letters, unforeseen"], 0)


def _forecasts(pipeline):
    """How many there are, and how many for each steady sensor. One out of order is not counted for its sensor."""
    count, steady, origins, parse = 0, Counter(), {}, msgspec.json.Decoder(_Forecast).decode
    topic = pipeline.cluster.topic(pipeline.config.output.topic)
    for batch in read_topic(pipeline.cluster, topic, threading.Event()):
        count += len(batch.values)
        for one in map(parse, batch.values):
            if one.sensor.startswith("steady") and one.origin > origins.get((one.sensor, one.field), ""):
                origins[one.sensor, one.field] = one.origin
                steady[one.sensor] += 1
    return count, steady


def _dead_letters(pipeline):
    """The value and headers of each, by another reader than the worker's."""
    topic = pipeline.cluster.topic(pipeline.config.dead_letter_topic)
    ends = {source.partition: log.high for source, log in pipeline.cluster.watermarks(topic.sources).items()}
    settings = {"group.id": "audit", "enable.auto.commit": False, "enable.partition.eof": True}
    settings["bootstrap.servers"] = pipeline.config.kafka.bootstrap_servers
    with closing(confluent_kafka.Consumer(settings)) as consumer:
        consumer.assign([confluent_kafka.TopicPartition(*source, 0) for source in topic.sources])
        while ends:
            for letter in consumer.consume(1000, 0.1):
                if not letter.error():
                    yield letter.value(), dict(letter.headers())
                elif letter.offset() >= ends.get(letter.partition(), 0):
                    ends.pop(letter.partition(), None)
