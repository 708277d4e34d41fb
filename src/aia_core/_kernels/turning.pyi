from typing import Any

from numpy.typing import NDArray

type _Array = NDArray[Any]

def best_forms(descriptors: _Array, *, orders: _Array, preferences: _Array) -> tuple[_Array, _Array]: ...
