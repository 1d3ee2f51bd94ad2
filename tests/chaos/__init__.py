"""A seeded fault harness: real worker processes and Apache Kafka, compared with `statecast forecast`."""
