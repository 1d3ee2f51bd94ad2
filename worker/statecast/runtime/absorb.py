"""A reading's way through one model: decode, admit, forecast, publish. A replay leaves out the last."""

import logging
from collections import deque
from collections.abc import Iterable

from statecast.config import Config
from statecast.formats import decoder_for_model, encoder_for
from statecast.formats.input.decoded import Decoded
from statecast.kafka import batches
from statecast.kafka.client import Batch, Unavailable
from statecast.monitoring.sensor_gauges import Watchlist
from statecast.monitoring.stages import Stopwatch
from statecast.recovery.topics import Topics
from statecast.runtime.admit import Admission, Admitted
from statecast.runtime.dead_letters import DeadLetters
from statecast.runtime.forecast import Forecasting
from statecast.runtime.partition import Live
from statecast.runtime.publish import Publisher
from statecast.runtime.series_index import SeriesIndex
from statecast.runtime.spread_watch import SpreadWatch
from statecast.runtime.store import StateStore
from statecast.runtime.transaction import Transaction
from statecast_models.core.forecasts import Forecasts
from statecast_models.series.suitability import explain
from statecast_models.serving.forecaster import Forecaster

logger = logging.getLogger(__name__)

_MAX_REPLAYED = 20_000  # readings at once
_HARDLY_EVER = 1 << 62  # as `every`, so that a replay gathers no forecasts


class Absorber:
    def __init__(
        self, config: Config, topics: Topics, forecaster: Forecaster, watchlist: Watchlist, stopwatch: Stopwatch
    ) -> None:
        model = forecaster.model
        self._every, self._wiring, self.grid = config.output.every, model.spec.wiring, model.spec.grid
        self._forecaster, self._watchlist, self._enter = forecaster, watchlist, stopwatch.enter
        self._decoder, self._encoder = decoder_for_model(config, model), encoder_for(config, model)
        self._publisher = Publisher(config.output.topic, self._encoder, self._wiring)
        self._dead_letters = DeadLetters(config.dead_letter_topic, topics.dead_letter_room)
        self.index = SeriesIndex()
        self.store = StateStore(forecaster, self.index, [self._publisher, watchlist])
        self.spread = SpreadWatch(self.index, topics)
        self._admission = Admission(config, self._wiring, self.index, self.store, self._publisher)

    def absorb(
        self, work: Iterable[tuple[Live, Batch]], room: int, now: float, wall_ms: int
    ) -> tuple[Transaction, list[Batch]]:
        """Absorbs whole messages until they make about `room` bytes of output. Returns that, and the rest in turn."""
        transaction, backlog = Transaction(), deque(work)
        forecasting = Forecasting(self._forecaster, self._every)
        while backlog and room > 0:
            partition, batch = backlog.popleft()
            try:
                decoded = self._decode(batch, room)
            except Unavailable as error:  # the schema registry. The partitions that have moved on must still commit
                transaction.outage = error
                backlog.append((partition, batch))
                break
            admitted = self._admission.admit(batch, decoded, room, wall_ms)
            self._record(admitted, transaction)
            self._enter("forecast")
            self._publish(forecasting.add(admitted.accepted), transaction)

            partition.move_past(admitted.batch, now)
            room -= admitted.cost
            if admitted.rest.offsets:
                backlog.append((partition, admitted.rest))
                break
        self._enter("forecast")
        self._publish(forecasting.finish(), transaction)
        transaction.counts.outcomes += forecasting.outcomes
        transaction.counts.returns += forecasting.returns
        self._warn_of_misfits()
        return transaction, [batch for _, batch in backlog]

    def replay(self, batch: Batch, wall_ms: int) -> None:
        while batch.offsets:
            decoded = self._decoder.decode(batch, _MAX_REPLAYED).wired(self._wiring)
            placed, _ = self._forecaster.place(*self._admission.readmit(batch, decoded, wall_ms))
            for _ in self._forecaster.advance(placed, _HARDLY_EVER):
                pass
            batch = batches.split(batch, decoded.messages)[1]

    def _decode(self, batch: Batch, room: int) -> Decoded:
        """No more readings than could fit. It changes nothing, so all that needs the schema registry is here."""
        self._enter("decode")
        self._encoder.prepare()
        return self._decoder.decode(batch, max(room // self._encoder.typical_size, 1)).wired(self._wiring)

    def _warn_of_misfits(self) -> None:
        found = [(self.index.series[row], interval) for row, interval in self._forecaster.paces.take().items()]
        for warning in explain(found, self.grid) if found else ():
            logger.warning("%s", warning)

    def _record(self, admitted: Admitted, transaction: Transaction) -> None:
        batch, counts = admitted.batch, transaction.counts
        counts.timestamps += batch.timestamps
        counts.outcomes += admitted.unused
        if len(admitted.created):
            transaction.created[batch.source] = admitted.created
            counts.spread += self.spread.created(batch, admitted.created, admitted.first_messages)
        if admitted.rejections:
            transaction.messages.append(self._dead_letters.publish(batch, admitted.rejections))
            counts.dead_letters.update(rejection.reason for rejection in admitted.rejections)

    def _publish(self, made: Iterable[Forecasts], transaction: Transaction) -> None:
        counts = transaction.counts
        for forecasts in made:
            self._enter("encode")
            transaction.messages.append(self._publisher.publish(forecasts))
            counts.forecasts += len(forecasts)
            counts.tally += forecasts.tally
            counts.watched += self._watchlist.pick(forecasts)
            self._enter("forecast")
