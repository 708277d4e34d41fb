from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

def histogram(
    image: ArrayLike,
    bins: int = 16,
    mask: ArrayLike | None = None,
    *,
    labels: ArrayLike | None = None,
    regions: int | None = None,
    out: NDArray[np.int64] | None = None,
) -> NDArray[np.int64]: ...
def joint_histogram(
    image: ArrayLike,
    bins: int | Sequence[int] = 8,
    mask: ArrayLike | None = None,
    *,
    labels: ArrayLike | None = None,
    regions: int | None = None,
    out: NDArray[np.int64] | None = None,
) -> NDArray[np.int64]: ...
