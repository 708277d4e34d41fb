from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

METRICS: tuple[str, ...]
type _Distances = NDArray[np.float32]
type _Neighbours = tuple[NDArray[np.int64], _Distances]

def pairwise(
    x: ArrayLike,
    y: ArrayLike | None = None,
    metric: str = "chi2",
    *,
    eps: float = 1e-10,
    out: _Distances | None = None,
) -> _Distances: ...
def nearest(
    x: ArrayLike,
    y: ArrayLike,
    k: int = 10,
    metric: str = "chi2",
    *,
    eps: float = 1e-10,
    out: _Neighbours | None = None,
) -> _Neighbours: ...

class Gallery:
    def __init__(
        self, y: ArrayLike, metric: str = "chi2", *, eps: float = 1e-10, dtype: DTypeLike = ...
    ) -> None: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def metric(self) -> str: ...
    def add(self, rows: ArrayLike) -> None: ...
    def pairwise(self, x: ArrayLike, *, out: _Distances | None = None) -> _Distances: ...
    def nearest(self, x: ArrayLike, k: int = 10, *, out: _Neighbours | None = None) -> _Neighbours: ...
    def take(self, rows: ArrayLike) -> _Distances: ...
    def state(self) -> dict[str, Any]: ...
    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self: ...
