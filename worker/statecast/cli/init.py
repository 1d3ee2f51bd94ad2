"""`statecast init`."""

import shlex
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from rich.console import Console

from statecast.logs import printable
from statecast_models.core.durations import EpochUnit

if TYPE_CHECKING:
    from statecast.config import Config
    from statecast.discovery import Plan

Format = Literal["json", "influx", "telegraf", "senml", "connect", "avro"]


def _settles(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="To settle what the report got wrong")


def _split(text: str | None) -> tuple[str, ...] | None:
    return None if text is None else tuple(part.strip() for part in text.split(",") if part.strip())


def init(
    topic: Annotated[str, typer.Option(metavar="NAME", help="The topic of readings.")],
    bootstrap_server: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="The cluster; else that of --config, or 127.0.0.1:9092.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The config to write.")] = Path("statecast.yaml"),
    force: Annotated[bool, typer.Option("--force", help="Replace that file if it exists.")] = False,
    config: Annotated[
        Path | None,
        typer.Option("--config", "-c", metavar="FILE", help="A config with the way to log in to Kafka and a registry."),
    ] = None,
    schema_registry: Annotated[str | None, typer.Option(metavar="URL", help="The registry, for Avro.")] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="Of days and weeks, and of times without an offset; else UTC.")
    ] = None,
    measurements: Annotated[
        str | None, typer.Option(metavar="A,B", help="Only these measurements or sensors. * matches any text.")
    ] = None,
    fields: Annotated[str | None, typer.Option(metavar="A,B", help="Only these fields. * matches any text.")] = None,
    group: Annotated[str | None, typer.Option(metavar="NAME", help="The worker's group; else a free one.")] = None,
    output_topic: Annotated[
        str | None, typer.Option(metavar="NAME", help="The topic of forecasts; else a free one.")
    ] = None,
    sample: Annotated[
        int, typer.Option(metavar="N", min=100, max=1_000_000, help="How many of the latest messages to study.")
    ] = 20_000,
    format: Annotated[Format | None, _settles("How the messages are written.")] = None,
    readings: Annotated[str | None, _settles("The array of readings in a message, or '' for none.", "PATH")] = None,
    sensor: Annotated[str | None, _settles("What names the sensor: paths, '$key' or '$topic'.", "A,B")] = None,
    field: Annotated[str | None, _settles("What names the field, beside a single value, or ''.", "PATH")] = None,
    values: Annotated[str | None, _settles("The paths of the numbers to forecast.", "A,B")] = None,
    time: Annotated[str | None, _settles("The time, or DATE,TIME, or '$timestamp' for Kafka's.", "PATH")] = None,
    time_unit: Annotated[EpochUnit, _settles("Of times that count from 1970.")] = "auto",
    time_format: Annotated[str | None, _settles("Of other times, as in '%d/%m/%Y %H:%M'.", "PATTERN")] = None,
    keep: Annotated[str | None, _settles("Fields to forecast though they look like constants or ids.", "A,B")] = None,
    counters: Annotated[str | None, _settles("The fields or sensors that only count up, or ''.", "A,B")] = None,
    on_change: Annotated[str | None, _settles("The sensors or fields that report on change, or ''.", "A,B")] = None,
) -> None:
    """Look at a topic, and write the config that forecasts it. Nothing is written to Kafka."""
    from statecast.discovery import discover
    from statecast.discovery.access import access_of, base_config
    from statecast.discovery.choices import Choices
    from statecast.discovery.report import print_report
    from statecast.discovery.writing import config_text, refuse_to_replace, write_config
    from statecast.kafka import connect

    lists = {"sensor": sensor, "values": values, "time": time, "counters": counters, "on_change": on_change}
    filters = {"measurements": measurements, "fields": fields, "keep": keep}
    given: dict[str, Any] = {key: _split(text) for key, text in lists.items()}
    given |= {key: _split(text) or () for key, text in filters.items()}
    given |= {
        "format": format,
        "readings": readings,
        "field": field,
        "time_unit": time_unit,
        "time_format": time_format,
    }
    choices = Choices(topic, sample, timezone=timezone, group=group, output_topic=output_topic, **given).checked()
    refuse_to_replace(out, force)
    base = base_config(config, bootstrap_server, schema_registry)
    progress = Console(stderr=True, quiet=not sys.stderr.isatty()).status(f"Looking at {topic}")
    with progress, closing(connect(base.kafka)) as cluster:
        plan = discover(base, cluster, choices)
    access = access_of(base, out, plan.layout.format == "avro")
    loaded = write_config(config_text(plan, access), access, force)

    for file in access.files:
        plan.remarks.notes.append(
            f"A config should hold no secret, so that of {config} went to {file}, for you alone to read."
        )
    if overridden := _overridden(plan, base, loaded):
        plan.remarks.warnings.append(
            f"{overridden} is set, and outranks this config: unset it before you run a worker."
        )
    print_report(plan)
    print(f"\nWrote {printable(str(out))}. Forecasts will go to the topic {plan.output_topic}. Next:\n")
    for command in ("check",) * (base.kafka.protocol != "PLAINTEXT") + ("run",):
        print(printable(f"  statecast {command} --config {shlex.quote(str(out))}"))


def _overridden(plan: "Plan", base: "Config", loaded: "Config") -> str | None:
    """A variable of the environment that would lead a worker elsewhere."""
    pairs = {
        "KAFKA__BOOTSTRAP_SERVERS": (base.kafka.bootstrap_servers, loaded.kafka.bootstrap_servers),
        "KAFKA__GROUP_ID": (plan.group, loaded.kafka.group_id),
        "INPUT__TOPIC": (plan.topic.name, loaded.input.topic),
        "INPUT__FORMAT": (plan.layout.format, loaded.input.format),
        "OUTPUT__TOPIC": (plan.output_topic, loaded.output.topic),
    }
    return next((f"STATECAST_{key}" for key, (written, used) in pairs.items() if written != used), None)
