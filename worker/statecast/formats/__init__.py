"""Messages as bytes: readings in, forecasts out."""

from statecast.config import Config
from statecast.formats.decoded import Decoder


def decoder_for(config: Config, timezone: str) -> Decoder:
    """`timezone` reads times without an offset. A format's library is imported only if it is needed."""
    from statecast.formats.json_input import JsonDecoder

    return JsonDecoder(timezone, config.limits)
