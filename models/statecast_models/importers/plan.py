"""Everything that is decided about an import before the network is run."""

from dataclasses import dataclass
from pathlib import Path

from statecast_models.core.durations import format_duration
from statecast_models.core.errors import InputError
from statecast_models.core.settings import explained
from statecast_models.importers.scalers import Given, identity, read_scaler
from statecast_models.importers.settings import ImportSettings
from statecast_models.importers.sources import read_source
from statecast_models.importers.stack import Stack
from statecast_models.kinds.imported.spec import MAX_STATE_VALUES, ImportedSpec, LayerSpec, Scaler


@dataclass(frozen=True)
class Plan:
    settings: ImportSettings
    stack: Stack
    spec: ImportedSpec  # before any bands are derived

    def notes(self) -> list[str]:
        """What was found and decided, for a person to compare with what they trained."""
        spec, stack = self.spec, self.stack
        lines = [f"Source: {stack.format}"]
        for (name, layer), label in zip(spec.named_layers.items(), stack.labels, strict=True):
            told = [key if value is True else f"{key} {value}" for key, value in layer.settings.items() if value]
            lines.append(f"  {name}, from {label}: {', '.join([f'{layer.units} units', *told])}")
        serving = f"on its last {spec.window} steps" if spec.window else "with its state carried from step to step"
        inputs = f"{', '.join(spec.targets)} from {', '.join(spec.fields)}" if spec.fields else "each field from itself"
        return [
            *lines,
            *stack.notes,
            f"Forecasts {inputs}, {serving}",
            f"Horizon: {spec.horizon} steps ({format_duration(spec.horizon * spec.grid.step)})",
        ]

    def warnings(self) -> list[str]:
        spec, warnings = self.spec, list(self.stack.warnings)
        if spec.scaler == identity(spec.wiring.width) and all(layer.kind != "affine" for layer in spec.layers[:2]):
            warnings.append("The network gets the readings as they are. If it learned on scaled ones, pass --scaler.")
        if self.stack.stateful is False and not spec.window:
            warnings.append("This network was built with stateful=False, and most such do badly on a carried state.")
        if self.stack.state is not None and not spec.window and not self.settings.state_for:
            warnings.append("The final state is not used: --state-for SENSOR=ROW gives a row of its batch to a sensor.")
        return warnings


def make_plan(source: Path, settings: ImportSettings, scaler: Given = None, target_scaler: Given = None) -> Plan:
    stack = read_source(source, settings)
    _unfold_lags(stack, settings)
    fields, width = settings.fields, stack.inputs or 1
    if len(fields) != width and (fields or width > 1):
        given = f", not {len(fields)}" if fields else ""
        lags = f", or pass --window {width} if they are one field's last readings" * (stack.window == 1)
        raise InputError(f"the network takes {width} values a step{given}: name them in order with --fields{lags}")
    if width > 1 and not settings.targets:
        raise InputError(f"say which fields the network's {stack.width} outputs forecast, as in --targets {fields[0]}")
    targets, window = settings.targets or fields, _window(stack, settings)
    _check_state(stack, settings, window)
    inputs = (
        identity(width) if scaler is None else read_scaler(scaler, "--scaler", fields or ("",), settings.allow_pickle)
    )
    if target_scaler is not None:
        outputs = read_scaler(target_scaler, "--target-scaler", targets or ("",), settings.allow_pickle)
    else:
        outputs = identity(len(targets) or 1) if scaler is None else _columns(inputs, fields, targets)
    with explained(f"cannot import {source}"):
        spec = ImportedSpec(
            grid=settings.grid,
            horizon=_horizon(stack, settings, len(targets) or 1),
            quantiles=settings.output_quantiles or (),
            fields=fields,
            targets=targets,
            window=window,
            layers=tuple(stack.layers),
            scaler=inputs,
            target_scaler=outputs,
            outputs_quantiles=settings.output_quantiles is not None,
        )
    if (size := spec.state_width + (window or 1) * width) > MAX_STATE_VALUES:
        raise InputError(f"a series' state would hold {size:,} numbers, and the limit is {MAX_STATE_VALUES:,}")
    return Plan(settings, stack, spec)


def _unfold_lags(stack: Stack, settings: ImportSettings) -> None:
    """Many networks are given a whole window as the values of a single step."""
    width, window = len(settings.fields) or 1, settings.window or 1
    if window > 1 and stack.window == 1 and stack.inputs == window * width:
        if stack.stateful:
            raise InputError(
                "a network that takes earlier readings as values and also carries a state is not supported"
            )
        stack.labels.insert(0, "--window")
        stack.layers.insert(0, LayerSpec(kind="flatten", units=window * width))
        stack.variables.insert(0, {})
        stack.window, stack.inputs = window, width


def _window(stack: Stack, settings: ImportSettings) -> int | None:
    """Never guessed: either mistake gives plausible forecasts that are much worse."""
    if settings.window or settings.stateful or stack.stateful:
        window = settings.window
    elif stack.stateful is False and stack.window:
        window = stack.window
    else:
        raise InputError(
            "the file does not say how the network was trained: pass --window N if each sequence had N steps and"
            " started from zeros, or --stateful if the state was carried from one to the next"
        )
    if window != stack.window and any(layer.kind == "flatten" for layer in stack.layers):
        raise InputError(f"the network flattens a whole window, so it can only run with --window {stack.window}")
    return window


def _check_state(stack: Stack, settings: ImportSettings, window: int | None) -> None:
    for sensor, row in settings.state_for.items():
        if stack.state is None:
            raise InputError("--state-for needs a final state, and the file holds none: sample data warms states too")
        if window:
            raise InputError("--state-for is for a stateful network, but on a window each forecast starts from zeros")
        if row >= len(stack.state):
            raise InputError(f"the final state has the rows 0 to {len(stack.state) - 1}, but {sensor!r} asks for {row}")


def _horizon(stack: Stack, settings: ImportSettings, targets: int) -> int:
    per_step = targets * len(settings.output_quantiles or (0.5,))
    horizon, rest = divmod(stack.width, per_step)
    mend = "--targets and --output-quantiles say what a step holds"
    if stack.columns not in (None, per_step):
        raise InputError(f"the network gives {stack.columns} values for each step ahead, not {per_step}: {mend}")
    if rest or settings.horizon not in (None, horizon):
        steps = f"{settings.horizon} steps" if settings.horizon else "whole steps"
        raise InputError(f"the network has {stack.width} outputs, which are not {steps} of {per_step}: {mend}")
    return horizon


def _columns(scaler: Scaler, fields: tuple[str, ...], targets: tuple[str, ...]) -> Scaler:
    """A target is scaled as it is among the inputs."""
    if other := [target for target in targets if target not in fields]:
        raise InputError(
            f"the target {other[0]!r} is not in --fields: pass --target-scaler FILE, or --target-scaler none"
        )
    places = [fields.index(target) for target in targets] or [0]
    return Scaler(offset=tuple(scaler.offset[i] for i in places), scale=tuple(scaler.scale[i] for i in places))
