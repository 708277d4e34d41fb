from collections.abc import Iterable
from typing import Any, NamedTuple

from numpy.typing import NDArray

type _Array = NDArray[Any]

LARGEST_SUM: int

class Outputs(NamedTuple):
    head: _Array
    means: _Array
    peaks: _Array

def largest_sums(weights: _Array) -> _Array: ...

class Pointwise:
    def __init__(
        self,
        *,
        codes: _Array,
        scales: _Array,
        biases: _Array,
        factors: _Array,
        zeros: _Array,
        top: int,
        activation: str,
    ) -> None: ...

class Depthwise:
    def __init__(self, *, taps: _Array, biases: _Array, stride: int, activation: str) -> None: ...

class Dense:
    def __init__(self, *, codes: _Array, scales: _Array, biases: _Array) -> None: ...

class Gate:
    def __init__(self, *, reduce: Dense, expand: Dense) -> None: ...

class Block:
    def __init__(
        self,
        *,
        widen: Pointwise,
        depthwise: Depthwise,
        gate: Gate | None,
        narrow: Pointwise,
        adds_input: bool,
    ) -> None: ...

class Network:
    def __init__(
        self, *, border: Iterable[int], blocks: list[Block], last: Pointwise, head: Dense
    ) -> None: ...
    def run(self, picture: _Array) -> Outputs: ...
