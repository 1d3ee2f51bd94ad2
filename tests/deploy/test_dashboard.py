"""The dashboard's queries under promtool, with its default choices, on sensors that report every five minutes."""

import json
import re

import yaml

from tests.deploy.tools import CHART, run

DASHBOARD = json.loads((CHART / "files/dashboard.json").read_text())
VARIABLES = {one["name"]: one["current"]["value"] for one in DASHBOARD["templating"]["list"] if one["type"] == "custom"}
VARIABLES |= {"namespace": ".*", "job": ".*", "__rate_interval": "2m"}
QUERIES = [
    (panel["title"], re.sub(r"\$(\w+)", lambda found: VARIABLES[found[1]], target["expr"]))
    for panel in DASHBOARD["panels"]
    for target in panel.get("targets", ())
]
SCRAPES_A_STEP, STEPS = 10, 16


def query(title):
    return next(expression for name, expression in QUERIES if name == title)


def assert_values(expected, rises, tmp_path):
    """Each counter rises once a step. Each expression has its value at every scrape of the last step."""
    scrapes = range(STEPS * SCRAPES_A_STEP)
    series = [
        {"series": f"statecast_{name}", "values": " ".join(str(scrape // SCRAPES_A_STEP * rise) for scrape in scrapes)}
        for name, rise in rises.items()
    ]
    checks = [
        {"expr": expression, "eval_time": f"{30 * scrape}s", "exp_samples": [{"value": value}]}
        for expression, value in expected.items()
        for scrape in scrapes[-SCRAPES_A_STEP:]
    ]
    test = {"interval": "30s", "input_series": series, "promql_expr_test": checks}
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump({"tests": [test]}))
    assert "SUCCESS" in run("promtool", "test", "rules", tmp_path / "tests.yaml")


def test_the_panels_read_true_between_two_readings(tmp_path):
    rises = {
        "forecasts_total": 300,
        "readings_total": 300,
        "inference_batch_size_sum": 300,
        "inference_batch_size_count": 2,
        'latency_seconds_bucket{le="2"}': 300,
        'latency_seconds_bucket{le="+Inf"}': 300,
        'anomalies_total{model="m"}': 30,
        'scored_readings_total{model="m"}': 0,
    }
    expected = {
        f"round({query('Forecasts a second')})": 1,
        f"round({query('Throughput')})": 1,
        f"round({query('Batch size')})": 150,
        f"round({query('Latency')})": 1,
        f"round(100 * sum({query('Anomalies')}))": 10,
    }
    assert_values(expected, rises, tmp_path)


def test_a_ratio_or_a_quantile_of_no_readings_is_a_gap(tmp_path):
    expressions = [expression for _, expression in QUERIES if " / " in expression or "quantile" in expression]
    names = {name for expression in expressions for name in re.findall(r"statecast_(\w+)", expression)}
    idle = {
        f'{name}{{model="m", le="{bound}"}}': 0
        for name in names
        for bound in (("2", "+Inf") if name.endswith("_bucket") else ("",))
    }
    assert len(expressions) > 10
    assert_values({f"count({expression}) or vector(0)": 0 for expression in expressions}, idle, tmp_path)
