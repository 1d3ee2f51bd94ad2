"""Noticing that a sensor's readings are spread over partitions, which nothing else would show but poor forecasts."""

import logging
from collections import Counter

from statecast.kafka.client import TopicPartition
from statecast.logs import Throttle
from statecast.recovery.spread import explain_keyless, explain_spread
from statecast.recovery.topics import Topics
from statecast.runtime.admit import Admitted
from statecast.runtime.series_index import SeriesIndex
from statecast_models.core.arrays import Ints
from statecast_models.core.readings import Series

logger = logging.getLogger(__name__)

_SAMPLE = 256  # of a restored partition's series, as comparing them all with every other partition would slow it


class SpreadWatch:
    """Sees this worker's partitions only. `check` and `state list` see them all."""

    def __init__(self, index: SeriesIndex, topics: Topics) -> None:
        self._index, self._topics = index, topics
        self._throttle = Throttle(logger)

    def created(self, inputs: list[Admitted]) -> int:
        """How many of a turn's new series were begun while another partition held them."""
        begun: Counter[Series] = Counter()
        for admitted in inputs:
            if len(admitted.created):
                self._check_keys(admitted)
                begun.update(self._compare(admitted.batch.source, admitted.created))
        # Where all of a series' states are new, one of them came first.
        return sum(min(count, self._index.count_homes(series) - 1) for series, count in begun.items())

    def restored(self, source: TopicPartition) -> None:
        self._compare(source, self._index.rows(source)[:_SAMPLE])

    def _check_keys(self, admitted: Admitted) -> None:
        topic = admitted.batch.source.topic
        keys = [admitted.batch.keys[place] for place in admitted.first_messages.tolist()]
        if None in keys and self._topics.inputs[topic].partitions > 1:
            self._throttle.error(f"keyless {topic}", "%s", explain_keyless(topic))

    def _compare(self, source: TopicPartition, rows: Ints) -> list[Series]:
        found = self._index.elsewhere(source, self._index.series[rows].tolist())
        if found:
            one, other = next(iter(found.items()))
            self._throttle.error("spread", "%s", explain_spread(one, [source, other]))
        return list(found)
