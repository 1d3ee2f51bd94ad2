"""The board as a screen for a terminal, and as plain lines for anything else."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Group
from rich.table import Table
from rich.text import Text

from statecast.demo.board import Board, Track
from statecast.formats.output.message import ForecastMessage
from statecast.logs import printable
from statecast.operations.tail import shown, sparkline
from statecast_models.core.readings import Series

_READING, _FORECAST = "cyan", "yellow"
_FRAME_LINES = 8  # above and below the rows, and one for the cursor
_PAGE_SECONDS = 5
_GAP = 2
_LONGEST_FIGURE = 12


@dataclass(frozen=True)
class Caption:
    title: str
    pace: str
    broker: str
    metrics: str
    page: str


class _Figures(NamedTuple):
    last: str
    next: str
    band: str


def plain_line(track: Track, message: ForecastMessage) -> str:
    figures = _figures(track)
    return printable(
        f"{message.origin}  {message.sensor}  {message.field}  last {figures.last}  next {figures.next}"
        f" ({figures.band})" + ("" if message.warm else "  (warming up)")
    )


def screen(board: Board, caption: Caption, status: str, size: tuple[int, int], elapsed: float) -> Group:
    """Fits `size`, which is columns and lines. Series that do not fit take turns, as `elapsed` seconds go by."""
    width, height = size
    tracks, room = list(board.tracks.items()), max(height - _FRAME_LINES, 1)
    pages = max(math.ceil(len(tracks) / room), 1)
    per_page = math.ceil(len(tracks) / pages)
    first = int(elapsed / _PAGE_SECONDS) % pages * per_page
    page = tracks[first : first + per_page]
    # Sparklines on neighbouring lines run into each other, so they are spaced out where there is room.
    table = _table(page, width, spaced=2 * len(tracks) - 1 <= room)
    series = f"{first + 1}-{first + len(page)} of {len(tracks):,}" if pages > 1 else len(tracks)
    counts = f"{board.readings:,} readings sent · {board.forecasts:,} forecasts committed · {series} series"
    return Group(
        _line(("Statecast", "bold"), (f" · {printable(caption.title)} · {caption.pace} · {board.origin}", "")),
        _line(("Open ", ""), (caption.page, "bold underline"), (" for charts and watches", "")),
        table,
        *[_line()] * (per_page - len(page) + 1),
        _line((counts, "")),
        _line(("Kafka ", "dim"), (caption.broker, ""), ("   metrics ", "dim"), (caption.metrics, "")),
        _line((status, "dim")),
    )


def _line(*parts: tuple[str, str]) -> Text:
    return Text.assemble(*parts, no_wrap=True, overflow="ellipsis")


def _table(page: list[tuple[Series, Track]], width: int, *, spaced: bool) -> Table:
    figures = [_figures(track) for _, track in page]
    titles = _Figures("last", "next", "80% band")
    # The least widths keep the columns still as the figures change.
    widths = [max(least, *map(len, column)) for least, *column in zip((5, 5, 14), titles, *figures, strict=True)]
    rest = width - sum(widths) - _GAP * (len(widths) + 1)
    names = [(printable(series.sensor), printable(series.field)) for series, _ in page]
    name_width = max(min(max((cell_len(" ".join(name)) for name in names), default=0), rest * 9 // 20), 6)
    course_width = max(rest - name_width, 2)
    horizon = max((len(track.message.forecast) for _, track in page if track.message), default=0)
    ahead = min(horizon, course_width * 2 // 5)
    behind = min(course_width - ahead, max((track.recent.maxlen or 0 for _, track in page), default=0))

    table = Table(box=None, padding=(0, _GAP, 0, 0), pad_edge=False, header_style="dim")
    table.add_column("series", width=name_width, no_wrap=True)
    legend = _line(("readings ".rjust(behind), _READING), ("forecast", _FORECAST))
    table.add_column(legend, width=behind + ahead, no_wrap=True)
    for title, style, column_width in zip(titles, (_READING, _FORECAST, "dim"), widths, strict=True):
        table.add_column(title, style=style, width=column_width, justify="right", no_wrap=True)
    for name, (_, track), cells in zip(names, page, figures, strict=True):
        if spaced and table.row_count:
            table.add_row()
        table.add_row(_name(*name, name_width), _course(track, behind, ahead), *cells)
    return table


def _name(sensor: str, field: str, width: int) -> Text:
    """Both parts are shortened, or the fields of a long-named sensor would all look alike."""
    field = _shortened(field, max(width - 1 - cell_len(sensor), width // 3))
    return _line((_shortened(sensor, width - 1 - cell_len(field)), "bold"), (f" {field}", ""))


def _shortened(name: str, width: int) -> str:
    """In the middle, because names that begin alike tend to end in a number."""
    if cell_len(name) <= width:
        return name
    for kept in range(min(width, len(name)) - 1, 0, -1):
        short = f"{name[: kept // 2]}…{name[kept // 2 - kept :]}"
        if cell_len(short) <= width:
            return short
    return "…"


def _course(track: Track, behind: int, ahead: int) -> Text:
    """The readings and then the forecast, on one scale."""
    past = list(track.recent)[-behind:]
    future = track.message.forecast[:ahead] if track.message else []
    values = [*past, *future]
    bars = sparkline(values, width=len(values)) if values else ""
    return _line((bars[: len(past)].rjust(behind), _READING), (bars[len(past) :], _FORECAST))


def _figures(track: Track) -> _Figures:
    if not (message := track.message):
        return _Figures("", "", "waiting")
    low, high = (message.quantiles[pick(message.quantiles)][0] for pick in (min, max))
    values = [message.forecast[0], low, high, *track.recent]  # the recent range sets the number of decimals
    texts = [
        text if len(text) <= _LONGEST_FIGURE else f"{value:.4g}"
        for text, value in zip(shown(values), values, strict=True)
    ]
    return _Figures(texts[-1] if track.recent else "", texts[0], f"{texts[1]} to {texts[2]}")
