from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

class TagPropObjective:
    def __init__(self, distances: ArrayLike, index: ArrayLike, labels: Any, *, eps: float = 1e-5) -> None: ...
    def __call__(
        self, weights: ArrayLike, slope: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> tuple[float, NDArray[np.float64]]: ...
    def predict(
        self, weights: ArrayLike, *, out: NDArray[np.float32] | None = None
    ) -> NDArray[np.float32]: ...
