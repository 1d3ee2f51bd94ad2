"""The least that exactly-once costs: each library's public API, a forecast's worth of bytes out for each reading."""

MAX_MESSAGES = 16_384  # in a transaction, as in the worker
