from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

class Header(NamedTuple):
    width: int
    height: int
    components: int
    has_metadata: bool

def jpeg_eighth(data: bytes | bytearray | memoryview) -> NDArray[np.uint8]: ...
def header(data: bytes) -> Header | None: ...
