from collections.abc import Sequence
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

@overload
def dense_sift(
    plane: ArrayLike,
    step: int = 6,
    bin_size: int = 4,
    honeycomb: bool = False,
    *,
    norms: Literal[False] = False,
    out: NDArray[np.uint8] | None = None,
) -> tuple[NDArray[np.float32], NDArray[np.uint8]]: ...
@overload
def dense_sift(
    plane: ArrayLike,
    step: int = 6,
    bin_size: int = 4,
    honeycomb: bool = False,
    *,
    norms: Literal[True],
    out: NDArray[np.uint8] | None = None,
) -> tuple[NDArray[np.float32], NDArray[np.uint8], NDArray[np.float32]]: ...
@overload
def sift_at(
    plane: ArrayLike,
    points: ArrayLike,
    bin_size: int = 4,
    *,
    norms: Literal[False] = False,
    out: NDArray[np.uint8] | None = None,
) -> NDArray[np.uint8]: ...
@overload
def sift_at(
    plane: ArrayLike,
    points: ArrayLike,
    bin_size: int = 4,
    *,
    norms: Literal[True],
    out: NDArray[np.uint8] | None = None,
) -> tuple[NDArray[np.uint8], NDArray[np.float32]]: ...
def phow(
    image: ArrayLike,
    step: int = 2,
    bin_sizes: Sequence[int] = (4, 6, 8, 10),
    *,
    space: str = "grey",
    window: float = 1.5,
    norms: bool = False,
    sizes: bool = False,
    out: NDArray[np.uint8] | None = None,
) -> tuple[NDArray[Any], ...]: ...
