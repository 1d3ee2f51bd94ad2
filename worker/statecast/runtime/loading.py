"""Loading a partition's states from the state topic."""

import logging

from statecast.kafka.client import Batch, TopicPartition
from statecast.recovery import codec
from statecast.recovery.codec import Damaged, StateRecord, TooNew
from statecast.runtime.partition import Loading
from statecast.runtime.series_index import SeriesIndex
from statecast.runtime.store import StateStore
from statecast_models.core.readings import Series
from statecast_models.core.spec import AnyGrid

logger = logging.getLogger(__name__)


def load(index: SeriesIndex, store: StateStore, partitions: list[Loading], batch: Batch) -> None:
    """Gives each partition its own records. A state partition holds those of every input topic."""
    by_topic = {partition.source.topic: partition for partition in partitions}
    latest: dict[str, dict[Series, StateRecord | None]] = {topic: {} for topic in by_topic}
    for key, value in dict(zip(batch.keys, batch.values, strict=True)).items():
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
        _replace_states(index, store, by_topic[topic], states)


def _replace_states(
    index: SeriesIndex, store: StateStore, partition: Loading, latest: dict[Series, StateRecord | None]
) -> None:
    older = index.find(partition.source, list(latest))
    store.remove(partition.source, older[older >= 0])
    kept = {series: record for series, record in latest.items() if record}
    _, same_grid, same_model = store.restore(partition.source, kept)
    for unusable, usable in ((partition.other_grid, same_grid), (partition.other_model, same_model | ~same_grid)):
        unusable.difference_update(latest)
        unusable.update(series for series, fits in zip(kept, usable, strict=True) if not fits)


def report(partition: Loading, state: TopicPartition, grid: AnyGrid) -> None:
    """Says what could not be used, once all of the partition `state` is loaded."""
    for fault in partition.faults.values():
        if isinstance(fault, TooNew):
            raise fault
    if partition.faults:
        key, fault = next(iter(partition.faults.items()))
        text = "%s has %d damaged records, such as %.200r, where %s; a series with one starts afresh"
        logger.error(text, state, len(partition.faults), key, fault)
    if partition.other_grid:
        text = (
            "%d states in %s were made on another grid than this model's (%s): discarding their levels,"
            " profiles, place on the grid and LSTM state, and keeping only their offsets"
        )
        logger.warning(text, len(partition.other_grid), state, grid)
    if partition.other_model:
        text = "%d states in %s are from another model: keeping their statistics, restarting their LSTM state"
        logger.info(text, len(partition.other_model), state)
