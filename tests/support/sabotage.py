"""Each function takes one safeguard out of a worker process, to show that the tests would notice."""

from dataclasses import replace

from statecast.kafka.kafka_python import transactor
from statecast.kafka.kafka_python.producer import Producer
from statecast.recovery import resume as recovery
from statecast.runtime.absorb import Absorber
from statecast.runtime.series_index import Roster


def no_restore():
    restore = Roster.restore

    def restore_blank(roster, partition, records):
        rows, *fits = restore(roster, partition, records)
        states = roster.forecaster.export(rows)
        roster.forecaster._write(rows, type(states).blank(roster.forecaster.model.kind.layouts, len(rows)))
        return rows, *fits

    Roster.restore = restore_blank


def no_replay():
    Absorber.replay = lambda *_: None


def loud_replay():
    """What the checkpoint lacks is absorbed as if it were new."""
    decide = recovery.decide

    def from_the_checkpoint(*arguments):
        resume = decide(*arguments)
        return replace(resume, next=resume.replay_from)

    recovery.decide = from_the_checkpoint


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
