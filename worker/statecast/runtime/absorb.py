"""A reading's way through the worker: decode, admit, forecast, publish. A replay sends nothing."""

import logging
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, starmap

import numpy as np

from statecast.config import Config
from statecast.formats.input.decoded import Decoded, Decoder, Rejection
from statecast.formats.output.encoder import Encoder
from statecast.kafka import batches
from statecast.kafka.client import Batch, Unavailable
from statecast.monitoring.sensor_gauges import Watchlist
from statecast.monitoring.stages import Stopwatch
from statecast.recovery.model import Models
from statecast.recovery.topics import Topics
from statecast.runtime.admit import Admission
from statecast.runtime.dead_letters import DeadLetters
from statecast.runtime.forecast import Forecasting
from statecast.runtime.latest import LatestKeeper
from statecast.runtime.partition import Live
from statecast.runtime.publish import Publisher
from statecast.runtime.series_index import SeriesIndex
from statecast.runtime.store import StateStore
from statecast.runtime.transaction import Transaction
from statecast_models.core.forecasts import Forecasts
from statecast_models.series.suitability import explain
from statecast_models.serving.pool import Pool

logger = logging.getLogger(__name__)

_REPLAY_ROOM = 16 << 20  # the output that is spared at once, which bounds a replay as a transaction does a turn
_SMALLEST = 256  # bytes of a forecast, where the horizon differs by series
_HARDLY_EVER = 1 << 62  # as `every`, so that a replay gathers no forecasts


class Absorber:
    def __init__(
        self,
        config: Config,
        topics: Topics,
        decoder: Decoder,
        models: Models,
        pool: Pool,
        encoders: Sequence[Encoder],
        watchlist: Watchlist,
        stopwatch: Stopwatch,
    ) -> None:
        """The pool has a forecaster for each of the models, and each has an encoder."""
        self.models, self.decoder, self.index = models, decoder, SeriesIndex()
        self._config, self._topics, self._pool, self._encoders = config, topics, pool, encoders
        self._watchlist, self._stopwatch = watchlist, stopwatch
        self._smallest = _SMALLEST if models.have_reach else min(encoder.typical_size for encoder in encoders)
        wirings = [model.spec.wiring for model in models]
        self._publisher = publisher = Publisher(config.output.topic, topics.output_room, encoders, wirings)
        self.dead_letters = DeadLetters(config, topics.dead_letter_room, topics.letters_need_keys)
        self.latest = LatestKeeper(topics, self.index, pool, wirings)
        self.store = StateStore(models, pool, self.index, [publisher, watchlist, self.latest])
        parts = models, pool, self.index, self.store, publisher
        self._admission = Admission(config.limits, topics.state_room, *parts, self.latest)
        self.last_read: list[Batch] = []  # the latest to give readings, by which the decoder can be tried

    def absorb(
        self, work: Iterable[tuple[Live, Batch]], room: int, now: float, wall_ms: int
    ) -> tuple[Transaction, list[Batch]]:
        """Absorbs whole messages until they make about `room` bytes of output. Returns that, and the rest in turn."""
        transaction, backlog = Transaction(), deque(work)
        forecasting = Forecasting(self._pool, self._config.output.every)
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
            self._publish(forecasting.add(admitted.accepted), transaction, wall_ms)

            partition.move_past(admitted.batch, now)
            if admitted.rest.offsets:
                backlog.append((partition, admitted.rest))
                break
        self._publish(forecasting.finish(), transaction, wall_ms)
        transaction.counts.outcomes += forecasting.outcomes
        transaction.counts.returns += forecasting.returns
        for batch, rejections in transaction.rejected(self._publisher.refusal):
            transaction.add_dead_letters(self.dead_letters.publish(batch, rejections), rejections)
        return transaction, [batch for _, batch in backlog]

    def replay(self, batch: Batch, aside: Mapping[int, str], wall_ms: int) -> None:
        for encoder in self._encoders if self.latest.is_on else ():
            encoder.prepare()
        while batch.offsets:
            decoded = self._decode(batch, aside, _REPLAY_ROOM)
            forecasting = Forecasting(self._pool, self._config.output.every if self.latest.is_on else _HARDLY_EVER)
            accepted = self._admission.readmit(batch, decoded, wall_ms)
            for model, forecasts in chain(forecasting.add(accepted), forecasting.finish()):
                if self.latest.is_on:
                    self.latest.note(forecasts, self._publisher.publish(model, forecasts), wall_ms, len(self.index))
            batch = batches.split(batch, decoded.messages)[1]

    def decode(self, batch: Batch, aside: Mapping[int, str], room: int) -> Decoded:
        """It changes nothing, so all that needs the schema registry happens here."""
        self._stopwatch.enter("decode")
        for encoder in self._encoders:
            encoder.prepare()
        return self._decode(batch, aside, room)

    def warn_of_misfits(self) -> None:
        """Names the series whose readings have come at a pace that the grid does not suit."""
        for model, forecaster in enumerate(self._pool.forecasters):
            if intervals := forecaster.paces.take():
                pairs = zip(self._pool.rows_of(model, np.array(list(intervals))), intervals.values(), strict=True)
                found = [(self.index.series[row], interval) for row, interval in pairs if self.index.holds(row)]
                for warning in explain(found, forecaster.model.spec.grid):
                    logger.warning("%s", warning)

    def understudy(self, decoder: Decoder, models: Models, **limits: int) -> "Absorber":
        """One with the same pool, but with no series yet, and gauges that nobody reads. `limits` replace its own."""
        config = self._config.model_copy(update={"limits": self._config.limits.model_copy(update=limits)})
        watchlist = Watchlist()
        watchlist.choose(self._config.metrics, [model.spec for model in models])
        parts = decoder, models, self._pool, self._encoders
        return Absorber(config, self._topics, *parts, watchlist, self._stopwatch)

    def _decode(self, batch: Batch, aside: Mapping[int, str], room: int) -> Decoded:
        """No more readings than could fit. A message that was set aside is rejected unread."""
        unread = {place: aside[at] for place, at in enumerate(batch.offsets) if at in aside} if aside else {}
        if unread:
            batch = replace(batch, values=[None if i in unread else value for i, value in enumerate(batch.values)])
        decoded = self.decoder.decode(batch, max(room // self._smallest, 1))
        if decoded.series:
            self.last_read = [batch]
        if unread:
            rejections = [
                Rejection(one.message, "unforeseen", unread[one.message]) if one.message in unread else one
                for one in decoded.rejections
            ]
            decoded = replace(decoded, rejections=rejections)
        return self._wired(decoded)

    def _wired(self, decoded: Decoded) -> Decoded:
        """As `Decoded.wired`, with each reading by the wiring of its own model."""
        if len(self.models) == 1:
            return decoded.wired(self.models[0].spec.wiring)
        if not (self.models.are_wired and decoded.series):
            return decoded
        holders, lanes = zip(*starmap(self.models.way_in, decoded.series), strict=True)
        lane = np.array(lanes, np.int64)
        return replace(decoded, series=list(holders), value=np.where(lane < 0, np.nan, decoded.value), lane=lane)

    def _publish(self, made: Iterable[tuple[int, Forecasts]], transaction: Transaction, wall_ms: int) -> None:
        """`made` waits for the device as it is iterated."""
        self._stopwatch.enter("forecast")
        for model, forecasts in made:
            self._stopwatch.enter("encode")
            published, watched = self._publisher.publish(model, forecasts), self._watchlist.pick(model, forecasts)
            transaction.add_forecasts(model, published, forecasts, watched)
            self.latest.note(forecasts, published, wall_ms)
            self._stopwatch.enter("forecast")
