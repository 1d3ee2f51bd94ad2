"""Looking at a topic, to find the config that reads it. Nothing is written to Kafka, and no group is joined."""

import time
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statecast.config import Config, LimitsConfig
from statecast.config.messages import KEY, InputConfig, OutputConfig
from statecast.discovery.cadence import Cadence, cadences_of
from statecast.discovery.choices import Choices, Remarks, flag
from statecast.discovery.documents import MAX_DEPTH, TITLES, WITH_PATHS, choose_format, documents_of, messages_of
from statecast.discovery.doubts import check_times, remark_on_sample
from statecast.discovery.entries import Models, plan_models
from statecast.discovery.kinds import find_counters, find_labels
from statecast.discovery.layout import Layout, find_layout
from statecast.discovery.order import Order, find_order
from statecast.discovery.sample import Sampler, Stretch, count, size
from statecast.discovery.tracks import Tally, Track
from statecast.discovery.vacancy import free_names
from statecast.formats import decoder_for
from statecast.formats.input.decoded import Decoder, Unreadable
from statecast.kafka.client import MAX_RECORD_BYTES, Cluster, Topic
from statecast_models.core.errors import InputError
from statecast_models.core.readings import Series
from statecast_models.core.settings import explained

# How far the search for slow sensors goes, in stretches: of what it reads, and of what it keeps.
_SEARCHED, _KEPT, _READINGS = 25, 4, 100
_SEARCH_SECONDS = 20.0
_GENEROUS = LimitsConfig(max_message_bytes=MAX_RECORD_BYTES, max_fields=100_000, max_depth=MAX_DEPTH)


@dataclass(frozen=True)
class Plan:
    """All that a config and a report are made from."""

    topic: Topic
    choices: Choices
    offsets: int
    sampled: int  # messages
    is_whole: bool  # the sample is all of the topic
    layout: Layout
    order: Order
    models: Models
    limits: dict[str, int]
    group: str
    output_topic: str
    has_local_times: bool
    tracks: list[Track]
    cadences: dict[Series, Cadence]
    counters: set[Series]
    remarks: Remarks


def discover(config: Config, cluster: Cluster, choices: Choices) -> Plan:
    """Of `config`, only the way to the cluster and the registry counts."""
    if (topic := cluster.topic(choices.topic)) is None:
        raise InputError(f"there is no topic {choices.topic} at {config.kafka.bootstrap_servers}: correct --topic")
    with closing(cluster.reader()) as reader:
        sampler = Sampler(cluster, reader, topic, choices.messages)
        stretches = [sampler.earlier()]
        _refuse_empty(topic, sampler, stretches[0])
        layout, remarks = _layout(config, stretches[0], choices)
        tally = _tally(config, layout, choices, stretches, [])
        series = tally.series
        stretches += _search(sampler, tally, choices)
        sampled, glimpses = sampler.read, list(sampler.glimpses())

    # The earlier messages may be of other shapes.
    was, everything = layout, [batch for stretch in stretches for batch in stretch]
    if layout.format in WITH_PATHS and (tally.series > series or tally.earlier_rejections):
        layout, remarks = _layout(config, everything, choices)
    if layout != was:
        tally = _tally(config, layout, choices, stretches, [])
    for stretch in glimpses:
        tally.take(stretch, is_whole=False)
    tracks = _tracks(tally, layout, choices)
    labels = find_labels(tracks, layout.format not in WITH_PATHS, choices, remarks)
    if shortening := layout.shortens_without(labels):
        layout, remarks = _layout(config, everything, choices, shortening)
        tracks = _tracks(tally := _tally(config, layout, choices, stretches, glimpses), layout, choices)
        labels = find_labels(tracks, False, choices, remarks)
    remarks.left_out |= labels
    layout, tracks = layout.without(list(labels)), [track for track in tracks if track.series.field not in labels]
    is_local = _has_local_times(config, layout, choices, stretches[0])
    check_times(tracks, layout, is_local, choices, remarks)
    cadences = cadences_of(tracks, choices)
    counters = find_counters(tracks, layout.format in ("influx", "telegraf"), choices, remarks)
    order = find_order(topic, tracks, cadences, remarks)
    models = plan_models([track.series for track in tracks], cadences, counters, remarks)
    remark_on_sample(sampler, tally, tracks, cadences, choices, remarks)
    names = free_names(config, cluster, topic, choices, remarks)
    found = layout, order, models, _limits(tally), *names, is_local, tracks, cadences, counters, remarks
    return Plan(topic, choices, sampler.offsets, sampled, not sampler.unread, *found)


def _refuse_empty(topic: Topic, sampler: Sampler, stretch: Stretch) -> None:
    if any(any(batch.values) for batch in stretch):
        return
    if stretch:
        seen = f"the latest {count(stretch):,} messages of {topic.name} are all empty"
    elif sampler.blocked:
        seen = f"{topic.name} has no committed message, only a transaction that is still open"
    else:
        seen = f"{topic.name} is empty" if not sampler.offsets else f"{topic.name} has no committed message"
    raise InputError(f"{seen}: start its producer and try again, or name another --topic")


def _layout(
    config: Config, stretch: Stretch, choices: Choices, left_out: dict[str, str] | None = None
) -> tuple[Layout, Remarks]:
    remarks, messages = Remarks(left_out=dict(left_out or {})), messages_of(stretch)
    format = choose_format(messages, choices, remarks)
    remarks.facts["Format"] = TITLES[format]
    if format not in WITH_PATHS:
        for name in ("readings", "sensor", "field", "values", "time"):
            if getattr(choices, name) is not None:
                mend = (
                    f"choose with --fields, or give {flag('format', 'json')}"
                    if format != "influx"
                    else "choose with --fields"
                )
                raise InputError(
                    f"{choices.topic} is {TITLES[format]}, whose layout is fixed, so --{name} has no use: {mend}"
                )
        remarks.facts["Sensor"] = "the base name" if format == "senml" else "the measurement with its tags"
        return Layout(format, time_format=choices.time_format), remarks
    if format == "avro" and not config.schema_registry:
        raise InputError(
            f"the messages of {choices.topic} name their schemas in a registry: give --schema-registry URL"
        )
    try:
        documents = list(documents_of(messages, format, config))
    except Unreadable as error:
        mend = "--schema-registry" if error.reason == "unknown_schema" else "--format"
        raise InputError(
            f"no message of {choices.topic} can be read as {TITLES[format]} ({error}): check {mend}"
        ) from None
    layout = find_layout(documents, format, choices, remarks)
    keys = [message.key for message in messages[:100] if message.key]
    if (
        format == "json"
        and not choices.format
        and KEY in layout.paths.get("sensor", ())
        and all(key[0] in b'{"' for key in keys)
    ):
        return _layout(config, stretch, replace(choices, format="connect"), left_out)  # whose keys may be JSON
    return layout, remarks


def _decoder(config: Config, layout: Layout, choices: Choices, timezone: str | None = None) -> Decoder:
    with explained("the flags"):
        sections: dict[str, Any] = {"input": InputConfig(**layout.settings(choices)), "output": OutputConfig()}
    return decoder_for(
        config.model_copy(update=sections | {"limits": _GENEROUS}), timezone or choices.timezone or "UTC"
    )


def _tally(
    config: Config, layout: Layout, choices: Choices, stretches: list[Stretch], glimpses: list[Stretch]
) -> Tally:
    tally = Tally(_decoder(config, layout, choices))
    for place, stretch in enumerate([*stretches, *glimpses]):
        tally.take(stretch, is_whole=place < len(stretches))
    return tally


def _search(sampler: Sampler, tally: Tally, choices: Choices) -> list[Stretch]:
    """Earlier stretches, without the messages of the series that are already known well."""
    stretches: list[Stretch] = []
    deadline, kept = time.monotonic() + _SEARCH_SECONDS, 0.0
    while sampler.unread and len(stretches) < _SEARCHED and kept < _KEPT and time.monotonic() < deadline:
        stretches.append(tally.take(sampler.earlier()))
        kept += max(count(stretches[-1]) / choices.messages, size(stretches[-1]) / sampler.max_bytes)
        if tally.readings > _READINGS * choices.messages:
            break
    return stretches


def _tracks(tally: Tally, layout: Layout, choices: Choices) -> list[Track]:
    if tracks := tally.tracks():
        return tracks
    seen = (
        f"none of the latest {tally.messages:,} messages of {choices.topic} gives a number as {TITLES[layout.format]}"
    )
    if tally.reasons.total() > tally.messages / 2:
        reason = tally.reasons.most_common(1)[0][0]
        mend = {"bad_time": "--time, --time-format or --time-unit", "bad_sensor": "--sensor", "bad_value": "--values"}
        raise InputError(f"{seen} ({tally.examples[reason]}): give {mend.get(reason, 'another --format')}")
    if choices.fields or choices.measurements:
        raise InputError(f"{seen}: widen --fields or --measurements")
    raise InputError(f"{seen}, only text and nulls: name another --topic, or another --format")


def _has_local_times(config: Config, layout: Layout, choices: Choices, stretch: Stretch) -> bool:
    batch = max(stretch, key=lambda one: len(one.offsets))
    here, there = (_decoder(config, layout, choices, zone).decode(batch, 500).time for zone in ("UTC", "Etc/GMT-1"))
    return not np.array_equal(here, there)


def _limits(tally: Tally) -> dict[str, int]:
    """Those that the messages come near, with room to spare."""
    seen, usual = {"max_message_bytes": tally.largest, "max_fields": tally.fullest}, LimitsConfig()
    return {key: int(float(f"{2 * most:.2g}")) for key, most in seen.items() if most > 0.8 * getattr(usual, key)}
