"""`statecast inspect`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from statecast.cli.options import ModelFolder
from statecast.terminal import print_table, say

_SHOWN = 10  # fields and states; --json has them all
_FIGURES = ("mean", "std", "min", "max")


def inspect(
    model: ModelFolder,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.npz", help="Also write every variable, and the saved h and c.")
    ] = None,
) -> None:
    """Show a model's grid, fields and saved states, and every variable by layer."""
    from statecast_models.core import arrayfile
    from statecast_models.evaluation import inspection
    from statecast_models.serving import shipped

    loaded = shipped.named(model)
    if out:
        arrayfile.check_destination(out, model)
        arrayfile.write(out, loaded.weights | inspection.saved_states(loaded))
        say(f"Wrote {len(loaded.weights)} variables and the states of {len(loaded.trained.series):,} series to {out}.")
    facts = inspection.describe(loaded)
    if as_json:
        print(json.dumps(facts))
        return
    _print_summary(facts, str(loaded.spec.grid))
    _print_layers(facts["layers"])
    _print_states(facts["states"])
    print_influence(facts["states"][:_SHOWN])


def _print_summary(facts: dict[str, Any], grid: str) -> None:
    fields = facts["fields"]
    rows = {
        "pretrained version": str(facts.get("pretrained", "")),
        "grid": grid,
        "horizon": (f"{facts['reach']}, and at most " if "reach" in facts else "") + f"{facts['horizon']} steps",
        "quantiles": ", ".join(map(str, facts["quantiles"])),
        "fields": ", ".join(fields[:_SHOWN]) + f" and {len(fields) - _SHOWN:,} more" * (len(fields) > _SHOWN),
        "inputs": ", ".join(facts.get("inputs", ())),
        "holidays": facts.get("holidays"),
        "targets": ", ".join(facts.get("targets", ())),
        "window": facts.get("window") and f"{facts['window']} steps",
        **{name.replace("_", " "): _scaler(facts[name]) for name in ("scaler", "target_scaler") if name in facts},
        "bounds": ", ".join(f"{field} {json.dumps(bounds)}" for field, bounds in facts.get("bounds", {}).items()),
        "trained until": facts["trained_until"],
        "last reading seen": facts["seen_until"],
        "parameters": f"{facts['parameters']:,}",
    }
    print_table("", ["model", facts["model"]], [row for row in rows.items() if row[1]], names=2)


def _scaler(scaler: dict[str, list[float]]) -> str:
    return ", ".join(
        f"(x {'+' if offset < 0 else '-'} {abs(offset):.6g}) / {scale:.6g}"
        for offset, scale in zip(*scaler.values(), strict=True)
    )


def _print_layers(layers: list[dict[str, Any]]) -> None:
    def settings(layer: dict[str, Any]) -> str:
        others = {key: value for key, value in layer.items() if key not in ("name", "kind", "units", "variables")}
        return ", ".join(key if value is True else f"{key} {value}" for key, value in others.items() if value)

    rows = [[layer["name"], layer["kind"], str(layer["units"]), settings(layer)] for layer in layers]
    print_table("Layers", ["layer", "kind", "units", "settings"], rows, names=4)
    rows = [
        [one["name"], str(one["shape"]), *("" if one[key] is None else f"{one[key]:.3g}" for key in _FIGURES)]
        for layer in layers
        for one in layer["variables"]
    ]
    print_table("Variables", ["variable", "shape", *_FIGURES], rows, names=2)


def _print_states(states: list[dict[str, Any]]) -> None:
    if not states:
        print("No saved states: every series starts cold.")
        return
    title = f"Saved states of {len(states):,} series" + f", the first {_SHOWN}" * (len(states) > _SHOWN)
    rows = [[state["sensor"], state["field"], state["origin"] or ""] for state in states[:_SHOWN]]
    print_table(title, ["sensor", "field", "last step"], rows, names=3)


def print_influence(states: list[dict[str, Any]]) -> None:
    def lasting(points: list[dict[str, float]]) -> str:
        return ", ".join(f"{point['effect']:+.4g} at {point['value']:.4g}" for point in points) or "not seen yet"

    rows = [
        [state["sensor"], state["field"], one["input"], f"{one['typical']:.4g}", lasting(one["at"])]
        for state in states
        for one in state.get("inputs", ())
    ]
    if rows:
        header = ["sensor", "field", "input", "typically", "when it lasts a day"]
        print_table("How far each input moves the forecast", header, rows, names=3)
