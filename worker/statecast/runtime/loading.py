"""Loading a partition's states from the state topic."""

import logging
from collections import Counter
from itertools import compress

from statecast.kafka.client import Batch, TopicPartition
from statecast.recovery import codec
from statecast.recovery.codec import Damaged, StateRecord, TooNew
from statecast.recovery.columns import series_of
from statecast.recovery.model import Models
from statecast.runtime.partition import Loading
from statecast.runtime.store import StateStore
from statecast_models.core.readings import Series
from statecast_models.serving.moving import Kept

logger = logging.getLogger(__name__)

_LOSSES = {
    Kept.NOTHING: "were made on another grid than this model's ({}): discarding their levels, profiles, place on the"
    " grid and LSTM state. A series goes on from its state in the model's folder if there is one, and otherwise starts"
    " cold",
    Kept.PLACE: "are from a model whose statistics this one ({}) cannot use: discarding their levels, profiles, recent"
    " readings and LSTM state, and keeping their place on the grid",
    Kept.LEVELS: "are from a model with another time zone, or other seasons or counters, than this one ({}): discarding"
    " their profiles and LSTM state, and keeping their levels and place on the grid",
    Kept.PROFILES: "are from a trained model: keeping their statistics, converted for the pretrained network, and"
    " restarting their LSTM state",
    Kept.STATISTICS: "are from another model: keeping their statistics, restarting their LSTM state",
}


def load(store: StateStore, partitions: list[Loading], batch: Batch) -> None:
    """Gives each partition its own records. A state partition holds those of every input topic."""
    by_topic = {partition.source.topic: partition for partition in partitions}
    latest: dict[str, dict[Series, StateRecord | None]] = {topic: {} for topic in by_topic}
    records = dict(zip(batch.keys, batch.values, strict=True))
    for partition in partitions:
        _take_own(store, partition, records)
    for key, value in records.items():
        concerned = partitions  # a key that cannot be read may have been anyone's
        for partition in partitions:
            partition.faults.pop(key, None)
        try:
            match codec.parse_key(key):
                case TopicPartition(topic, batch.source.partition) if topic in by_topic:
                    concerned = [by_topic[topic]]
                    by_topic[topic].marker = None
                    by_topic[topic].marker = None if value is None else codec.decode_marker(value)
                case (topic, Series() as series) if topic in by_topic:
                    concerned = [by_topic[topic]]
                    latest[topic][series] = None
                    latest[topic][series] = None if value is None else store.checked(codec.decode_state(value))
        except (Damaged, TooNew) as fault:
            if value is not None:
                for partition in concerned:
                    partition.faults[key] = fault
    for topic, states in latest.items():
        if states:
            _replace_states(store, by_topic[topic], states)


def _take_own(store: StateStore, partition: Loading, records: dict[bytes | None, bytes | None]) -> None:
    """Takes out those that need no judging, which is nearly all unless the model has changed."""
    keys = series_of(partition.source.topic, records)
    taken = store.take_own(partition.source, list(keys), list(map(records.__getitem__, keys.values())))
    for series, key in compress(keys.items(), taken.tolist()):
        del records[key]
        partition.faults.pop(key, None)
        partition.partly_kept.pop(series, None)


def _replace_states(store: StateStore, partition: Loading, latest: dict[Series, StateRecord | None]) -> None:
    store.remove_any(partition.source, list(latest))
    records = {series: record for series, record in latest.items() if record}
    _, kept = store.restore(partition.source, records)
    for series in latest.keys() & partition.partly_kept.keys():
        del partition.partly_kept[series]
    pairs = zip(records, kept.tolist(), strict=True)
    partition.partly_kept |= {series: Kept(part) for series, part in pairs if part < Kept.EVERYTHING}


def report(partition: Loading, state: TopicPartition, models: Models) -> None:
    """Says what could not be used, once all of the partition `state` is loaded."""
    for fault in partition.faults.values():
        if isinstance(fault, TooNew):
            raise fault
    if partition.faults:
        key, fault = next(iter(partition.faults.items()))
        text = "%s has %d damaged records, such as %.200r, where %s; a series with one starts afresh"
        logger.error(text, state, len(partition.faults), key, fault)
    holders = models.holding(list(partition.partly_kept)).tolist()
    for (model, kept), count in sorted(Counter(zip(holders, partition.partly_kept.values(), strict=True)).items()):
        level = logging.WARNING if kept < Kept.PROFILES else logging.INFO
        whose = f" for {', '.join(models.entries_of(model))}" if len(models) > 1 else ""
        logger.log(level, "%d states in %s%s %s", count, state, whose, _LOSSES[kept].format(models[model].spec.grid))
