"""The few routes of a schema registry that Confluent's client uses, on loopback, with outages to order."""

import base64
import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


class LocalRegistry:
    def __init__(self, login=None, tls=None):
        self.schemas = []  # their id is their place, from one
        self.subjects = {}
        self.requests = []
        self.login = login
        self.failure = None  # a status and a body to answer with, or "hang up"
        self.read_only = False
        self.contexts = {}  # by subject: the registry that stands for its context, with ids of its own
        self.denied = set()  # subjects
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.registry = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def add(self, schema, subject="any", **more):
        """Returns the bytes that go before a payload."""
        text = schema if isinstance(schema, str) and schema.startswith("{") else json.dumps(schema)
        return b"\0" + self._register(subject, {"schema": text, **more})["id"].to_bytes(4)

    def answer(self, method, path, body):
        if match := re.fullmatch(r"/schemas/(id|guid)s/([\w-]+)", path):
            found = [one for one in self.schemas if str(one[match[1]]) == match[2]]
            return (200, found[0]) if found else (404, {"error_code": 40403})
        match = re.fullmatch(r"/subjects/([^/]+)(/versions)?(?:/(\d+))?", path)
        if not match:
            return 404, {"error_code": 404}
        subject, versions = unquote(match[1]), self.subjects.get(unquote(match[1]), [])
        if method == "GET":
            found = versions[int(match[3]) - 1 : int(match[3])]
        elif match[2]:
            return (403, {"error_code": 40301}) if self.read_only else (200, self._register(subject, body))
        else:
            found = [one for one in versions if json.loads(one["schema"]) == json.loads(body["schema"])]
        return (200, found[0]) if found else (404, {"error_code": 40403 if versions else 40401})

    def _register(self, subject, body):
        versions, number = self.subjects.setdefault(subject, []), len(self.schemas) + 1
        entry = body | {"id": number, "guid": str(uuid.UUID(int=number)), "subject": subject}
        self.schemas.append(entry | {"version": len(versions) + 1})
        versions.append(self.schemas[-1])
        return self.schemas[-1]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry, path = self.server.registry, urlsplit(self.path).path
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        failure, given = registry.failure, self.headers["Authorization"]
        registry.requests.append(path)
        if failure == "hang up":
            return
        if registry.login and given != f"Basic {base64.b64encode(registry.login.encode()).decode()}":
            failure = 401, {"error_code": 401, "message": f"Not accepted: {given}"}
        (subject,) = parse_qs(urlsplit(self.path).query).get("subject", [None])
        if subject in registry.denied:
            failure = 403, {"error_code": 40301}
        status, answer = failure or registry.contexts.get(subject, registry).answer(self.command, path, body)
        content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *_):
        pass
