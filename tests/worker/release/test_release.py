"""A program written against any release keeps working. Each JSON file here describes one, and never changes."""

import json
from pathlib import Path

import pytest

from tests.worker.release.compatibility import breaches
from tests.worker.release.declared import DECLARED
from tests.worker.release.observed import observed


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.json")), ids=lambda path: path.stem)
def release(request):
    return json.loads(request.param.read_text())


@pytest.mark.parametrize("part", DECLARED)
def test_what_was_declared_has_only_been_added_to(release, part):
    assert release[part]
    assert not (found := breaches(release[part], dict(DECLARED[part]()))), "\n".join(found)


def test_routes_metrics_and_messages_have_only_been_added_to(release, new_pipeline):
    assert release["worker"]
    assert not (found := breaches(release["worker"], observed(new_pipeline))), "\n".join(found)


REQUIRED = {"takes": ["int", "'last'"], "position": 0, "minimum": 1, "required_by": "f"}
OPTIONAL = {"takes": ["str"], "default": "None"}
RELEASED = {"f": {}, "f(a)": REQUIRED, "f(b)": OPTIONAL}


@pytest.mark.parametrize(
    "change",
    [
        {"f(c)": OPTIONAL},
        {"g": {}, "g(a)": {"required_by": "g"}},
        {"f(a)": {"takes": ["int", "'last'"], "position": 0, "default": "1"}},
        {"f(a)": REQUIRED | {"takes": ["float", "str"], "minimum": 0}},
        {"f(b)": OPTIONAL | {"takes": ["Any"], "position": 1}},
    ],
)
def test_an_addition_is_allowed(change):
    assert breaches(RELEASED, RELEASED | change) == []


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"f(b)": None}, "f(b) is gone"),
        ({"f(c)": {"required_by": "f"}}, "f(c) is now required"),
        ({"f(b)": OPTIONAL | {"required_by": "f"}}, "f(b) is now required"),
        ({"f(b)": OPTIONAL | {"default": "1"}}, "f(b): default was 'None', and is '1'"),
        ({"f(a)": REQUIRED | {"position": 1}}, "f(a): position was 0"),
        ({"f(a)": REQUIRED | {"takes": ["int", "'all'"]}}, "f(a): takes was"),
        ({"f(a)": REQUIRED | {"minimum": 2}}, "f(a): minimum was 1"),
        ({"f(a)": REQUIRED | {"maximum": 9}}, "f(a): maximum was None"),
    ],
)
def test_any_other_change_is_named(change, said):
    (found,) = breaches(RELEASED, {name: facts for name, facts in (RELEASED | change).items() if facts is not None})
    assert found.startswith(said)
