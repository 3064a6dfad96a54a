"""Looking many numbers up at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_among(numbers: NDArray[Any], in_order: NDArray[Any]) -> NDArray[np.bool_]:
    """`in_order` is not empty."""
    found: NDArray[np.bool_] = in_order.take(in_order.searchsorted(numbers), mode="clip") == numbers
    return found
