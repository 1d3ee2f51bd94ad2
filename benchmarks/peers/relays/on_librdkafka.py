"""A bare transactional relay on confluent-kafka."""

import time

from confluent_kafka import Consumer, KafkaException, Producer

from benchmarks.peers.job import Job
from benchmarks.peers.relays import MAX_MESSAGES


def main(job: Job) -> None:
    common = {"bootstrap.servers": job.servers, "retry.backoff.ms": 10, "socket.nagle.disable": True}
    consumer = Consumer(
        common
        | {
            "group.id": job.group,
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            "isolation.level": "read_committed",
            "check.crcs": True,
            "fetch.wait.max.ms": 100,
            "fetch.queue.backoff.ms": 10,
        }
    )
    producer = Producer(
        common | {"transactional.id": job.group, "linger.ms": 500, "batch.size": 512 << 10, "batch.num.messages": 10**6}
    )
    producer.init_transactions()
    producer.list_topics(job.output)
    consumer.subscribe([job.input])
    topic, payload, deadline = job.output, b"x" * job.message_size, 0.0
    while True:
        messages = consumer.consume(MAX_MESSAGES, max(deadline - time.monotonic(), 0))
        deadline = time.monotonic() + job.commit_interval
        if messages:
            producer.begin_transaction()
            for message in messages:
                if error := message.error():
                    raise KafkaException(error)
                message.value()  # a pipeline would read it
                producer.produce(topic, payload, message.key())
            positions = consumer.position(consumer.assignment())
            producer.send_offsets_to_transaction(positions, consumer.consumer_group_metadata())
            producer.commit_transaction()


if __name__ == "__main__":
    main(Job.from_arguments())
