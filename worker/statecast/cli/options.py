"""Arguments that several commands take."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from statecast.terminal import say
from statecast_models.core.durations import parse_duration
from statecast_models.core.errors import InputError
from statecast_models.core.spec import Aggregate
from statecast_models.datafile.options import DataOptions
from statecast_models.datafile.report import listing, quote
from statecast_models.device.backends import Device

if TYPE_CHECKING:
    from statecast_models.core.readings import Readings
    from statecast_models.serving.model import Model

ConfigFile = Annotated[Path, typer.Option("--config", "-c", metavar="FILE", help="The worker's YAML config.")]
DataFiles = Annotated[list[Path], typer.Argument(metavar="DATA...", help="Files of readings, or folders of them.")]
DeviceChoice = Annotated[Device, typer.Option(help="Where the network runs.")]
ModelFolder = Annotated[Path, typer.Argument(metavar="MODEL", help="A model's folder, or the word `pretrained`.")]
INPUTS_HELP = "Fields that are known ahead, such as a weather forecast or a schedule. They are not forecast."
HOLIDAYS_IN_UTC = "Holidays begin at midnight in UTC: give --timezone for the local one."
HOLIDAYS_HELP = "Whose public holidays to expect, as in DE or AU-VIC. Their dates are those of --timezone."


def _flag(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Reading files (an ordinary file needs none)")


def _setting(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="The pretrained model, with --step and --timezone")


def split_names(text: str | None) -> tuple[str, ...] | None:
    return None if text is None else tuple(part.strip() for part in text.split(",") if part.strip())


@dataclass(frozen=True)
class DataFlags:
    time_column: Annotated[str | None, _flag("The column of times, or several, as in Date,Time.", "NAME")] = None
    sensor_column: Annotated[str | None, _flag("The column that names the sensor.", "NAME")] = None
    sensor: Annotated[str | None, _flag("The sensor's name, instead of the file's.", "NAME")] = None
    fields: Annotated[str | None, _flag("The columns to forecast.", "A,B")] = None
    missing: Annotated[list[str] | None, _flag("A value that means no reading; may be repeated.", "VALUE")] = None
    date_order: Annotated[Literal["dmy", "mdy", "ymd"] | None, _flag("Settles dates like 01/02/2026.")] = None
    decimal: Annotated[Literal[".", ","] | None, _flag("Settles numbers like 1,234.")] = None
    units: Annotated[str | None, _flag("To convert cells such as 1.2 kW to.", "A,B")] = None
    encoding: Annotated[str | None, _flag("Of text files that are not UTF-8, as in cp1252 or utf-16.", "NAME")] = None
    timezone: Annotated[str | None, _flag("The zone of times without an offset; else the model's, or UTC.", "ZONE")] = (
        None
    )
    start: Annotated[str | None, _flag("The time of the first row, where there is no time column.", "TIME")] = None
    step: Annotated[
        str | None, _flag("Between rows, with --start. To `train` and `pretrained`, the step.", "DURATION")
    ] = None

    def read(
        self,
        paths: list[Path],
        timezone: str,
        step: timedelta | None,
        known_fields: frozenset[str] = frozenset(),
        known_sensors: frozenset[str] = frozenset(),
        inputs: tuple[str, ...] = (),
        *,
        inputs_may_lack: bool = False,
    ) -> "Readings":
        """Says on stderr what was chosen. `timezone` and `step` hold where no flag says otherwise."""
        from statecast_models.datafile.read import read_files

        options = DataOptions(
            time_column=self.time_column,
            sensor_column=self.sensor_column,
            sensor=self.sensor,
            fields=split_names(self.fields) or (),
            inputs=inputs,
            inputs_may_lack=inputs_may_lack,
            missing=tuple(self.missing or ()),
            date_order=self.date_order,
            decimal=self.decimal,
            units=split_names(self.units) or (),
            encoding=self.encoding,
            start=self.start,
            step=parse_duration(self.step) if self.step else step,
            timezone=self.timezone or timezone,
            timezone_from="flag" if self.timezone else "model",
            known_fields=known_fields,
            known_sensors=known_sensors,
        )
        dataset = read_files(paths, options)
        for line in dataset.report.lines():
            say(line)
        return dataset.readings

    def read_for(self, model: "Model", paths: list[Path], other: "Model | None" = None) -> "Readings":
        """`other` will be given the same readings."""
        fields, sensors = model.fields | (other or model).fields, model.sensors | (other or model).sensors
        inputs = tuple(dict.fromkeys(model.inputs + (other or model).inputs))
        readings = self.read(paths, model.spec.grid.timezone, model.spec.grid.step, fields, sensors, inputs)
        say_what_is_new(model, readings, inputs)
        _check_counters([model, other or model], readings)
        return readings


def _check_counters(models: list["Model"], readings: "Readings") -> None:
    """A trained model may know counters that this data lacks, but those of `pretrained` were typed for it."""
    fields = {series.field for series in readings.series}
    typed = {name for model in models if not model.trained.series for name in model.spec.grid.counters}
    learned = {name for model in models if model.trained.series for name in model.spec.grid.counters}
    if unknown := typed - learned - fields:
        raise InputError(f"the counter {quote(min(unknown))} matches no field: choose from {listing(sorted(fields))}")


def say_what_is_new(model: "Model", readings: "Readings", inputs: tuple[str, ...]) -> None:
    from statecast_models.kinds.pretrained.spec import PretrainedSpec

    wiring = model.spec.wiring
    taken = compress(readings.series, wiring.lanes(readings.series) >= 0)
    series = list(dict.fromkeys(wiring.holder(*one) for one in taken if one.field not in inputs))
    is_untrained = isinstance(model.spec, PretrainedSpec) and not model.trained.series
    if not is_untrained and (new := list(compress(series, ~model.has_state(series)))):
        only = len(model.sensors) == 1 and new[0].sensor not in model.sensors
        hint = f" (if this is the sensor {min(model.sensors)!r}, --sensor says so)" if only else ""
        say(f"New to the model, so starting cold: {len(new):,} of {len(series):,} series{hint}")


@dataclass(frozen=True)
class PretrainedFlags:
    horizon: Annotated[str | None, _setting("Steps to forecast, or a duration such as 6h; 24 by default.", "N")] = None
    quantiles: Annotated[str | None, _setting("Beside the median; 0.1,0.9 by default.", "Q,Q")] = None
    aggregate: Annotated[Aggregate | None, _setting("Of the readings in each --step.")] = None
    seasons: Annotated[str | None, _setting("In place of a day, a week and a year, as in 8h,7d.", "A,B")] = None
    counters: Annotated[str | None, _setting("Fields that only count up, whose rate is forecast.", "A,B")] = None
    inputs: Annotated[str | None, _setting(INPUTS_HELP, "A,B")] = None
    holidays: Annotated[str | None, _setting(HOLIDAYS_HELP, "CODE")] = None

    def open(self, model: Path, flags: DataFlags, like: "Model | None" = None) -> "Model":
        """Where no flag says otherwise, `pretrained` forecasts what `like` does."""
        from statecast_models.evaluation.comparison import settings_like
        from statecast_models.serving import folder, shipped

        given = {name: value for name, value in vars(self).items() if value is not None}
        if shipped.is_named_by(model):
            lists = {
                name: split_names(given[name])
                for name in ("quantiles", "seasons", "counters", "inputs")
                if name in given
            }
            if self.holidays and not (flags.timezone or like):
                say(HOLIDAYS_IN_UTC)
            grid = {name: value for name in ("step", "timezone") if (value := getattr(flags, name))}
            return shipped.pretrained(None, **(settings_like(like) if like else {}) | grid | given | lists)
        if others := given.keys() - {"inputs"}:
            raise InputError(f"--{min(others)} is for `pretrained`, and the model at {model} has its own: leave it out")
        loaded = folder.load(model)
        loaded.check_inputs(split_names(self.inputs))
        return loaded

    def open_both(self, model: Path, other: Path, flags: DataFlags) -> tuple["Model", "Model"]:
        """The settings are for whichever is `pretrained`."""
        from statecast_models.serving import folder, shipped

        if shipped.is_named_by(model) and not shipped.is_named_by(other):
            return self.open_both(other, model, flags)[::-1]
        first = self.open(model, flags) if shipped.is_named_by(model) else folder.load(model)
        return first, self.open(other, flags, first)


def with_data_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of a parameter that is `DataFlags` or `PretrainedFlags`, but for those the command has."""
    own = dict(inspect.signature(command).parameters)
    groups = {
        name: own.pop(name).annotation for name in list(own) if own[name].annotation in (DataFlags, PretrainedFlags)
    }
    fields = {
        group: {name: one for name, one in inspect.signature(kind).parameters.items() if name not in own}
        for group, kind in groups.items()
    }
    shown = [parameter for some in (own, *fields.values()) for parameter in some.values()]
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in shown]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        chosen = {
            group: kind(**{name: arguments.pop(name) for name in fields[group]}) for group, kind in groups.items()
        }
        command(**chosen, **arguments)

    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
