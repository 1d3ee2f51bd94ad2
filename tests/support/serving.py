"""`statecast serve` in a thread, and forecast messages to give it."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from statecast.serve.start import run_server
from statecast_models.core.clock import SECOND, format_time
from tests.support.pipeline import eventually
from tests.support.threads import Endpoints

NOW = time.time() // 60 * 60


def message(sensor="tank", step=0, median=(50.0,) * 4, band=1.0, **keys):
    """The forecast made `step` minutes after `NOW`. A key of None is left out."""
    origin, start = (format_time(round((NOW + 60 * at) * SECOND)) for at in (step, step + 1))
    edges = {"0.1": [value - band for value in median], "0.9": [value + band for value in median]} if band else None
    content = {"sensor": sensor, "field": "level", "origin": origin, "start": start, "step_seconds": 60, "model": "m"}
    content |= {"warm": True, "reading": 50.0, "held": None, "anomaly": None, "forecast": list(median)}
    content |= {"quantiles": edges} | keys
    return json.dumps({key: value for key, value in content.items() if value is not None}).encode()


class Api(Endpoints):
    def ask(self, route, **parameters):
        status, text = self.get(f"/api/v1/{route}?{urlencode(parameters)}")
        assert status == 200, text
        return json.loads(text)

    def count(self, name):
        return self.ask("status")[name]


class ThreadServer(Api):
    """With a pipeline's config, and these `watches` and keys of `serve`."""

    def __init__(self, config, watches=(), **serve):
        super().__init__()
        changes = {"serve": {"port": self.port} | serve, "watches": watches}
        self._stop, self._pool = threading.Event(), ThreadPoolExecutor(1)
        self._task = self._pool.submit(run_server, type(config)(**dict(config) | changes), self._stop)

    def wait(self, probe):
        """Like `eventually`, but gives up as soon as the server has failed."""
        return eventually(lambda: (self._task.done() and self._task.result()) or probe())

    def __enter__(self):
        try:
            self.wait(self.is_ready)
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._stop.set()
        self._pool.shutdown()
        self._task.result()
