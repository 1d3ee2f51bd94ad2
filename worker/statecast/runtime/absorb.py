"""A reading's way through one model: decode, admit, forecast, publish. A replay leaves out the last."""

import logging
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import replace

from statecast.config import Config
from statecast.formats.input.decoded import Decoded, Decoder, Rejection
from statecast.formats.output.encoder import Encoder
from statecast.kafka import batches
from statecast.kafka.client import Batch, Unavailable
from statecast.monitoring.sensor_gauges import Watchlist
from statecast.monitoring.stages import Stopwatch
from statecast.recovery.topics import Topics
from statecast.runtime.admit import Admission
from statecast.runtime.dead_letters import DeadLetters
from statecast.runtime.forecast import Forecasting
from statecast.runtime.partition import Live
from statecast.runtime.publish import Publisher
from statecast.runtime.series_index import SeriesIndex
from statecast.runtime.store import StateStore
from statecast.runtime.transaction import Transaction
from statecast_models.core.forecasts import Forecasts
from statecast_models.series.suitability import explain
from statecast_models.serving.forecaster import Forecaster

logger = logging.getLogger(__name__)

_REPLAY_ROOM = 16 << 20  # the output that is spared at once, which bounds a replay as a transaction does a turn
_HARDLY_EVER = 1 << 62  # as `every`, so that a replay gathers no forecasts


class Absorber:
    def __init__(
        self,
        config: Config,
        topics: Topics,
        decoder: Decoder,
        forecaster: Forecaster,
        encoder: Encoder,
        watchlist: Watchlist,
        stopwatch: Stopwatch,
    ) -> None:
        self.model, self.decoder, self.index = forecaster.model, decoder, SeriesIndex()
        self._config, self._topics, self._forecaster, self._encoder = config, topics, forecaster, encoder
        self._watchlist, self._stopwatch = watchlist, stopwatch
        wiring = self.model.spec.wiring
        self._publisher = Publisher(config.output.topic, topics.output_room, encoder, wiring)
        self._dead_letters = DeadLetters(config.dead_letter_topic, topics.dead_letter_room, topics.letters_need_keys)
        self.store = StateStore(forecaster, self.index, [self._publisher, watchlist])
        self._admission = Admission(config.limits, topics.state_room, wiring, self.index, self.store, self._publisher)
        self.last_read: list[Batch] = []  # the latest to give readings, by which the decoder can be tried

    def absorb(
        self, work: Iterable[tuple[Live, Batch]], room: int, now: float, wall_ms: int
    ) -> tuple[Transaction, list[Batch]]:
        """Absorbs whole messages until they make about `room` bytes of output. Returns that, and the rest in turn."""
        transaction, backlog = Transaction(), deque(work)
        forecasting = Forecasting(self._forecaster, self._config.output.every)
        while backlog and transaction.size < room:
            partition, batch = backlog.popleft()
            try:
                decoded = self.decode(batch, partition.aside, room - transaction.size)
            except Unavailable as error:  # the schema registry. The partitions that have moved on must still commit
                transaction.outage = error
                backlog.append((partition, batch))
                break
            admitted = self._admission.admit(batch, decoded, room - transaction.size, wall_ms)
            transaction.add_input(admitted)
            self._publish(forecasting.add(admitted.accepted), transaction)

            partition.move_past(admitted.batch, now)
            if admitted.rest.offsets:
                backlog.append((partition, admitted.rest))
                break
        self._publish(forecasting.finish(), transaction)
        transaction.counts.outcomes += forecasting.outcomes
        transaction.counts.returns += forecasting.returns
        for batch, rejections in transaction.rejected(self._publisher.refusal):
            transaction.add_dead_letters(self._dead_letters.publish(batch, rejections), rejections)
        return transaction, [batch for _, batch in backlog]

    def replay(self, batch: Batch, aside: Mapping[int, str], wall_ms: int) -> None:
        while batch.offsets:
            decoded = self._decode(batch, aside, _REPLAY_ROOM)
            placed, _ = self._forecaster.place(*self._admission.readmit(batch, decoded, wall_ms))
            for _ in self._forecaster.advance(placed, _HARDLY_EVER):
                pass
            batch = batches.split(batch, decoded.messages)[1]

    def decode(self, batch: Batch, aside: Mapping[int, str], room: int) -> Decoded:
        """It changes nothing, so all that needs the schema registry happens here."""
        self._stopwatch.enter("decode")
        self._encoder.prepare()
        return self._decode(batch, aside, room)

    def warn_of_misfits(self) -> None:
        """Names the series whose readings have come at a pace that the grid does not suit."""
        intervals = self._forecaster.paces.take()
        found = [(self.index.series[row], interval) for row, interval in intervals.items() if self.index.holds(row)]
        for warning in explain(found, self.model.spec.grid) if found else ():
            logger.warning("%s", warning)

    def understudy(self, decoder: Decoder, **limits: int) -> "Absorber":
        """One with the same model, but with no series yet, and gauges that nobody reads. `limits` replace its own."""
        config = self._config.model_copy(update={"limits": self._config.limits.model_copy(update=limits)})
        watchlist = Watchlist()
        watchlist.choose(self._config.metrics, self.model.spec)
        parts = decoder, self._forecaster, self._encoder
        return Absorber(config, self._topics, *parts, watchlist, self._stopwatch)

    def _decode(self, batch: Batch, aside: Mapping[int, str], room: int) -> Decoded:
        """No more readings than could fit. A message that was set aside is rejected unread."""
        unread = {place: aside[at] for place, at in enumerate(batch.offsets) if at in aside} if aside else {}
        if unread:
            batch = replace(batch, values=[None if i in unread else value for i, value in enumerate(batch.values)])
        decoded = self.decoder.decode(batch, max(room // self._encoder.typical_size, 1))
        if decoded.series:
            self.last_read = [batch]
        if unread:
            rejections = [
                Rejection(one.message, "unforeseen", unread[one.message]) if one.message in unread else one
                for one in decoded.rejections
            ]
            decoded = replace(decoded, rejections=rejections)
        return decoded.wired(self.model.spec.wiring)

    def _publish(self, made: Iterable[Forecasts], transaction: Transaction) -> None:
        """`made` waits for the device as it is iterated."""
        self._stopwatch.enter("forecast")
        for forecasts in made:
            self._stopwatch.enter("encode")
            transaction.add_forecasts(self._publisher.publish(forecasts), forecasts, self._watchlist.pick(forecasts))
            self._stopwatch.enter("forecast")
