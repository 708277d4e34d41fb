import numpy as np
from numpy.typing import ArrayLike, NDArray

def dense_sift(
    plane: ArrayLike,
    step: int = 6,
    bin_size: int = 4,
    honeycomb: bool = False,
    *,
    out: NDArray[np.uint8] | None = None,
) -> tuple[NDArray[np.float32], NDArray[np.uint8]]: ...
