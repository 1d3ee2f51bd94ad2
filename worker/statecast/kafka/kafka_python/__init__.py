"""The client interface on kafka-python.

This package reaches below the library's public classes, which can block for ever and hide errors. That is
why the library's version is pinned. `docs/kafka-client.md` lists each fault and its guard.
"""
