from typing import Any

from numpy.typing import NDArray

from aia_core.distance import Gallery

type _Array = NDArray[Any]

class Landmarks:
    def __init__(
        self, *, positions: Gallery, squares: _Array, trait_start: int, trait_stop: int, usual_square: float
    ) -> None: ...
    def kernel(self, rows: _Array, *, products: _Array) -> _Array: ...
    def closeness(self, rows: _Array, *, similarities: _Array) -> _Array: ...
    def regress(
        self, rows: _Array, *, weights: Gallery, weight_scale: float, base_rates: _Array
    ) -> tuple[_Array, _Array]: ...
