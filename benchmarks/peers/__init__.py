"""Statecast beside Quix Streams and bare relays, on a real broker with exactly-once: `python -m benchmarks.peers`."""
