"""Calling every kernel as the commands do, which compiles it."""

from datetime import timedelta
from typing import Any

import numpy as np

from statecast.config import Config
from statecast.formats.output.influx import InfluxEncoder
from statecast.formats.output.json import JsonEncoder
from statecast.kafka.client import Outgoing
from statecast.kafka.kafka_python import packing, records
from statecast.ordering.orderer import compile_kernels
from statecast.ordering.rules import Rules
from statecast.runtime import latest
from statecast.serve.avro_columns import avro_columns
from statecast.serve.fleet import Fleet
from statecast.serve.json_columns import json_columns
from statecast_models.core.clock import SECOND
from statecast_models.core.forecasts import Forecasts
from statecast_models.core.known import Known
from statecast_models.core.readings import Readings, Series
from statecast_models.core.spec import Grid, Spec
from statecast_models.device.backends.on_numba import Numba
from statecast_models.evaluation.backtest import backtest
from statecast_models.kinds import AnySpec, kind_of
from statecast_models.kinds.imported.spec import ImportedSpec
from statecast_models.serving import shipped
from statecast_models.serving.model import Model, TrainingSeries
from statecast_models.serving.offline import OfflineRun

_HOURLY, _STEPS = Grid(step=timedelta(hours=1)), 120


def pretrained() -> None:
    _forecast(shipped.pretrained())
    _forecast(shipped.pretrained(inputs=("b",)))


def others() -> None:
    """This can run beside `pretrained`. It comes late to the kernels that both need, and finds them made."""
    config = Config.model_validate({"input": {"topic": "topic", "rekey": True}})
    compile_kernels(Rules(config, [shipped.pretrained()]))
    for model in _models():
        forecasts = _forecast(model)
        InfluxEncoder(model, has_tags=False).encode([b"m "] * len(forecasts), forecasts)
        encoder = JsonEncoder(model)
        messages = list(encoder.encode([encoder.prefix(Series("s", "a"))] * len(forecasts), forecasts))
    _pass_through_kafka(messages)
    _keep_latest()
    _serve(messages)


def _models() -> list[Model]:
    scaler, layers = {"offset": [0], "scale": [1]}, [{"kind": "lstm", "units": 1}]
    imported: dict[str, Any] = {
        "grid": _HOURLY,
        "horizon": 1,
        "layers": layers,
        "scaler": scaler,
        "target_scaler": scaler,
    }
    specs: list[AnySpec] = [
        Spec(grid=_HOURLY, units=1, learned_seasons=0),
        ImportedSpec(**imported),
        ImportedSpec(**imported, window=2),
    ]
    return list(map(_untrained, specs))


def _untrained(spec: AnySpec) -> Model:
    weights = {name: np.zeros(shape, np.float32) for name, shape in kind_of(spec).weight_shapes().items()}
    return Model(spec, weights, "", TrainingSeries.none(spec))


def _forecast(model: Model) -> Forecasts:
    hours = np.delete(np.arange(_STEPS), 10)
    times, values, places = hours * 3600 * SECOND, np.sin(hours), np.zeros((len(hours), 1), np.int64)
    known = Known(places, places + len(hours), times, values) if model.inputs else None
    readings = Readings([Series("s", "a")], 0 * hours, times, values, known=known)
    backtest(model, Numba(), readings, None, None)
    run = OfflineRun(model, Numba(), readings)
    run.forecaster.warm()
    return [forecasts for _, forecasts in run][-1]


def _pass_through_kafka(messages: list[bytes]) -> None:
    list(packing.pack([Outgoing("topic", None, messages, messages)], lambda _: 1))
    records.read_records(b"", 0, 0, 0, 0, 0, records.Columns())


def _keep_latest() -> None:
    """Its keeper would need a cluster."""
    slots, none, text = np.zeros(0, latest._SLOT), np.zeros(0, np.int64), np.zeros(0, np.uint8)
    latest._lacking(slots, none, none)
    latest._put(slots, none, text, none, none, 0, text, 0)


def _serve(messages: list[bytes]) -> None:
    watches = [{"name": "a", "above": 0}, {"name": "b", "anomaly_above": 4}]
    Fleet(Config.model_validate({"input": {"topic": "topic"}, "watches": watches})).add(json_columns(messages))
    avro_columns([b""], np.ones(1, np.bool_))
