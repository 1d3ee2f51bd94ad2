"""The HTTP server that shows the metrics, liveness and readiness."""

import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler

from prometheus_client import CollectorRegistry, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from statecast.config import MetricsConfig
from statecast.monitoring.health import Health
from statecast_models.core.errors import InputError


class _QuietHandler(WSGIRequestHandler):
    timeout = 30  # or a client that sends nothing would hold a thread for ever

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


class _Server(ThreadingWSGIServer):
    def __init__(self, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _QuietHandler)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that hangs up is no reason for a traceback in the log."""


@contextmanager
def serve(config: MetricsConfig, registry: CollectorRegistry, health: Health) -> Iterator[str]:
    """Serves /metrics, /healthz and /readyz. Yields the address."""
    metrics = make_wsgi_app(registry)

    def application(environment: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        path = environment["PATH_INFO"]
        if path == "/metrics":
            return metrics(environment, start_response)  # type: ignore[no-any-return]
        if path in ("/healthz", "/readyz"):
            problem = health.not_alive or (health.not_ready if path == "/readyz" else None)
            status, text = ("503 Service Unavailable", problem) if problem else ("200 OK", "ok")
        else:
            status, text = "404 Not Found", "try /metrics, /healthz or /readyz"
        start_response(status, [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{text}\n".encode()]

    try:
        server = _Server(config.host, config.port)
    except OSError as error:
        raise InputError(
            f"cannot serve metrics on {config.host}:{config.port}: {error.strerror}; change metrics.port or .host"
        ) from None
    server.set_app(application)
    threading.Thread(target=server.serve_forever, name="metrics", daemon=True).start()
    try:
        yield f"http://{f'[{config.host}]' if ':' in config.host else config.host}:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()
