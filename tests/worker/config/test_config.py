import re
from datetime import timedelta
from pathlib import Path

import pytest
from prometheus_client import generate_latest

from statecast.config import load_config
from statecast.monitoring.metrics import Metrics
from statecast.recovery.model import model_for
from statecast_models.core.errors import InputError
from statecast_models.serving import shipped
from tests.worker.config import config_reference

ROOT = Path(__file__).parents[3]


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "statecast.yaml").write_text(text)
        return load_config(tmp_path / "statecast.yaml")

    return load


def test_the_defaults_are_the_documented_ones(load, tmp_path):
    config = load("model: {path: ./model}")
    assert (config.model.path, config.model.device) == (tmp_path / "model", "auto")
    assert (config.kafka.bootstrap_servers, config.kafka.group_id) == ("127.0.0.1:9092", "statecast")
    assert (config.input.topic, config.input.start, config.output.topic) == ("readings", "earliest", "forecasts")
    assert (config.state_topic, config.dead_letter_topic) == ("statecast-state", "statecast-dead-letters")
    assert config.checkpoint.interval == timedelta(seconds=60)
    assert (config.metrics.host, config.metrics.port) == ("127.0.0.1", 9464)
    assert config.kafka.instance_id != load("model: {path: ./model}").kafka.instance_id


def test_the_environment_overrides_single_keys_and_ignores_what_kubernetes_injects(load, monkeypatch):
    monkeypatch.setenv("STATECAST_KAFKA__GROUP_ID", "42")
    monkeypatch.setenv("STATECAST_METRICS__PORT", "9000")
    for name in ("STATECAST_PORT", "STATECAST_KAFKA_PORT", "STATECAST_METRICS_SERVICE_HOST"):
        monkeypatch.setenv(name, "tcp://127.0.0.1:80")
    config = load("model: {path: /m}\nkafka: {group_id: file, bootstrap_servers: [a:1, b:2]}")
    assert (config.kafka.bootstrap_servers, config.state_topic, config.metrics.port) == ("a:1,b:2", "42-state", 9000)


@pytest.mark.parametrize("text", ["", "model:", "model: {}", "model: {pretrained: 1, device: cpu}"])
def test_without_a_path_the_model_is_the_pretrained_one(load, text):
    assert model_for(load(text).model).fingerprint == shipped.pretrained(1).fingerprint


def test_the_pretrained_networks_keys_come_from_the_file_or_the_environment(load, monkeypatch):
    for key, value in {"QUANTILES": "0.05, 0.95", "COUNTERS": "kwh", "BOUNDS": '{"level": [0, null]}'}.items():
        monkeypatch.setenv(f"STATECAST_MODEL__{key}", value)
    spec = model_for(load("model: {step: 5min, horizon: 7, timezone: CET, aggregate: max, seasons: [8h]}").model).spec
    assert str(spec.grid) == "step 5min, CET, max of each step, seasons 8h, counters ['kwh']"
    assert (spec.horizon, spec.quantiles, spec.bounds) == (7, (0.05, 0.95), {"level": (0, None)})


@pytest.mark.parametrize("text", ["", "model: {}", "model: {device: cpu}"])
def test_a_path_in_the_environment_alone_still_names_the_model(load, monkeypatch, text):
    monkeypatch.setenv("STATECAST_MODEL__PATH", "/nowhere")
    with pytest.raises(InputError, match="no model at /nowhere"):
        model_for(load(text).model)


def test_an_unknown_variable_is_an_error(load, monkeypatch):
    monkeypatch.setenv("STATECAST_KAFKA__GROUP", "plant")
    with pytest.raises(InputError, match="STATECAST_KAFKA__GROUP "):
        load("model: {path: m}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model: {path: }", "model: path is empty"),
        ("model: {path: m, horizon: 24}", "model: horizon is for the pretrained network, and the model at path"),
        ("model: {path: m, pretrained: 1}", "model: pretrained is for the pretrained network"),
        ("model: {pretrained: false}", "model.pretrained: write a version"),
        ("model: {aggregate: mean}", "model: an aggregate needs a step"),
        ("model: {step: 8d}", "model: the pretrained network serves steps from 100ms to 7d, not 8d"),
        ("model: {quantiles: [10, 90]}", "model.quantiles: each must lie between 0 and 1"),
        ("model: {path: m}\nkafak: {}", "kafak: unknown key"),
        ("model: {path: m, devise: cpu}", "model.devise: unknown key"),
        ("model:\n\tpath: m", "line 2: .* found a tab"),
        ("model: m", "model: must hold keys"),
        ("model: {path: m}\ncheckpoint: {interval: 60}", "checkpoint.interval: .* a number and a unit"),
        ("model: {path: m}\noutput: {topic: readings}", "must differ"),
        ("model: {path: m}\ninput: {topic: a b}", "input.topic: 'a b' is not a topic name"),
        ("model: {path: m}\nkafka: {bootstrap_servers: 'kafka://me:hunter2@a:1'}", "host:port"),
        ("model: {}\nkafka:\n  group_id:", "kafka.group_id: is empty"),
        ("model:\n  path:", "path is empty"),
        ("model:\n  path:\xa0 m\n  device: cpu", "line 2: not valid YAML: found no-break space"),
        ("model:\n\xa0\xa0path: m", "line 2: not valid YAML: found no-break space"),
        ("model: {}\nkafka:\n  group_id: plant\u200b", "line 3: not valid YAML: found zero width space"),
        ("model: {}\ninput: {fields: [\u201ctemp\u201d]}", "line 2: not valid YAML: found left double quotation mark"),
        ("model: {}\ninput:\n  fields:\n    \u2013 temp", "line 4: not valid YAML: found en dash"),
        ("```yaml\nmodel:\n  path: m\n```", "line 1: not valid YAML: found a Markdown code fence"),
        ("model:\n  path: m\n```", "line 3: not valid YAML: found a Markdown code fence"),
        ("model: {path: m}\npassword: hunter2: x", "line 2: not valid YAML"),
    ],
)
def test_a_bad_config_is_one_line_that_names_the_key_and_repeats_no_secret(load, text, message):
    with pytest.raises(InputError, match=message) as caught:
        load(text)
    assert "\n" not in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_the_reference_is_what_the_code_says():
    assert config_reference.PAGE.read_text() == config_reference.page(), "run `make docs`"


def test_the_manual_lists_every_metric():
    manual = (ROOT / "docs" / "monitoring.md").read_text()
    exposed = re.findall(r"^# TYPE statecast_(\w+)", generate_latest(Metrics().registry).decode(), re.MULTILINE)
    assert set(re.findall(r"^\| `(\w+)` \|", manual, re.MULTILINE)) == set(exposed)


def test_unusual_characters_may_stand_in_comments_quotes_and_names(load):
    config = load('model: {}  #\xa0note:\xa0\ninput: {fields: ["\xa0a", b\xa0c, d \u2013 e]}')
    assert config.input.fields == ("\xa0a", "b\xa0c", "d \u2013 e")


def test_the_example_config_holds_the_defaults(load):
    example, default = load_config(ROOT / "deploy" / "statecast.yaml"), load("model: {path: m}")
    varying = {"model": {"path"}, "kafka": {"instance_id"}}
    assert example.model_dump(exclude=varying) == default.model_dump(exclude=varying)


def test_the_input_is_one_topic_or_several(load, monkeypatch):
    assert load("model: {path: m}\ninput: {topic: [a, 7, a]}").input.topics == ("a", "7")
    assert load("model: {path: m}\ninput: {topic: [a]}").input.topics == ("a",)
    for topics, message in (("[]", "list of names"), ("[[a]]", "list of names"), ("[a, forecasts]", "must differ")):
        with pytest.raises(InputError, match=message):
            load(f"model: {{path: m}}\ninput: {{topic: {topics}}}")
    monkeypatch.setenv("STATECAST_INPUT__TOPIC", "b, c")
    assert load("model: {path: m}").input.topics == ("b", "c")
