"""Decoding an input topic's latest messages as a worker would, and holding them against the models."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from statecast.config import Config
from statecast.config.model import InputRef
from statecast.formats import decoder_for
from statecast.formats.input.decoded import Decoded, Decoder, Unreadable
from statecast.formats.input.zones import decoder_for_models
from statecast.kafka.client import Batch, Cluster, Topic, TopicPartition
from statecast.kafka.scan import read_topic
from statecast.operations.check.entries import Reading, check_entries, missing_input, suggestion, unmatched
from statecast.operations.check.findings import Finding, counted, time_limit
from statecast.ordering.rules import WITH_READINGS, Rules, is_asked_for
from statecast.recovery.model import Models
from statecast.recovery.spread import explain_keyless, explain_spread
from statecast_models.core.clock import DAY, format_time
from statecast_models.core.readings import Series

_OFFSETS, _MIN_OFFSETS = 1_000, 20  # of a topic, and of each partition
_MAX_READINGS = 100_000
_SHOWN = 8
_UNUSED_ID = 2**31 - 1


@dataclass
class _Sample:
    messages: int = 0
    keyless: int = 0
    readings: list[Reading] = field(default_factory=list)
    homes: dict[Series, set[TopicPartition]] = field(default_factory=dict)
    reasons: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)

    def add(self, batch: Batch, decoded: Decoded) -> None:
        self.messages += decoded.messages
        self.keyless += sum(batch.keys[message] is None for message in set(decoded.message.tolist()))
        for names, moment, value in zip(decoded.series, decoded.time.tolist(), decoded.value.tolist(), strict=True):
            if not np.isnan(value):
                self.readings.append((moment, Series(*names), value))
                self.homes.setdefault(Series(*names), set()).add(batch.source)
        for place, reason, detail in decoded.rejections:
            self.reasons[reason] += 1
            self.examples[reason] = f"{batch.source} offset {batch.offsets[place]}: {detail}"


def check_messages(config: Config, cluster: Cluster, inputs: list[Topic], models: Models | None) -> Iterator[Finding]:
    decoder = decoder_for_models(config, models.of_entry) if models else decoder_for(config, "UTC")
    rules = Rules(config, models.of_entry) if models else None
    is_rekeyed = rules.is_on if rules else is_asked_for(config)
    homes: dict[Series, set[TopicPartition]] = {}
    seen: set[Series] = set()
    readings: list[Reading] = []
    for topic in inputs:
        sample = _sample(cluster, topic, decoder)
        yield from _decoded(config, topic, sample)
        known = {series for series in sample.homes if rules and rules.is_input((WITH_READINGS, *series))}
        targets = [reading for reading in sample.readings if reading[1] not in known]
        if targets and targets[-1][0] > time.time() * 1e6 + DAY:
            text = f"a reading is dated {format_time(targets[-1][0])}: check its clock, and input.time_unit"
            yield Finding("warning", text)
        if sample.keyless and topic.partitions > 1 and not is_rekeyed:
            yield Finding("warning", explain_keyless(topic.name))
        seen, readings = seen | sample.homes.keys(), readings + targets
        for series, sources in sample.homes.items():
            holder, lane = models.way_in(*series) if models else (series, 0)
            if lane >= 0:  # a network with several inputs needs them all on one partition
                homes.setdefault(holder, set()).update(sources)
    if not is_rekeyed and (spread := {series: sources for series, sources in homes.items() if len(sources) > 1}):
        example = explain_spread(*next(iter(spread.items())))
        yield Finding("problem", f"READINGS ARE SPREAD, of {len(spread):,} in {len(homes):,} series: {example}")
    fields = {series.field for series in seen}
    for pattern in unmatched(config.input.fields, fields) if seen else ():
        hint = suggestion(pattern, fields, "fields that are read")
        yield Finding("warning", f"input.fields names {pattern!r}, which none of those messages has{hint}")
    if models and readings:
        yield from check_entries(config, models, seen, sorted(readings))
        yield from _input_topics(config, cluster, models, {series for _, series, _ in readings})


def _sample(cluster: Cluster, topic: Topic, decoder: Decoder) -> _Sample:
    sample = _Sample()
    with time_limit() as stop:
        for batch in read_topic(cluster, topic, stop, latest=max(_OFFSETS // topic.partitions, _MIN_OFFSETS)):
            if batch.offsets and len(sample.readings) < _MAX_READINGS:
                sample.add(batch, decoder.decode(batch, _MAX_READINGS // topic.partitions + 1))
    sample.readings.sort()
    return sample


def _sources(config: Config, models: Models) -> Iterator[tuple[int, InputRef]]:
    """Every input, with the place of its entry."""
    for place, (entry, model) in enumerate(zip(config.entries, models.of_entry, strict=True)):
        yield from ((place, source) for source in entry.sources_of(model.inputs))


def _input_topics(config: Config, cluster: Cluster, models: Models, targets: set[Series]) -> Iterator[Finding]:
    """The inputs that come on topics of their own."""
    samples: dict[str, _Sample | None] = {}
    for place, source in _sources(config, models):
        if (reading := source.source(config.input)) is config.input:
            continue
        if (key := reading.model_dump_json()) not in samples:
            own, topic = config.model_copy(update={"input": reading}), cluster.topic(reading.topics[0])
            samples[key] = sample = _sample(cluster, topic, decoder_for_models(own, models.of_entry)) if topic else None
            if topic and sample:
                yield from _decoded(own, topic, sample, f"the input {source.name!r} of {config.entry_name(place)}")
        sensors = {source.sensor or one.sensor for one in targets if config.entry_of(*one) == place}
        if (sample := samples[key]) and sample.readings and sensors:
            yield from missing_input(config.entry_name(place), source, sensors, sample.homes)


def check_registry(config: Config) -> Iterator[Finding]:
    """Avro input tries the registry by being decoded. Avro output would do so only by registering its schema."""
    if config.schema_registry and config.output.format == "avro":
        from statecast.formats.registry import Registry

        with suppress(Unreadable):
            Registry(config.schema_registry).schemas(_UNUSED_ID)
        subject = f"{config.output.topic}-value"
        yield Finding("ok", f"the schema registry answers; whether a worker may register {subject} is not tried")


def _decoded(config: Config, topic: Topic, sample: _Sample, of_input: str = "") -> Iterator[Finding]:
    latest = f"the latest {counted(sample.messages, 'message')} of {topic.name}"
    if not sample.messages:
        yield Finding("warning", f"{topic.name} has no committed message to try")
    elif sample.readings:
        text = f"{latest} gave {counted(len(sample.readings), 'reading')} of {counted(len(sample.homes), 'series')}"
        yield Finding("ok", text, table=_table(sample))
    else:
        keys = "input.format, input.paths, input.measurements and input.fields"
        keys = f"the format and paths of {of_input}" if of_input else keys
        yield Finding("problem", f"{latest} gave no reading as {config.input.format}: check {keys}")
    for reason, count in sample.reasons.most_common():
        yield Finding(
            "warning", f"{count:,} of them would be dead letters, {reason}, such as {sample.examples[reason]}"
        )


def _table(sample: _Sample) -> tuple[tuple[str, ...], ...]:
    """The last reading of the first series, with each field's name once before any comes again."""
    last = {series: (moment, value) for moment, series, value in sample.readings}
    first_of_field = {series.field: series for series in sorted(last, reverse=True)}
    chosen = list(dict.fromkeys([*sorted(first_of_field.values()), *sorted(last)]))[:_SHOWN]
    rows = [(*series, format_time(last[series][0]), f"{last[series][1]:.10g}") for series in sorted(chosen)]
    return ("sensor", "field", "time", "value"), *rows
