"""Loops over readings, compiled to machine code.

A reading's effect depends on the reading before it, so array operations could only run across series, and one
long series would cost a Python iteration per reading. A kernel calls only kernels of its own file, because
Numba's cache notices a change to that file alone.
"""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    with contextlib.suppress(RuntimeError):  # raised on a read-only file system: compile at each start then
        compiled.enable_caching()
    return cast(Function, compiled)
