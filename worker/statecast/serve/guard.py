"""What every request must pass: the name that it was sent to, its method and, for data, the token."""

import hmac
import ipaddress
import re

from fastapi.responses import JSONResponse
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from statecast.config.serve import ServeConfig
from statecast_models.core.errors import InputError

_HOST = re.compile(r"(?:\[([\w:.%]+)\]|([\w.-]+?)\.?)(?::\d*)?", re.ASCII)
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def refusal(status: int, text: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"error": text}, status, headers)


class Guard:
    def __init__(self, app: ASGIApp, config: ServeConfig) -> None:
        self._app, self._token = app, config.token
        self._names = {"localhost", config.host.lower(), *config.allowed_hosts}
        self._endings = tuple(name[1:] for name in config.allowed_hosts if name.startswith("*"))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        if not self._expects(host := headers.get("host", "")):
            return refusal(400, f"the Host {host[:300]!r} is not expected: add its name to serve.allowed_hosts")
        if scope["method"] not in ("GET", "HEAD"):
            return refusal(405, "nothing here can be changed: use GET", {"Allow": "GET"})
        if self._token and scope["path"].startswith(("/api/", "/metrics")):
            try:
                token = self._token.reveal()
            except InputError as error:
                return refusal(503, f"serve.token: {error}")
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), token.encode()):
                text = "send the value of serve.token in the header `Authorization: Bearer TOKEN`"
                return refusal(401, text, {"WWW-Authenticate": "Bearer"})
        return None

    def _expects(self, host: str) -> bool:
        """A hostile page reaches us under a name that it controls. An address is no such name, and probes use one."""
        if not (match := _HOST.fullmatch(host.lower())):
            return False
        name = match[1] or match[2]
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return name in self._names or name.endswith(self._endings)
        return True
