"""The fleet and its watches as pages: searched, sorted and summed up. The caller holds the fleet's lock."""

import math
from typing import Literal

import numpy as np

from statecast.serve.fleet import Fleet
from statecast.serve.parsing import Parser
from statecast.serve.shapes import SeriesPage, SeriesSummary, WatchPage, WatchState, WatchSummary
from statecast.serve.watching import Watching
from statecast_models.core.arrays import Floats, Ints
from statecast_models.core.clock import SECOND, format_time

Order = Literal["attention", "name", "anomaly", "age"]
ANOMALOUS = 4.0  # the score from which a series needs attention
_SPARK_READINGS, _SPARK_FORECASTS = 48, 24
_AFTER_LIMITS = 1e15  # sorts after any number of seconds to a limit


def time_text(seconds: float) -> str:
    return format_time(round(seconds * SECOND))


class Listing:
    def __init__(self, fleet: Fleet, parser: Parser) -> None:
        self._fleet, self._parser = fleet, parser
        self._changes, self._by_name, self._texts = -1, np.zeros(0, np.int64), list[str]()

    def series(self, search: str, order: Order, offset: int, limit: int, now: float) -> SeriesPage:
        rows = self._named()
        if words := set(search.casefold().split()):
            places: range | list[int] = range(len(rows))
            for word in words:
                places = [place for place in places if word in self._texts[place]]
            rows = rows[places]
        if order != "name":
            rows = rows[np.argsort(self._ranks(order, now)[rows], kind="stable")]
        shown = self.summaries(rows[offset : offset + limit].tolist(), now)
        return {"total": len(rows), "offset": offset, "limit": limit, "series": shown}

    def summaries(self, rows: list[int], now: float) -> list[SeriesSummary]:
        fleet, summaries = self._fleet, list[SeriesSummary]()
        columns = self._parser.again(list(map(fleet.history.latest, rows)))
        for place, row in enumerate(rows):
            fact, curves, heard = columns.facts[place], columns.curves(place), float(fleet.latest["heard"][row])
            points = fleet.history.points(row, _SPARK_READINGS)
            thinned = slice(None, None, math.ceil(fact["horizon"] / _SPARK_FORECASTS))
            low, high = curves.band[:, thinned].tolist()
            summary: SeriesSummary = {
                "sensor": fleet.series[row][0],
                "field": fleet.series[row][1],
                "origin": time_text(fact["origin"]),
                "step_seconds": float(fact["step"]),
                "reading": float(fact["reading"]),
                "held": bool(fact["held"]),
                "warm": bool(fact["warm"]),
                "anomaly": float(fact["anomaly"]),
                "heard": time_text(round(heard, 3)),
                "age_seconds": round(max(now - heard, 0), 3),
                "next": float(curves.values[0, 0]),
                "sparkline": {
                    "time": (points["time"] * 1000).round(3).tolist(),
                    "reading": points["reading"].tolist(),
                    "forecast": curves.values[0, thinned].tolist(),
                    "low": low,
                    "high": high,
                },
                "watches": [self._state(one, row, now) for one in fleet.watches if one.states["is_covered"][row]],
            }
            summaries.append(summary)
        return summaries

    def watches(self, chosen: list[Watching], offset: int, limit: int, now: float) -> WatchPage:
        by_name, latest = self._named(), self._fleet.latest
        firing = [by_name[one.firing(latest, now)[by_name]] for one in chosen]
        states = []
        if chosen:
            rows, which = np.concatenate(firing), np.repeat(np.arange(len(chosen)), list(map(len, firing)))
            left = np.concatenate([one.seconds_left(latest, now, own) for one, own in zip(chosen, firing, strict=True)])
            shown = np.argsort(left, kind="stable")[offset : offset + limit]
            states = [self._state(chosen[which[place]], int(rows[place]), now) for place in shown]
        summaries = list(map(_summary, chosen, map(len, firing)))
        return {
            "watches": summaries,
            "total": sum(map(len, firing)),
            "offset": offset,
            "limit": limit,
            "firing": states,
        }

    def _named(self) -> Ints:
        """The rows in the order of their names."""
        if self._changes != self._fleet.changes:
            rows = np.flatnonzero(self._fleet.latest["is_used"]).tolist()
            texts = {row: "\n".join(self._fleet.series[row]).casefold() for row in rows}
            rows.sort(key=texts.__getitem__)
            self._by_name, self._texts = np.array(rows, np.int64), [texts[row] for row in rows]
            self._changes = self._fleet.changes
        return self._by_name

    def _ranks(self, order: Order, now: float) -> Floats:
        """By row. The lowest comes first, and NaN last."""
        latest = self._fleet.latest
        if order != "attention":
            ranks: Floats = latest["heard"] if order == "age" else -latest["anomaly"]
            return ranks
        ranks = np.where(latest["anomaly"] >= ANOMALOUS, 2 * _AFTER_LIMITS, math.inf)
        for watching in self._fleet.watches:
            rows = np.flatnonzero(watching.firing(latest, now))
            ranks[rows] = np.fmin(np.minimum(ranks[rows], _AFTER_LIMITS), watching.seconds_left(latest, now, rows))
        return ranks

    def _state(self, watching: Watching, row: int, now: float) -> WatchState:
        latest, state = self._fleet.latest, watching.states[row]
        is_firing, left = bool(watching.firing(latest, now, row)), float(watching.seconds_left(latest, now, row))
        since, value = float(state["since"]), float(state["value"])
        if watching.kind == "silent":
            heard = float(latest["heard"][row])
            since, value = round(heard + watching.limit, 3), round(max(now - heard, 0), 3)
        return {
            "watch": watching.watch.name,
            "kind": watching.kind,
            "sensor": self._fleet.series[row][0],
            "field": self._fleet.series[row][1],
            "firing": is_firing,
            "since": time_text(since) if is_firing else None,
            "limit": watching.limit,
            "value": value,
            "crossed": not math.isnan(left) and bool(state["lead"] == 0),
            "crosses_at": None if math.isnan(left) else time_text(latest["origin"][row] + state["lead"]),
            "seconds_to_limit": round(left, 3),
        }


def _summary(watching: Watching, firing: int) -> WatchSummary:
    watch = watching.watch
    return {
        "name": watch.name,
        "kind": watching.kind,
        "sensors": list(watch.sensors),
        "fields": list(watch.fields),
        "limit": watching.limit,
        "within_seconds": watch.within.total_seconds() if watch.within else None,
        "quantile": watch.quantile,
        "series": int(watching.states["is_covered"].sum()),
        "firing": firing,
    }
