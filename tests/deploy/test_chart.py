"""What the chart renders, and what it refuses."""

import json
import re
import tomllib

import pytest
import yaml

from statecast.config import load_config
from statecast.recovery.ordered import ordered_topic
from tests.deploy import container, values_schema
from tests.deploy.tools import CHART, ROOT, attempt, render, run


def test_it_lints():
    assert "0 chart(s) failed" in run("helm", "lint", "--strict", CHART, "-f", CHART / "values-gpu.yaml")


def test_the_schema_has_the_keys_that_the_worker_has():
    assert values_schema.SCHEMA.read_text() == values_schema.generated(), "run python -m tests.deploy.values_schema"


def test_the_chart_and_the_image_agree_with_the_project():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pod = render({})["StatefulSet"]["spec"]["template"]["spec"]
    assert pod["containers"][0]["image"] == f"statecast:{project['version']}"
    for stage in ("cpu", "gpu"):
        assert dict(container.instructions(stage))["USER"] == "{runAsUser}:{runAsGroup}".format(
            **pod["securityContext"]
        )
    steps = container.instructions("gpu-packages") + container.instructions("wheel")
    extras = {extra for _, text in steps for found in re.findall(r'"\.\[(.*?)]"', text) for extra in found.split(",")}
    assert {"gpu"} < extras <= project["optional-dependencies"].keys()
    copied = {source for name, text in steps if name == "COPY" for source in text.split()[:-1]}
    assert copied == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M))
    assert all((ROOT / source).exists() for source in copied)


def test_the_workflow_lints():
    assert run("actionlint", "-no-color", *ROOT.glob(".github/workflows/*"), cwd=ROOT) == ""


def test_large_numbers_lists_and_any_volume_reach_the_worker(tmp_path):
    values = {
        "config": {"limits": {"max_series": 2_000_000}, "input": {"topic": ["a", "b"]}},
        "model": {"volume": {"source": {"csi": {"driver": "x"}}, "path": "plant/v7/"}},
    }
    objects = render(values)
    config = loaded(objects, tmp_path)
    assert (config.limits.max_series, config.input.topics) == (2_000_000, ("a", "b"))
    assert (str(config.model.path), config.metrics.host) == ("/model/plant/v7", "0.0.0.0")
    assert {"name": "model", "csi": {"driver": "x"}} in objects["StatefulSet"]["spec"]["template"]["spec"]["volumes"]


def test_the_pretrained_network_needs_no_volume_and_takes_its_settings(tmp_path):
    settings = {"config": {"model": {"pretrained": 1, "step": "5min", "bounds": {"level": [0, 100]}}}}
    objects = render({"model": {"from": "pretrained"}} | settings)
    model = loaded(objects, tmp_path).model
    assert (model.path, model.pretrained, model.step.seconds, model.bounds) == (None, 1, 300, {"level": (0, 100)})
    pod = objects["StatefulSet"]["spec"]["template"]["spec"]
    assert "initContainers" not in pod
    for part in (pod["volumes"], pod["containers"][0]["volumeMounts"]):
        assert [one["name"] for one in part] == ["config", "tmp"]
    refused = attempt("helm", "template", CHART, "--set", "config.model.step=5min")
    assert "config.model.step is for the pretrained network" in refused.stderr


def loaded(objects, tmp_path):
    (tmp_path / "statecast.yaml").write_text(objects["ConfigMap"]["data"]["statecast.yaml"])
    return load_config(tmp_path / "statecast.yaml")


def test_several_models_are_found_in_one_folder_beside_the_pretrained_network(tmp_path):
    entries = [
        {"sensors": "pump-*", "path": "pumps/v2"},
        {"sensors": "fan", "path": "/own/fan"},
        {"sensors": "valve-*"},
    ]
    values = {"model": {"holds": "several"}, "config": {"models": entries, "model": {"timezone": "Europe/Oslo"}}}
    config = loaded(render(values), tmp_path)
    assert [entry.path and str(entry.path) for entry in config.entries] == [
        "/model/model/pumps/v2",
        "/own/fan",
        None,
        None,
    ]


@pytest.mark.parametrize(
    "config",
    [
        {"input": {"rekey": True}},
        {"input": {"lateness": 2}, "checkpoint": {"topic": "kept"}},
        {"models": [{"sensors": "valve-*", "step": "5min", "hold": "1d"}], "checkpoint": {"topic": "kept-state"}},
        {"model": {"inputs": ["temp"]}},
    ],
)
def test_with_the_ordering_stage_keda_watches_what_the_forecasters_read(config, tmp_path):
    objects = render({"keda": {"enabled": True}, "config": config})
    (trigger,) = objects["ScaledObject"]["spec"]["triggers"]
    assert trigger["metadata"]["topic"] == ordered_topic(loaded(objects, tmp_path))


def test_serve_is_apart_from_the_workers_and_is_reached_by_its_names_and_its_token():
    serve = {"allowed_hosts": ["own.example"], "token": {"file": "/run/secrets/page/token"}}
    values = {"serve": {"enabled": True, "ingress": {"host": "plant.example"}}, "serviceMonitor": {"enabled": True}}
    objects = render(values | {"secrets": ["page"], "config": {"serve": serve}}, "-n", "works")
    pod = objects["serve Deployment"]["spec"]["template"]
    for kind in ("Service", "serve Service"):
        selects = objects[kind]["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
        monitor = objects["serve ServiceMonitor"]["spec"]
        is_scraped = monitor["selector"]["matchLabels"].items() <= objects[kind]["metadata"]["labels"].items()
        assert selects == is_scraped == (kind == "serve Service")
    assert monitor["endpoints"][0]["authorization"] == {"credentials": {"name": "page", "key": "token"}}
    assert [volume["name"] for volume in pod["spec"]["volumes"]] == ["config", "tmp", "secret-0"]
    hosts = yaml.safe_load(objects["ConfigMap"]["data"]["statecast.yaml"])["serve"]["allowed_hosts"]
    assert {"own.example", "plant.example", "statecast-serve", "statecast-serve.works.svc"} <= set(hosts)


def test_a_new_watch_restarts_serve_and_no_worker():
    first, second = (
        render({"serve": {"enabled": True}, "config": {"watches": [{"name": "high", "above": limit}]}})
        for limit in (1, 2)
    )
    assert first["StatefulSet"] == second["StatefulSet"]
    assert first["serve Deployment"] != second["serve Deployment"]


def test_adding_serve_restarts_no_worker_unless_they_must_write_to_another_topic():
    serve = {"enabled": True, "ingress": {"host": "plant.example"}}
    plain, served, moved = (
        render(values)["StatefulSet"]
        for values in (
            {},
            {"serve": serve, "config": {"serve": {"history": 10}}},
            {"serve": serve, "config": {"serve": {"latest_topic": "kept"}}},
        )
    )
    assert plain == served != moved


@pytest.mark.parametrize("enabled", [True, False])
def test_a_serve_with_no_pod_to_scrape_is_down_only_where_it_is_wanted(enabled, tmp_path):
    spec = render({"serve": {"enabled": enabled}, "prometheusRule": {"enabled": True}})["PrometheusRule"]["spec"]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(spec))
    query = 'count(ALERTS{alertname="StatecastServeDown", alertstate="firing"}) or vector(0)'
    case = {"promql_expr_test": [{"expr": query, "eval_time": "11m", "exp_samples": [{"value": int(enabled)}]}]}
    suite = {"rule_files": ["rules.yaml"], "tests": [case | {"interval": "1m"}]}
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump(suite))
    assert "SUCCESS" in run("promtool", "test", "rules", tmp_path / "tests.yaml")


def test_without_serve_the_config_has_no_key_that_the_first_release_would_refuse():
    objects = render({})
    assert "serve" not in yaml.safe_load(objects["ConfigMap"]["data"]["statecast.yaml"])
    assert not [kind for kind in objects if kind.startswith("serve")]


def test_a_new_model_revision_restarts_the_workers_and_scaling_does_not():
    first, revised, scaled = (
        render(values)["StatefulSet"]["spec"]["template"]
        for values in ({}, {"model": {"revision": 2}}, {"replicaCount": 3})
    )
    assert revised != first == scaled


def test_keda_owns_the_replicas_and_watches_each_topic():
    kafka = {"bootstrap_servers": ["a.data:1", "b.data:2"], "group_id": "plant", "security_protocol": "SSL"}
    keda = {"enabled": True, "lagThreshold": 1_000_000, "triggerAuthentication": "login"}
    objects = render({"keda": keda, "config": {"kafka": kafka, "input": {"topic": ["a", "b"]}}})
    assert "replicas" not in objects["StatefulSet"]["spec"]
    spec = objects["ScaledObject"]["spec"]
    assert spec["scaleTargetRef"]["name"] == objects["StatefulSet"]["metadata"]["name"]
    assert [trigger["metadata"]["topic"] for trigger in spec["triggers"]] == ["a", "b"]
    expected = {"bootstrapServers": "a.data:1,b.data:2", "consumerGroup": "plant", "lagThreshold": "1000000"}
    assert all(expected.items() <= trigger["metadata"].items() for trigger in spec["triggers"])
    assert all(trigger["authenticationRef"] == {"name": "login"} for trigger in spec["triggers"])


@pytest.mark.parametrize(
    ("servers", "keda", "expected"),
    [
        ("kafka:9092", {}, "kafka.works.svc:9092"),
        (
            "a-1:1, b, c.data:3, 10.0.0.4:4, [fd00::5]:5",
            {},
            "a-1.works.svc:1,b.works.svc,c.data:3,10.0.0.4:4,[fd00::5]:5",
        ),
        ("localhost:9092", {"bootstrapServers": "broker:1"}, "broker:1"),
    ],
)
def test_keda_can_find_the_brokers_from_its_own_namespace(servers, keda, expected):
    values = {"keda": {"enabled": True} | keda, "config": {"kafka": {"bootstrap_servers": servers}}}
    (trigger,) = render(values, "-n", "works")["ScaledObject"]["spec"]["triggers"]
    assert trigger["metadata"]["bootstrapServers"] == expected


@pytest.mark.parametrize(
    ("revision", "image", "expected"),
    [
        ("", {"reference": "plant:7"}, None),
        ("b", {"reference": "plant:7"}, "Always"),
        (0, {"reference": "plant:7"}, "Always"),
        ("b", {"reference": "plant@sha256:" + "0" * 64}, None),
        ("b", {"reference": "plant:7", "pullPolicy": "Never"}, "Never"),
    ],
)
def test_a_revision_pulls_the_models_tag_again(revision, image, expected):
    objects = render({"model": {"from": "image", "revision": revision, "image": image}})
    (copier,) = objects["StatefulSet"]["spec"]["template"]["spec"]["initContainers"]
    assert copier.get("imagePullPolicy") == expected


def test_the_rules_select_the_workers_of_their_own_release(tmp_path):
    rules = {"enabled": True, "runbookUrl": "https://wiki.example.com/runbook", "without": ["StatecastNoReadings"]}
    objects = render({"prometheusRule": rules, "serviceMonitor": {"enabled": True}}, "-n", "works", release="plant")
    service, monitor = objects["Service"], objects["ServiceMonitor"]["spec"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]

    shipped = yaml.safe_load((CHART / "files/alerts.yaml").read_text())
    spec = objects["PrometheusRule"]["spec"]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(spec))
    count = sum(len(group["rules"]) for group in shipped["groups"]) - 1
    assert f"{count} rules found" in run("promtool", "check", "rules", tmp_path / "rules.yaml")
    for rule in (rule for group in spec["groups"] for rule in group["rules"]):
        assert rule["annotations"]["runbook_url"] == f"https://wiki.example.com/runbook#{rule['alert'].lower()}"
        selectors = re.findall(r"\b(?:up|statecast_\w+|process_\w+)\b(\{.*?})?", rule["expr"])
        assert selectors
        own = rf'\{{job="{service["metadata"]["name"]}(-serve)?", namespace="works"'
        assert all(re.match(own, one) for one in selectors)


def test_the_dashboard_reaches_its_config_map_unchanged():
    data = render({"dashboard": {"enabled": True}}, "-s", "templates/dashboard.yaml")["ConfigMap"]["data"]
    assert json.loads(data["statecast.json"]) == json.loads((CHART / "files/dashboard.json").read_text())


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("replicas=2", "replicas"),
        ("config.kafka.bootstrap_server=a:1", "bootstrap_server"),
        ("config.kafka.instance_id=same", "instance_id"),
        ("config.kafka.sasl.password=hunter2", "password"),
        ("model.from=s3", "objectStore"),
        ("model.from=image", "model.image.reference"),
        ("model.from=objectStore", "model.objectStore.remote"),
        ("config.models[0].sensors=a,config.models[0].path=pumps", "model.holds to several"),
        ("config.serve.token=hunter2", "token"),
        ("serve.enabled=true,serviceMonitor.enabled=true,config.serve.token.file=/token", "/run/secrets/NAME/KEY"),
        ("keda.lagThreshold=1", "lagThreshold"),
        ("keda.enabled=true,keda.minReplicas=9", "keda.maxReplicas"),
        ("keda.enabled=true,config.kafka.security_protocol=SSL", "keda.triggerAuthentication"),
        ("keda.enabled=true,config.kafka.bootstrap_servers=localhost:9092", "keda.bootstrapServers"),
        ("prometheusRule.enabled=true,prometheusRule.without={Typo}", "Typo"),
    ],
)
def test_a_mistake_is_refused_by_name(setting, named):
    done = attempt("helm", "template", "statecast", CHART, "--set", setting)
    assert done.returncode
    assert named in done.stderr
    assert "hunter2" not in done.stderr
