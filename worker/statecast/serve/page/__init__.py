"""The web page: the files in `static`, and plotly.js from the installed plotly. They hold no data."""

import gzip
import hashlib
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response

_FILES = {path.name: path for path in Path(__file__).with_name("static").iterdir()} | {
    "plotly.min.js": Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
}
# Not left to `mimetypes`, which follows the machine's settings: a browser runs no module of another type.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # so a browser never mixes the files of two versions
    "Vary": "Accept-Encoding",
}

router = APIRouter(include_in_schema=False)


@router.api_route("/", methods=["GET", "HEAD"])
def index(request: Request) -> Response:
    return static("index.html", request)


@router.api_route("/static/{name}", methods=["GET", "HEAD"])
def static(name: str, request: Request) -> Response:
    if (path := _FILES.get(name)) is None or path.suffix not in _TYPES:
        raise HTTPException(404, "the page has no such file")
    tag, packed = _packed(path)
    headers, kind = _HEADERS | {"ETag": tag}, _TYPES[path.suffix]
    if request.headers.get("If-None-Match") == tag:
        return Response(status_code=304, headers=headers)
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        return Response(packed, headers=headers | {"Content-Encoding": "gzip"}, media_type=kind)
    return Response(path.read_bytes(), headers=headers, media_type=kind)


@cache
def _packed(path: Path) -> tuple[str, bytes]:
    """The file's ETag, and its content compressed."""
    content = path.read_bytes()
    return f'W/"{hashlib.sha256(content).hexdigest()[:20]}"', gzip.compress(content, 6)
