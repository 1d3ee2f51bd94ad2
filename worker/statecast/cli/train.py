"""`statecast train`."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from statecast.cli.options import (
    HOLIDAYS_HELP,
    HOLIDAYS_IN_UTC,
    INPUTS_HELP,
    DataFiles,
    DataFlags,
    DeviceChoice,
    split_names,
    with_data_flags,
)
from statecast.terminal import progress_bar, say
from statecast_models.device.backends import Device

if TYPE_CHECKING:
    from statecast_models.training.plan import Plan
    from statecast_models.training.resume import ResumeFile
    from statecast_models.training.run import Trained
    from statecast_models.training.tensorboard import EventLog


def _further(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Training a model further")


@with_data_flags
def train(
    data: DataFiles,
    flags: DataFlags,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The folder to write the model to.")],
    horizon: Annotated[
        str | None, typer.Option(metavar="N", help="Steps, or a duration such as 6h; 24 by default.")
    ] = None,
    train_until: Annotated[str | None, typer.Option(metavar="TIME", help="Learn from readings before this.")] = None,
    validate_until: Annotated[str | None, typer.Option(metavar="TIME", help="Ignore readings from this on.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="The same seed gives the same model.")] = None,
    inputs: Annotated[str | None, typer.Option(metavar="A,B", help=INPUTS_HELP)] = None,
    holidays: Annotated[str | None, typer.Option(metavar="CODE", help=HOLIDAYS_HELP)] = None,
    recipe: Annotated[Path | None, typer.Option(metavar="FILE", help="YAML with these and further settings.")] = None,
    device: DeviceChoice = "auto",
    logdir: Annotated[Path | None, typer.Option(metavar="DIR", help="Log losses and weights for TensorBoard.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue this command's interrupted run.")] = False,
    init_from: Annotated[Path | None, _further("Start from this model, or from `pretrained`.", "MODEL")] = None,
    reinit: Annotated[list[str] | None, _further("Variables to start afresh, like 'gates/*'.", "PATTERN")] = None,
    freeze: Annotated[list[str] | None, _further("Variables to keep as they are, like 'lstm_*'.", "PATTERN")] = None,
) -> None:
    """Train a model on files of readings, starting from the pretrained network."""
    from statecast.cli.scores import print_overall
    from statecast_models.core.clock import parse_time
    from statecast_models.serving import folder, shipped
    from statecast_models.training.init_from import init_from as plan_start
    from statecast_models.training.plan import make_plan
    from statecast_models.training.recipe import load_recipe
    from statecast_models.training.resume import ResumeFile, has_first_rules
    from statecast_models.training.tensorboard import EventLog

    began = time.monotonic()
    init = plan_start(shipped.named(init_from) if init_from else None, reinit or (), freeze or ())
    overrides = {"horizon": horizon, "seed": seed, "step": flags.step, "timezone": flags.timezone}
    foresight = {"inputs": split_names(inputs), "holidays": holidays}
    settings = load_recipe(recipe, overrides | foresight, init.settings if init else None)
    if settings.holidays and settings.timezone == "UTC" and not flags.timezone:
        say(HOLIDAYS_IN_UTC)
    ends = [parse_time(text, settings.timezone) if text else None for text in (train_until, validate_until)]
    folder.check_destination(out)
    log = EventLog(logdir, out) if logdir else None
    fields, sensors = (init.fields, init.model.sensors) if init else (frozenset(), frozenset())
    readings = flags.read(
        data, settings.timezone, settings.step, settings.named_fields | fields, sensors, settings.inputs
    )
    plan = make_plan(readings, settings, *ends, init=init, first_rules=resume and has_first_rules(out))
    saved = ResumeFile(plan, out, resume=resume)
    for line in plan.notes() + saved.notes() + plan.warnings() + saved.warnings():
        say(line)

    try:
        trained = _fit_with_progress(plan, device, saved, log)
    except KeyboardInterrupt:
        if saved.tally:
            say(f"Interrupted. The same command with --resume goes on from {saved.path}.")
        raise
    folder.save(trained.model, out)
    saved.remove()
    if trained.validation.by_horizon["count"].any():
        print_overall("On the validation range", trained.validation)
    else:
        say("Nothing was left to validate on, so this model's accuracy is unknown.")
    best = f"Update {trained.best_update} of {trained.updates} was the best."
    if not trained.best_update:
        by = " by more than chance" if plan.start.tunes else ""
        best = f"None of {trained.updates} updates did better than the starting weights{by}, so those are kept."
    print(
        f"Saved model {trained.model.fingerprint} to {out} with the states of {len(trained.model.trained.series):,}"
        f" series, after {time.monotonic() - began:.0f} s. {best if trained.updates else 'Every variable was frozen.'}"
    )


def _fit_with_progress(plan: "Plan", device: Device, saved: "ResumeFile", log: "EventLog | None") -> "Trained":
    from statecast_models.device.backends import open_backend
    from statecast_models.training import run

    with progress_bar() as bar:
        task = bar.add_task("Compiling", total=plan.updates)

        def progress(update: int, loss: float | None) -> None:
            text = "Training" if loss is None else f"Training, validation loss {loss:.4f}"
            bar.update(task, completed=update, description=text)
            if not sys.stderr.isatty() and update % 200 == 0:
                say(f"{text}, update {update} of at most {plan.updates}")

        return run.train(plan, open_backend(device), progress, saved, log)
