"""Every alert under promtool, on the cases in alerts.yaml."""

import re
from pathlib import Path

import pytest
import yaml

from tests.deploy.tools import CHART, ROOT, run

FILE = CHART / "files/alerts.yaml"
RULES = {rule["alert"]: rule for group in yaml.safe_load(FILE.read_text())["groups"] for rule in group["rules"]}
_OF_SERVE = ("statecast_serve_", "statecast_watch_")


class _TextLoader(yaml.SafeLoader):
    """To promtool, 0x20 is no hexadecimal number."""


_TextLoader.add_constructor("tag:yaml.org,2002:int", _TextLoader.construct_scalar)
CASES = yaml.load(Path(__file__).with_name("alerts.yaml").read_text(), _TextLoader)


def labelled(series):
    name, _, labels = series.removesuffix("}").partition("{")
    instance = "" if "instance=" in labels else 'instance="a", '
    job = "" if "job=" in labels else f'job="statecast{"-serve" * name.startswith(_OF_SERVE)}", '
    return f"{name}{{{job}{instance}{labels}}}"


def last_sample(values):
    """`1x3` is four samples, and `_x3` three that are missing."""
    parts = (part.partition("x") for part in values.split())
    return sum(int(repeats or 0) + (first != "_" or not repeats) for first, _, repeats in parts) - 1


def promtool_test(alert, samples, firing, unit):
    query = f'count(ALERTS{{alertname="{alert}", alertstate="firing"}}) or vector(0)'
    end = max(map(last_sample, samples.values()))
    return {
        "name": f"{'fires' if firing else 'quiet'}: {samples}",
        "interval": f"1{unit}",
        "input_series": [{"series": labelled(series), "values": values} for series, values in samples.items()],
        "promql_expr_test": [{"expr": query, "eval_time": f"{end}{unit}", "exp_samples": [{"value": int(firing)}]}],
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("alert", "unit"), [(alert, "m") for alert in RULES] + [(alert, "h") for alert in CASES if "hourly" in CASES[alert]]
)
def test_it_fires_and_stays_quiet(alert, unit, tmp_path):
    cases = CASES[alert]["hourly"] if unit == "h" else CASES[alert]
    fires, quiet = cases["fires"], cases["quiet"]
    assert fires
    assert quiet
    tests = [promtool_test(alert, samples, samples in fires, unit) for samples in fires + quiet]
    suite = {"rule_files": [str(FILE)], "evaluation_interval": f"1{unit}", "tests": tests}
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump(suite))
    assert "SUCCESS" in run("promtool", "test", "rules", tmp_path / "tests.yaml")


def test_the_runbook_has_an_entry_for_each_alert_and_no_other():
    assert re.findall(r"^### (\w+)$", (ROOT / "docs/runbook.md").read_text(), re.M) == list(RULES) == list(CASES)
    for name, rule in RULES.items():
        assert rule["annotations"]["runbook_url"] == f"docs/runbook.md#{name.lower()}"
