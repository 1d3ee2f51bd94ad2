"""Finds Java and Kafka's jars, and downloads what is missing."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from statecast_models.core.errors import InputError, StatecastError

log = logging.getLogger(__name__)

_JAVA_VERSION = 17


class Installation(NamedTuple):
    java: Path
    jars: list[Path]


class Jar(NamedTuple):
    sha256: str
    coordinate: str  # group:artifact:version

    @property
    def filename(self) -> str:
        _, artifact, version = self.coordinate.split(":")
        return f"{artifact}-{version}.jar"

    def matches(self, path: Path) -> bool:
        return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == self.sha256


def fetch_kafka() -> Installation:
    """Makes sure that Java and Kafka are here. Once they are, it needs no network."""
    with _demo_extra():
        import platformdirs

        if home := os.environ.get("KAFKA_HOME"):
            jars = _installed_jars(Path(home))
        else:
            jars = fetch_jars(pinned_jars(), platformdirs.user_cache_path("statecast") / "kafka")
        return Installation(_find_java(), jars)


def pinned_jars() -> list[Jar]:
    lines = resources.files("statecast.broker").joinpath("jars.txt").read_text().splitlines()
    return [Jar(*line.split()) for line in lines if not line.startswith("#")]


def fetch_jars(jars: list[Jar], cache: Path) -> list[Path]:
    """The jars' paths in `cache`, each checked against its sum. A damaged one is downloaded again."""
    from filelock import FileLock

    try:
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "lock"):
            if missing := [jar for jar in jars if not jar.matches(cache / jar.filename)]:
                log.info("downloading %d jars of Apache Kafka to %s", len(missing), cache)
                with ThreadPoolExecutor(4) as pool:
                    list(pool.map(lambda jar: _download(jar, cache), missing))
    except OSError as error:
        raise StatecastError(f"cannot keep Kafka in {cache}: {error.strerror}; or set KAFKA_HOME") from None
    return [cache / jar.filename for jar in jars]


def _download(jar: Jar, cache: Path) -> None:
    from jgo.maven import MavenContext

    # jgo writes in place and only warns of a wrong sum, so a jar enters the cache after our own check.
    with tempfile.TemporaryDirectory(dir=cache) as staging:
        maven = MavenContext(repo_cache=Path(staging), timeout=30)
        try:
            path = maven.create_dependency(jar.coordinate).artifact.resolve()
        except (OSError, RuntimeError) as error:
            raise StatecastError(
                f"cannot download {jar.coordinate} ({type(error).__name__}): "
                "check the network, or set KAFKA_HOME to an unpacked Kafka 4"
            ) from None
        if not jar.matches(path):
            raise StatecastError(
                f"the download of {jar.coordinate} does not have the pinned SHA-256 sum, and was discarded: "
                "try again, or set KAFKA_HOME to an unpacked Kafka 4"
            )
        path.replace(cache / jar.filename)


def _installed_jars(home: Path) -> list[Path]:
    jars = sorted((home / "libs").absolute().glob("*.jar"))
    if not any(jar.name.startswith("kafka_") for jar in jars):
        raise InputError(f"KAFKA_HOME is {home}, which has no libs/kafka_*.jar: correct or unset it")
    return jars


def _find_java() -> Path:
    from jgo.util.java import JavaLocator

    try:
        return JavaLocator().locate(min_version=_JAVA_VERSION)
    except Exception as error:  # cjdk's errors share no base class with jgo's
        log.debug("no Java", exc_info=error)
        raise StatecastError(
            f"Kafka needs Java {_JAVA_VERSION} or later, and none was found or could be downloaded: "
            "install one, and put it on PATH or in JAVA_HOME"
        ) from None


@contextmanager
def _demo_extra() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise InputError(f'the local broker needs {error.name}: run pip install ".[demo]"') from None
