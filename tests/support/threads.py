"""The real worker in a thread, with a forecaster that is compiled once and then lent out again."""

import json
import threading
import urllib.error
import urllib.request
from collections import defaultdict
from contextlib import contextmanager

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from statecast.broker.ports import free_port
from statecast.formats.output.json import JsonEncoder, series_prefix
from statecast.monitoring.health import Health
from statecast.runtime import start
from statecast_models.core.readings import Series
from statecast_models.device.backends import open_backend
from statecast_models.device.batching import Shape
from statecast_models.serving.forecaster import Forecaster

_ROWS = 4096
_idle = defaultdict(list)


def borrow(model):
    """Its rows hold whatever the last borrower left there, as a long-lived worker's would."""
    try:
        return _idle[model.fingerprint].pop()
    except IndexError:
        return Forecaster(model, open_backend("cpu"), _ROWS, (Shape(16, 4),))


def give_back(forecaster):
    forecaster.release(np.setdiff1d(np.arange(1, forecaster.capacity), forecaster._free))
    forecaster.engine.observer, forecaster.resets = None, 0
    _idle[forecaster.model.fingerprint].append(forecaster)


@contextmanager
def borrowed(model):
    forecaster = borrow(model)
    try:
        yield forecaster
    finally:
        give_back(forecaster)


class Undisturbed:
    """What the forecaster makes of messages with no worker, Kafka or checkpoint in between."""

    def __init__(self, model):
        self.model = model
        self.states = {}

    def forecast(self, messages):
        """Goes on from `states`, and leaves the new ones there."""
        readings = [
            (Series(one.sensor, field), one.time, value) for one in messages for field, value in one.values.items()
        ]
        series, times, values = zip(*readings, strict=True)
        with borrowed(self.model) as forecaster:
            rows = {
                one: forecaster.restore([one], self.states[one])
                if one in self.states
                else forecaster.create([one], np.zeros(1, np.int64))
                for one in dict.fromkeys(series)
            }
            placed, _ = forecaster.place(
                np.concatenate([rows[one] for one in series]), np.array(times), np.array(values)
            )
            encode = JsonEncoder(self.model).encode
            made = [
                json.loads(message)
                for forecasts in forecaster.advance(placed)
                for message in encode([series_prefix(series[i]) for i in forecasts.source], forecasts)
            ]
            self.states |= {one: forecaster.export(row) for one, row in rows.items()}
        return made


class Endpoints:
    """A worker's HTTP server."""

    def __init__(self):
        self.port = free_port()

    def get(self, path):
        """The status and the text; status 0 while nothing listens."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(f"http://127.0.0.1:{self.port}{path}", timeout=60) as response:
                return response.status, response.read().decode().strip()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read().decode().strip()
        except OSError:
            return 0, ""

    def is_ready(self):
        return self.get("/readyz")[0] == 200

    def metrics(self):
        return list(text_string_to_metric_families(self.get("/metrics")[1]))

    def metric(self, name, **labels):
        """The sum of the samples with these labels. `name` is without the `statecast_` in front."""
        samples = [one for family in self.metrics() for one in family.samples if one.name == f"statecast_{name}"]
        return sum(one.value for one in samples if labels.items() <= one.labels.items())


class _Crash(BaseException):
    pass


class _Stop(threading.Event):
    crashing = False

    def is_set(self):
        if self.crashing:
            raise _Crash
        return super().is_set()


class ThreadWorker(Endpoints, threading.Thread):
    """Needs `service.Forecaster` replaced by `lend`, and `service.Health` by `new_health`."""

    def __init__(self, pipeline, **settings):
        Endpoints.__init__(self)
        threading.Thread.__init__(self, daemon=True)
        self.config = pipeline.config_with(metrics={"port": self.port} | settings.pop("metrics", {}), **settings)
        self.health = self.error = None
        self.borrowed, self._ending = [], _Stop()
        pipeline.workers.append(self)
        self.start()

    @staticmethod
    def lend(model, backend, _, seat):
        if seat:
            return Forecaster(model, backend, 2, seat=seat)
        worker = threading.current_thread()
        worker.borrowed.append(borrow(model))
        return worker.borrowed[-1]

    @staticmethod
    def new_health(patience):
        worker = threading.current_thread()
        worker.health = Health(patience)
        return worker.health

    def run(self):
        try:
            start.run_worker(self.config, self._ending)
        except _Crash:
            pass
        except Exception as error:
            self.error = error
        finally:
            for forecaster in self.borrowed:
                give_back(forecaster)

    def check(self):
        if self.error:
            raise self.error

    def stop(self):
        """As SIGTERM does."""
        self._ending.set()
        self._await_end()
        self.check()

    def crash(self):
        """Ends between two transactions, with no last sweep."""
        self._ending.crashing = True
        self._await_end()
        self.check()

    def failure(self):
        """Waits for the error that ends the worker."""
        self._await_end()
        error, self.error = self.error, None
        return error

    def _await_end(self):
        self.join(90)
        assert not self.is_alive(), "the worker hangs"
