"""What one commit will write, and what to count once it has."""

from dataclasses import dataclass, field

from statecast.kafka.client import Outgoing, TopicPartition, Unavailable
from statecast.monitoring.reports import Committed
from statecast_models.core.arrays import Ints


@dataclass
class Transaction:
    messages: list[Outgoing] = field(default_factory=list)
    counts: Committed = field(default_factory=Committed)
    created: dict[TopicPartition, Ints] = field(default_factory=dict)  # rows whose first state it must hold
    outage: Unavailable | None = None  # what kept some of the input out of it
