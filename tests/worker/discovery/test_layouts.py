"""Whatever the shape of the messages, the config that is found reads just the readings that went in."""

import json
import random
import uuid
from itertools import groupby, permutations

import pytest

from statecast_models.core.errors import InputError
from tests.worker.discovery.topics import T0, Record, plant
from tests.worker.formats.test_connect import CASES
from tests.worker.formats.writers import FORMATS, Point, writer

PUMPS = dict.fromkeys(["pump-1", "pump-2", "pump-3", "pump-4"], 60)
TOGETHER, STAGGERED = plant(PUMPS, 2400), plant(PUMPS, 2400, stagger=15)
BOTH = {"temp": "temp", "rpm": "rpm"}
rng = random.Random(0)


def random_id():
    return str(uuid.UUID(int=rng.getrandbits(128)))


def site(r):
    return ("north", "south")[r.number % 2]


def shape(write, fields=BOTH, sensor=lambda r: r.sensor, key=lambda r: None):
    """`write` gives a reading's message, or a tuple of them. `fields` has the attribute behind each field."""
    return write, fields, sensor, key


def by_sensor(r):
    return r.sensor


def pairs(r):
    return ("temp", r.temp), ("rpm", r.rpm)


def otlp(r):
    """Metrics as OpenTelemetry's JSON has them."""

    def attributes(**values):
        return [{"key": key.replace("_", "."), "value": value} for key, value in values.items()]

    point = {"attributes": attributes(core={"intValue": "0"}), "timeUnixNano": str(r.s * 10**9)}
    metrics = [{"name": k, "unit": "1", "gauge": {"dataPoints": [point | {"asDouble": v}]}} for k, v in pairs(r)]
    about = attributes(service_name={"stringValue": "plant"}, host_name={"stringValue": r.sensor})
    scope = {"scope": {"name": "probe", "version": "1.0"}, "metrics": metrics}
    return {"resourceMetrics": [{"resource": {"attributes": about}, "scopeMetrics": [scope]}]}


SHAPES = {
    "OpenTelemetry": shape(otlp),
    "tags in an array": shape(
        lambda r: {
            "Dimensions": [{"Name": "Rack", "Value": "4"}, {"Name": "InstanceId", "Value": r.sensor}],
            "ts": r.s,
            **dict(pairs(r)),
        }
    ),
    "tags around samples": shape(
        lambda r: tuple(
            {
                "labels": [{"name": "__name__", "value": k}, {"name": "instance", "value": r.sensor}],
                "samples": [{"value": v, "timestamp": r.ms}],
            }
            for k, v in pairs(r)
        )
    ),
    "tags as text": shape(
        lambda r: tuple(
            {"metric": k, "tags": [f"device:{r.sensor}", "env:live"][:: (-1) ** r.n], "points": [[r.s, v]]}
            for k, v in pairs(r)
        )
    ),
    "a bare tag among named ones": shape(
        lambda r: {"tags": ["live", f"host:{r.sensor}"][:: (-1) ** r.n], "ts": r.s, **dict(pairs(r))}
    ),
    "a tag that is a whole number": shape(
        lambda r: {"tags": [{"key": "device_id", "value": r.number}], "ts": r.s, **dict(pairs(r))},
        sensor=lambda r: str(r.number),
    ),
    "points beside their interval": shape(
        lambda r: tuple({"metric": k, "host": r.sensor, "interval": 60, "points": [[r.s, v]]} for k, v in pairs(r))
    ),
    "a measurement called units": shape(
        lambda r: {"id": r.sensor, "shift": [{"ts": r.s, "units": r.rpm}]}, {"units": "rpm"}
    ),
    "updates alone, from Debezium": shape(
        lambda r: {
            "before": {"id": r.sensor, "temp": r.temp - 1, "rpm": r.rpm, "updated_at": r.ms - 60_000},
            "after": {"id": r.sensor, **dict(pairs(r)), "updated_at": r.ms},
            "op": "u",
            "ts_ms": r.ms + 300,
        }
    ),
    "a state beside the one before": shape(
        lambda r: {
            "previous": {"reported": {"temp": r.temp - 1, "rpm": r.rpm}, "timestamp": r.s - 60},
            "current": {"reported": dict(pairs(r)), "timestamp": r.s},
        },
        key=by_sensor,
    ),
    "before and after a filter": shape(
        lambda r: {"id": r.sensor, "ts": r.s, "before": {"bar": r.temp}, "after": {"bar": r.rpm}},
        {"before.bar": "temp", "after.bar": "rpm"},
    ),
    "numbers as text beside their names": shape(
        lambda r: {"id": r.sensor, "ts": r.ms, "data": [{"name": k, "value": str(v)} for k, v in pairs(r)]}
    ),
    "plain": shape(lambda r: {"sensor": r.sensor, "time": r.s, "value": r.temp}, {"value": "temp"}),
    "flat, with labels": shape(
        lambda r: (
            {"id": random_id(), "deviceId": r.sensor, "ts": r.ms, "temp": r.temp, "rpm": r.rpm, "fw": 3, "seq": r.n}
            | {"status": rng.choice(["ok", "warn"]), "cfg": 7, "lat": 52.1, "lon": 4.3, "serial": 9000 + r.number}
        )
    ),
    "nested": shape(
        lambda r: {
            "meta": {
                "device": {"id": r.sensor, "firmware": "1.2"},
                "ts": r.written(),
                "gateway": f"g{rng.randrange(2)}",
            },
            "data": {"temp": r.temp, "rpm": r.rpm, "unit": "C", "hw_rev": 2},
        }
    ),
    "names in no known word": shape(
        lambda r: {"anlage": r.sensor, "x": r.s, "a": r.temp, "b": r.rpm, "nr2": r.n}, {"a": "temp", "b": "rpm"}
    ),
    "a number names it": shape(
        lambda r: {"pump": r.number, "at": r.s * 10**9, "temp": r.temp, "rpm": r.rpm}, sensor=lambda r: str(r.number)
    ),
    "two parts": shape(
        lambda r: {"site": site(r), "unit_no": (r.number + 1) // 2, "t": r.s * 10**6, "temp": r.temp, "rpm": r.rpm},
        sensor=lambda r: f"{site(r)}/{(r.number + 1) // 2}",
    ),
    "a site that adds nothing": shape(
        lambda r: {"site": site(r), "name": r.sensor, "ts": r.s, "temp": r.temp, "rpm": r.rpm}
    ),
    "key alone": shape(lambda r: {"sensor": "DHT22", "temp": r.temp, "rpm": r.rpm}, key=by_sensor),
    "key and a part": shape(
        lambda r: {"channel": (r.number + 1) // 2, "temp": r.temp, "rpm": r.rpm},
        sensor=lambda r: f"{site(r)}/{(r.number + 1) // 2}",
        key=site,
    ),
    "random keys": shape(
        lambda r: {"pump": r.sensor, "ts": r.s, "temp": r.temp, "rpm": r.rpm}, key=lambda r: random_id()
    ),
    "numbered keys": shape(
        lambda r: {"pump": r.sensor, "ts": r.s, "temp": r.temp, "rpm": r.rpm}, key=lambda r: f"m-{r.n}-{r.number}"
    ),
    "coarse keys": shape(lambda r: {"pump": r.sensor, "ts": r.s, "temp": r.temp, "rpm": r.rpm}, key=site),
    "bare": shape(lambda r: str(r.temp), {"value": "temp"}, key=by_sensor),
    "all as text": shape(lambda r: {"id": r.sensor, "epoch": str(r.ms), "temp": str(r.temp), "rpm": str(r.rpm)}),
    "long": shape(
        lambda r: tuple({"device": r.sensor, "time": r.s, "metric": k, "value": v, "quality": 192} for k, v in pairs(r))
    ),
    "long, by key": shape(lambda r: tuple({"sensor": k, "time": r.s, "value": v} for k, v in pairs(r)), key=by_sensor),
    "long, with text": shape(
        lambda r: {
            "id": r.sensor,
            "ts": r.ms,
            "data": [{"name": k, "v": v} for k, v in (*pairs(r), ("mode", "auto"), ("fw", 3))],
        }
    ),
    "a name twice": shape(
        lambda r: {"name": r.sensor, "metrics": [{"name": k, "timestamp": r.ms, "value": v} for k, v in pairs(r)]}
    ),
    "a field in each message": shape(
        lambda r: tuple({"id": r.sensor, "ts": r.s, "type": k, k: v} for k, v in pairs(r))
    ),
    "members": shape(
        lambda r: {"id": r.sensor, "tags": {k: {"Value": v, "SourceTimestamp": r.written()} for k, v in pairs(r)}}
    ),
    "rows": shape(lambda r: {"id": r.sensor, "rows": [[r.ms, r.temp]]}, {"1": "temp"}),
    "radio": shape(
        lambda r: {
            "devEUI": r.sensor,
            "fCnt": r.n,
            "fPort": 2,
            "rxInfo": [{"gatewayID": "g", "rssi": -r.rpm, "snr": r.n, "c": r.n}],
            "object": dict(pairs(r)),
        }
    ),
    "two times": shape(
        lambda r: {
            "id": r.sensor,
            "received_at": r.ms + 1234,
            "measured_at": r.written(),
            "installed": "2020-01-01",
            **dict(pairs(r)),
        }
    ),
    "uptime for a time": shape(lambda r: {"id": r.sensor, "time": r.n * 60_000, **dict(pairs(r))}),
    "date apart": shape(
        lambda r: {"id": r.sensor, "date": r.written("%d.%m.%Y"), "time": r.written("%H:%M:%S"), **dict(pairs(r))}
    ),
    "debezium": shape(
        lambda r: {
            "before": None,
            "after": {"id": 4 * r.n + r.number, "probe": r.sensor, "at": r.s * 10**6, **dict(pairs(r))},
            "source": {"name": "db", "ts_ms": r.ms + 50, "lsn": r.s, "txId": r.n},
            "op": "c",
            "ts_ms": r.ms + 90,
        }
    ),
    "JSON in a string": shape(
        lambda r: {"topic": r.sensor, "qos": 0, "timestamp": r.ms, "payload": json.dumps(dict(pairs(r)))}
    ),
    "JSON in the key": shape(lambda r: {"ts": r.s, **dict(pairs(r))}, key=lambda r: json.dumps({"id": r.sensor})),
    "arrays abreast": shape(lambda r: {"id": r.sensor, "t": [r.ms], "temp": [r.temp], "rpm": [r.rpm]}),
    "two makers": shape(
        lambda r: (
            dict(pairs(r))
            | ({"device": r.sensor, "ts": r.ms} if r.number % 2 else {"sensor_id": r.sensor, "time": r.written()})
        )
    ),
    "a radio's clock": shape(
        lambda r: {
            "id": r.sensor,
            "received_at": r.written(),
            "lora": {"timestamp": rng.getrandbits(32)},
            **dict(pairs(r)),
        }
    ),
    "a value's quality": shape(
        lambda r: {"values": [{"id": r.sensor, "v": r.temp, "q": r.n != 7, "statusCode": r.n % 3, "t": r.ms}]},
        {"v": "temp"},
    ),
    "sensors named like quantities": shape(
        lambda r: {"entity_id": f"{r.sensor}_temp", "state": str(r.temp), "unit_of_measurement": "C", "ts": r.s},
        {"state": "temp"},
        lambda r: f"{r.sensor}_temp",
    ),
    "a name that moves between sensors": shape(
        lambda r: {"lkw": r.sensor, "fahrer": f"u{(r.number + r.n // 15) % 6}", "ts": r.s, **dict(pairs(r))}
    ),
    "wrapped in their types": shape(
        lambda r: {"id": {"string": r.sensor}, "ts": {"long": r.ms}, "temp": {"double": r.temp}},
        {"temp.double": "temp"},
    ),
    "times as keys": shape(lambda r: {"id": r.sensor, "dps": {str(r.s): r.temp}}, {"value": "temp"}),
    "a date in parts": shape(
        lambda r: {"id": r.sensor, "time": json.loads(r.written("[%Y, %-m, %-d, %-H, %-M]")), **dict(pairs(r))}
    ),
    "odd keys": shape(
        lambda r: {"device id": r.sensor, "@timestamp": r.written(), "pm2.5": r.temp, "on: #x": r.rpm},
        {"pm2.5": "temp", "on: #x": "rpm"},
    ),
} | {
    pattern: shape(lambda r, pattern=pattern: {"id": r.sensor, "when": r.written(pattern), **dict(pairs(r))})
    for pattern in (
        *("%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%Y/%m/%d %H:%M:%S.%f", "%a, %d %b %Y %H:%M:%S GMT"),
        *("%d-%b-%y %H:%M:%S %z", "%Y%m%d%H%M%S", "%a %b %d %H:%M:%S UTC %Y", "%Y-%m-%d %H:%M:%S"),
        *("%d/%b/%Y:%H:%M:%S %z", "%b %d, %Y, %I:%M:%S %p", "%a %b %d %H:%M:%S %z %Y"),
    )
}


def several(made):
    return made if type(made) is tuple else [made]


def truth(readings, fields=BOTH, sensor=by_sensor):
    return sorted((sensor(r), field, r.s, getattr(r, of)) for r in readings for field, of in fields.items())


@pytest.mark.parametrize("readings", [TOGETHER, STAGGERED], ids=["together", "staggered"])
@pytest.mark.parametrize("name", SHAPES)
def test_a_shape_of_json_is_read_rightly(look, name, readings):
    write, fields, sensor, key = SHAPES[name]
    records = [Record(message, key(r), r.ms) for r in readings for message in several(write(r))]
    found = look(records)
    assert found.readings() == (truth(readings, fields, sensor), 0), found.text
    assert (found.config.models, found.config.input.lateness, found.config.model.counters) == ((), None, ())


BATCHES = {
    "array": lambda rs: [{"id": r.sensor, "ts": r.s, **dict(pairs(r))} for r in rs],
    "envelope": lambda rs: {"gateway": "g", "ts": rs[0].s, "items": [{"id": r.sensor, **dict(pairs(r))} for r in rs]},
    "by name": lambda rs: {r.sensor: [{"ts": r.ms, "values": dict(pairs(r))}] for r in rs},
    "members": lambda rs: {"ts": rs[0].s, "sensors": {r.sensor: dict(pairs(r)) for r in rs}},
    "two deep": lambda rs: {
        "ts": rs[0].s,
        "devices": [{"id": r.sensor, "tags": [{"id": k, "v": v} for k, v in pairs(r)]} for r in rs],
    },
    "array of envelopes": lambda rs: [
        {
            "MessageId": random_id(),
            "Messages": [{"DataSetWriterId": r.sensor, "Timestamp": r.s, "Payload": dict(pairs(r))}],
        }
        for r in rs
    ],
}


@pytest.mark.parametrize("name", BATCHES)
def test_a_message_may_hold_several_sensors(look, name):
    found = look([Record(BATCHES[name](list(some))) for _, some in groupby(TOGETHER, lambda r: r.s)])
    assert found.readings() == (truth(TOGETHER), 0), found.text


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_is_told_from_the_others_and_from_junk(look, format, registry):
    write = writer(format, registry)
    records = [Record(write([Point(r.sensor, r.s * 10**6, dict(pairs(r)))]), r.sensor, r.ms) for r in TOGETHER]
    junk = [b"\xff\xfe", "hello", {"level": "info", "code": 5}, None, '{"sensor": '] * 3
    for value in junk:
        records.insert(rng.randrange(len(records)), Record(value))
    found = look(records, registry=registry)
    assert found.readings() == (truth(TOGETHER), len(junk)), found.text
    assert (found.config.input.rekey, "would be dead letters" in found.said) == (False, True)


@pytest.mark.parametrize("case", CASES)
def test_one_message_of_kafka_connect_is_enough(look, case):
    readings, letters = look([Record(CASES[case]["value"], CASES[case]["key"])]).readings()
    sensors = {"array": "tank", "bare": "tank", "keyed": "12"}
    assert ({one[0] for one in readings}, letters) == ({sensors.get(case, "7")}, 0)
    assert case == "bare" or T0 + 36_000.123 in {one[2] for one in readings}


def test_of_two_arrays_that_are_as_good_the_first_is_read_and_the_other_named(look):
    for first, second in permutations("abc", 2):
        found = look(
            Record({"id": r.sensor, **{k: [{"ts": r.s, "temp": r.temp}] for k in (first, second)}}) for r in TOGETHER
        )
        assert found.config.input.paths.readings == first, found.text
        assert f"--readings {second}" in found.said


def test_metrics_that_have_only_an_alias_are_kept_apart(look):
    found = look(
        Record({"metrics": [{"alias": 1 + r.number % 2, "timestamp": r.ms, "value": r.temp}]}, f"dev{r.number // 3}")
        for r in STAGGERED
    )
    readings, letters = found.readings()
    assert (len({one[:2] for one in readings}), len(readings), letters) == (4, len(STAGGERED), 0), found.text


def test_a_tag_called_state_may_be_a_part_of_the_name(look):
    def message(r):
        tags = {"host": f"web-{r.number // 3}", "state": ("user", "idle")[r.number % 2]}
        return {"attributes": [{"key": k, "value": v} for k, v in tags.items()], "ts": r.s, "temp": r.temp}

    found = look(Record(message(r)) for r in TOGETHER)
    assert sorted(found.config.input.paths.sensor) == ["attributes.host", "attributes.state"], found.text


@pytest.mark.parametrize("hosts", [1, 2])
@pytest.mark.parametrize(("label", "parts"), [("device", "abcdef"), ("chip", "ab")])
@pytest.mark.parametrize("in_array", [False, True])
def test_a_label_that_only_some_metrics_have_is_a_part_of_their_names(look, hosts, label, parts, in_array):
    records, truth = [], []
    for r in plant({f"web-{n}": 60 for n in range(hosts)}, 2400):
        for n, (metric, part) in enumerate([("load1", ""), ("load5", ""), *(("used", part) for part in parts)]):
            labels = {"__name__": metric, "instance": r.sensor} | ({label: part} if part else {})
            labels = [{"name": k, "value": v} for k, v in labels.items()] if in_array else labels
            records.append(Record({"labels": labels, "timestamp": r.ms, "value": r.temp + 9 * n}))
            truth.append((f"{r.sensor}/{part}".rstrip("/"), metric, r.s, r.temp + 9 * n))
    found = look(records)
    assert found.readings() == (sorted(truth), 0), found.text


def test_a_lone_sensor_is_named_after_the_topic(look):
    readings = plant({"pump-1": 60}, 2400)
    found = look(
        [
            Record({"id": random_id(), "ts": r.s, "temp": r.temp, "mode": "ab"[r.n // 9 % 2]}, random_id())
            for r in readings
        ]
    )
    assert found.readings() == (truth(readings, {"temp": "temp"}, lambda _: "plant"), 0)
    assert "give --sensor PATH" in found.said


def test_one_sensor_that_is_named_like_a_quantity_is_no_field(look):
    found = look(Record({"sensor": "flow", "time": r.s, "value": r.temp}, "flow") for r in plant({"flow": 60}, 2400))
    assert found.config.input.is_plain_json


def test_numbers_that_are_not_read_are_named_and_places_of_a_long_array_can_be_chosen(look):
    records = [
        Record({"slave": r.number, "ts": r.s, "rpm": r.rpm, "temp": f"{r.temp} °C", "regs": [0] * 11 + [r.temp]})
        for r in TOGETHER
    ]
    assert all(words in look(records).said for words in ("temp holds text such as", "--values regs.0,regs.1"))
    chosen = look(records, values=("regs.11",))
    assert chosen.readings() == (truth(TOGETHER, {"regs.11": "temp"}, lambda r: str(r.number)), 0)


def test_sensors_whose_times_are_decades_old_are_named(look):
    unset = look(Record({"id": r.sensor, "ts": r.s - T0 * (r.number == 2), "v": r.temp}) for r in TOGETHER)
    assert "The readings of pump-2 are dated about 1970" in unset.said
    ticks = look(Record({"id": r.sensor, "ts": (r.s + 62_135_596_800) * 10**7, "v": r.temp}) for r in TOGETHER)
    assert "pump-4 are dated about 1990" in ticks.said


def test_words_for_a_state_are_numbers(look):
    messages = [{"id": "v", "ts": T0 + 60 * n, "open": n % 7 > 2, "fan": ["ON", "OFF"][n % 5 > 1]} for n in range(40)]
    readings, letters = look(map(Record, messages)).readings()
    assert (letters, [value for _, _, time, value in readings if time == T0 + 120]) == (0, [0, 0])


def test_a_field_of_a_slow_sensor_is_found_far_behind_the_latest_messages(look):
    fast = [Record({"id": r.sensor, "ts": r.s, "temp": r.temp}, r.sensor, r.ms) for r in plant({"pump-1": 1}, 3000)]
    for n in range(7):
        fast.insert(
            300 * n + n, Record({"id": "tank", "ts": T0 + 300 * n, "level": n % 3}, "tank", (T0 + 300 * n) * 1000)
        )
    found = look(fast, partitions=1, messages=200)
    assert found.config.input.paths.values == ("temp", "level")
    assert found.plan.cadences["tank", "level"].step == 300 * 10**6
    assert sum(len(track.time) for track in found.plan.tracks) < 500


def test_where_there_are_two_readings_both_are_named_and_a_flag_settles_it(look):
    records = [
        Record(
            {
                "id": r.sensor,
                "serial": f"X{r.number}",
                "ts": r.written("%d/%m/%Y %H:%M"),
                "sent": r.s + 5,
                "temp": r.temp,
            },
            None,
            r.ms,
        )
        for r in TOGETHER
    ]
    found = look(records)
    assert all(
        words in found.said for words in ("--time sent", "--sensor id", "--time-format '%m/%d/%Y %H:%M'", "no offset")
    )
    assert look(records, sensor=("id",), time=("sent",)).readings()[0][0] == (
        "pump-1",
        "temp",
        T0 + 5,
        TOGETHER[0].temp,
    )
    other = look(records, time_format="%m/%d/%Y %H:%M", timezone="Asia/Tokyo")
    assert (other.readings()[0][0][2], "no offset" in other.said) == (T0 - 57 * 86_400 - 9 * 3600, False)


NOTHING = {
    "empty": ([], {}, "is empty", "--topic"),
    "tombstones": ([None] * 3, {}, "are all empty", "--topic"),
    "text": ([{"id": "a", "note": "fine"}], {}, "they hold id and note", "--values"),
    "labels": ([{"sensor": "a", "fw": 3}], {}, "fw, a version", "--values"),
    "commas": (
        [{"sensor": "a", "value": f"{n},5"} for n in range(9)],
        {},
        "value holds text such as '0,5'",
        "--values",
    ),
    "waveform": ([{"sensor": "a", "dt": 1, "g": [0.5] * 99}] * 9, {}, "g is a long array", "--values g.0"),
    "no keys": ([["a", T0, 4]], {}, "they hold ['a', ", "--values"),
    "loaded at once": ([{"sensor": "a", "value": n} for n in range(9)], {}, "have no time", "--time PATH"),
    "odd times": ([{"sensor": "a", "ts": f"day {n}", "value": n} for n in range(9)], {}, "ts is no date", "--time ts"),
    "CSV": (["a,2026-03-01,4"], {}, "such as CSV, as in b'a,2026", "--format"),
    "Protobuf": ([b"\x08\x96\x01\x12"], {}, "binary", "--format"),
    "Avro": ([b"\0\0\0\0\1\2\3"], {}, "a registry", "--schema-registry"),
    "logs": (['log line="x"'], {}, "only text", "--format"),
    "wrong format": ([{"value": 1}], {"format": "influx"}, "not line protocol", "--format"),
    "wrong path": ([{"value": 1}], {"sensor": ("id",)}, "have no id", "choose from value"),
    "wrong time": ([{"value": 1, "t": "soon"}], {"time": ("t",)}, "'soon'", "--time-format"),
    "fixed": (["pump t=1"], {"values": ("t",)}, "layout is fixed", "--fields"),
    "filtered": (["pump t=1"], {"fields": ("x",)}, "gives a number", "--fields"),
}


@pytest.mark.parametrize("name", NOTHING)
def test_a_topic_that_cannot_be_forecast_gets_one_line_with_what_was_seen_and_a_flag(look, tmp_path, name):
    values, choices, *words = NOTHING[name]
    with pytest.raises(InputError) as refused:
        look(map(Record, values), **choices)
    assert all(one in str(refused.value) for one in words), refused.value
    assert ("\n" in str(refused.value), list(tmp_path.iterdir())) == (False, [])


def test_no_document_gives_anything_but_a_config_or_a_refusal(look):
    rng = random.Random(1)
    keys = ["id", "time", "value", "values", "name", "a.b", "", "*", "^", "$key", "0", "x[0]", "\n", "\\", "fw", "date"]
    scalars = [
        0,
        1.5,
        -3,
        10**30,
        10**400,
        1e308,
        T0,
        True,
        None,
        "",
        "on",
        "7",
        "inf",
        "1e999",
        "2026-03-01",
        "10:00",
        "\ud800",
        "x" * 2000,
    ]

    def template(depth):
        if depth == 0 or rng.random() < 0.4:
            some = rng.sample(scalars, 2)
            return lambda n: rng.choice([*some, n])
        parts = {key: template(depth - 1) for key in rng.sample(keys, rng.randrange(5))}
        if rng.random() < 0.3:
            return lambda n: [part(n) for part in parts.values()]
        return lambda n: {key: part(n) for key, part in parts.items()}

    written, refusals = 0, []
    for _ in range(80):
        make, key = template(3), rng.choice([None, "k", b"\xff"])
        records = [
            Record(json.dumps(make(n)), key, rng.choice([(T0 + n) * 1000] * 9 + [-1, 2**62]))
            for n in range(rng.choice([1, 20]))
        ]
        try:
            written += bool(look(records).readings()[0])
        except InputError as error:
            refusals.append(str(error))
    assert (written > 15, [text for text in refusals if "--" not in text]) == (True, [])
