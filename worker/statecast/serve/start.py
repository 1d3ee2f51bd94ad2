"""Starting `serve`: one thread reads Kafka, and another answers requests."""

import gc
import logging
import socket
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait

import uvicorn

from statecast.config import Config
from statecast.config.serve import ServeConfig
from statecast.memory import keep_freed_buffers
from statecast.serve.app import application
from statecast.serve.fleet import Fleet
from statecast.serve.parsing import Parser
from statecast.serve.reading import Follower
from statecast_models.core.errors import InputError

logger = logging.getLogger(__name__)

_GRACE_SECONDS = 2  # for requests under way, and for a reader that waits on a silent broker


def run_server(config: Config, stop: threading.Event) -> None:
    """Until `stop` is set, or either thread fails."""
    fleet, parser = Fleet(config), Parser(config)
    follower = Follower(config, fleet, parser, stop)
    app = application(config, fleet, parser, follower)
    settings = uvicorn.Config(
        app, ws="none", lifespan="off", log_config=None, access_log=False, timeout_graceful_shutdown=_GRACE_SECONDS
    )
    server = uvicorn.Server(settings)
    keep_freed_buffers()
    gc.freeze()  # or each full collection would walk through all that was imported
    with _listener(config.serve) as listener:
        host, port = listener.getsockname()[:2]
        logger.info("serving on http://%s:%d", f"[{host}]" if ":" in host else host, port)
        tasks = [_in_thread(follower.run), _in_thread(lambda: server.run([listener]))]
        while not stop.is_set() and not wait(tasks, 0.2, FIRST_COMPLETED).done:
            pass
        stop.set()
        server.should_exit = True
        for task in wait(tasks, _GRACE_SECONDS + 1).done:
            task.result()
    logger.info("stopped")


def _listener(config: ServeConfig) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
        listener = socket.create_server((config.host, config.port), family=family)
    except (OSError, TypeError, UnicodeError) as error:
        cause = (getattr(error, "strerror", None) or "that is no address").partition(" (while")[0]
        raise InputError(f"cannot serve on {config.host}:{config.port}: {cause}; change serve.port or .host") from None
    # Connections inherit it. Without it, a response's body would wait 40 ms for the headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _in_thread(function: Callable[[], None]) -> Future[None]:
    """Not in an executor, whose threads would keep the process from ending."""
    task = Future[None]()

    def run() -> None:
        try:
            function()
            task.set_result(None)
        except BaseException as error:
            task.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return task
