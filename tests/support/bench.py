"""An absorber with one partition and no Kafka."""

import json
from types import SimpleNamespace

from statecast.config import Config
from statecast.formats import encoder_for
from statecast.formats.input.zones import decoder_for_models
from statecast.kafka.client import Topic, TopicPartition
from statecast.monitoring.metrics import Metrics
from statecast.recovery.model import Models
from statecast.runtime.absorb import Absorber
from statecast.runtime.budget import MAX_BYTES
from statecast.runtime.partition import Live
from statecast_models.serving.pool import Pool
from tests.support.arbitrary import batch_of

SOURCE = TopicPartition("readings", 0)
_TOPICS = {"state_room": 10**6, "output_room": 10**6, "dead_letter_room": 10**6, "letters_need_keys": False}
_TOPICS |= {"latest": Topic("latest", "", 1, {}), "latest_room": 10**6}


def as_records(messages):
    return [(one.sensor.encode(), one.encode(), 0) for one in messages]


class Bench:
    """`topics` replaces facts about the topics, and `settings` are sections of the config.

    In place of a forecaster it takes a list of them, one for each entry of `models` and a last for `model`.
    """

    def __init__(self, forecaster, topics=None, **settings):
        self.config, metrics = Config(model={"path": "unused"}, **settings), Metrics()
        pool = Pool(forecaster if isinstance(forecaster, list) else [forecaster])
        models = Models(self.config, [one.model for one in pool.forecasters])
        encoders = [encoder_for(self.config, model) for model in models]
        stages = decoder_for_models(self.config, models.of_entry), models, pool, encoders
        topics = SimpleNamespace(**_TOPICS | (topics or {}))
        self.absorber = Absorber(self.config, topics, *stages, metrics.watchlist, metrics.stopwatch)
        self.forecaster, self.index, self.store = forecaster, self.absorber.index, self.absorber.store
        self.partition = Live(SOURCE, None, 0, 0, 0)
        self.transactions = []

    def absorb(self, records, budget=MAX_BYTES):
        """The forecasts."""
        first, rest = len(self.transactions), [batch_of(records, self.partition.position)]
        while rest:
            transaction, rest = self.absorber.absorb([(self.partition, rest[0])], budget, 0, 0)
            self.transactions.append(transaction)
        sent = self._sent(self.config.output.topic, first)
        return [json.loads(value) for outgoing in sent for value in outgoing.values]

    def dead_letters(self):
        """The offset and reason of each so far."""
        letters = (dict(headers) for one in self._sent(self.config.dead_letter_topic) for headers in one.headers)
        return [(int(letter["offset"]), letter["reason"].decode()) for letter in letters]

    def count(self, name):
        return sum(getattr(transaction.counts, name) for transaction in self.transactions)

    def _sent(self, topic, first=0):
        return [one for transaction in self.transactions[first:] for one in transaction.messages if one.topic == topic]
