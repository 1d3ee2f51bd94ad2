"""What names suggest. They order the candidates and settle a short sample; the readings have the last word."""

import re
from enum import IntEnum
from functools import lru_cache


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


TIME = _set(
    "time timestamp ts t datetime date dt epoch stamp tstamp times timestamps at when utc unix zeit zeitstempel"
    " datum fecha"
)
MEASURED = _set("measured measurement observed observation sampled sample event reading recorded collected source")
HANDLED = _set(
    "received receive rx ingested ingest ingestion sent published processed server arrival inserted enqueued"
)
STANDING = _set("boot installed install commissioned calibrated calibration expires expiry next since manufactured")
VALUE = _set("value values val v reading result data measurement payload state")
FIELD = _set("field variable metric parameter param measurement measure quantity property attribute signal")
WRAPPER = _set("double float int long decimal number")  # keys that give a value's type, as in Avro's or MongoDB's JSON
QUALITY = _set("q quality qc qos status code statuscode good valid")  # beside a value
UNIT = _set("unit units uom")
PART = _set("channel ch chan port phase index idx register slot cell axis string")
TAGS = _set("tags labels attributes dimensions")
RADIO = _set("rx tx gateway gateways gws hotspots headers errors alarms logs")  # arrays about a message
# A change event's keys for the state before and after it.
FORMER = {"previous": "current", "old": "new", "old_state": "new_state", "OldImage": "NewImage", "before": "after"}
SWITCH = _set("valve door window switch relay contact state open position setpoint mode lock gate damper")
COUNTER = _set(
    "total totals count counts counter cumulative cum accumulated energy wh kwh mwh kvarh m3 odometer odo mileage"
    " pulses cycles runtime hours bytes octets packets reads writes requests consumption meter totalizer totaliser"
    " produced"
)
# These go up and down, even if a sample shows them only rising.
GAUGE = _set(
    "temp temperature humidity hum rh pressure level flow speed rpm power kw watts voltage volt volts current amps"
    " frequency load percent pct ratio rate co2 pm pm25 pm10 voc lux light moisture ph depth height weight battery"
    " soc bat batt vbat vibration noise wind rain torque position setpoint occupancy used free available usage"
    " active cached buffered rssi snr tank oil dew irradiance avg mean min max"
)
QUANTITY = GAUGE | COUNTER | SWITCH | _set("value alarm alarms error errors fault on running motion leak smoke status")

_DEVICE = _set(
    "sensor device dev deveui meter station asset machine equipment host hostname node probe logger thing entity"
    " series serial sn mac imei eui tag writer instrument vehicle vin slave"
)
_ID = _set("id ids uid uuid guid name no nr num number key ref identifier address addr")
_PLACE = _set("site location room building floor zone area plant line source topic path instance type kind") | PART
_NO_NAME = _set(
    "status state quality q mode version ver firmware fw op severity message msg text note comment description"
    " error token password secret signature auth apikey event trace request correlation session transaction batch"
    " schema seq sequence packet frame"
)
AN_ID = "an id"
_LABELS = {
    "a version": _set("version ver firmware fw"),
    AN_ID: _set("id uid uuid guid serial sn imei iccid mac crc checksum nonce alias"),
    "a sequence number": _set("seq seqno seqnum sequence fcnt msgid offset lsn"),
    "a position": _set("latitude longitude lon lng"),
    "a clock": _set("uptime"),
    "a code": _set("code"),
}
_CALENDAR = _set("year month day weekday hour minute second nanos nanosec nsec")
_STEADY = _set("rev revision build model hw sw quality q qos type kind lat long alt altitude interval retain")


class Rank(IntEnum):
    """How likely a name is to be that of the sensor's name."""

    DEVICE, ID, KEY, PLACE, TEXT, NUMBER, NEVER = range(7)


@lru_cache(4096)
def words(name: str) -> tuple[str, ...]:
    """`SensorID` and `sensor_id` are both `sensor`, `id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[-200:].replace("kWh", "kwh"))
    return tuple(re.findall(r"[^\W_]+", spaced.lower())) or ("",)


def says(name: str, vocabulary: frozenset[str]) -> bool:
    return any(word in vocabulary or word.rstrip("0123456789") in vocabulary for word in words(name))


def leaf(path: str) -> str:
    return path.rpartition(".")[2]


def subject(path: str) -> str:
    """The last key that says what a value is: `temp` of `data.temp.value`."""
    return next((key for key in path.split(".")[::-1] if key.lower() not in VALUE and not key.isdecimal()), path)


def rank_of(path: str) -> Rank:
    *before, last = words(path)
    if last.endswith("id") and last[:-2] in _DEVICE | _NO_NAME:
        before, last = [*before, last[:-2]], "id"
    noun = next((word for word in [last, *before[::-1]] if word not in _ID), "")
    if noun in _NO_NAME and (noun in words(leaf(path)) or noun not in ("message", "msg", "event")):
        return Rank.NEVER
    if noun in _DEVICE:
        return Rank.DEVICE
    if noun in _PLACE | FIELD and says(leaf(path), _PLACE | FIELD):
        return Rank.PLACE
    return Rank.ID if last in _ID else Rank.TEXT


def label_of(name: str, is_whole: bool) -> str | None:
    """What a number of this name is, if it is never a measurement. An `Id` with a fraction is a motor's current."""
    found = words(leaf(name))
    if found == ("lat",):
        return "a position"
    if len(found) == 1 and found[0] in _CALENDAR and is_whole:
        return "a part of a time"
    last = (
        found[-2] if len(found) > 1 and found[-1] in ("no", "nr", "num", "number", "s", "ms", "seconds") else found[-1]
    )
    if found[-2:] == ("f", "cnt") or (len(found) > 1 and found[0] in ("msg", "message", "frame") and last in _ID):
        last = "seq"
    label = next((label for label, names in _LABELS.items() if last in names), None)
    return label if is_whole or label not in (AN_ID, "a sequence number", "a code") else None


def is_steady(name: str) -> bool:
    """Whether it is a label if it stands still."""
    return words(name)[-1] in _STEADY or says(name, _LABELS["a version"]) or rank_of(name) <= Rank.PLACE


def family(sensor: str) -> str:
    """A pattern for this sensor and its like: `valve-*` for `valve-3`, and `cpu,*` for `cpu,host=a`."""
    if tagged := re.match(r"[^,=*?[]+,(?=[^,]+=)", sensor):
        return tagged[0] + "*"
    pattern = re.sub(r"[\d*]+", "*", sensor)
    return pattern if re.search(r"[^\W\d_]", pattern) and pattern.count("*") <= 3 else sensor
