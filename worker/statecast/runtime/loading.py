"""One input partition's restore, and loading its states from the state topic."""

import logging
import time
from dataclasses import dataclass, field

from statecast.kafka.client import Batch, Offset, TopicPartition
from statecast.recovery import codec
from statecast.recovery.codec import Damaged, Marker, StateRecord, TooNew
from statecast.runtime.partition import Partition
from statecast.runtime.series_index import Roster
from statecast_models.core.readings import Series

logger = logging.getLogger(__name__)


@dataclass
class Restore:
    source: TopicPartition
    stable: Offset | None
    end: int  # the state partition's high watermark
    position: int  # in the state partition while loading, then in the input
    began: float = field(default_factory=time.monotonic)

    marker: Marker | None = None
    # Only the latest record of a key counts, so these are judged when all have been read.
    faults: dict[bytes | None, Damaged | TooNew] = field(default_factory=dict)
    other_model: set[Series] = field(default_factory=set)
    other_grid: set[Series] = field(default_factory=set)

    partition: Partition | None = None  # set when the states are loaded and replay begins
    replayed: int = 0

    @property
    def is_unfinished(self) -> bool:
        return self.partition is None or self.remaining > 0

    @property
    def remaining(self) -> int:
        return max((self.partition.position if self.partition else self.end) - self.position, 0)


def load(roster: Roster, restores: list[Restore], batch: Batch) -> None:
    """Gives each restore its own records. A state partition holds those of every input topic."""
    by_topic = {restore.source.topic: restore for restore in restores}
    latest: dict[str, dict[Series, StateRecord | None]] = {topic: {} for topic in by_topic}
    for key, value in dict(zip(batch.keys, batch.values, strict=True)).items():
        concerned = restores  # a key that cannot be read may have been anyone's
        for restore in restores:
            restore.faults.pop(key, None)
        try:
            match codec.parse_key(key):
                case TopicPartition(topic, batch.source.partition) if topic in by_topic:
                    concerned = [by_topic[topic]]
                    by_topic[topic].marker = None
                    by_topic[topic].marker = None if value is None else codec.decode_marker(value)
                case (topic, Series() as series) if topic in by_topic:
                    concerned = [by_topic[topic]]
                    latest[topic][series] = None
                    latest[topic][series] = None if value is None else roster.codec.checked(codec.decode_state(value))
        except (Damaged, TooNew) as fault:
            if value is not None:
                for restore in concerned:
                    restore.faults[key] = fault
    for topic, states in latest.items():
        _replace_states(roster, by_topic[topic], states)


def _replace_states(roster: Roster, restore: Restore, latest: dict[Series, StateRecord | None]) -> None:
    older = roster.find(restore.source, list(latest))
    roster.remove(restore.source, older[older >= 0])
    kept = {series: record for series, record in latest.items() if record}
    _, same_grid, same_model = roster.restore(restore.source, kept)
    for unusable, usable in ((restore.other_grid, same_grid), (restore.other_model, same_model | ~same_grid)):
        unusable.difference_update(latest)
        unusable.update(series for series, fits in zip(kept, usable, strict=True) if not fits)


def report(roster: Roster, restore: Restore, state: TopicPartition) -> None:
    """Says what could not be used, once all of the partition `state` is loaded."""
    for fault in restore.faults.values():
        if isinstance(fault, TooNew):
            raise fault
    if restore.faults:
        key, fault = next(iter(restore.faults.items()))
        text = "%s has %d damaged records, such as %.200r, where %s; a series with one starts afresh"
        logger.error(text, state, len(restore.faults), key, fault)
    if restore.other_grid:
        text = (
            "%d states in %s were made on another grid than this model's (%s): discarding their levels,"
            " profiles, place on the grid and LSTM state, and keeping only their offsets"
        )
        logger.warning(text, len(restore.other_grid), state, roster.forecaster.model.spec.grid)
    if restore.other_model:
        text = "%d states in %s are from another model: keeping their statistics, restarting their LSTM state"
        logger.info(text, len(restore.other_model), state)
