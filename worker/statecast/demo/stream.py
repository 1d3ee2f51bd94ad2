"""The demo's side of Kafka: readings in at a steady pace, and committed forecasts back out."""

import itertools
import time
from contextlib import ExitStack, closing

import msgspec

from statecast.config import Config
from statecast.demo.board import Board
from statecast.demo.feed import Feed
from statecast.formats.output.message import ForecastMessage
from statecast.kafka import connect
from statecast.kafka.client import TopicPartition
from statecast.operations.send import send_readings
from statecast_models.core.readings import Readings

TICK_SECONDS = 0.5
_PARTITIONS = 2


class Stream:
    def __init__(self, config: Config, feed: Feed, board: Board) -> None:
        """Sends the past at once. Its forecasts are not shown."""
        self.has_run_out = False
        self._config, self._feed, self._board = config, feed, board
        self._next_tick = 0.0
        self._following = False
        with ExitStack() as stack:
            self._cluster = stack.enter_context(closing(connect(config.kafka)))
            self._cluster.create_topic(config.input.topics[0], _PARTITIONS, {})
            self._writer = stack.enter_context(closing(self._cluster.writer()))
            self._reader = stack.enter_context(closing(self._cluster.reader()))
            self._write(feed.past)
            self.close = stack.pop_all().close

    def send(self) -> None:
        """Sends the next tick, if it is due."""
        if time.monotonic() < self._next_tick:
            return
        self._next_tick = max(self._next_tick, time.monotonic() - TICK_SECONDS / 2) + TICK_SECONDS
        if (readings := next(self._feed.ticks, None)) is None:
            self.has_run_out = True
        else:
            self._write(readings)
            self._board.sent(readings)

    def _write(self, readings: Readings) -> None:
        for some in (*itertools.islice(self._feed.inputs, 1), readings):
            send_readings(self._writer, self._config.input.topics[0], self._config, some)

    def receive(self) -> list[ForecastMessage]:
        """Waits a moment for forecasts."""
        if not self._following:
            if (topic := self._cluster.topic(self._config.output.topic)) is None:  # the worker creates it
                time.sleep(0.2)
                return []
            for number in range(topic.partitions):
                self._reader.follow(TopicPartition(topic.name, number), 0)
            self._following = True
        values = [value for batch in self._reader.poll(0.1, 5_000) for value in batch.values if value]
        messages = (msgspec.json.decode(value, type=ForecastMessage) for value in values)
        return [message for message in messages if self._board.is_news(message)]
