"""The section `serve`: the page, the API and what they hold."""

import re
from typing import Annotated

from pydantic import BeforeValidator, Field, field_validator

from statecast.config.messages import TopicName
from statecast.config.values import Secret
from statecast_models.core.settings import Section


def _hosts(given: object) -> tuple[str, ...]:
    parts = given if isinstance(given, list | tuple) else str(given).split(",")
    names = tuple(filter(None, (str(part).strip().lower() for part in parts)))
    if not all(re.fullmatch(r"\*|(\*\.)?[\w.-]+", name, re.ASCII) for name in names):
        raise ValueError('write names with no protocol and no port, such as [plant.example, "*.svc"]')
    return names


class ServeConfig(Section):
    host: str = Field(
        default="127.0.0.1", min_length=1, description="Where [`serve`](serve.md) listens. `0.0.0.0` in a container."
    )
    port: int = Field(default=9465, ge=0, le=65535, description="Of the page and the API. 0 takes a free one.")
    allowed_hosts: Annotated[tuple[str, ...], BeforeValidator(_hosts)] = Field(
        default=(),
        description="The names by which it may be reached, beside `localhost`, `serve.host` and any IP address."
        " `*.svc` stands for every name that ends so.",
    )
    token: Secret | None = Field(default=None, description="If set, the API and `/metrics` need it as a bearer token.")
    latest_topic: TopicName | None = Field(
        default=None,
        description="Where the workers keep [each series' latest forecast](serve.md#after-a-restart). Unless set, the"
        " group and `-latest`.",
    )
    tail: int | None = Field(
        default=None,
        ge=0,
        le=100_000_000,
        description="Offsets of the output topic that are read for history at the start, over all partitions. Unless"
        " set, 250,000, or 20,000 for Influx output.",
    )
    history: int = Field(default=2_000, ge=1, le=20_000, description="Steps of the past to keep of one series.")
    history_bytes: int = Field(
        default=600 << 20, ge=1 << 20, description="Memory for the past of all series, which share it equally."
    )
    max_series: int = Field(
        default=500_000, ge=1, description="Beyond it, the forecasts of new series are counted and passed over."
    )

    @field_validator("token")
    @classmethod
    def _fits_a_header(cls, token: Secret | None) -> Secret | None:
        if token and not re.fullmatch("[!-~]+", token.reveal()):
            raise ValueError("a header cannot carry it: use ASCII without spaces, as from `openssl rand -hex 32`")
        return token
