from typing import Any

from numpy.typing import ArrayLike, DTypeLike, NDArray

SPACES: tuple[str, ...]

def color_planes(
    image: ArrayLike, space: str, *, dtype: DTypeLike = ..., out: NDArray[Any] | None = None
) -> NDArray[Any]: ...
