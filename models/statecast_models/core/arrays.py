"""Names for the array types that the package passes around, and grouping by a column."""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Flags = NDArray[np.bool_]
Records = NDArray[np.void]
Weights = dict[str, Singles]  # a network's variables, by name


def groups(keys: Ints) -> list[tuple[int, Ints]]:
    """Each distinct key, from low to high, with the places where it stands."""
    order = np.argsort(keys, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []
    return [(int(keys[at[0]]), at) for at in parts]
