"""The HTTP routes."""

import time
from importlib.metadata import version
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.exceptions import HTTPException

from statecast.config import Config
from statecast.serve import page, shapes
from statecast.serve.answers import Answers
from statecast.serve.fleet import Fleet
from statecast.serve.gauges import Gauges
from statecast.serve.guard import Guard, refusal
from statecast.serve.listing import Order
from statecast.serve.parsing import Parser
from statecast.serve.reading import Follower

_Sensor = Annotated[str, Query(description="The sensor's exact name.")]
_Field = Annotated[str, Query(description="The field's exact name.")]
_Search = Annotated[str, Query(max_length=4096, description="Words in the sensor or the field, in any case.")]
_Offset = Annotated[int, Query(ge=0, le=10**9, description="How many to pass over.")]
_Limit = Annotated[int, Query(ge=1, le=500, description="How many to give at most.")]
_Ahead = Annotated[int, Query(ge=1, le=1 << 16, description="How many steps before each time its forecast was made.")]
_ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": shapes.Error, "description": "400: a bad parameter or Host. 401: no token. 404: no such thing."},
    503: {"model": shapes.Error, "description": "It is still loading."},
}
_DOWNLOAD = {"Content-Disposition": 'attachment; filename="history.csv"'}


def application(config: Config, fleet: Fleet, parser: Parser, follower: Follower) -> FastAPI:
    # The pages that show the OpenAPI document would load their scripts from the internet.
    app = FastAPI(
        title="Statecast", version=version("statecast"), docs_url=None, redoc_url=None, redirect_slashes=False
    )
    app.include_router(_api(Answers(config, fleet, parser, follower)))
    app.include_router(_operations(fleet, follower, patience=90 + 6 * config.kafka.patience))
    app.include_router(page.router)
    app.add_middleware(GZipMiddleware, minimum_size=8192, compresslevel=1)
    app.add_middleware(Guard, config.serve)
    if config.serve.token:
        document = app.openapi()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        unknown = f"there is no path {request.scope['path'][:200]!r}: /openapi.json lists those of the API"
        return refusal(error.status_code, unknown if error.detail == "Not Found" else error.detail)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        problems = [(one["loc"][-1], one["msg"].replace("Field required", "is required")) for one in error.errors()]
        return refusal(400, "; ".join(f"the parameter {name} {text.removeprefix('Input ')}" for name, text in problems))

    return app


def _json(content: object) -> Response:
    """orjson writes NaN as null."""
    return Response(orjson.dumps(content), media_type="application/json")


def _api(answers: Answers) -> APIRouter:
    api = APIRouter(prefix="/api/v1", responses=_ERRORS, generate_unique_id_function=lambda route: route.name)

    @api.get("/status", response_model=shapes.Status)
    def status() -> Response:
        """How the reading of Kafka goes, and counts of the fleet. It answers while loading too."""
        return _json(answers.status())

    @api.get("/series", response_model=shapes.SeriesPage)
    def series(
        search: _Search = "",
        sort: Annotated[Order, Query(description="`attention`: firing, then anomalous, then by name.")] = "attention",
        offset: _Offset = 0,
        limit: _Limit = 50,
    ) -> Response:
        """A page of the fleet."""
        return _json(answers.series(search, sort, offset, limit))

    @api.get("/forecast", response_model=shapes.LatestForecasts)
    def forecast(
        sensor: _Sensor, field: Annotated[str | None, Query(description="Unless set, all.")] = None
    ) -> Response:
        """The latest forecast of each of a sensor's fields, or of one."""
        return _json({"forecasts": list(map(orjson.Fragment, answers.forecasts(sensor, field)))})

    @api.get("/history", response_model=shapes.SeriesHistory)
    def history(sensor: _Sensor, field: _Field, ahead: _Ahead = 1) -> Response:
        """A series' past, what had been forecast for it, and its latest forecast."""
        return _json(answers.history(sensor, field, ahead))

    @api.get("/history.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
    def history_csv(sensor: _Sensor, field: _Field, ahead: _Ahead = 1) -> Response:
        """The same as a table."""
        # By the mark in front, Excel knows that it is UTF-8.
        return Response(answers.csv(sensor, field, ahead).encode("utf-8-sig"), 200, _DOWNLOAD, "text/csv")

    @api.get("/watches", response_model=shapes.WatchPage)
    def watches(
        watch: Annotated[str | None, Query(description="Only the watch of this name.")] = None,
        offset: _Offset = 0,
        limit: _Limit = 100,
    ) -> Response:
        """The watches, and a page of the series for which they fire, with the nearest limit first."""
        return _json(answers.watches(watch, offset, limit))

    return api


def _operations(fleet: Fleet, follower: Follower, patience: float) -> APIRouter:
    router, registry = APIRouter(include_in_schema=False), CollectorRegistry()
    registry.register(Gauges(fleet, follower))
    ProcessCollector(registry=registry)

    @router.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @router.api_route("/healthz", methods=["GET", "HEAD"])
    async def healthz() -> Response:
        if (silence := time.monotonic() - follower.beat) > patience:
            return PlainTextResponse(f"the reader has not turned for {silence:.0f} s\n", 503)
        return PlainTextResponse("ok\n")

    @router.api_route("/readyz", methods=["GET", "HEAD"])
    async def readyz() -> Response:
        """It stays ready when it is cut off from Kafka, because it still has something to show."""
        return PlainTextResponse("ok\n") if follower.is_ready else PlainTextResponse(f"{follower.delay}\n", 503)

    return router
