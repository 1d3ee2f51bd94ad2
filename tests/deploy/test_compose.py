"""Compose's services as processes: sensors, a worker and serve, and a real Prometheus that watches them."""

import json
import math
import os
import re
import uuid
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest
import yaml

from statecast.broker.ports import free_port
from statecast_models.serving import folder
from tests.deploy import container
from tests.deploy.tools import CHART, DEPLOY, attempt, run, serving, tool
from tests.support.models import random_model
from tests.support.threads import Endpoints

# The first test to use the stack waits for a cold worker.
pytestmark = pytest.mark.timeout(900)

DASHBOARD = json.loads((CHART / "files/dashboard.json").read_text())
RULES = yaml.safe_load((CHART / "files/alerts.yaml").read_text())


def services(plant="usual"):
    arguments = ("-f", DEPLOY / "compose.yaml", "config", "--format", "json")
    return json.loads(run("docker-compose", *arguments, env=os.environ | {"PLANT": plant}))["services"]


class Prometheus:
    def __init__(self, directory, *ports):
        """Compose's config and rules, quicker and without the rules' waits, which test_alerts.py covers."""
        config = yaml.safe_load((DEPLOY / "compose/prometheus.yaml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "500ms"}
        for job, port in zip(config["scrape_configs"], ports, strict=True):
            job["static_configs"] = [{"targets": [f"127.0.0.1:{port}"]}]
            job.pop("dns_sd_configs", None)
        (directory / "prometheus.yaml").write_text(yaml.safe_dump(config))
        groups = [group | {"rules": [rule | {"for": "0s"} for rule in group["rules"]]} for group in RULES["groups"]]
        (directory / "alerts.yaml").write_text(yaml.safe_dump({"groups": groups}))
        self._address = f"127.0.0.1:{free_port()}"
        self.command = [
            tool("prometheus"),
            f"--config.file={directory / 'prometheus.yaml'}",
            f"--storage.tsdb.path={directory / 'tsdb'}",
            f"--web.listen-address={self._address}",
        ]

    def query(self, expression):
        """The labels and value of each result; none while it starts."""
        try:
            answer = httpx2.get(
                f"http://{self._address}/api/v1/query", params={"query": expression}, trust_env=False, timeout=60
            )
        except httpx2.ConnectError:
            return []
        if answer.status_code == 503:
            return []
        assert answer.is_success, answer.text
        return [(one["metric"], float(one["value"][1])) for one in answer.json()["data"]["result"]]


@pytest.fixture(scope="module")
def stack(kafka, tmp_path_factory):
    directory, endpoints, name = tmp_path_factory.mktemp("compose"), Endpoints(), f"compose-{uuid.uuid4().hex[:8]}"
    page = free_port(besides=[endpoints.port])
    prometheus, data = Prometheus(directory, endpoints.port, page), container.folder(directory / "data")
    here = {
        "STATECAST_KAFKA__BOOTSTRAP_SERVERS": kafka.bootstrap_servers,
        "STATECAST_KAFKA__GROUP_ID": name,
        "STATECAST_INPUT__TOPIC": f"{name}-readings",
        "STATECAST_OUTPUT__TOPIC": f"{name}-forecasts",
        "STATECAST_METRICS__HOST": "127.0.0.1",
        "STATECAST_METRICS__PORT": str(endpoints.port),
        "STATECAST_SERVE__HOST": "127.0.0.1",
        "STATECAST_SERVE__PORT": str(page),
    }
    with ExitStack() as running:

        def start(name, *more, plant="usual", **variables):
            service, own = services(plant)[name], directory / f"{name}-{uuid.uuid4().hex[:8]}"
            mounts = {path: (container.folder(own), False) for path in service["tmpfs"]}
            for one in service["volumes"]:
                mounts[one["target"]] = ({"data": data}.get(one["source"], one["source"]), one.get("read_only"))
            arguments = [*(service["command"] or ()), *more]
            line = container.command(mounts, here | variables, service["entrypoint"], arguments)
            return running.enter_context(serving(line, own.with_suffix(".log")))

        worker = start("worker")
        start("serve")
        server = running.enter_context(serving(prometheus.command, directory / "prometheus.log"))
        # Not whole days, or each scrape would see the same hour, at which the tank may never be about to run low.
        sensors = start("sensors", "--hours-per-second=29")
        worker.wait_until(endpoints.is_ready)
        server.wait_until(lambda: prometheus.query("increase(statecast_scored_readings_total[1h]) > 400"))
        server.wait_until(lambda: prometheus.query("count_over_time(statecast_watch_seconds_to_limit[1h]) > 1"))
        yield SimpleNamespace(
            start=start, worker=worker, sensors=sensors, endpoints=endpoints, query=prometheus.query, data=data
        )


def test_every_mounted_file_exists_and_every_port_is_on_loopback():
    for service in services().values():
        assert all(Path(one["source"]).exists() for one in service["volumes"] if one["type"] == "bind")
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
    assert "SUCCESS" in run("promtool", "check", "config", "--syntax-only", DEPLOY / "compose/prometheus.yaml")


def test_promtool_finds_no_fault_in_the_metrics(stack):
    status, text = stack.endpoints.get("/metrics")
    done = attempt("promtool", "check", "metrics", input=text + "\n")
    assert (status, done.returncode, done.stdout + done.stderr) == (200, 0, "")


def test_every_query_of_the_dashboard_returns_numbers(stack):
    variables = {"$namespace": ".*", "$job": "statecast", "$window": "1h", "$span": "15m", "$__rate_interval": "10m"}
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", ())]
    queries += [re.match(r"label_values\((.*),", one["query"])[1] for one in DASHBOARD["templating"]["list"][1:3]]
    assert len(queries) > 40
    for query in queries:
        results = stack.query(re.sub(r"\$\w+", lambda found: variables[found[0]], query))
        assert results, query
        assert all(math.isfinite(value) for _, value in results), query


def test_every_selector_of_the_alerts_finds_a_series(stack):
    rules = [rule for group in RULES["groups"] for rule in group["rules"]]
    selectors = {one for rule in rules for one in re.findall(r"\w+\{.*?}", rule["expr"])}
    assert len(selectors) > len(rules)
    assert [selector for selector in selectors if not stack.query(f"last_over_time({selector}[1h])")] == []


def test_the_accuracy_alert_is_quiet_on_the_pretrained_network_and_fires_on_a_model_that_does_not_fit(stack):
    alert = 'ALERTS{alertname="StatecastModelStale", alertstate="firing"}'
    stack.sensors.inner.terminate()
    stack.sensors.succeeds()
    assert stack.query(f"max_over_time({alert}[1h])") == []

    stack.worker.inner.terminate()
    stack.worker.succeeds()
    model = random_model()
    folder.save(model, stack.data / "model")
    worker = stack.start("worker", STATECAST_MODEL__PATH="/data/model")
    stack.start("sensors", "--hours-per-second=1000", plant="adrift")
    ((labels, _),) = worker.wait_until(lambda: stack.query(alert))
    assert labels["model"] == model.fingerprint
    assert stack.endpoints.metric("readings_skipped_total") == 0, "the sensors went back in time when they restarted"
