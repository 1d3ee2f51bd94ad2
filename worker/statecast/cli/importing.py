"""`statecast import`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from statecast.cli.options import DataFlags, DeviceChoice, with_data_flags
from statecast.terminal import say
from statecast_models.core.errors import InputError


def _network(text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel="The network")


def _checkpoint(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="What a checkpoint may not say")


@with_data_flags
def import_(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A .keras or .h5 file, or a TensorFlow checkpoint.")],
    flags: DataFlags,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The folder to write the model to.")],
    step: Annotated[str, typer.Option(metavar="DURATION", help="The time between the rows that it was trained on.")],
    data: Annotated[
        list[Path] | None, typer.Argument(metavar="DATA", help="Recent readings, to warm states and derive bands.")
    ] = None,
    fields: Annotated[
        str | None, _network("Its inputs, in their order. With one, only that field is served.", "A,B")
    ] = None,
    targets: Annotated[str | None, _network("The fields that it forecasts, in their order.", "A,B")] = None,
    scaler: Annotated[str | None, _network("JSON with min and max, or mean and std; or a joblib file.", "FILE")] = None,
    target_scaler: Annotated[
        str | None, _network("Where the targets have their own scaler, or `none`.", "FILE")
    ] = None,
    allow_pickle: Annotated[
        bool, _network("Read a pickled scaler, which runs any code in it.", None, "--allow-pickle")
    ] = False,
    window: Annotated[int | None, _network("Run it on the last N steps, from a zero state each time.", "N")] = None,
    stateful: Annotated[bool, _network("Carry its state from step to step.", None, "--stateful")] = False,
    horizon: Annotated[int | None, _network("Check that it forecasts this many steps.", "N")] = None,
    output_quantiles: Annotated[
        str | None, _network("Its outputs are these quantiles of each step.", "0.1,0.5,0.9")
    ] = None,
    quantiles: Annotated[
        str | None, typer.Option(metavar="0.1,0.9", help="The bands to derive from DATA; 0.5 for none.")
    ] = None,
    aggregate: Annotated[
        Literal["mean", "sum", "min", "max", "last"] | None, typer.Option(help="Combine the readings of each step.")
    ] = None,
    counters: Annotated[str | None, typer.Option(metavar="A,B", help="Give it these fields' rates a second.")] = None,
    state_for: Annotated[
        list[str] | None, _checkpoint("Give a row of its final state to a sensor; may be repeated.", "SENSOR=ROW")
    ] = None,
    activation: Annotated[str | None, _checkpoint("Of all recurrent layers, or of each in turn.", "NAME")] = None,
    recurrent_activation: Annotated[str | None, _checkpoint("The same for their gates.", "NAME")] = None,
    dense_activation: Annotated[str | None, _checkpoint("Of each dense layer in turn.", "relu,linear")] = None,
    forget_bias: Annotated[float | None, _checkpoint("What TensorFlow 1's cells add at run time.", "X")] = None,
    ignore: Annotated[list[str] | None, _checkpoint("Leave out these variables; may be repeated.", "PATTERN")] = None,
    device: DeviceChoice = "auto",
) -> None:
    """Make a model of an LSTM or GRU that was trained with Keras or TensorFlow."""
    from statecast.cli.scores import print_overall
    from statecast_models.device.backends import open_backend
    from statecast_models.importers.plan import make_plan
    from statecast_models.importers.run import run_import
    from statecast_models.importers.settings import settings_from
    from statecast_models.serving import folder

    settings = settings_from(
        step=step,
        timezone=flags.timezone,
        aggregate=aggregate,
        counters=counters,
        fields=fields,
        targets=targets,
        horizon=horizon,
        window=window,
        stateful=stateful,
        quantiles=quantiles,
        output_quantiles=output_quantiles,
        state_for=_rows(state_for or []),
        allow_pickle=allow_pickle,
        activation=activation,
        recurrent_activation=recurrent_activation,
        dense_activation=dense_activation,
        forget_bias=forget_bias,
        ignore=ignore,
    )
    folder.check_destination(out)
    plan = make_plan(source, settings, scaler, target_scaler)
    for line in plan.notes() + plan.warnings():
        say(line)
    flags, sensors = replace(flags, fields=",".join(settings.named_fields)), frozenset(settings.state_for)
    sample = flags.read(data, settings.timezone, settings.step, known_sensors=sensors) if data else None

    imported = run_import(plan, open_backend(device), sample)
    for line in imported.notes:
        say(line)
    model = imported.model
    folder.save(model, out)
    if imported.scores:
        print_overall("On the sample", imported.scores)
    print(f"Saved model {model.fingerprint} to {out} with the states of {len(model.trained.series):,} series.")


def _rows(pairs: list[str]) -> dict[str, int]:
    rows: dict[str, int] = {}
    for pair in pairs:
        sensor, _, row = pair.rpartition("=")
        if not (sensor and row.isdecimal() and len(row) < 10) or sensor in rows:
            raise InputError(
                f"--state-for takes each sensor once, with its row of the batch, as in pump-7=0, not {pair!r}"
            )
        rows[sensor] = int(row)
    return rows
