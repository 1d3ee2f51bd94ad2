"""Whether a worker could carry on from what the state topic holds."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from statecast.config import Config
from statecast.kafka.client import Cluster, Forbidden, Topic, TopicPartition
from statecast.kafka.scan import read_topic
from statecast.operations.check.findings import Finding, counted, time_limit
from statecast.operations.check.swap import Appraiser, check_swap
from statecast.recovery import codec, resume
from statecast.recovery.codec import Damaged, Marker
from statecast.recovery.model import Models
from statecast.recovery.ordered import ordered_topic
from statecast.recovery.spread import explain_spread
from statecast.recovery.topics import growth
from statecast_models.core.readings import Series
from statecast_models.serving.moving import Kept

_Homes = dict[Series, dict[TopicPartition, Kept | None]]  # None with no model, or for a record that cannot be read


def check_checkpoints(
    config: Config, cluster: Cluster, state: Topic, inputs: list[Topic], models: Models | None, is_ordered: bool
) -> Iterator[Finding]:
    ordered = None
    with suppress(Forbidden):  # which a worker without the ordering stage need not see
        ordered = cluster.topic(ordered_topic(config))
    sources = {source for topic in filter(None, [*inputs, ordered]) for source in topic.sources}
    markers, homes, is_whole = _survey(cluster, state, sources, Appraiser(models) if models else None)
    for marker in markers.values():
        resume.require_owner(marker, config.kafka.group_id, state.name)
    if not is_whole:
        yield Finding("warning", f"{state.name} takes too long to read here: `statecast state list` reads all of it")
        return
    was_ordered = any(marker.is_ordered for marker in markers.values())
    if was_ordered != is_ordered and homes:
        way = "on" if is_ordered else "off"
        yield Finding(
            "note", f"workers will switch the ordering stage {way}, once all with the old config have stopped"
        )
    if was_ordered and not ordered:
        text = f"the states are kept under {ordered_topic(config)}, which cannot be seen: allow Read and Write on it"
        yield Finding("problem", f"{text}, or if it was deleted run `statecast state reset`")
        return
    inputs = [ordered] if was_ordered and ordered else inputs
    markers = {source: one for source, one in markers.items() if source.topic in [topic.name for topic in inputs]}
    logs = cluster.watermarks(markers)
    for topic in inputs:
        own = {source: marker for source, marker in markers.items() if source.topic == topic.name}
        for source, marker in own.items():  # this raises what a worker would
            resume.decide(source, topic.id, marker, None, logs[source], config.input.start)
        if lost := sum(max(logs[source].low - marker.replay_from, 0) for source, marker in own.items()):
            text = f"retention removed {counted(lost, 'offset')} of {topic.name} that no checkpoint covers"
            yield Finding("warning", f"{text}: a restored state goes on as over a gap")
        if own and not is_ordered and (had := max(source.partition for source in own) + 1) < topic.partitions:
            yield Finding("warning", growth(topic, had))
    if spread := {series: sources for series, sources in homes.items() if len(sources) > 1}:
        example = explain_spread(*next(iter(spread.items())))
        yield Finding("warning", f"STATES ARE SPREAD, of {len(spread):,} in {len(homes):,} series: {example}")
    behind = sum(marker.next - marker.replay_from for marker in markers.values())
    text = f"{counted(len(homes), 'series')} on {counted(len(markers), 'partition')}"
    yield Finding("ok", f"checkpoints hold {text}; a restart would replay {counted(behind, 'offset')}")
    if models:
        states = [(series, kept) for series, own in homes.items() for kept in own.values() if kept is not None]
        yield from check_swap(models, states)


def _survey(
    cluster: Cluster, state: Topic, sources: set[TopicPartition], appraiser: Appraiser | None
) -> tuple[dict[TopicPartition, Marker], _Homes, bool]:
    """Keeps only the keys of states and how much is of use, since the values may be gigabytes."""
    markers: dict[TopicPartition, bytes | None] = {}
    homes: _Homes = defaultdict(dict)
    with time_limit() as stop:
        for batch in read_topic(cluster, state, stop):
            for key, value in dict(zip(batch.keys, batch.values, strict=True)).items():
                try:
                    parsed = codec.parse_key(key)
                except Damaged:
                    continue
                if (source := TopicPartition(parsed[0], batch.source.partition)) not in sources:
                    continue
                if isinstance(parsed, TopicPartition):
                    markers[source] = value
                elif value is None:
                    homes[parsed[1]].pop(source, None)
                else:
                    homes[parsed[1]][source] = appraiser.kept(parsed[1], value) if appraiser else None
    readable = {}
    for source, value in markers.items():
        try:
            readable[source] = codec.decode_marker(value or b"")
        except Damaged:  # or deleted; a worker rebuilds a damaged one
            continue
    return readable, {series: where for series, where in homes.items() if where}, not stop.is_set()
