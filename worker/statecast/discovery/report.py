"""A plan, for a person at a terminal."""

import shutil
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from statecast.discovery import Plan
from statecast.discovery.choices import listing, short
from statecast.discovery.entries import treatment_of
from statecast.discovery.order import duration
from statecast.discovery.words import family
from statecast.logs import printable
from statecast_models.core.clock import SECOND, format_time
from statecast_models.core.readings import Series

_MARGIN, _ROWS, _READINGS, _HORIZON = 10, 16, 6, 24
_HEADINGS = "Format", "Readings", "Sensor", "Field", "Time", "Fields", "Counters", "Left out", "Keys", "Order"


def print_report(plan: Plan) -> None:
    console = Console(soft_wrap=True, highlight=False)
    partitions = f"{plan.topic.partitions} partition{'s' * (plan.topic.partitions > 1)}"
    share = f"all {plan.sampled:,}" if plan.is_whole else f"the latest {plan.sampled:,} of about {plan.offsets:,}"
    console.print(Text(f"Read {share} messages of {plan.topic.name}, on {partitions}.\n", "bold"))
    facts = plan.remarks.facts | _field_facts(plan)
    for heading in _HEADINGS:
        if heading in facts:
            _paragraph(console, heading, "bold", facts[heading])
    _table(console, [("Sensors", "Fields", "Reports", "Forecast"), *_groups(plan)])
    _table(console, [("Latest reading of", "Field", "Time", "Value"), *_latest(plan)])
    if plan.remarks.notes or plan.remarks.warnings:
        console.print()
    for note in plan.remarks.notes:
        _paragraph(console, "Note", "cyan", note)
    for warning in plan.remarks.warnings:
        _paragraph(console, "Warning", "bold yellow", warning)


def _field_facts(plan: Plan) -> dict[str, str]:
    fields = dict.fromkeys(track.series.field for track in plan.tracks)
    sensors = len({track.series.sensor for track in plan.tracks})
    facts = {"Fields": f"{listing(fields, 8)}: {len(plan.tracks):,} series of {sensors:,} sensor{'s' * (sensors > 1)}"}
    if plan.counters:
        levels = {track.series.field for track in plan.tracks if track.series not in plan.counters}
        names = [f"{field} of {sensor}" if field in levels else field for sensor, field in sorted(plan.counters)]
        facts["Counters"] = (
            f"{listing(dict.fromkeys(names), 8)}: forecast as a rate per second. --counters names others"
        )
    if left_out := [f"{short(name)} ({why})" for name, why in plan.remarks.left_out.items()]:
        more = f" and {len(left_out) - 12:,} more" * (len(left_out) > 12)
        facts["Left out"] = f"{', '.join(left_out[:12])}{more}. --keep NAME forecasts a number all the same"
    return facts


def _groups(plan: Plan) -> Iterator[tuple[str, ...]]:
    """A row for the sensors that are named alike and report alike, or for all that report alike if that is too many."""
    for name_of in (family, lambda _: ""):
        groups: defaultdict[tuple[int, str, str, str], list[Series]] = defaultdict(list)
        for track in plan.tracks:
            groups[(*_habit(plan, track.series), name_of(track.series.sensor))].append(track.series)
        if len(groups) <= _ROWS:
            break
    for (_, reports, forecast, pattern), members in sorted(groups.items())[:_ROWS]:
        sensors = dict.fromkeys(series.sensor for series in members)
        name = f"{short(pattern)} ({len(sensors):,})" if len(sensors) > 1 and pattern else listing(sensors, 1)
        yield name, listing(dict.fromkeys(series.field for series in members), 2), reports, forecast
    if len(groups) > _ROWS:
        yield f"and {len(groups) - _ROWS:,} more groups", "", "", ""


def _habit(plan: Plan, series: Series) -> tuple[int, str, str]:
    if (cadence := plan.cadences.get(series)) is None:
        return 2**63, "not known yet", f"{_HORIZON} steps ahead"
    step = treatment_of(cadence).step or cadence.step
    ahead = f"{duration(_HORIZON * step)} ahead"
    if cadence.hold:
        return 2**62, "on change", f"{ahead}, in steps of {duration(step)}"
    means = f", in means of {duration(step)}" * (step != cadence.step)
    return cadence.step, f"every {duration(cadence.step)}", ahead + means


def _latest(plan: Plan) -> list[tuple[str, ...]]:
    """Each kind of sensor once before any comes again."""
    first = {family(track.series.sensor): track for track in plan.tracks[::-1]}
    fields = {track.series.field: track for track in plan.tracks[::-1]}
    chosen = {
        one.series: one for one in (*list(first.values())[::-1], *list(fields.values())[::-1], *plan.tracks[:_READINGS])
    }
    rows = []
    for series in sorted(list(chosen)[:_READINGS]):
        time, value = int(chosen[series].time[-1]), chosen[series].value[-1]
        rows.append((*map(short, series), format_time(time - time % (SECOND // 1000)), f"{value:.10g}"))
    return rows


def _paragraph(console: Console, heading: str, style: str, text: str) -> None:
    """Wrapped on a terminal only, so that a log keeps each on one line."""
    width = max(min(shutil.get_terminal_size().columns, 120) - _MARGIN, 40) if sys.stdout.isatty() else 1 << 20
    lines = textwrap.wrap(printable(text), width, break_long_words=False, break_on_hyphens=False)
    console.print(Text.assemble((heading.ljust(_MARGIN), style), f"\n{' ' * _MARGIN}".join(lines)))


def _table(console: Console, rows: Sequence[tuple[str, ...]]) -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    console.print()
    for at, row in enumerate(cells):
        line = "   ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        console.print(Text(line.rstrip(), "" if at else "bold"))
