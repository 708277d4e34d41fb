from typing import Any

from numpy.typing import NDArray

from aia_core.distance import Gallery

type _Array = NDArray[Any]

class WordStatistics:
    def __init__(
        self,
        *,
        learnable: _Array,
        spread: _Array,
        log_frequency: _Array,
        groups: _Array,
        common: _Array,
        together: Gallery,
    ) -> None: ...
    def inputs(self, scores: _Array, *, own: _Array) -> _Array: ...
    def chances(
        self, scores: _Array, *, coefficients: _Array, offsets: _Array, own: _Array | None = None
    ) -> _Array: ...

def mapped(scores: _Array, *, knots: _Array, heights: _Array, raw_share: float) -> _Array: ...
def remoteness(traits: _Array, *, gallery: Gallery, skip_nearest: bool) -> _Array: ...
def image_ceilings(
    measures: _Array, *, median: float, scale: float, knots: _Array, heights: _Array
) -> _Array: ...
def under_ceilings(confidences: _Array, *, of_words: _Array, of_images: list[_Array]) -> _Array: ...
