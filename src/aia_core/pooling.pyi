from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aia_core.quantize import Quantizer

def vlad(
    descriptors: ArrayLike,
    centroids: ArrayLike | Quantizer,
    *,
    root: bool = True,
    intra: bool = False,
    out: NDArray[np.float32] | None = None,
) -> NDArray[np.float32]: ...
def spatial_pyramid(
    points: ArrayLike,
    words: ArrayLike,
    size: int,
    shape: Sequence[int],
    grids: Sequence[int | tuple[int, int]] = (1, 2, 4),
    *,
    out: NDArray[np.float32] | None = None,
) -> NDArray[np.float32]: ...
