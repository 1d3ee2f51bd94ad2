"""A bare transactional relay on kafka-python."""

import time
from typing import Any

from kafka import KafkaConsumer, KafkaProducer
from kafka.structs import OffsetAndMetadata

from benchmarks.peers.job import Job
from benchmarks.peers.relays import MAX_MESSAGES


def main(job: Job) -> None:
    common = {"bootstrap_servers": job.servers, "retry_backoff_ms": 10, "metrics_enabled": False}
    consumer = KafkaConsumer(
        job.input,
        group_id=job.group,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        isolation_level="read_committed",
        fetch_max_wait_ms=50,
        **common,
    )
    producer = KafkaProducer(transactional_id=job.group, linger_ms=500, batch_size=512 << 10, **common)
    producer.init_transactions()
    topic, payload, deadline = job.output, b"x" * job.message_size, 0.0
    while True:
        records: list[Any] = []
        offsets = {}
        while len(records) < MAX_MESSAGES:
            # Until the first commit a poll may hold the join, which the library drops if the poll ends first.
            wait = max(deadline - time.monotonic(), 0) if deadline else 10
            for source, arrived in consumer.poll(wait * 1000, MAX_MESSAGES - len(records)).items():
                records += arrived
                offsets[source] = OffsetAndMetadata(arrived[-1].offset + 1, "")
            if records and time.monotonic() >= deadline:
                break
            if not wait:
                deadline = time.monotonic() + job.commit_interval
        deadline = time.monotonic() + job.commit_interval
        producer.begin_transaction()
        for record in records:
            # Naming the partition spares the library's key hashing, which is written in Python.
            producer.send(topic, payload, record.key, partition=record.partition)
        producer.flush()
        producer.send_offsets_to_transaction(offsets, consumer.group_metadata())
        producer.commit_transaction()


if __name__ == "__main__":
    main(Job.from_arguments())
