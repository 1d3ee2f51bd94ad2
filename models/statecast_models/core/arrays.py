"""Names for the array types that the package passes around."""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Flags = NDArray[np.bool_]
Records = NDArray[np.void]
Weights = dict[str, Singles]  # a network's variables, by name
