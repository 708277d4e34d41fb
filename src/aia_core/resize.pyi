import numpy as np
from numpy.typing import ArrayLike, NDArray

def resize(
    image: ArrayLike, height: int, width: int, *, out: NDArray[np.uint8] | None = None
) -> NDArray[np.uint8]: ...
