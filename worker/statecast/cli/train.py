"""`statecast train`."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from statecast.cli.options import DataFiles, DataFlags, DeviceChoice, with_data_flags
from statecast.cli.terminal import progress_bar, say
from statecast_models.backends import Device

if TYPE_CHECKING:
    from statecast_models.training.plan import Plan
    from statecast_models.training.run import Trained


@with_data_flags
def train(
    data: DataFiles,
    flags: DataFlags,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The folder to write the model to.")],
    horizon: Annotated[int | None, typer.Option(metavar="N", help="Steps to forecast; 24 by default.")] = None,
    train_until: Annotated[str | None, typer.Option(metavar="TIME", help="Learn from readings before this.")] = None,
    validate_until: Annotated[str | None, typer.Option(metavar="TIME", help="Ignore readings from this on.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="The same seed gives the same model.")] = None,
    recipe: Annotated[Path | None, typer.Option(metavar="FILE", help="YAML with these and further settings.")] = None,
    device: DeviceChoice = "auto",
) -> None:
    """Train a model on files of readings."""
    from statecast.cli.scores import print_overall
    from statecast_models import folder
    from statecast_models.clock import parse_time
    from statecast_models.training.plan import make_plan
    from statecast_models.training.recipe import load_recipe

    began = time.monotonic()
    settings = load_recipe(recipe, {"horizon": horizon, "seed": seed, "step": flags.step, "timezone": flags.timezone})
    ends = [parse_time(text, settings.timezone) if text else None for text in (train_until, validate_until)]
    folder.check_destination(out)
    plan = make_plan(flags.read(data, settings.timezone, settings.step, settings.named_fields), settings, *ends)
    for line in plan.notes() + plan.warnings():
        say(line)

    trained = fit_with_progress(plan, device)
    folder.save(trained.model, out)
    if trained.validation.by_horizon["count"].any():
        print_overall("On the validation range", trained.validation)
    else:
        say("Nothing was left to validate on, so this model's accuracy is unknown.")
    print(
        f"Saved model {trained.model.fingerprint} to {out} with the states of {len(trained.model.trained.series):,}"
        f" series, after {time.monotonic() - began:.0f} s."
        f" Update {trained.best_update} of {trained.updates} was the best."
    )


def fit_with_progress(plan: "Plan", device: Device) -> "Trained":
    from statecast_models.backends import open_backend
    from statecast_models.training import run

    with progress_bar() as bar:
        task = bar.add_task("Compiling", total=plan.updates)

        def progress(update: int, loss: float | None) -> None:
            text = "Training" if loss is None else f"Training, validation loss {loss:.4f}"
            bar.update(task, completed=update, description=text)
            if not sys.stderr.isatty() and update % 200 == 0:
                say(f"{text}, update {update} of at most {plan.updates}")

        return run.train(plan, open_backend(device), progress)
