"""What each request of the API is answered with."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from itertools import islice
from typing import cast

import orjson
from starlette.exceptions import HTTPException

from statecast.config import Config
from statecast.serve import shapes
from statecast.serve.fleet import Fleet
from statecast.serve.hindsight import Hindsight, inputs_of
from statecast.serve.listing import ANOMALOUS, Listing, Order, time_text
from statecast.serve.parsing import Parser
from statecast.serve.reading import Follower


class Answers:
    def __init__(self, config: Config, fleet: Fleet, parser: Parser, follower: Follower) -> None:
        self._topic, self._version = config.output.topic, version("statecast")
        self._fleet, self._parser, self._follower, self._listing = fleet, parser, follower, Listing(fleet, parser)

    def status(self) -> shapes.Status:
        fleet, follower, now = self._fleet, self._follower, time.time()
        with fleet.lock:
            latest, is_ready, problem = fleet.latest, follower.is_ready, follower.problem
            return {
                "state": "ready" if is_ready else "loading",
                "progress": 1.0 if is_ready else round(follower.progress, 3),
                "connected": problem is None,
                "problem": problem,
                "topic": self._topic,
                "topic_exists": follower.has_topic,
                "series": len(fleet),
                "warming": len(fleet) - int(latest["warm"].sum()),
                "anomalous": int((latest["anomaly"] >= ANOMALOUS).sum()),
                "firing": sum(int(one.firing(latest, now).sum()) for one in fleet.watches if is_ready),
                "watches": len(fleet.watches),
                "lag": follower.lag,
                "passed_over": fleet.passed_over.total(),
                "now": time_text(round(now, 3)),
                "version": self._version,
            }

    def series(self, search: str, order: Order, offset: int, limit: int) -> shapes.SeriesPage:
        with self._loaded() as now:
            return self._listing.series(search, order, offset, limit, now)

    def watches(self, name: str | None, offset: int, limit: int) -> shapes.WatchPage:
        chosen = [one for one in self._fleet.watches if name in (None, one.watch.name)]
        if name is not None and not chosen:
            names = _some(one.watch.name for one in self._fleet.watches) or "none"
            raise HTTPException(404, f"there is no watch {_some([name])}: the config has {names}")
        with self._loaded() as now:
            return self._listing.watches(chosen, offset, limit, now)

    def forecasts(self, sensor: str, field: str | None) -> list[str]:
        with self._loaded():
            rows = self._fields(sensor) if field is None else {field: self._row(sensor, field)}
            messages = [self._fleet.history.latest(rows[name]) for name in sorted(rows)]
        return list(map(self._parser.as_json, messages))

    def history(self, sensor: str, field: str, ahead: int) -> shapes.SeriesHistory:
        with self._loaded() as now:
            row = self._row(sensor, field)
            past, (summary,) = self._hindsight(row, ahead), self._listing.summaries([row], now)
            fields = sorted(self._fields(sensor))
        latest = self._parser.as_json(past.kept.messages[-1])
        return {
            "sensor": sensor,
            "field": field,
            "series": summary,
            "fields": fields,
            "latest": cast(shapes.Message, orjson.Fragment(latest)),
            "time": (past.points["time"] * 1000).round(3).tolist(),
            "reading": past.points["reading"].tolist(),
            "anomaly": past.anomaly.tolist(),
            "held": past.points["held"].tolist(),
            "earlier": past.earlier(),
            "inputs": inputs_of(latest),
        }

    def csv(self, sensor: str, field: str, ahead: int) -> str:
        with self._loaded():
            past = self._hindsight(self._row(sensor, field), ahead)
        return past.csv(sensor, field)

    @contextmanager
    def _loaded(self) -> Iterator[float]:
        """Locks the fleet, and yields the time."""
        if not self._follower.is_ready:
            raise HTTPException(503, f"{self._follower.delay}; ask again when /readyz says ok")
        with self._fleet.lock:
            yield time.time()

    def _hindsight(self, row: int, ahead: int) -> Hindsight:
        history = self._fleet.history
        messages = history.messages(row) if ahead > 1 else [history.latest(row)]
        return Hindsight(history.points(row), self._parser.again(messages), ahead)

    def _fields(self, sensor: str) -> dict[str, int]:
        if (fields := self._fleet.fields.get(sensor)) is None:
            raise HTTPException(404, f"there is no forecast of the sensor {_some([sensor])}: /api/v1/series lists all")
        return fields

    def _row(self, sensor: str, field: str) -> int:
        if field not in (fields := self._fields(sensor)):
            raise HTTPException(
                404, f"the sensor {_some([sensor])} has no field {_some([field])}, only {_some(fields)}"
            )
        return fields[field]


def _some(names: Iterable[str]) -> str:
    shown = [repr(name if len(name) <= 100 else f"{name[:100]}…") for name in islice(names, 21)]
    return ", ".join(shown[:20]) + " and more" * (len(shown) > 20)
