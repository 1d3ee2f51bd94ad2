"""Loops over readings, compiled to machine code.

A reading's effect depends on the reading before it, so array operations could only run across series, and one
long series would cost a Python iteration per reading. `kernel_cache` keeps what has been compiled.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.registry import CPUDispatcher

from statecast_models.core.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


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
    compiled._cache = KernelCache(function)
    return cast(Function, compiled)
