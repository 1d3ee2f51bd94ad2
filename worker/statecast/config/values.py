"""Kinds of config values that several sections share: paths, URLs and secrets."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

from statecast_models.core.errors import InputError

_MAX_SECRET_BYTES = 1 << 16
_folder: ContextVar[Path] = ContextVar("folder", default=Path())


@contextmanager
def paths_relative_to(folder: Path) -> Iterator[None]:
    token = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(token)


def _located(path: Path) -> Path:
    if "\0" in str(path):
        raise ValueError("a path cannot hold a zero byte")
    return _folder.get() / os.path.expanduser(path)  # noqa: PTH111 (pathlib's raises for an unknown user)


ConfigPath = Annotated[Path, AfterValidator(_located)]


def _http_url(url: str) -> str:
    # No message quotes it, since it may hold a password.
    if "@" in url:
        raise ValueError("keep the login out of the URL: it has keys of its own")
    match = re.fullmatch(r"https?://(?:[\w.-]+|\[[\w:.]+\])(?::(\d{1,5}))?(?:/[\w./~%-]*)?", url, re.ASCII)
    if not match or not 0 < int(match[1] or 1) < 65536:
        raise ValueError("write one URL with no query, as in https://host:8443/path")
    return url


HttpUrl = Annotated[str, AfterValidator(_http_url)]


@dataclass(frozen=True)
class Secret:
    """Text that only `reveal` shows. A config gives it as text, or as `{file: PATH}`."""

    source: str | Path = field(repr=False)

    def reveal(self) -> str:
        """A file is read at each call, so that whoever mounted it can replace it."""
        if isinstance(self.source, str):
            return self.source
        # No message names the file: the likeliest slip is to write the secret in place of its path.
        try:
            with self.source.open("rb") as file:
                content = file.read(_MAX_SECRET_BYTES + 1)
            if len(content) > _MAX_SECRET_BYTES:
                raise InputError("the secret's file is over 64 KiB: it must hold the secret alone")
            return _checked(content.decode("utf-8-sig").rstrip("\r\n"), "the secret's file")
        except OSError as error:
            raise InputError(f"cannot read the secret's file: {error.strerror}") from None
        except UnicodeError:
            raise InputError("the secret's file is not text in UTF-8") from None

    @classmethod
    def _validated(cls, given: object) -> Self:
        match given:
            case cls():
                return given
            case str():
                return cls(_checked(given, "the secret"))
            case {"file": str() | Path() as path, **others} if not others:
                secret = cls(_located(Path(path)))
                secret.reveal()
                return secret
        raise ValueError("give the secret as text in quotes, or as {file: PATH}")

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        hidden = core_schema.plain_serializer_function_ser_schema(lambda secret: secret and "(hidden)")
        return core_schema.no_info_plain_validator_function(cls._validated, serialization=hidden)


def _checked(text: str, what: str) -> str:
    if not text:
        raise InputError(f"{what} is empty")
    # Libraries that refuse such text quote it in their errors. Surrogates stand for bytes that are not UTF-8.
    if any(character < " " or "\ud800" <= character <= "\udfff" for character in text):
        raise InputError(f"{what} must be one line of text in UTF-8")
    return text
