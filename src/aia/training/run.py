"""What every step of one run of training is given."""

from collections.abc import Callable
from typing import NamedTuple

from aia._base.workers import Workers
from aia.errors import ImageError
from aia.features.extractor import Reading


class Run(NamedTuple):
    workers: Workers
    seed: int
    reading: Reading
    on_error: Callable[[ImageError], None]
