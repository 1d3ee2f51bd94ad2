"""What one commit will write, and what to count once it has."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from statecast.formats.input.decoded import Rejection
from statecast.kafka.client import Batch, Outgoing, Unavailable
from statecast.monitoring.reports import Committed
from statecast.monitoring.sensor_gauges import Latest
from statecast.ordering.stage import Turn
from statecast.runtime.admit import Admitted
from statecast.runtime.publish import Published
from statecast_models.core.forecasts import Forecasts


@dataclass
class Transaction:
    messages: list[Outgoing] = field(default_factory=list)
    counts: Committed = field(default_factory=Committed)
    inputs: list[Admitted] = field(default_factory=list)
    size: int = 0  # about how many bytes those make
    withheld: list[int] = field(default_factory=list)  # accepted readings, by their number in the turn
    outage: Unavailable | None = None  # what kept some of the input out of it
    ordered: Turn | None = None  # the ordering stage's part

    def add_input(self, admitted: Admitted) -> None:
        self.inputs.append(admitted)
        self.size += admitted.cost
        self.counts.timestamps += admitted.batch.timestamps
        self.counts.outcomes += admitted.unused
        self.counts.filtered += admitted.filtered
        self.counts.empty += admitted.empty

    def add_forecasts(self, model: int, published: Published, forecasts: Forecasts, watched: list[Latest]) -> None:
        self.messages.append(published.outgoing)
        self.withheld += published.withheld
        self.counts.forecasts += len(published.outgoing.values)
        self.counts.withheld += len(published.withheld)
        self.counts.made[model].add(forecasts, len(published.outgoing.values))
        self.counts.watched += watched

    def add_dead_letters(self, letters: Outgoing, rejections: list[Rejection]) -> None:
        self.messages.append(letters)
        self.counts.dead_letters.update(rejection.reason for rejection in rejections)

    def add_ordered(self, turn: Turn) -> None:
        self.ordered = turn
        self.messages += turn.output.messages
        self.size += turn.output.size
        self.counts.filtered += turn.filtered
        self.counts.empty += turn.empty

    def rejected(self, why_withheld: str) -> Iterator[tuple[Batch, list[Rejection]]]:
        """The messages that need a dead letter: those not admitted, and those with a forecast that was withheld."""
        readings = np.array(self.withheld, np.int64)
        for admitted in self.inputs:
            places = admitted.places[readings[(readings >= 0) & (readings < len(admitted.places))]]
            readings -= len(admitted.places)
            withheld = [Rejection(place, "forecast_too_large", why_withheld) for place in set(places.tolist())]
            if rejections := sorted(admitted.rejections + withheld):
                yield admitted.batch, rejections
