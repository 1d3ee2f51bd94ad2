"""Messages as bytes: readings in, forecasts out. A format's libraries are imported only if it is needed."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from statecast.config import Config
from statecast.formats.input.decoded import Decoder
from statecast_models.core.errors import InputError

if TYPE_CHECKING:
    from statecast.formats.output.encoder import AsJson, Encoder
    from statecast.formats.registry import Registry
    from statecast_models.serving.model import Model


def decoder_for(config: Config, timezone: str, reach: int = 0) -> Decoder:
    """`timezone` reads times without an offset. A forecast looks up to `reach` microseconds past its reading."""
    from statecast.formats.input.within import WithinInfluxTime

    decoder = _decoder(config, timezone)
    return WithinInfluxTime(decoder, reach) if config.output.format == "influx" else decoder


def _decoder(config: Config, timezone: str) -> Decoder:
    from statecast.formats.input import connect, influx, json, senml
    from statecast.formats.input.json_columns import JsonColumnsDecoder
    from statecast.formats.input.messagewise import MessagewiseDecoder, Parser

    parse: Parser
    match config.input.format:
        case "json":
            parse = json.json_parser(config)
        case "influx":
            parse = influx.parse_influx
        case "telegraf":
            parse = influx.telegraf_parser(config.limits.max_depth)
        case "senml":
            parse = senml.senml_parser(config.limits.max_depth)
        case "connect":
            parse = connect.connect_parser(config)
        case "avro":
            registry = registry_for(config)
            from statecast.formats.input.avro import AvroDecoder

            return AvroDecoder(registry, config, timezone)
    decoder = MessagewiseDecoder(parse, config, timezone)
    source = config.input
    is_special = source.measurements or source.fields or source.exclude_fields or source.time_format
    return JsonColumnsDecoder(decoder, config, timezone) if source.is_plain_json and not is_special else decoder


def encoder_for(config: Config, model: "Model") -> "Encoder":
    match config.output.format:
        case "json":
            from statecast.formats.output.json import JsonEncoder

            return JsonEncoder(model)
        case "influx":
            from statecast.formats.output.influx import InfluxEncoder

            return InfluxEncoder(model, has_tags=config.input.format in ("influx", "telegraf"))
        case "avro":
            registry = registry_for(config)
            from statecast.formats.output.avro import AvroEncoder

            return AvroEncoder(model, registry, f"{config.output.topic}-value")


def forecasts_as_json(config: Config) -> "AsJson":
    """Reads the output topic's messages back."""
    match config.output.format:
        case "json":
            return lambda key, value: value
        case "influx":
            from statecast.formats.output.influx import as_json

            return as_json
        case "avro":
            registry = registry_for(config)
            from statecast.formats.output.avro import json_reader

            return json_reader(registry, f"{config.output.topic}-value")


def check_formats(config: Config) -> None:
    """Raises now if an extra is missing or a certificate unusable, which a worker would find only after compiling."""
    if "avro" in (config.input.format, config.output.format):
        registry_for(config)


def registry_for(config: Config) -> "Registry":
    if not all(map(find_spec, ("confluent_kafka", "fastavro", "httpx2"))):
        raise InputError('the format avro needs its extra: pip install ".[avro]"')
    from statecast.formats.registry import Registry

    assert config.schema_registry, "the config requires it"
    return Registry(config.schema_registry)
