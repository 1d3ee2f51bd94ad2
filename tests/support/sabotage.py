"""Each function takes one safeguard out of a worker process, to show that the tests would notice."""

from dataclasses import replace

from statecast.kafka.kafka_python import transactor
from statecast.kafka.kafka_python.producer import Producer
from statecast.recovery import resume
from statecast.runtime import restore
from statecast.runtime.absorb import Absorber
from statecast_models.series.states import States


def no_restore():
    """Each series gets its row and its offset back, but a blank state."""
    load = restore.load

    def load_blank(store, partitions, batch):
        load(store, partitions, batch)
        (forecaster,) = store._forecasters
        for partition in partitions:
            rows = store._index.rows(partition.source)
            forecaster._write(rows, States.blank(forecaster.model.kind.layouts, len(rows)))

    restore.load = load_blank


def no_replay():
    Absorber.replay = lambda *_: None


def loud_replay():
    """What the checkpoint lacks is absorbed as if it were new."""
    decide = resume.decide

    def from_the_checkpoint(*arguments):
        at = decide(*arguments)
        return replace(at, next=at.replay_from)

    resume.decide = from_the_checkpoint


def no_fencing():
    """A broker takes offsets with no generation from anyone."""
    transact = transactor._transact

    def unfenced(producer, messages, offsets, generation, deadline):
        transact(producer, messages, offsets, generation._replace(generation_id=-1, member_id=""), deadline)

    transactor._transact = unfenced


def no_check_of_sends():
    """Waits for each batch, as a flush does, and ignores what became of it."""
    Producer.confirm = lambda _, batch, deadline: batch.produce_future.wait(deadline.left)


def first_forecasts_expire():
    """A fault, not sabotage: the library gives up on the first batch of forecasts, as it does after a timeout."""
    send = Producer.send

    def send_late(producer, batches):
        for batch in batches:
            if batch.topic_partition.topic.endswith("forecasts"):
                batch.created -= 86_400
                _hold_back(producer._queue, batch)
                Producer.send = send
                break
        send(producer, batches)

    Producer.send = send_late


def _hold_back(queue, batch):
    """As if its partition had no leader."""
    must_wait = queue._should_stop_drain_batches_for_partition
    queue._should_stop_drain_batches_for_partition = lambda first, source: first is batch or must_wait(first, source)
