"""The config's sections about reaching a secured cluster."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from statecast.config.values import ConfigPath, HttpUrl, Secret
from statecast_models.core.settings import Section

_ENDPOINT_KEYS = ("token_url", "client_id", "client_secret")


def _upper(given: object) -> object:
    return given.upper() if isinstance(given, str) else given


def _printable(name: str) -> str:
    if not name.isprintable():
        raise ValueError("holds an invisible character: type it afresh")
    return name


def _extensions(given: object) -> object:
    """The environment has no mappings, and folds the case of names, so `a=1,b=2` serves too."""
    if isinstance(given, str):
        given = dict(pair.strip().partition("=")[::2] for pair in given.split(","))
    if not isinstance(given, dict) or not all(
        name != "auth" and type(value) in (str, int) and re.fullmatch("[A-Za-z]+\0[ -~]+", f"{name}\0{value}")
        for name, value in given.items()
    ):
        raise ValueError("write names of letters alone, each with a value in ASCII, as in {logicalCluster: lkc-1}")
    return given


SecurityProtocol = Annotated[Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"], BeforeValidator(_upper)]
_Mechanism = Annotated[Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"], BeforeValidator(_upper)]
_Name = Annotated[str, Field(min_length=1, max_length=1024), AfterValidator(_printable)]


class TlsConfig(Section):
    ca_file: ConfigPath | None = Field(
        default=None, description="PEM certificates to trust, in place of the system's authorities."
    )
    cert_file: ConfigPath | None = Field(
        default=None, description="This client's PEM certificate and any intermediates, for mutual TLS."
    )
    key_file: ConfigPath | None = Field(default=None, description="Its private key, unless `cert_file` holds that too.")
    key_password: Secret | None = Field(default=None, description="The key's password, if it is encrypted.")
    check_hostname: bool = Field(
        default=True, description="Whether a broker's certificate must name its address. The chain is always checked."
    )

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.key_file or self.key_password) and not self.cert_file:
            raise ValueError("a key needs its `cert_file`")
        return self


class SaslConfig(Section):
    mechanism: _Mechanism = Field(description="How to log in.")
    username: _Name | None = Field(default=None, description="For PLAIN and SCRAM.")
    password: Secret | None = Field(default=None, description="For PLAIN and SCRAM.")
    token: Secret | None = Field(
        default=None, description="For OAUTHBEARER, a token that something else obtains. A file is read at each login."
    )
    token_url: HttpUrl | None = Field(
        default=None, description="For OAUTHBEARER, the endpoint that gives a token for client credentials."
    )
    client_id: _Name | None = Field(default=None, description="For `token_url`.")
    client_secret: Secret | None = Field(default=None, description="For `token_url`.")
    scope: _Name | None = Field(default=None, description="The scope to ask `token_url` for.")
    audience: _Name | None = Field(default=None, description="The audience to ask `token_url` for.")
    token_ca_file: ConfigPath | None = Field(
        default=None, description="PEM certificates to trust for `token_url`, in place of the public authorities."
    )
    extensions: Annotated[dict[str, str], BeforeValidator(_extensions)] | None = Field(
        default=None, description="For OAUTHBEARER, SASL extensions: a mapping, or `name=value` with commas between."
    )

    @model_validator(mode="after")
    def _complete(self) -> Self:
        needed: tuple[str, ...]
        if self.mechanism != "OAUTHBEARER":
            way, needed, optional = str(self.mechanism), ("username", "password"), set()
        elif self.token:
            way, needed, optional = "`token`", ("token",), {"extensions"}
        else:
            way, needed, optional = "OAUTHBEARER", _ENDPOINT_KEYS, {"scope", "audience", "token_ca_file", "extensions"}
        given = [name for name, value in self if value is not None and name != "mechanism"]
        if missing := [name for name in needed if name not in given]:
            other_way = ", or else `token`" * (needed == _ENDPOINT_KEYS)
            raise ValueError(f"{way} needs {' and '.join(f'`{name}`' for name in missing)}{other_way}")
        if stray := [name for name in given if name not in {*needed, *optional}]:
            raise ValueError(f"`{stray[0]}` does not go with {way}")
        return self
