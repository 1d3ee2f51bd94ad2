"""`statecast backtest`."""

import json
from pathlib import Path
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
def backtest(
    model: ModelFolder,
    data: DataFiles,
    flags: DataFlags,
    settings: PretrainedFlags,
    since: Annotated[str | None, typer.Option("--from", metavar="TIME", help="Score steps from this time on.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Score steps before this time.")] = None,
    against: Annotated[
        Path | None, typer.Option(metavar="OTHER", help="Compare with another model's folder, or `pretrained`.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw some forecasts to a PNG, SVG or PDF.")] = None,
    device: DeviceChoice = "auto",
) -> None:
    """Score a model on past readings, beside the last value and the same time a season ago."""
    from statecast.cli import scores
    from statecast_models.core.clock import format_time, parse_time
    from statecast_models.device.backends import open_backend
    from statecast_models.evaluation import comparison, plotting
    from statecast_models.evaluation.backtest import Trial
    from statecast_models.series.grid import describe_outcomes

    loaded, other = settings.open_both(model, against, flags) if against else (settings.open(model, flags), None)
    timezone = flags.timezone or loaded.spec.grid.timezone
    start, end = [parse_time(text, timezone) if text else None for text in (since, until)]
    if plot:
        plotting.check_destination(plot)
    readings = flags.read_for(loaded, data, other)
    backend = open_backend(device)
    trial = Trial(loaded, backend, readings, start, end)
    compared = comparison.compare(trial, Trial(other, backend, readings, start, end)) if other else None
    result = compared.backtests[0] if compared else trial.finish()
    for line in (describe_outcomes(result.outcomes), *result.warnings):
        say(line)
    if result.includes_training and loaded.seen_until is not None:
        say(f"Training saw readings up to {format_time(loaded.seen_until)}: for a fair test, pass a later --from.")
    if other and compared:
        for line in compared.backtests[1].warnings:
            say(f"{against}: {line}")
        if compared.backtests[1].includes_training and other.seen_until is not None:
            say(f"{against} saw readings up to {format_time(other.seen_until)}: for a fair test, pass a later --from.")

    if as_json:
        print(json.dumps((compared or result).as_json()))
    else:
        scores.print_overall("Overall", result.scores)
        scores.print_by_series(result.series, result.scores)
        scores.print_inputs(result.inputs)
        scores.print_unscored(result.unscored)
        scores.print_by_horizon(result.scores)
        if compared:
            scores.print_comparison(compared, str(model), str(against))
    if plot:
        plotting.draw(result, plot)
