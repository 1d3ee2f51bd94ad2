"""What a worker process is doing, in memory that its parent shares and can still read after a SIGKILL."""

import ctypes
import faulthandler
import os
import signal
import sys

from statecast.kafka.client import Aborted
from statecast.runtime import restore, sweep
from statecast.runtime.loop import Worker
from statecast.runtime.partition import Live, Loading, Replaying


class Probe(ctypes.Structure):
    _fields_ = (
        ("turning", ctypes.c_bool),  # its loop has begun
        ("restoring", ctypes.c_bool),  # some of a partition's states are loaded, and others are not
        ("replaying", ctypes.c_bool),  # some of a partition's messages are replayed, and others are not
        ("sweeping", ctypes.c_bool),  # some of a sweep is committed, and the rest is not
        ("committing", ctypes.c_bool),  # a transaction with forecasts is under way
        ("ordering", ctypes.c_bool),  # it holds the ordering stage
        ("freeze_wanted", ctypes.c_bool),
        ("forecasts", ctypes.c_int64),
        ("aborts", ctypes.c_int64),
        ("fenced", ctypes.c_int64),  # aborts for a stale generation
    )


def attach(probe):
    step, commit = restore.Restorer.step, Worker._commit

    def note_restores(restorer):
        held = restorer._partitions.in_memory
        probe.restoring = any(one.remaining and len(restorer._index.rows(one.source)) for one in held(Loading))
        probe.replaying = any(one.remaining and one.replayed for one in held(Replaying))

    def watched_step(restorer, timeout):
        step(restorer, timeout)
        note_restores(restorer)

    def watched_commit(worker, live, transaction):
        if not probe.turning:
            signal.signal(signal.SIGUSR1, lambda *_: _describe(worker))
            faulthandler.register(signal.SIGUSR1, chain=True)
        probe.turning, probe.ordering = True, bool(worker._held_stage)
        note_restores(worker._restorer)
        if probe.freeze_wanted and transaction.counts.forecasts:
            os.kill(os.getpid(), signal.SIGSTOP)
        probe.committing = transaction.counts.forecasts > 0
        try:
            commit(worker, live, transaction)
        except Aborted as error:
            probe.aborts += 1
            probe.fenced += "new generation" in str(error)
            raise
        finally:
            probe.committing = False
            sweeps = [partition.sweep for partition in worker._partitions.that_are(Live) if partition.sweep]
            probe.sweeping = any(len(one.rows) < one.total for one in sweeps)
        probe.forecasts += transaction.counts.forecasts

    restore.Restorer.step, Worker._commit = watched_step, watched_commit


def _describe(worker):
    facts = worker._health.not_ready, worker._ownership.assignment, worker._partitions
    print(*facts, worker._intake._reader._cursors, sep="\n", file=sys.stderr, flush=True)


def small_slices():
    """Restores, replays and sweeps of a few series then take many turns, as those of a million do."""
    restore._POLL_MESSAGES = 12
    sweep._SLICE_BYTES = 12_000
