"""Noticing that a sensor's readings are spread over partitions, which nothing else would show but poor forecasts."""

import logging
from collections.abc import Sequence

from statecast.kafka.client import TopicPartition
from statecast.logs import Throttle
from statecast.recovery.spread import explain_keyless, explain_spread
from statecast.runtime.series_index import Roster
from statecast_models.core.readings import Series

logger = logging.getLogger(__name__)

_SAMPLE = 256  # of a restored partition's series, as comparing them all with every other partition would slow it


class KeyingWatch:
    """Sees this worker's partitions only. `check` and `state list` see them all."""

    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._throttle = Throttle(logger)

    def new_series(
        self, source: TopicPartition, partitions: int, series: list[Series], keys: list[bytes | None]
    ) -> int:
        """How many of them another partition holds already. Their topic has that many `partitions`."""
        if None in keys and partitions > 1:
            self._throttle.error(f"keyless {source.topic}", "%s", explain_keyless(source.topic))
        return self._compare(source, series)

    def restored(self, source: TopicPartition) -> None:
        self._compare(source, self._roster.series[self._roster.rows(source)[:_SAMPLE]].tolist())

    def _compare(self, source: TopicPartition, series: Sequence[Series]) -> int:
        found = self._roster.elsewhere(source, series)
        if found:
            one, other = next(iter(found.items()))
            self._throttle.error("spread", "%s", explain_spread(one, [source, other]))
        return len(found)
