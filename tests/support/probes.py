"""What a worker process is doing, in memory that its parent shares and can still read after a SIGKILL."""

import ctypes
import faulthandler
import os
import random
import signal
import sys
import time

from statecast.kafka.client import Aborted
from statecast.kafka.producing import BaseTransactor
from statecast.runtime import restore, sweep
from statecast.runtime.commit import Committer
from statecast.runtime.loop import Worker
from statecast.runtime.partition import Live, Loading, Replaying


class Probe(ctypes.Structure):
    _fields_ = (
        ("turning", ctypes.c_bool),  # its loop has begun
        ("restoring", ctypes.c_bool),  # some of a partition's states are loaded, and others are not
        ("replaying", ctypes.c_bool),  # some of a partition's messages are replayed, and others are not
        ("sweeping", ctypes.c_bool),  # some of a sweep is committed, and the rest is not
        ("committing", ctypes.c_bool),  # a transaction with forecasts is under way
        ("ahead", ctypes.c_bool),  # it has computed forecasts that wait for the commit before theirs
        ("ordering", ctypes.c_bool),  # it holds the ordering stage
        ("freeze_wanted", ctypes.c_bool),
        ("forecasts", ctypes.c_int64),
        ("aborts", ctypes.c_int64),
        ("fenced", ctypes.c_int64),  # aborts for a stale generation
        ("overlaps", ctypes.c_int64),  # turns that were ahead
        ("voided", ctypes.c_int64),  # those of them that an abort took with it
    )


def attach(probe):
    step, commit, send, settle = restore.Restorer.step, Worker._commit, Committer._send, Committer.settle
    sweep_slice = Worker._sweep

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
        commit(worker, live, transaction)

    def watched_sweep(worker, live, now, transaction):
        sweep_slice(worker, live, now, transaction)
        probe.ahead = worker._committer.is_under_way and transaction.counts.forecasts > 0
        probe.overlaps += probe.ahead

    def watched_send(committer, transaction, *arguments):
        probe.committing = transaction.counts.forecasts > 0
        try:
            seconds = send(committer, transaction, *arguments)
        finally:
            probe.committing = False
        probe.forecasts += transaction.counts.forecasts
        return seconds

    def watched_settle(committer):
        try:
            settle(committer)
        except Aborted as error:
            probe.fenced += "new generation" in str(error)
            probe.voided += probe.ahead
            probe.aborts += 1
            raise
        finally:
            sweeps = [partition.sweep for partition in committer._partitions.that_are(Live) if partition.sweep]
            probe.ahead, probe.sweeping = False, any(len(one.rows) < one.total for one in sweeps)

    restore.Restorer.step, Worker._commit, Worker._sweep = watched_step, watched_commit, watched_sweep
    Committer._send, Committer.settle = watched_send, watched_settle


def _describe(worker):
    facts = worker._health.not_ready, worker._ownership.assignment, worker._partitions
    print(*facts, worker._intake._reader._cursors, sep="\n", file=sys.stderr, flush=True)


def small_slices():
    """Restores, replays and sweeps of a few series then take many turns, as those of a million do."""
    restore._POLL_MESSAGES = 12
    sweep._SLICE_BYTES = 12_000


def late_commits():
    """Some take longer than the commit interval, so that the next turn is computed meanwhile."""
    commit, chance = BaseTransactor.commit, random.Random()

    def late(*arguments):
        before, after = chance.choices([(0, 0), (0.7, 0), (0, 0.7)], [6, 1, 1])[0]
        time.sleep(before)
        commit(*arguments)
        time.sleep(after)

    BaseTransactor.commit = late
