"""Keeping the allocator and the cycle collector out of a turn's way."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

_KEPT_BYTES = 30 << 20


def keep_freed_buffers() -> None:
    """glibc returns a freed block to the system unless it has freed a larger one before, of up to 32 MiB.

    Each turn would then fault its buffers in again, for about a tenth of the worker's CPU.
    """
    np.empty(_KEPT_BYTES, np.uint8)


@contextmanager
def without_collections() -> Iterator[None]:
    """For work that makes a tuple for each reading, which the collector would walk in vain."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
