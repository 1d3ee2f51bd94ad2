"""The workers and brokers of a run, and the faults that can be done to them."""

import itertools
import random
import re
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from statecast.kafka.client import Unavailable
from tests.support import poison
from tests.support.probes import late_commits, small_slices
from tests.support.processes import WorkerProcess

SESSION_SECONDS = 3
_AIM_SECONDS = 8
_NO_BROKER = re.compile("error: no Kafka broker answers|wait if it is starting")
_PROGRESS_SECONDS = 120
_PHASES = {
    "restoring": "mid-restore",
    "replaying": "mid-replay",
    "sweeping": "mid-sweep",
    "ahead": "a turn ahead of its commit",
    "committing": "mid-commit",
}


class Fleet:
    def __init__(self, pipeline, kafka, brokers, seed, clients, workers):
        self.landed = Counter()  # by what the victim was seen to be doing, not by what was aimed at
        self.running, self._workers = [], workers
        self.on_the_stage = 0  # kills and freezes of the worker that ran the ordering stage
        self._pipeline, self._kafka, self._brokers = pipeline, kafka, brokers
        self._random = random.Random(seed)
        self._names = (f"worker-{number}" for number in itertools.count())
        self._clients = itertools.cycle(clients)
        self._frozen = {}  # when to thaw each
        self._stopping = {}  # when each must have ended
        self._pool, self._broker_start = ThreadPoolExecutor(1), None
        for _ in range(workers):
            self._start()

    def kill(self, phase=None):
        victim = self._aim(phase) if phase else self._pick()
        self._kill(victim)
        self.on_the_stage += victim.probe.ordering
        places = [name for flag, name in _PHASES.items() if getattr(victim.probe, flag)]
        self.landed[f"SIGKILL {_PHASES[phase] if _PHASES.get(phase) in places else (places or ['elsewhere'])[0]}"] += 1

    def freeze(self):
        """Either in a transaction, or with one ready to begin, which only the group's generation can fence."""
        victim = self._aim("committing")
        if self._random.random() < 0.5:
            victim.freeze_before_commit()
            self._watch(lambda: victim.is_frozen, _AIM_SECONDS)
        victim.signal(signal.SIGSTOP)
        self.on_the_stage += victim.probe.ordering
        self._frozen[victim] = time.monotonic() + SESSION_SECONDS + self._random.uniform(2, 5)
        self.landed["SIGSTOP past the session timeout, then SIGCONT"] += 1

    def terminate(self):
        self._stop(self._pick())
        self._start()
        self.landed["SIGTERM and a replacement"] += 1

    def scale(self):
        """A worker joins or leaves, so that there is one more or fewer at most."""
        if len(self.running) < self._workers or (len(self.running) == self._workers and self._random.random() < 0.5):
            self._start()
            self.landed["a worker joins"] += 1
        else:
            self._stop(self._pick())
            self.landed["a worker leaves"] += 1

    def kill_broker(self):
        """Other faults go on while it is away."""
        self._await_brokers()
        node, away = self._random.randrange(self._brokers), self._random.uniform(1, 8)
        self._kafka.kill(node)
        self._broker_start = self._pool.submit(lambda: (time.sleep(away), self._kafka.start(node)))
        self.landed["a broker killed"] += 1
        if self._brokers == 1:
            self._await_brokers()

    def restart_brokers(self):
        self._await_brokers()
        self._kafka.kill()
        self._broker_start = self._pool.submit(self._kafka.start)
        self._await_brokers()
        self.landed["all brokers killed and restarted"] += 1

    def pause(self):
        """Often none, so that faults overlap. Otherwise until the group has shown that it still works."""
        if self._random.random() < 0.5:
            self.await_progress()

    def await_progress(self):
        """On every partition: a later fault would free one that is stuck, and so hide it."""
        ends = None

        def caught_up():
            nonlocal ends
            with suppress(Unavailable):
                ends = ends or self._pipeline.ends()
                return not self._pipeline.behind(ends)

        if not self._watch(caught_up, _PROGRESS_SECONDS, 0.1):
            workers = "\n\n".join(f"{worker.name}: {worker.describe()}" for worker in self.running)
            behind = self._pipeline.behind(ends)
            raise AssertionError(f"after {_PROGRESS_SECONDS} s, {behind} has not reached {ends}\n\n{workers}")

    def calm_down(self):
        self._await_brokers()
        self._watch(lambda: not self._frozen and not self._stopping, 300, 0.05)

    def close(self):
        for worker in self._pipeline.workers:
            worker.crash()
        self._pool.shutdown()

    def _start(self, name=None):
        name = name or next(self._names)
        kafka = {"instance_id": name, "client": next(self._clients)}
        worker = WorkerProcess(
            self._pipeline, small_slices, late_commits, poison.plant, kafka=kafka, metrics={"port": 0}
        )
        worker.name = name
        self.running.append(worker)

    def _kill(self, victim):
        """Half come back under their old name, as a StatefulSet's pod does, and fence their own transaction."""
        victim.crash()
        self.running.remove(victim)
        self._start(victim.name if self._random.random() < 0.5 else None)

    def _stop(self, victim):
        victim.terminate()
        self.running.remove(victim)
        self._stopping[victim] = time.monotonic() + 120

    def _awake(self):
        return [worker for worker in self.running if worker not in self._frozen and worker.probe.turning]

    def _pick(self):
        awake = self._watch(self._awake, 180, 0.05)
        assert awake, "no worker has started in 180 s"
        return self._random.choice(awake)

    def _aim(self, phase):
        """A worker that is in this phase, if one gets there in time."""
        for _ in range(3):
            if found := self._watch(lambda: [one for one in self._awake() if getattr(one.probe, phase)], _AIM_SECONDS):
                return found[0]
            if phase in ("restoring", "replaying") and all(one.probe.forecasts for one in self.running):
                self.kill()  # so that there is a partition to take
        return self._pick()

    def _await_brokers(self):
        if self._broker_start:
            self._watch(self._broker_start.done, 300, 0.05)
            self._broker_start.result(0)

    def _watch(self, probe, seconds, pause=0.005):
        deadline, next_tending = time.monotonic() + seconds, 0
        while True:
            if time.monotonic() > next_tending:
                self._tend()
                next_tending = time.monotonic() + 0.1
            if (value := probe()) or time.monotonic() > deadline:
                return value
            time.sleep(pause)

    def _tend(self):
        """Thaws what is due, and requires that no worker ends unless it was told to, nor stays when it was."""
        for worker, due in list(self._frozen.items()):
            if time.monotonic() > due:
                worker.thaw()
                del self._frozen[worker]
        for worker, due in list(self._stopping.items()):
            if worker.exit_code is not None or time.monotonic() > due:
                assert worker.exit_code == 0, f"after SIGTERM the exit code is {worker.exit_code}: see {worker.stderr}"
                del self._stopping[worker]
        for worker in list(self.running):
            if worker.exit_code == 1 and _NO_BROKER.search(worker.stderr.read_text()):
                self._kill(worker)  # it started during an outage, and said so
            worker.check()
