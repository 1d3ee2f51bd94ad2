"""Where compiled kernels are kept.

Numba's own cache will not do. It is never read from a read-only folder, it goes by the times of files, which an
install changes, and it suits one model of processor only. Here a file is named after all that its code depends on.
Those that `statecast precompile` makes lie beside the sources, and suit every processor of one level.
"""

import contextlib
import hashlib
import numbers
import os
import pickle
import platform
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.codegen import get_host_cpu_features
from numba.core.compiler import CompileResult
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys

FOLDER = "__kernels__"
_HERE = Path(__file__).parent
_V3 = {"avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe"}
_NEEDS = {"x86-64-v4": {*_V3, "avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}, "x86-64-v3": _V3}
_FEATURES = {one[1:] for one in get_host_cpu_features().split(",") if one.startswith("+")}
_TOOLS = numba.__version__, llvmlite.__version__, sys.implementation.cache_tag, sys.platform, platform.machine()

LEVELS = [level for level, needs in _NEEDS.items() if needs <= _FEATURES] or ["generic"]  # this processor's, best first


def mark_of(level: str) -> Path:
    """A file that says that the kernels were precompiled for this level."""
    return _HERE / FOLDER / f"{level}.{_digest(_TOOLS)}"


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


# Kernels that call each other must agree on the size of a vector, so a process keeps to one level.
LEVEL = numba.config.CPU_NAME or next((level for level in LEVELS if os.path.isfile(mark_of(level))), LEVELS[0])  # noqa: PTH113


class KernelCache(NullCache):  # type: ignore[misc]
    """It only saves time, so a disk that is full or failing, or a damaged file, must cost no more than that."""

    def __init__(self, function: Any) -> None:
        self._function, self._name = function, f"{function.__module__}.{function.__qualname__}"
        self._beside = Path(function.__code__.co_filename).with_name(FOLDER)

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        for folder in (self._beside, *self._writable()):
            for processor in dict.fromkeys((LEVEL, _processor())):
                with contextlib.suppress(OSError):
                    content = (folder / self._file(signature, processor)).read_bytes()
                    if content[:32] == hashlib.sha256(content[32:]).digest():
                        return CompileResult._rebuild(context, *pickle.loads(content[32:]))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # which are addresses in this process
            return
        name, content = self._file(signature, _processor()), serialize.dumps(result._reduce())
        for folder in self._writable():
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                draft = folder / f"{name}.{os.getpid()}"
                draft.write_bytes(hashlib.sha256(content).digest() + content)
                draft.replace(folder / name)
                if folder == self._beside:  # other folders may serve several versions
                    for old in set(folder.glob(f"{self._name}-*")) - set(folder.glob(f"{name.rpartition('-')[0]}-*")):
                        old.unlink()
                return

    def _writable(self) -> Iterator[Path]:
        """Those to try. A folder that the user names is the only one."""
        if numba.config.CACHE_DIR:
            yield Path(numba.config.CACHE_DIR) / "statecast"
            return
        yield self._beside
        with contextlib.suppress(RuntimeError):  # there is no home folder
            yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "statecast" / "kernels"

    def _file(self, signature: Any, processor: Any) -> str:
        sources, constants = zip(*map(_made_of, _called(self._function, [])), strict=True)
        sources += _source(_HERE / "kernels.py"), _source(_HERE / "vectors.py")
        rest = _digest(_TOOLS, LEVEL, processor, constants, repr(signature), numba.config.BOUNDSCHECK)
        return f"{self._name}-{_digest(sources)}-{rest}"


def _processor() -> Any:
    """What this process compiles for."""
    name, features = numba.config.CPU_NAME, numba.config.CPU_FEATURES
    return name if name and features == "" else (name, features or ",".join(sorted(_FEATURES)))


def _called(function: Any, found: list[Any]) -> list[Any]:
    """It, and the kernels that it calls, directly or not."""
    if function not in found:
        found.append(function)
        for value in _named(function):
            if isinstance(value, Dispatcher):
                _called(value.py_func, found)
    return found


def _named(function: Any) -> list[Any]:
    """The globals that it names, and what it may name of the modules among them."""
    names = function.__code__.co_names
    values = [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [vars(one) for one in values if isinstance(one, ModuleType) and one is not np]
    return values + [module[name] for module in modules for name in names if name in module]


@cache
def _made_of(function: Any) -> tuple[str, str]:
    """Its file, and the constants that are compiled into it, which may come from other files."""
    values = [one for one in _named(function) if isinstance(one, numbers.Number | tuple | np.ndarray | np.dtype)]
    constants = [one.tobytes() if isinstance(one, np.ndarray) else one for one in values]
    return _source(Path(function.__code__.co_filename)), _digest(constants)


@cache
def _source(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
