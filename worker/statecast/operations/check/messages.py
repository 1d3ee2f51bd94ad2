"""Decoding an input topic's latest messages as a worker would, and holding them against the model."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from statecast.config import Config
from statecast.formats import decoder_for, decoder_for_model
from statecast.formats.input.decoded import Decoded, Unreadable
from statecast.kafka.client import Batch, Cluster, Topic, TopicPartition
from statecast.kafka.scan import read_topic
from statecast.operations.check.findings import Finding, counted, time_limit
from statecast.recovery.spread import explain_keyless, explain_spread
from statecast_models.core.clock import DAY, format_time
from statecast_models.core.durations import format_duration
from statecast_models.core.errors import InputError
from statecast_models.core.fields import Wiring
from statecast_models.core.readings import Readings, Series
from statecast_models.kinds.pretrained.spec import PretrainedSpec
from statecast_models.serving.model import Model
from statecast_models.training.step import infer_step

_OFFSETS, _MIN_OFFSETS = 1_000, 20  # of a topic, and of each partition
_MAX_READINGS = 100_000
_SHOWN = 8
_UNUSED_ID = 2**31 - 1


@dataclass
class _Sample:
    messages: int = 0
    keyless: int = 0
    readings: list[tuple[int, Series, float]] = field(default_factory=list)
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


def check_messages(config: Config, cluster: Cluster, inputs: list[Topic], model: Model | None) -> Iterator[Finding]:
    decoder = decoder_for_model(config, model) if model else decoder_for(config, "UTC")
    wiring = model.spec.wiring if model else Wiring()  # a network with several inputs needs them all on one partition
    homes: dict[Series, set[TopicPartition]] = {}
    for topic in inputs:
        sample = _Sample()
        with time_limit() as stop:
            for batch in read_topic(cluster, topic, stop, latest=max(_OFFSETS // topic.partitions, _MIN_OFFSETS)):
                if batch.offsets and len(sample.readings) < _MAX_READINGS:
                    sample.add(batch, decoder.decode(batch, _MAX_READINGS // topic.partitions + 1))
        sample.readings.sort()
        yield from _decoded(config, topic, sample)
        if sample.readings and model:
            yield from _fit(topic, sample, model)
        for series, sources in sample.homes.items():
            if wiring.lanes([series])[0] >= 0:
                homes.setdefault(wiring.holder(*series), set()).update(sources)
    if spread := {series: sources for series, sources in homes.items() if len(sources) > 1}:
        example = explain_spread(*next(iter(spread.items())))
        yield Finding("problem", f"READINGS ARE SPREAD, of {len(spread):,} in {len(homes):,} series: {example}")


def check_registry(config: Config) -> Iterator[Finding]:
    """Avro input tries the registry by being decoded. Avro output would do so only by registering its schema."""
    if config.schema_registry and config.output.format == "avro":
        from statecast.formats.registry import Registry

        with suppress(Unreadable):
            Registry(config.schema_registry).schemas(_UNUSED_ID)
        subject = f"{config.output.topic}-value"
        yield Finding("ok", f"the schema registry answers; whether a worker may register {subject} is not tried")


def _decoded(config: Config, topic: Topic, sample: _Sample) -> Iterator[Finding]:
    latest = f"the latest {counted(sample.messages, 'message')} of {topic.name}"
    if not sample.messages:
        yield Finding("warning", f"{topic.name} has no committed message to try")
    elif sample.readings:
        text = f"{latest} gave {counted(len(sample.readings), 'reading')} of {counted(len(sample.homes), 'series')}"
        yield Finding("ok", text, table=_table(sample))
    else:
        keys = "input.format, input.paths, input.measurements and input.fields"
        yield Finding("problem", f"{latest} gave no reading as {config.input.format}: check {keys}")
    for reason, count in sample.reasons.most_common():
        yield Finding(
            "warning", f"{count:,} of them would be dead letters, {reason}, such as {sample.examples[reason]}"
        )
    if sample.keyless and topic.partitions > 1:
        yield Finding("warning", explain_keyless(topic.name))
    if sample.readings and (newest := sample.readings[-1][0]) > time.time() * 1e6 + DAY:
        yield Finding("warning", f"a reading is dated {format_time(newest)}: check its clock, and input.time_unit")


def _table(sample: _Sample) -> tuple[tuple[str, ...], ...]:
    """The last reading of the first series, with each field's name once before any comes again."""
    last = {series: (moment, value) for moment, series, value in sample.readings}
    first_of_field = {series.field: series for series in sorted(last, reverse=True)}
    chosen = list(dict.fromkeys([*sorted(first_of_field.values()), *sorted(last)]))[:_SHOWN]
    rows = [(*series, format_time(last[series][0]), f"{last[series][1]:.10g}") for series in sorted(chosen)]
    return ("sensor", "field", "time", "value"), *rows


def _fit(topic: Topic, sample: _Sample, model: Model) -> Iterator[Finding]:
    series, grid = list(sample.homes), model.spec.grid
    if lacking := [name for name in model.spec.wiring.fields if name not in {one.field for one in series}]:
        yield Finding("problem", f"the model takes the field {lacking[0]!r}, which those of {topic.name} do not have")
    elif model.trained.series and not model.has_state(series).any():
        known = model.trained.series[0].sensor
        yield Finding("warning", f"the model knows none of those series, so each starts cold; it has {known!r}")

    if not grid.step:
        return
    denser, sparser = "train with --aggregate", "train on readings like these"
    if isinstance(model.spec, PretrainedSpec) and not model.trained.series:
        denser, sparser = "set model.aggregate, or leave out model.step", "leave out model.step"
    numbers = {one: number for number, one in enumerate(series)}
    times, names, values = zip(*sample.readings, strict=True)
    with suppress(InputError):  # no series has two readings
        pace = infer_step(
            Readings(series, np.array([numbers[one] for one in names]), np.array(times), np.array(values))
        )
        step = format_duration(grid.step)
        fact = f"readings of {topic.name} come every {format_duration(pace)}, but the model's step is {step}"
        if pace * 1.5 <= grid.step and not grid.aggregate:
            yield Finding("warning", f"{fact}, so all but the first of a step are skipped: {denser}")
        elif pace >= grid.step * 1.5:
            yield Finding("warning", f"{fact}, so it steps through gaps: {sparser}")
