"""Finding one sensor's latest forecasts, however much the others have published since."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable

from statecast.kafka.client import Cluster, Topic, TopicPartition
from statecast.kafka.scan import read_topic

FEW = 12
_FIRST_OFFSETS, _GROWTH = 2_000, 8  # of each partition
_SEARCH_SECONDS = 10.0


def latest_of(
    cluster: Cluster, topic: Topic, key: bytes, stop: threading.Event, tell: Callable[[str], None], *, insist: bool
) -> tuple[list[bytes], dict[TopicPartition, int]]:
    """The last few values with this key, oldest first, and how far each partition was read.

    It looks further and further back. After a while it makes do with fewer, or unless `insist`, with none.
    """
    longest = max(log.high - log.low for log in cluster.watermarks(topic.sources).values())
    deadline, offsets = time.monotonic() + _SEARCH_SECONDS, _FIRST_OFFSETS
    while True:
        found: dict[TopicPartition, deque[tuple[int, bytes]]] = defaultdict(lambda: deque(maxlen=FEW))
        positions = {source: log.high for source, log in cluster.watermarks(topic.sources).items()}
        starts = {source: max(high - offsets, 0) for source, high in positions.items() if offsets < longest}
        for batch in read_topic(cluster, topic, stop, positions=starts):
            messages = zip(batch.timestamps, batch.keys, batch.values, strict=True)
            found[batch.source].extend((stamp, value) for stamp, sender, value in messages if sender == key and value)
            positions[batch.source] = batch.position
        # A key is on several partitions if the topic has grown.
        stamped = sorted((one for own in found.values() for one in own), key=lambda one: one[0])
        is_late = time.monotonic() > deadline
        if len(stamped) >= FEW or offsets >= longest or stop.is_set() or (is_late and (stamped or not insist)):
            return [value for _, value in stamped[-FEW:]], positions
        if is_late:
            tell(f"None in the last {offsets:,} offsets of any partition; looking further back.")
        offsets *= _GROWTH
