"""Writes the `config` part of the chart's values schema from the code: `make docs`."""

import json
from pathlib import Path
from typing import get_args

from statecast.config import config_keys
from statecast.config.values import Secret

SCHEMA = Path(__file__).parents[2] / "deploy/helm/statecast/values.schema.json"
SET_BY_THE_CHART = ("model.path", "kafka.instance_id")
# The templates read these. The other values are the worker's to judge.
READ_BY_THE_CHART = {
    "model.device": {"enum": ["auto", "cpu", "gpu"]},
    "kafka.bootstrap_servers": {"type": ["string", "array"], "minLength": 1, "minItems": 1},
    "kafka.group_id": {"type": "string", "minLength": 1},
    "input.topic": {"type": ["string", "array"], "minLength": 1, "minItems": 1},
    "input.start": {"enum": ["earliest", "latest"]},
    "metrics.host": {"type": "string"},
    "metrics.port": {"type": "integer", "minimum": 1024, "maximum": 65535},
}


def section():
    return {"type": "object", "additionalProperties": False, "properties": {}}


def generated():
    config = section()
    for key, field in config_keys():
        if key in SET_BY_THE_CHART:
            continue
        *parents, name = key.split(".")
        place = config
        for parent in parents:
            place = place["properties"].setdefault(parent, section())
        # Text would put the secret in a ConfigMap.
        is_secret = Secret in (field.annotation, *get_args(field.annotation))
        place["properties"][name] = {"$ref": "#/definitions/secret"} if is_secret else READ_BY_THE_CHART.get(key, {})
        if key in READ_BY_THE_CHART:
            place.setdefault("required", []).append(name)
    config["required"] = [name for name, part in config["properties"].items() if "required" in part]
    schema = json.loads(SCHEMA.read_text())
    schema["properties"]["config"] = config
    return json.dumps(schema, indent=2) + "\n"


if __name__ == "__main__":
    SCHEMA.write_text(generated())
