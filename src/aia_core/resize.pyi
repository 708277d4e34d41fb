from typing import Any

from numpy.typing import ArrayLike, NDArray

def resize(image: ArrayLike, height: int, width: int, *, out: NDArray[Any] | None = None) -> NDArray[Any]: ...
