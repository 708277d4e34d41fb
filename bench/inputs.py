"""What the cases of the primitives benchmark share: their form, and their inputs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image

import aia
import aia_core
from aia._base.arrays import Array
from bench.common import DATA

GALLERY = 4500
rng = np.random.default_rng(0)


@dataclass
class Case:
    primitive: str
    inputs: str
    ours: Callable[[], object]
    peers: Mapping[str, Callable[[], object]]
    error: float
    allowed: float
    reads: Array  # the data that any implementation must read
    operations: float = 0  # multiply-adds, or terms, that the plain formula has


def photo(width: int, height: int) -> Array:
    with Image.open(DATA / "formats" / "large" / "craft-beer.jpg") as image:
        image.draft("RGB", (width, height))
        return np.array(image.resize((width, height), Image.Resampling.LANCZOS))


@cache
def corel() -> list[Array]:
    return [np.asarray(Image.open(path).convert("RGB")) for path in sorted(DATA.glob("corel5k/images/*"))]


@cache
def descriptors(planes: int) -> Array:
    return np.vstack(
        [
            np.hstack([aia_core.dense_sift(image[..., c], 8)[1] for c in range(planes)])
            for image in corel()[::12]
        ]
    )[:125_000]


@cache
def histograms(bins: int, real: bool) -> Array:
    """5,000 rows that sum to 1."""
    if not real:
        counts = rng.random((5000, bins))
    elif bins == 48:
        counts = np.array([aia_core.histogram(image).ravel() for image in corel()])
    elif bins == 512:
        words = aia_core.Quantizer(aia.Codebook(512).fit(descriptors(1)).centroids)
        sift = (aia_core.dense_sift(image[..., 1], honeycomb=True)[1] for image in corel())
        counts = np.array([np.bincount(words(found), minlength=512) for found in sift])
    else:
        counts = np.array([aia_core.joint_histogram(image, 16).ravel() for image in corel()])
    return (counts / counts.sum(1, keepdims=True)).astype(np.float32)


def relative(found: Array, expected: Array) -> float:
    return float((abs(found - expected) / np.maximum(expected, 1e-30)).max())
