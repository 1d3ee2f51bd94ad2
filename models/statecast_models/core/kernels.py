"""Loops over readings, compiled to machine code.

A reading's effect depends on the reading before it, so array operations could only run across series, and one
long series would cost a Python iteration per reading. A kernel that calls one of another file imports it by name,
so that the cache notices a change to that file too.
"""

import contextlib
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import get_host_cpu_features
from numba.core.dispatcher import Dispatcher
from numba.core.registry import CPUDispatcher

Function = TypeVar("Function", bound=Callable[..., Any])

HAS_AVX512 = "+avx512f" in (get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache only saves time, so a disk that is full or failing must cost no more than that."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with contextlib.suppress(OSError):
            return super().load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        sources = [zlib.crc32(Path(file).read_bytes()) for file in sorted(_files(self._py_func))]
        return *super()._index_key(sig, codegen), *sources


def _files(function: Any) -> set[str]:
    """The other files whose kernels it may call, directly or not."""
    kernels = [one.py_func for one in function.__globals__.values() if isinstance(one, Dispatcher)]
    others = {one.__code__.co_filename: one for one in kernels if one.__globals__ is not function.__globals__}
    return set(others).union(*map(_files, others.values()))


def kernel(function: Function) -> Function:
    return _compiled(function)


def inlined(function: Function) -> Function:
    """A kernel that others call for every reading, and that is too long for the compiler to inline by itself."""
    return _compiled(function, forceinline=True)


def bare_kernel(function: Function) -> Function:
    """A kernel that makes no array, and so need not count the references to those that it passes on."""
    return _compiled(function, _nrt=False)


def part(function: Function) -> Function:
    """A piece of kernels, which makes no array and is inlined into them. That is the quickest to compile."""
    return _part(function)


def vector_part(function: Function) -> Function:
    """A part on finite numbers whose sums may be taken in any order, which lets its loops use vector instructions."""
    return _part(function, fastmath=True)


class _Part(CPUDispatcher):  # type: ignore[misc]
    def __call__(self, *arguments: Any) -> Any:
        """Its machine code has no way in from Python."""
        return self.py_func(*arguments)


def _part(function: Function, **options: bool) -> Function:
    dispatcher = _dispatcher(function, _nrt=False, forceinline=True, no_cpython_wrapper=True, **options)
    dispatcher.__class__ = _Part
    return cast(Function, dispatcher)


def _dispatcher(function: Function, **options: bool) -> Any:
    """Numba by itself would compile a kernel again for each constant that another passes to it."""
    dispatcher = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda kinds, named: template(tuple(map(numba.types.unliteral, kinds)), named)
    return dispatcher


def _compiled(function: Function, **options: bool) -> Function:
    compiled = _dispatcher(function, **options)
    with contextlib.suppress(RuntimeError):  # raised on a read-only file system: compile at each start then
        compiled._cache = _Cache(function)
    return cast(Function, compiled)
