"""Writes a small JPEG of every kind into a folder, for the fuzzer to start from."""

import sys
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

rng = np.random.default_rng(0)
kinds = product(["RGB", "L"], [0, 1, 2], [False, True], [0, 1, 40], [24, 136])
for number, (mode, subsampling, progressive, restart, side) in enumerate(kinds):
    noise = rng.integers(0, 256, (side, side + 9, 3), np.uint8)
    fainter = noise >> (number % 5)
    image = Image.fromarray(fainter).convert(mode)
    image.save(
        Path(sys.argv[1], f"{number}.jpg"),
        quality=int(rng.integers(20, 96)),
        subsampling=subsampling,
        progressive=progressive,
        restart_marker_blocks=restart,
        optimize=number % 3 == 0,
    )
