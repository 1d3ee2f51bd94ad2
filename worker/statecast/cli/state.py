"""`statecast state list|show|export|reset`."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from statecast.cli.options import ConfigFile
from statecast.logs import printable
from statecast.terminal import print_table, say
from statecast_models.core.errors import InputError

app = typer.Typer(no_args_is_help=True, help="Look at the checkpointed states, or clear them.")

OneSensor = Annotated[str | None, typer.Option(metavar="NAME", help="Only this sensor's series.")]


def _read(config: Path, sensor: str | None) -> tuple[list[dict[str, Any]], dict[Any, Any]]:
    """Each model's states as arrays, and the markers by partition."""
    from statecast.config import load_config

    settings = load_config(config)
    from statecast.kafka import connect
    from statecast.operations import state, state_view
    from statecast.recovery.model import Models
    from statecast.recovery.spread import explain_spread

    models = Models.open(settings)
    with closing(connect(settings.kafka)) as cluster:
        contents = state.read_contents(cluster, settings, sensor)
    if contents.unreadable:
        say(f"{contents.unreadable} records are damaged or from a newer Statecast, and are left out.")
    if spread := contents.spread():
        say(f"warning: {len(spread):,} series are spread: {explain_spread(*next(iter(spread.items())))}")
    if sensor is not None and not contents.states:
        raise InputError(f"{settings.state_topic} has no state for {sensor!r}: `statecast state list` shows the names")
    return state_view.as_arrays(models, contents.states), contents.markers


def _print_json(parts: list[dict[str, Any]]) -> None:
    import orjson

    for arrays in parts:
        for i in range(len(arrays["sensor"])):
            facts = {name: column[i].copy() if column.ndim > 1 else column.item(i) for name, column in arrays.items()}
            sys.stdout.buffer.write(orjson.dumps(facts, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE))


def _shown(cell: object) -> str:
    if isinstance(cell, list):
        return ", ".join(map(_shown, cell))
    return f"{cell:.10g}" if isinstance(cell, float) else str(cell)


@app.command("list")
def list_states(
    config: ConfigFile,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object per series.")] = False,
) -> None:
    """List the series that have a checkpoint."""
    from statecast.operations.state_view import merged

    parts, markers = _read(config, None)
    parts = [{name: column for name, column in arrays.items() if column.ndim == 1} for arrays in parts]
    if as_json:
        _print_json(parts)
        return
    arrays = merged(parts)
    names = ["sensor", "field", "origin", "readings", "partition", "offset", "model"]
    names += [name for name in ("step_seconds", "entry") if name in arrays]
    if len({source.topic for source in markers}) > 1:
        names.insert(names.index("partition"), "topic")
    print("\t".join(names))  # plain lines, because there may be a million
    for row in zip(*(arrays[name].tolist() for name in names), strict=True):
        print("\t".join(printable(str(cell)) for cell in row))
    behind = sum(marker.next - marker.replay_from for marker in markers.values())
    say(f"{len(arrays['sensor']):,} series on {len(markers)} partitions; a restart would replay {behind:,} offsets.")


@app.command()
def show(
    sensor: Annotated[str, typer.Argument(help="The sensor's name.")],
    config: ConfigFile,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object per field, with h and c.")] = False,
) -> None:
    """Show the checkpoint of each of a sensor's fields."""
    parts, _ = _read(config, sensor)
    if as_json:
        _print_json(parts)
        return
    for arrays in parts:
        facts = ("entry", "step_seconds", "readings", "warm", "last_value", "level", "scale")
        names = ["field", "origin", "model", "topic", "partition", "offset", *filter(arrays.__contains__, facts)]
        columns = [[_shown(cell) for cell in arrays[name].tolist()] for name in names]
        for cells in zip(*columns, strict=True):
            print_table(sensor, ["field", cells[0]], zip(names[1:], cells[1:], strict=True), names=2)


@app.command()
def export(
    config: ConfigFile,
    out: Annotated[Path | None, typer.Option(metavar="FILE.npz", help="Write arrays, not JSON Lines.")] = None,
    sensor: OneSensor = None,
) -> None:
    """Write out every checkpoint, with the LSTM's h and c."""
    from statecast.operations.state_view import merged, write_npz

    parts, _ = _read(config, sensor)
    if out is None:
        _print_json(parts)
        return
    arrays = merged(parts)
    try:
        with out.open("wb") as file:
            write_npz(file, arrays)
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from None
    print(f"Wrote the states of {len(arrays['sensor']):,} series to {out}.")


@app.command()
def reset(
    config: ConfigFile,
    sensor: OneSensor = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Delete the states, markers and offsets, so that the workers start over. They must be stopped."""
    from statecast.config import load_config

    settings = load_config(config)
    from statecast.kafka import connect
    from statecast.operations import state

    with closing(connect(settings.kafka)) as cluster:
        state.require_empty_group(cluster, settings)
        if sensor is not None:
            question = f"Delete the states of {sensor!r}? Its next reading starts it afresh."
        else:
            question = (
                f"Delete every state, marker and offset of the group {settings.kafka.group_id}? Workers will then"
                f" start at the {settings.input.start} message of {', '.join(settings.input.topics)}"
                + (", and publish its forecasts again." if settings.input.start == "earliest" else ".")
            )
        if not yes:
            typer.confirm(printable(question), abort=True, err=True)
        print(f"Deleted {state.reset(cluster, settings, sensor):,} records from {settings.state_topic}.")
