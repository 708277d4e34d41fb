"""What every step of one run of training is given, and what each way to train returns."""

from collections.abc import Callable
from typing import Any, NamedTuple

from aia._base.workers import Workers
from aia.errors import ImageError
from aia.features.extractor import Reading
from aia.training.cut_offs import CutOffs
from aia.training.scorers import AnyScorer


class Run(NamedTuple):
    workers: Workers
    seed: int
    reading: Reading
    on_error: Callable[[ImageError], None]


class Fit(NamedTuple):
    scorer: AnyScorer
    cut_offs: CutOffs
    quality: dict[str, Any]
