"""Taking up the stage from its topic."""

import logging
import time
from dataclasses import dataclass

from statecast.kafka.client import Cluster, Outgoing, OutOfRange, Reader
from statecast.ordering import journal
from statecast.ordering.journal import Head
from statecast.ordering.orderer import Orderer
from statecast.ordering.rules import Rules
from statecast.recovery import resume
from statecast.recovery.codec import Damaged, Marker
from statecast.recovery.ordered import ordered_topic, stage_topic
from statecast.recovery.topics import Topics

logger = logging.getLogger(__name__)


@dataclass
class Stored:
    head: Head
    orderer: Orderer
    is_new: bool
    damage: Damaged | None
    keys: set[bytes | None]  # that the topic has

    def write(self, topics: Topics) -> Outgoing:
        self.head.clock = self.orderer.clock
        records = journal.write(topics.stage.topic, topics.stage_room, self.head, self.orderer.roster.sheets())
        self.keys.update(records.keys)
        return records


class Loader:
    """Make it after the assignment: an earlier owner's transaction can then commit only what lies before `end`."""

    def __init__(self, cluster: Cluster, reader: Reader, topics: Topics) -> None:
        self._cluster, self._reader, self._topics = cluster, reader, topics
        self._records: dict[bytes | None, bytes | None] = {}
        self.position, self.end = cluster.watermarks([topics.stage])[topics.stage]
        reader.follow(topics.stage, self.position)

    def read(self, timeout: float) -> bool:
        """Whether it has read everything."""
        source = self._topics.stage
        try:
            for batch in self._reader.poll(timeout, 1_000) if self.position < self.end else ():
                self._records.update(zip(batch.keys, batch.values, strict=True))
                self.position = batch.position
        except OutOfRange as error:
            self._reader.follow(source, self.position)  # so that it comes up again if the cluster fails us now
            self.position = self._topics.resume_after(error)
            self._reader.follow(source, self.position)
        if self.position >= self.end:
            self._reader.drop(source)
        return self.position >= self.end

    def open(self, rules: Rules) -> Stored:
        """Where the records are damaged, the stage goes on with what it can read."""
        config, topics, damage = rules.config, self._topics, None
        head, is_new = Head(config.kafka.group_id, topics.inputs[ordered_topic(config)].partitions), True
        sources = sum(topics.inputs[name].partitions for name in config.input.topics)
        try:
            if value := self._records.get(journal.HEAD_KEY):
                head, is_new = journal.read_head(value), False
        except Damaged as error:
            damage = error
        resume.require_owner(Marker(0, 0, "", head.group), config.kafka.group_id, config.state_topic)
        head.clock = min(head.clock, time.time_ns() // 1000)  # an earlier owner's may have been wrong
        orderer = Orderer(rules, sources, head.partitions, head.clock)
        try:
            orderer.roster.load(journal.read_sheets(head, self._records, orderer.roster.sheets()))
        except Damaged as error:
            damage, orderer = error, Orderer(rules, sources, head.partitions, head.clock)
            head.pieces, head.swept = (0, 0), 0
        if damage:
            text = "%s has a damaged record, where %s: waiting readings, held values and known inputs are lost"
            logger.error(text, stage_topic(config), damage)
        return Stored(head, orderer, is_new, damage, {key for key, value in self._records.items() if value})
