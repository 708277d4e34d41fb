"""Fisher vectors of shape and colour, and a colour histogram, per region, reduced to one short vector."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

import aia_core
from aia.features.pooling import RegionExtractor, at_points, sum_to_one
from aia.mixture import fit_mixture
from aia.picture import Picture
from aia.projection import fit_projection, project
from aia.stages import Array
from aia.workers import Workers

GAUSSIANS = 32
REDUCED = 32  # values of a descriptor; the last is its height in the picture
DESCRIPTORS = 40_000  # that each mixture is fitted on
HSV_BINS = (16, 4, 4)
FINAL = 384  # values of the result
REGION_WEIGHT = 0.4  # of roi and bg beside whole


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
    cells = aia_core.cell_moments(picture.planes("lab"), 4)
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


class Block(NamedTuple):
    describe: Callable[[Picture], tuple[Array, Array]] | None  # None for the histogram
    size: int  # after PCA, for the whole picture; a region gets a third
    weight: float


BLOCKS = {
    "shape": Block(shape_descriptors, 192, 1),
    "colour": Block(colour_descriptors, 192, 1),
    "chroma": Block(chroma_descriptors, 96, 0.6),
    "hsv": Block(None, 96, 0.5),
}


class FastFeatures(RegionExtractor):
    sample_size = 2500
    vocabularies_: dict[str, dict]  # for each kind of descriptor: its PCA, height scale and mixture
    projections_: dict[str, list[dict]]  # for each block, one per region
    final_: dict

    def fit(self, sample: Sequence[Picture], workers: Workers, seed: int) -> list[dict[str, Array]] | None:
        kinds = {name: block.describe for name, block in BLOCKS.items() if block.describe}
        few = sample[:600]

        def draw(number: int) -> dict[str, tuple[Array, Array]]:
            picture, rng, drawn = few[number].fresh(), np.random.default_rng([seed, number]), {}
            for name, describe in kinds.items():
                points, rows = describe(picture)
                chosen = rng.permutation(len(rows))[: DESCRIPTORS // len(few)]
                drawn[name] = points[chosen, 0] / picture.shape[0], rows[chosen]
            return drawn

        def learn(name: str) -> dict:
            heights, rows = (np.concatenate(part) for part in zip(*(d[name] for d in drawn), strict=True))
            vocabulary = fit_projection(rows, REDUCED, seed)
            reduced = project(vocabulary, rows)
            vocabulary["height"] = 3 * float(reduced[:, 3].std()) + 1e-3
            reduced[:, -1] = heights * vocabulary["height"]
            mixture = fit_mixture(np.random.default_rng(seed).permutation(reduced), GAUSSIANS, seed)
            return vocabulary | {"encoder": aia_core.FisherEncoder(*mixture, 1e-3)}

        def reduce(key: tuple[str, int]) -> dict:
            name, region = key
            size = BLOCKS[name].size // (
                1 if self.regions[region] == "whole" or "whole" not in self.regions else 3
            )
            rows = np.array([blocks[name][region] for blocks in described])
            # With as many axes as pictures, whitening would make all of them equally far apart.
            return fit_projection(rows, min(size, max(len(rows) // 3, 3)), seed, 0.5, np.float16)

        drawn = list(workers.map(draw, range(len(few)), "Sampling descriptors"))
        self.vocabularies_ = dict(zip(kinds, workers.map(learn, kinds), strict=True))
        described = list(
            workers.map(lambda picture: self.blocks(picture.fresh()), sample, "Describing a sample")
        )
        keys = [(name, region) for name in BLOCKS for region in range(len(self.regions))]
        reductions = iter(list(workers.map(reduce, keys)))
        self.projections_ = {name: [next(reductions) for _ in self.regions] for name in BLOCKS}
        joined = np.array(list(workers.map(self.join, described)))
        self.final_ = fit_projection(joined, FINAL, seed, dtype=np.float16)
        return [{"fast": row} for row in project(self.final_, joined)]

    def blocks(self, picture: Picture) -> dict[str, Array]:
        """(regions, values) for each block, before PCA."""
        mask, blocks = self.mask(picture), {}
        for name, block in BLOCKS.items():
            if block.describe is None:
                levels = aia_core.color_planes(picture.rgb[::3], "hsv", dtype=np.uint8).transpose(1, 2, 0)
                counts = aia_core.joint_histogram(levels, HSV_BINS, labels=mask[::3], regions=2)
                blocks[name] = np.sqrt(sum_to_one(self.by_region(counts)))
                continue
            points, rows = block.describe(picture)
            vocabulary = self.vocabularies_[name]
            reduced = project(vocabulary, rows)
            reduced[:, -1] = points[:, 0] * (vocabulary["height"] / picture.shape[0])
            sums, _ = vocabulary["encoder"].sums(reduced, labels=at_points(mask, points), regions=2)
            blocks[name] = vocabulary["encoder"].normalize(self.by_region(sums))
        return blocks

    def join(self, blocks: dict[str, Array]) -> Array:
        parts, weights = [], []
        for name, rows in blocks.items():
            for number, (region, projection) in enumerate(
                zip(self.regions, self.projections_[name], strict=True)
            ):
                parts.append(project(projection, rows[number : number + 1])[0])
                weights.append(BLOCKS[name].weight * (1 if region == "whole" else REGION_WEIGHT))
        sizes, joined = np.array([len(part) for part in parts]), np.concatenate(parts)
        lengths = np.sqrt(np.add.reduceat(joined * joined, sizes.cumsum() - sizes))
        return joined * (np.array(weights, np.float32) / np.maximum(lengths, 1e-6)).repeat(sizes)

    def extract(self, picture: Picture) -> dict[str, Array]:
        return {"fast": project(self.final_, self.join(self.blocks(picture))[None])[0]}
