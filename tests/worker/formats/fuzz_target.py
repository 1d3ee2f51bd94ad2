"""What the fuzzer does with one input: a whole record, from a fetch response through a decoder. Nothing may raise.

The first byte picks the format, the second the codec and the third the mode. Then come the value, key, timestamp and
headers' keys and values, with `MARK` between them. In the other modes, the rest is a batch's body as it stands.
"""

from statecast.kafka.client import VALUE_SCHEMA_ID
from tests.support import wire
from tests.worker.formats.invariants import assert_sound, plain
from tests.worker.formats.test_connect import CASES
from tests.worker.formats.test_influx import FROM_TELEGRAF
from tests.worker.formats.writers import FORMATS, TEN, Point, decoder, writer
from tests.worker.kafka.fetching import assert_accounted, assert_as_written, read

MARK = b"\xfe\xfd"
ALONE, AMONG_OTHERS, BODY, COMPRESSED_BODY = MODES = range(4)
CODECS = list(wire.CODECS)
POINTS = [Point("pump", TEN, {"temp": 21.5, "rpm": 900.0}), Point("fan 2", TEN + 1, {"on": 1.0})]
MORE_SEEDS = {
    "json": [
        '{"sensor":"a","time":1772359200.5,"value":null,"unit":[{}]}',
        '{"sensor":"a","time":"2026-10-25T02:30:00","value":1e3}',
        '{"sensor":7,"time":"202603011000","values":{"a":"2","b":NaN}}',
        "41.2",
    ],
    "senml": ['[{"bn":"a:","bt":-5,"bv":1,"bs":2,"bu":"W","bver":10},{"s":1,"u":"J"},{"vb":true,"t":1},{"vs":""}]'],
    "connect": [case["value"] for case in CASES.values()],
    **{name: [message["value"] for message in messages] for name, messages in FROM_TELEGRAF.items()},
}


class Target:
    def __init__(self, registry):
        self._registry = registry
        self._decoders = {name: decoder(name, registry, "Europe/Berlin") for name in FORMATS}
        self._filtering = {name: decoder(name, registry, fields="t*,value") for name in FORMATS}
        self._good = {name: [writer(name, registry)(some) for some in (POINTS[:1], POINTS)] for name in FORMATS}

    def seeds(self):
        rest = [b"pump", (TEN // 1000).to_bytes(8), b"temp\xb0C", b"1"]
        for number, name in enumerate(FORMATS):
            for place, value in enumerate([*self._good[name], *map(str.encode, MORE_SEEDS.get(name, ()))]):
                yield bytes([number, number + place, place % 2]) + MARK.join([value, *rest])
        value, avro = self._good["avro"][0], FORMATS.index("avro")
        yield bytes([avro, 0, ALONE]) + MARK.join([value[5:], *rest, VALUE_SCHEMA_ID.encode(), value[:5]])
        records = [wire.Record(b"k", self._good["json"][0], 5, ((VALUE_SCHEMA_ID.encode(), b"id"),))] * 3
        for number, codec in enumerate(CODECS):
            yield bytes([0, number, BODY]) + b"".join(wire.encoded(records))
            yield bytes([0, number, COMPRESSED_BODY]) + wire.compressed(wire.encoded(records), codec)

    def __call__(self, data):
        first, second, third = data[:3].ljust(3, b"\0")
        name, codec, mode = FORMATS[first % len(FORMATS)], CODECS[second % len(CODECS)], third % len(MODES)
        batch = _body(data[3:], codec, mode) if mode >= BODY else self._records(data[3:], name, codec, mode)
        chosen = (self._filtering if third & 0x80 else self._decoders)[name]
        assert_sound(decoded := chosen.decode(batch, 10**6))
        assert decoded.messages == len(batch.offsets)
        if mode == AMONG_OTHERS:
            assert {0, 2} <= set(decoded.message.tolist())
        if name == "json" and not third & 0x80:  # plain JSON must come out the same on both paths
            assert plain(decoded) == plain(chosen._messagewise.decode(batch, 10**6))

    def _records(self, data, name, codec, mode):
        value, key, stamp, *headers = data.split(MARK) + [None] * max(2 - data.count(MARK), 0)
        pairs = tuple(zip(headers[::2], [*headers[1::2], None], strict=False))
        if name == "avro":
            value, key = self._known(value), self._known(key)
            pairs = tuple((header, self._known(content)) for header, content in pairs)
        records = [wire.Record(key, value, int.from_bytes((stamp or b"")[:8], signed=True), pairs)]
        if mode == AMONG_OTHERS:
            good = wire.Record(None, self._good[name][0], TEN // 1000)
            records = [good, *records, good]
        batch = read(wire.batch(records, codec), count=2)
        assert_as_written(batch, records)
        return batch

    def _known(self, data):
        """With the id of a schema that exists, or the run would be spent asking for those that do not."""
        if not data or len(data) < 5 or data[0] > 1:
            return data
        return (1 + (int.from_bytes(data[:5]) - 1) % len(self._registry.schemas)).to_bytes(5) + data[5:]


def _body(data, codec, mode):
    """A broker checks an uncompressed batch field by field, and has inflated any Snappy whose size is to be trusted."""
    if codec == "none" or (mode == COMPRESSED_BODY and codec in ("snappy", "xerial")):
        codec = "zstd"
    batch = read(wire.framed(wire.compressed([data], codec) if mode == BODY else data, 3, codec))
    assert_accounted(batch, 3)
    return batch
