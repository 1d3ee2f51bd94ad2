import re
from datetime import timedelta
from fnmatch import fnmatchcase
from itertools import product

import pytest

from statecast.config import load_config
from statecast.config.selector import Names
from statecast_models.core.errors import InputError

PLANT = """
model: {timezone: Europe/Oslo, pretrained: 1, horizon: 12}
models:
  - {sensors: "tank-*", step: 15min, aggregate: mean, horizon: 6h}
  - {sensors: ["valve-?", "a,b=c", 7], step: 5min, hold: 24h, timezone: UTC}
  - {sensors: "meter-*", holidays: AU-VIC, inputs: [price, {sensor: weather, field: temp, topic: sky, format: influx}]}
  - {sensors: "pump-*", fields: [flow], path: ./pumps}
  - {fields: "flow*"}
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "statecast.yaml").write_text(text)
        return load_config(tmp_path / "statecast.yaml")

    return load


def test_the_first_match_takes_a_series_and_model_takes_the_rest(load):
    config = load(PLANT)
    places = {"tank-1 flow": 0, "valve-1 x": 1, "a,b=c x": 1, "7 x": 1, "pump-1 flow": 3, "pump-1 flows": 4}
    places |= {"valve-10 x": 5, "Tank-1 x": 5, "pump-1 heat": 5}
    assert {series: config.entry_of(*series.split()) for series in places} == places
    assert [config.entry_name(place) for place in (0, 5)] == ["models.0", "model"]


def test_an_entry_takes_the_zone_and_the_version_from_model_and_nothing_else(load, tmp_path):
    tanks, valves, meters, pumps, _, rest = load(PLANT).entries
    assert (tanks.timezone, tanks.pretrained, tanks.horizon) == ("Europe/Oslo", 1, timedelta(hours=6))
    assert (valves.timezone, valves.horizon, valves.hold) == ("UTC", 24, timedelta(days=1))
    assert (pumps.path, pumps.pretrained, rest.horizon) == (tmp_path / "pumps", None, 12)
    assert (meters.recipe["holidays"], meters.recipe["inputs"]) == ("AU-VIC", ("price", "temp"))


def test_an_input_is_read_as_the_readings_are_unless_it_says_otherwise(load):
    inputs = "[a, {field: b, topic: t}, {field: b, name: c, topic: u, format: influx}]"
    config = load(f"{{model: {{inputs: {inputs}}}, input: {{paths: {{time: at}}, fields: x}}}}")
    own, like, unlike = (one.source(config.input) for one in config.model.inputs)
    assert own is config.input
    assert (like.topic, like.paths.time, like.fields) == ("t", "at", ())
    assert (unlike.topic, unlike.format) == ("u", "influx")
    assert [(one.field, one.topic) for one in config.model.sources_of(("c", "z"))] == [("b", "u"), ("z", None)]


def test_the_environment_holds_entries_as_json(load, monkeypatch):
    monkeypatch.setenv("STATECAST_MODELS", '[{"sensors": "a", "horizon": "2h"}]')
    monkeypatch.setenv("STATECAST_MODEL__HORIZON", "48")
    monkeypatch.setenv("STATECAST_MODEL__INPUTS", "price,temp")
    first, rest = load(PLANT).entries
    assert (first.horizon, rest.horizon, rest.recipe["inputs"]) == (timedelta(hours=2), 48, ("price", "temp"))


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ("{sensors: a}", "models: write a list of entries"),
        ("[a]", "models.0: must hold keys"),
        ("[{sensors: []}]", "models.0.sensors: write a name, a pattern"),
        ("[{sensor: a}]", "models.0.sensor: unknown key"),
        ("[{device: gpu}]", "models.0.device: unknown key"),
        ("[{sensors: 'a*'}, {sensors: b}, {sensors: ['a1*', 'a?']}]", "models.2 can never match, because models.0"),
        ("[{fields: 'f*'}, {sensors: a, fields: flow}]", "models.1 can never match"),
        ("[{path: p, step: 1h}]", "models.0: step is for the pretrained network"),
        ("[{path: p, holidays: DE}]", "models.0: holidays is for the pretrained network"),
        ("[{hold: 1h}]", "models.0: hold needs a step"),
        ("[{hold: 1min, step: 5min}]", "write 5min at least"),
        ("[{hold: 1h, step: 5min, aggregate: mean}]", "hold cannot go with aggregate"),
        ("[{holidays: AU-XYZ}]", "models.0.holidays: AU has no region 'XYZ'"),
        ("[{holidays: NO}]", 'two letters in quotes, such as "NO"'),
        ("[{horizon: 0}]", "models.0.horizon: a horizon is 1 to 1024 steps, or a duration"),
        ("[{horizon: true}]", "a horizon is 1 to 1024 steps"),
        ("[{horizon: 6 hours}]", "'6 hours' is not a duration"),
        ("[{horizon: 1d, step: 1min}]", "is 1,440 steps of 1min, and 1,024 are the most: shorten it to 1024min"),
        ("[{fields: load, inputs: [load]}]", "'load' is forecast here, so it cannot be its own input"),
        ("[{sensors: s, fields: x, inputs: [{sensor: s, field: x}]}]", "cannot be its own input"),
        ("[{inputs: [t, {sensor: s, field: t}]}]", "two inputs are called 't'"),
        ("[{inputs: [a, b, c, d, e, f, g, h, i]}]", "at most 8 inputs, not 9"),
        ("[{inputs: [{field: t, format: influx}]}]", "format is for an input on a topic of its own"),
        ("[{inputs: [{field: t, topic: forecasts}]}]", "models.0: the input 't' cannot come on forecasts"),
        ("[{inputs: [{field: t, topic: readings, format: senml}]}]", "comes with the readings"),
        ("[{inputs: [{field: t, topic: w, format: avro}]}]", "needs schema_registry.url"),
        ("[{inputs: [{field: t, topic: w, format: senml, paths: {time: t}}]}]", "has a fixed layout"),
        pytest.param(str([{"sensors": n} for n in range(101)]), "at most 100 entries", id="entries"),
        pytest.param(str([{"sensors": [f"{n}*" for n in range(101)]}]), "100 of them as patterns", id="patterns"),
    ],
)
def test_a_bad_entry_is_one_line_that_names_it(load, models, message):
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        load(f"models: {models}")
    assert "\n" not in str(caught.value)


def test_a_patterns_punctuation_also_stands_for_itself():
    names = Names(["temp[0]", "what?-*", "a.b", "(", "[z-a"])
    assert all(name in names for name in ("temp[0]", "what?-\n", "whats-1", "a.b", "(", "[z-a"))
    assert not any(name in names for name in ("axb", "a.b\n", "temp", ""))
    assert "a" * 1024 not in Names(["*a" * 500 + "b"])  # which a backtracking match would never finish


def test_a_pattern_is_covered_only_where_all_of_its_names_are():
    patterns = ["".join(parts) for size in (1, 2, 3) for parts in product(["a", "*", "?", "[ab]"], repeat=size)]
    names = ["".join(parts) for size in range(5) for parts in product("abc", repeat=size)]
    matched = {pattern: {name for name in names if fnmatchcase(name, pattern)} for pattern in patterns}
    pairs = [(wide, narrow) for wide in patterns for narrow in filter(Names([wide]).covers, patterns)]
    assert len(pairs) > 4 * len(patterns)
    assert all(matched[narrow] <= matched[wide] for wide, narrow in pairs)
