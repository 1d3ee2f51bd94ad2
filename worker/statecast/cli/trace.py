"""`statecast trace`."""

from pathlib import Path
from typing import Annotated

import typer

from statecast.cli.options import DataFiles, DataFlags, DeviceChoice, ModelFolder, PretrainedFlags, with_data_flags
from statecast.terminal import say
from statecast_models.core.errors import InputError


@with_data_flags
def trace(
    model: ModelFolder,
    data: DataFiles,
    flags: DataFlags,
    settings: PretrainedFlags,
    out: Annotated[Path | None, typer.Option(metavar="FILE.npz", help="Write the arrays here.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw heat maps to a PNG, SVG or PDF.")] = None,
    since: Annotated[str | None, typer.Option("--from", metavar="TIME", help="Keep steps from this time on.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Keep steps before this time.")] = None,
    only: Annotated[list[str] | None, typer.Option(metavar="SENSOR", help="Just this sensor; may be repeated.")] = None,
    device: DeviceChoice = "auto",
) -> None:
    """Write out h and c of every layer at every step."""
    from statecast_models.core import arrayfile
    from statecast_models.core.clock import parse_time
    from statecast_models.device.backends import open_backend
    from statecast_models.evaluation import plotting, tracing
    from statecast_models.series.grid import describe_outcomes

    if not out and not plot:
        raise InputError("say where the trace goes: --out FILE.npz, --plot FILE.png, or both")
    loaded = settings.open(model, flags)
    timezone = flags.timezone or loaded.spec.grid.timezone
    ends = [parse_time(text, timezone) if text else None for text in (since, until)]
    if out:
        arrayfile.check_destination(out, model)
    if plot:
        plotting.check_destination(plot)
    readings = tracing.of_sensors(flags.read_for(loaded, data), only or (), loaded.inputs)
    result = tracing.trace(loaded, open_backend(device), readings, *ends)
    for line in (describe_outcomes(result.outcomes), *result.warnings):
        say(line)

    if out:
        arrayfile.write(out, result.arrays())
        shapes = ", ".join(f"{name} {list(states.shape)}" for name, states in result.states.items())
        print(f"Wrote {out}, with arrays of [series, time, units]: {shapes}.")
    if plot:
        drawn, count = plotting.draw_trace(result, loaded.spec.grid, plot), int((result.length > 0).sum())
        print(f"Drew {drawn} of {count:,} series to {plot}." + " --only and --fields choose others." * (drawn < count))
