"""One run: a deck of faults dealt to a fleet, and then the verdict."""

import random
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from statecast.broker import LocalKafka
from statecast.recovery.topics import STATE_SETTINGS
from statecast_models.serving import folder
from tests.chaos.bad_records import PREFIX
from tests.chaos.feeder import Feeder
from tests.chaos.fleet import SESSION_SECONDS, Fleet
from tests.chaos.ordered import OrderedFeeder, OrderedPipeline, audit
from tests.conftest import CLIENTS, QUICK_BROKER
from tests.support.models import random_model
from tests.support.ordered import offline
from tests.support.pipeline import Pipeline
from tests.support.processes import Process, statecast_forecast
from tests.support.verdict import EXACT, Verdict, compare

# How many of each in a hundred faults.
FAULTS = {
    Fleet.kill: 6,
    partial(Fleet.kill, phase="restoring"): 12,
    partial(Fleet.kill, phase="replaying"): 12,
    partial(Fleet.kill, phase="sweeping"): 12,
    partial(Fleet.kill, phase="committing"): 6,
    partial(Fleet.kill, phase="ahead"): 4,
    Fleet.freeze: 16,
    Fleet.terminate: 12,
    Fleet.scale: 14,
    Fleet.kill_broker: 4,
    Fleet.restart_brokers: 2,
}
_COUNTS = "aborts", "fenced", "overlaps", "voided"  # of the probes, as a report has them


@dataclass
class Report:
    landed: Counter
    aborts: int
    fenced: int
    overlaps: int
    voided: int
    forecasts: int
    verdict: Verdict
    bad: list  # the partition, offset and reason of each such record
    dead_letters: list
    seconds: float
    on_the_stage: int
    audit: dict  # of the ordering stage, if it is on

    @property
    def passed(self):
        is_exact = self.verdict == EXACT and not any(self.audit.values())
        return self.forecasts > 0 and is_exact and self.dead_letters == self.bad

    def __str__(self):
        audit = ", ".join(f"{n} {name}" for name, n in self.audit.items())
        return "\n".join(
            [
                *(f"{count:6}  {fault}" for fault, count in sorted(self.landed.items())),
                f"{self.landed.total():6}  faults in {self.seconds / 60:.1f} minutes",
                f"{self.aborts} transactions aborted, {self.fenced} of them fenced by the group's generation",
                f"{self.overlaps} turns computed during a commit, {self.voided} of them voided by its abort",
                f"{len(self.dead_letters)} dead letters for {len(self.bad)} bad records: "
                + ", ".join(f"{n} {reason}" for reason, n in Counter(one[2] for one in self.bad).most_common()),
                f"{self.forecasts} forecasts: "
                + ", ".join(f"{n} {name}" for name, n in self.verdict._asdict().items()),
                *([f"{self.on_the_stage} kills and freezes hit the ordering stage: {audit}"] if audit else []),
                "PASSED" if self.passed else "FAILED",
            ]
        )


def deck(seed, count):
    """Every kind at least once, if there is room, and the rest by their shares."""
    by_share = sorted((turn / share, i) for i, share in enumerate(FAULTS.values()) for turn in range(count))
    faults = [list(FAULTS)[i] for _, i in by_share[:count]]
    random.Random(seed).shuffle(faults)
    return faults


def run(directory, seed, faults, brokers, clients, **kind):
    with LocalKafka(directory / "kafka", nodes=brokers, settings=QUICK_BROKER) as kafka:
        return run_on(kafka, brokers, directory, seed, deck(seed, faults), clients, **kind)


def run_on(kafka, brokers, directory, seed, faults, clients=CLIENTS, pretrained=False, ordered=False):
    began = time.monotonic()
    Process(directory, _save_model, directory / "model", seed).output()
    settings = {
        "model": {"path": None} if pretrained else {},
        "kafka": {"session_timeout": f"{SESSION_SECONDS}s", "transaction_timeout": "5s"},
        "output": {"commit_interval": "300ms"},
        "checkpoint": {"interval": "6s"},
        "limits": {"max_output_bytes": 4 << 20},
    }
    pipeline = (OrderedPipeline if ordered else Pipeline)(kafka.bootstrap_servers, directory, 6, **settings)
    with closing(pipeline):
        # Short segments, so that the log cleaner works on the states all the while.
        compacting = STATE_SETTINGS | {"segment.ms": "10000", "min.cleanable.dirty.ratio": "0.1"}
        pipeline.create_input(compacting if ordered else None)
        pipeline.cluster.create_topic(pipeline.config.state_topic, pipeline.partitions, compacting)
        with closing(Fleet(pipeline, kafka, brokers, seed, clients, 2 if ordered else 3)) as fleet:
            feeder = (OrderedFeeder if ordered else Feeder)(pipeline, seed)
            try:
                fleet.await_progress()
                for done, fault in enumerate(faults, 1):
                    fault(fleet)
                    fleet.pause()
                    if done % 10 == 0:
                        print(f"{done} of {len(faults)} faults after {time.monotonic() - began:.0f} s", flush=True)
                fleet.calm_down()
            finally:
                feeder.finish()
            for _ in range(3 if ordered else 1):  # the sources, what then falls due, and its forecasts
                fleet.await_progress()
                time.sleep(3 * ordered)
        return _report(pipeline, fleet, began, ordered)


def _save_model(path, seed):
    folder.save(random_model(seed), path)


def _report(pipeline, fleet, began, ordered):
    published = pipeline.published()
    bad = [
        (batch.source.partition, offset, key.removeprefix(PREFIX).decode())
        for batch in pipeline.batches(pipeline.input)
        for offset, key in zip(batch.offsets, batch.keys, strict=True)
        if key and key.startswith(PREFIX)
    ]
    return Report(
        fleet.landed,
        *(sum(getattr(worker.probe, name) for worker in pipeline.workers) for name in _COUNTS),
        len(published),
        compare(published, offline(pipeline) if ordered else statecast_forecast(pipeline)),
        sorted(bad),
        [(int(told["partition"]), int(told["offset"]), told["reason"]) for _, _, told in pipeline.dead_letters()],
        time.monotonic() - began,
        fleet.on_the_stage,
        audit(pipeline, published) if ordered else {},
    )
