"""What format a rejected message seems to be in, since the likeliest mend is to set `input.format`."""

import re

_LOOKS = {
    "avro": re.compile(rb"\0\0.{4}", re.DOTALL),
    "connect": re.compile(rb'\s*+\{\s*+"schema"\s*+:\s*+\{'),
    "telegraf": re.compile(rb'\s*+\{\s*+("metrics"\s*+:\s*+\[\s*+\{\s*+)?"fields"\s*+:\s*+\{'),
    "senml": re.compile(rb'\s*+\[\s*+\{\s*+"(bn|bt|n)"\s*+:'),
    "influx": re.compile(rb'\w[^\s"]*+ [^\s=]++=[-\d"tfTF]'),
}


def resemblance(payload: bytes, configured: str) -> str:
    """Words to add to a rejection's detail, or none."""
    name = next((name for name, look in _LOOKS.items() if look.match(payload)), configured)
    return "" if name == configured else f" (it looks like input.format: {name})"
