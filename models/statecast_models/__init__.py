"""Forecasting, with no knowledge of Kafka or Prometheus. Internal: the public API is `statecast`."""
