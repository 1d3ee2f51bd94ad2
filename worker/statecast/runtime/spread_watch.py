"""Noticing that a sensor's readings are spread over partitions, which nothing else would show but poor forecasts."""

import logging

from statecast.kafka.client import TopicPartition
from statecast.logs import Throttle
from statecast.recovery.spread import explain_keyless, explain_spread
from statecast.recovery.topics import Topics
from statecast.runtime.admit import Admitted
from statecast.runtime.series_index import SeriesIndex
from statecast_models.core.arrays import Ints

logger = logging.getLogger(__name__)

_SAMPLE = 256  # of a restored partition's series, as comparing them all with every other partition would slow it


class SpreadWatch:
    """Sees this worker's partitions only. `check` and `state list` see them all."""

    def __init__(self, index: SeriesIndex, topics: Topics) -> None:
        self._index, self._topics = index, topics
        self._throttle = Throttle(logger)

    def created(self, admitted: Admitted) -> int:
        """How many of the new series another partition holds already."""
        source, topic = admitted.batch.source, admitted.batch.source.topic
        keys = [admitted.batch.keys[place] for place in admitted.first_messages.tolist()]
        if None in keys and self._topics.inputs[topic].partitions > 1:
            self._throttle.error(f"keyless {topic}", "%s", explain_keyless(topic))
        return self._compare(source, admitted.created) if keys else 0

    def restored(self, source: TopicPartition) -> None:
        self._compare(source, self._index.rows(source)[:_SAMPLE])

    def _compare(self, source: TopicPartition, rows: Ints) -> int:
        found = self._index.elsewhere(source, self._index.series[rows].tolist())
        if found:
            one, other = next(iter(found.items()))
            self._throttle.error("spread", "%s", explain_spread(one, [source, other]))
        return len(found)
