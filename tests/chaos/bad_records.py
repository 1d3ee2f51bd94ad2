"""Records that must each end as one dead letter. A record's key names the reason that it must have."""

import json

from tests.support import poison

PREFIX = b"bad:"


def bad_record(random, passenger):
    """A key and a value. Where it can, it holds the `passenger`, a good reading that must leave no trace."""

    def changed(**parts):
        return json.dumps(json.loads(passenger.encode()) | parts).encode()

    reason, value = random.choice(
        [
            ("malformed", random.randbytes(40) + b"\xff"),
            ("malformed", passenger.encode()[:-1]),
            ("malformed", None),
            ("too_large", changed(note="x" * 300_000)),
            ("too_deep", changed(note=json.loads("[" * 20 + "]" * 20))),
            ("too_many_fields", changed(values=dict.fromkeys(map(str, range(1001)), 1))),
            ("bad_sensor", changed(sensor=[])),
            ("bad_time", changed(time="yesterday")),
            ("bad_value", changed(values={"a": 1, "b": "high"})),
            ("too_much_output", changed(sensor="\x01" * 1000, values=dict.fromkeys(map(str, range(900)), 1))),
            *(("unforeseen", poison.message(stage, passenger)) for stage in poison.STAGES),
        ]
    )
    return PREFIX + reason.encode(), value
