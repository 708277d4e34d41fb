"""Fisher vectors of shape and colour, and a colour histogram, per region, reduced to one short vector."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

import aia_core
from aia._base.arrays import Array
from aia._base.saved import Saved
from aia._base.workers import Workers
from aia._numerics.mixture import fit_mixture
from aia._numerics.projection import Projection
from aia.features.extractor import TRAITS
from aia.features.pooling import RegionExtractor, as_histograms, at_points
from aia.features.sampling import sample_descriptors
from aia.images.picture import REGIONS, Picture
from aia.images.traits import LEAST_SPREAD

GAUSSIANS = 32
REDUCED = 32  # values of a descriptor; the last is its height in the picture
DESCRIPTORS = 40_000  # that each mixture is fitted on
HSV_BINS = (16, 4, 4)
FINAL = 437  # values after the last PCA; the picture's traits make them 448
TRAITS_SHARE = 0.08  # of the variance of the result
REGION_WEIGHT = 0.5  # of roi and bg beside whole


@lru_cache(64)
def _chequered_centres(rows: int, columns: int) -> Array:
    centres = (np.indices((rows, columns), np.float32).transpose(1, 2, 0) + 2) * 4
    return _chequered(centres)


def _chequered(grid: Array) -> Array:
    """Every other item of a grid, as rows: the rest add nothing but time."""
    even, odd = grid[::2, ::2], grid[1::2, 1::2]
    split = even.shape[0] * even.shape[1]
    rows = np.empty((split + odd.shape[0] * odd.shape[1], grid[0, 0].size), np.float32)
    rows[:split].reshape(even.shape)[:], rows[split:].reshape(odd.shape)[:] = even, odd
    return rows


def shape_descriptors(picture: Picture) -> tuple[Array, Array]:
    points, descriptors = aia_core.dense_sift(picture.planes("grey")[0], 6)
    return points, aia_core.root_sift(descriptors)


def colour_descriptors(picture: Picture) -> tuple[Array, Array]:
    """Cell means and deviations of L*a*b*, compressed so that vivid or busy cells do not drown the rest."""
    cells = picture.cells.copy()
    cells[1:3] = np.copysign(np.sqrt(abs(cells[1:3]) + 4) - 2, cells[1:3]) * 12
    cells[3:] = np.log(cells[3:] + 0.3) * 12
    cells = np.ascontiguousarray(cells.transpose(1, 2, 0))
    rows, columns = cells.shape[0] - 3, cells.shape[1] - 3
    down, across, value = cells.strides
    patches = np.ndarray((rows, columns, 4, 24), np.float32, cells, 0, (down, across, down, value))
    return _chequered_centres(rows, columns), _chequered(patches)


def chroma_descriptors(picture: Picture) -> tuple[Array, Array]:
    """SIFT of the two chromaticities at half size, which is all that JPEG keeps of them."""
    planes = aia_core.color_planes(picture.rgb[::2], "rg")[:2]
    planes = planes[:, :, :-1:2] + planes[:, :, 1::2]
    (points, red), (_, green) = (aia_core.dense_sift(plane, 4, 2) for plane in planes)
    return 2 * points, aia_core.root_sift(np.concatenate([red, green], 1))


DESCRIBERS = {"shape": shape_descriptors, "colour": colour_descriptors, "chroma": chroma_descriptors}


class Block(NamedTuple):
    size: int  # after PCA, for the whole picture; a region gets a third
    weight: float


BLOCKS = {
    "shape": Block(192, 1.25),
    "colour": Block(192, 1),
    "chroma": Block(96, 0.6),
    "hsv": Block(96, 0.45),
}


class Vocabulary(Saved):
    """What is learned about one kind of descriptor: its PCA, and a mixture over the reduced descriptors."""

    height_scale_: float  # makes a descriptor's height in the picture count like one of its values
    encoder_: aia_core.FisherEncoder
    saved = {"projection": "projection", "height_scale": "height_scale_", "encoder": "encoder_"}

    def __init__(self) -> None:
        self.projection = Projection()

    def fit(self, rows: Array, heights: Array, seed: int) -> None:
        self.projection.fit(rows, REDUCED, seed)
        self.height_scale_ = 3 * float(self.projection(rows)[:, 3].std()) + 1e-3
        shuffled = np.random.default_rng(seed).permutation(self.reduce(rows, heights))
        self.encoder_ = aia_core.FisherEncoder(*fit_mixture(shuffled, GAUSSIANS, seed), 1e-3)

    def reduce(self, rows: Array, heights: Array) -> Array:
        reduced = self.projection(rows)
        reduced[:, -1] = heights * self.height_scale_
        return reduced


class Part(Projection):
    """One block of one region: its PCA, and the length that the result is scaled to."""

    saved = {**Projection.saved, "weight": "weight"}

    def __init__(self, block: Block, region: str, beside_whole: bool) -> None:
        self.size = block.size // 3 if beside_whole else block.size
        self.weight = block.weight * (1 if region == "whole" else REGION_WEIGHT)


class FastFeatures(RegionExtractor):
    sample_size = 2500
    trait_scales_: Array  # empty in models of aia 0.1.0, whose features end before the traits
    saved = {
        **RegionExtractor.saved,
        "vocabularies": "vocabularies",
        "parts": "parts",
        "final": "final",
        "trait_scales": "trait_scales_",
    }

    def __init__(self, regions: Sequence[str] = REGIONS, roi: str = "salient") -> None:
        super().__init__(regions, roi)
        self.vocabularies = {kind: Vocabulary() for kind in DESCRIBERS}
        self.parts = {
            f"{name}/{region}": Part(block, region, region != "whole" and "whole" in self.regions)
            for name, block in BLOCKS.items()
            for region in self.regions
        }
        self.final = Projection()

    def fit(self, sample: Sequence[Picture], workers: Workers, seed: int) -> list[dict[str, Array]] | None:
        self.fit_vocabularies(sample[:600], workers, seed)

        def encode(picture: Picture) -> tuple[list[Array], Array]:
            fresh = picture.fresh()
            return self.encode(fresh), fresh.traits

        described, traits = zip(*workers.map(encode, sample, "Describing a sample"), strict=True)

        def fit_part(numbered: tuple[int, Part]) -> None:
            number, part = numbered
            rows = np.array([vectors[number] for vectors in described])
            # With as many axes as pictures, whitening would make all of them equally far apart.
            part.fit(rows, min(part.size, max(len(rows) // 3, 3)), seed, 0.5, np.float16)

        list(workers.map(fit_part, list(enumerate(self.parts.values()))))
        joined = np.array(list(workers.map(self.join, described)))
        self.final.fit(joined, FINAL, seed, dtype=np.float16)
        reduced, spreads = self.final(joined), np.maximum(np.std(traits, 0), LEAST_SPREAD)
        self.trait_scales_ = np.sqrt(TRAITS_SHARE * reduced.var(0).sum() / len(spreads)) / spreads
        return [
            {"fast": self.with_traits(row, own), TRAITS: own}
            for row, own in zip(reduced, traits, strict=True)
        ]

    def left_out_gain(self, independent: int) -> float:
        """Whitening pushes the pictures that it was fitted on apart, the more the fewer they are.

        The constant was measured on held-out training images of three collections, from 150 to 3,000 of them.
        """
        axes = max(part.axes_.shape[0] for part in self.parts.values())
        return 1 / (1 - 0.75 * min(axes / independent, 2 / 3))

    def fit_vocabularies(self, pictures: Sequence[Picture], workers: Workers, seed: int) -> None:
        def with_heights(picture: Picture) -> dict[str, Array]:
            found = {kind: describe(picture) for kind, describe in DESCRIBERS.items()}
            return {
                kind: np.hstack([rows, points[:, :1] / picture.shape[0]])
                for kind, (points, rows) in found.items()
            }

        def learn(kind: str) -> None:
            self.vocabularies[kind].fit(drawn[kind][:, :-1], drawn[kind][:, -1], seed)

        drawn = sample_descriptors(pictures, with_heights, DESCRIPTORS // len(pictures), workers, seed)
        list(workers.map(learn, DESCRIBERS))

    def encode(self, picture: Picture) -> list[Array]:
        """The vector of each of `parts`, before its PCA."""
        mask = self.mask(picture)
        vectors: list[Array] = []
        for kind, vocabulary in self.vocabularies.items():
            points, rows = DESCRIBERS[kind](picture)
            reduced = vocabulary.reduce(rows, points[:, 0] / picture.shape[0])
            sums, _ = vocabulary.encoder_.sums(reduced, labels=at_points(mask, points), regions=2)
            vectors.extend(vocabulary.encoder_.normalize(self.by_region(sums)))
        levels = aia_core.color_planes(picture.rgb[::3], "hsv", dtype=np.uint8).transpose(1, 2, 0)
        counts = aia_core.joint_histogram(levels, HSV_BINS, labels=mask[::3], regions=2)
        return [*vectors, *np.sqrt(as_histograms(self.by_region(counts)))]

    def join(self, vectors: list[Array]) -> Array:
        reduced = [part(vector[None])[0] for part, vector in zip(self.parts.values(), vectors, strict=True)]
        sizes, joined = np.array([len(row) for row in reduced]), np.concatenate(reduced)
        lengths = np.sqrt(np.add.reduceat(joined * joined, sizes.cumsum() - sizes))
        weights = np.array([part.weight for part in self.parts.values()], np.float32)
        return joined * (weights / np.maximum(lengths, 1e-6)).repeat(sizes)

    def with_traits(self, reduced: Array, traits: Array) -> Array:
        return np.concatenate([reduced, traits[: len(self.trait_scales_)] * self.trait_scales_])

    def extract(self, picture: Picture) -> dict[str, Array]:
        return {
            "fast": self.with_traits(self.final(self.join(self.encode(picture))[None])[0], picture.traits)
        }
