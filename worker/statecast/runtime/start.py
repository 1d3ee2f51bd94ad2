"""Starting a worker: the quick checks first, then the slow compilation, and only then the group."""

import gc
import logging
import sys
import threading
from contextlib import closing
from functools import partial

from statecast.config import Config
from statecast.kafka import connect
from statecast.kafka.client import DIRECT, ORDERED, Cluster, Member, Unavailable
from statecast.logs import Throttle
from statecast.monitoring.health import Health, Stall
from statecast.monitoring.http import serve
from statecast.monitoring.metrics import Metrics
from statecast.ordering.orderer import compile_kernels
from statecast.ordering.rules import Rules
from statecast.ordering.stage import Stage
from statecast.recovery.codec import StateCodec
from statecast.recovery.model import Models
from statecast.recovery.resume import OtherSide
from statecast.recovery.topics import Topics
from statecast.runtime.loop import Worker
from statecast.runtime.switch import Switch
from statecast_models.device.backends import Backend, open_backend
from statecast_models.device.backends.quiet import without_matplotlib
from statecast_models.serving.forecaster import Forecaster
from statecast_models.serving.pool import Pool
from statecast_models.serving.sharing import seats_for

logger = logging.getLogger(__name__)

_FIRST_ROWS = 65_536
_SWITCH_SECONDS = 0.001  # the longest that a commit's thread waits for the interpreter, at each of its many steps


def run_worker(config: Config, stop: threading.Event) -> None:
    models = Models.open(config)
    rules = Rules(config, models.of_entry)
    # Long enough for a few calls in a row to time out, which is how an outage looks.
    metrics, health = Metrics(), Health(patience=90 + 6 * config.kafka.patience)
    metrics.configure(config, models, models.of_entry, health)
    with (
        serve(config.metrics, metrics.registry, health) as address,
        closing(connect(config.kafka)) as cluster,
    ):
        logger.info("serving %s/metrics", address)
        topics = _await_topics(rules, cluster, health, stop, is_ordered=rules.is_on)
        if topics is None:
            return

        topics.require_room_for_states(max(StateCodec(model).size for model in models))
        health.set_not_ready("compiling the model")
        with without_matplotlib():
            backend = open_backend(config.model.device)
            pool = _pool_for(models, backend, min(_FIRST_ROWS, config.limits.max_series))
        for forecaster in pool.forecasters:
            forecaster.warm()
        if rules.is_on:
            compile_kernels(rules)
        gc.freeze()  # or each full collection would walk through all that was imported, and stall the loop
        sys.setswitchinterval(_SWITCH_SECONDS)
        metrics.watch(pool, backend)
        for place, model in enumerate(models):
            whose = f", for {', '.join(models.entries_of(place))}" if config.models else ""
            text = "model %s (%s) is ready on %s, %s%s"
            logger.info(text, model.fingerprint, model.spec.grid, backend.name, backend.device, whose)

        def new_worker(topics: Topics, member: Member, reads_ordered: bool, stage: Stage | None = None) -> Worker:
            return Worker(config, cluster, topics, models, pool, metrics, health, member, reads_ordered, stage)

        while not stop.is_set():
            member = cluster.member(topics.subscribed, ORDERED if rules.is_on else DIRECT)
            stage = Stage(rules, cluster, topics, metrics.ordering) if rules.is_on else None
            try:
                with closing(new_worker(topics, member, rules.is_on, stage)) as worker:
                    worker.run(stop)
                break
            except OtherSide:
                if both := _await_topics(rules, cluster, health, stop, is_ordered=True):
                    compile_kernels(rules)
                    Switch(rules, cluster, both, partial(new_worker, both), health, stop).run()
    logger.info("stopped")


def _pool_for(models: Models, backend: Backend, rows: int) -> Pool:
    """Several models begin with a part of the rows each, which leaves a shared engine room for some to grow."""
    own = rows if len(models) == 1 else rows // (2 * len(models)) + 1
    pairs = zip(models, seats_for(models, backend, rows), strict=True)
    return Pool([Forecaster(model, backend, own, seat=seat) for model, seat in pairs])


def _await_topics(
    rules: Rules, cluster: Cluster, health: Health, stop: threading.Event, *, is_ordered: bool
) -> Topics | None:
    """An input topic is its producers' to create, and they may start after the worker."""
    config, throttle = rules.config, Throttle(logger)
    kind: Stall
    while not stop.is_set():
        try:
            found = {name: cluster.topic(name) for name in (*config.input.topics, *rules.feeds)}
            if not (missing := [name for name, topic in found.items() if topic is None]):
                return Topics(config, cluster, [topic for topic in found.values() if topic], is_ordered=is_ordered)
            kind, reason = "no_input", f"waiting for the input topic {missing[0]}, which does not exist"
        except Unavailable as error:
            kind, reason = "outage", str(error)
        throttle.warning("input", "%s", reason)
        health.set_stalled({kind: reason})
        health.beat()
        stop.wait(0.5)
    return None
