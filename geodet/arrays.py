"""Names for the array types that pass between rooms."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Pixels: TypeAlias = NDArray[Any]
"""uint8, shaped (rows, columns, channels). OpenCV's own annotations allow nothing narrower."""
