"""`statecast forecast`."""

import sys
from typing import Annotated

import typer

from statecast.cli.options import (
    DataFiles,
    DataFlags,
    DeviceChoice,
    ModelFolder,
    PretrainedFlags,
    with_data_flags,
)
from statecast.terminal import say


@with_data_flags
def forecast(
    model: ModelFolder,
    data: DataFiles,
    flags: DataFlags,
    settings: PretrainedFlags,
    every: Annotated[int, typer.Option(min=1, max=1_000_000, metavar="N", help="As the worker's output.every.")] = 1,
    device: DeviceChoice = "auto",
) -> None:
    """Print the messages that a worker would publish for these readings, as JSON Lines."""
    from statecast.formats.output.json import JsonEncoder, series_prefix
    from statecast_models.device.backends import open_backend
    from statecast_models.series.grid import describe_outcomes
    from statecast_models.serving.offline import OfflineRun

    loaded = settings.open(model, flags)
    readings = flags.read_for(loaded, data)
    run = OfflineRun(loaded, open_backend(device), readings, every=every)
    encoder, prefixes = JsonEncoder(loaded), [series_prefix(series) for series in run.series]
    for series, forecasts in run:
        messages = encoder.encode([prefixes[i] for i in series.tolist()], forecasts)
        sys.stdout.buffer.write(b"\n".join([*messages, b""]))
    sys.stdout.flush()
    for line in (describe_outcomes(run.outcomes), *run.warnings()):
        say(line)
