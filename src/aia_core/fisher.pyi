import numpy as np
from numpy.typing import ArrayLike, NDArray

class FisherEncoder:
    def __init__(
        self, means: ArrayLike, variances: ArrayLike, weights: ArrayLike, least_posterior: float = 1e-6
    ) -> None: ...
    @property
    def parameters(self) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.float32], float]: ...
    def sums(
        self, descriptors: ArrayLike, *, labels: ArrayLike | None = None, regions: int | None = None
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]: ...
    def normalize(
        self, sums: ArrayLike, *, out: NDArray[np.float32] | None = None
    ) -> NDArray[np.float32]: ...
    def __call__(
        self,
        descriptors: ArrayLike,
        *,
        labels: ArrayLike | None = None,
        regions: int | None = None,
        out: NDArray[np.float32] | None = None,
    ) -> NDArray[np.float32]: ...
