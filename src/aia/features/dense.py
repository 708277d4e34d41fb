"""The classic pipeline: dense SIFT at several scales, pooled as words, VLAD or a Fisher vector."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Self

import numpy as np

import aia_core
from aia._base.arrays import Array, unit
from aia._base.options import check_choice, check_range
from aia._base.workers import Workers, one_blas_thread
from aia._numerics.mixture import LEAST_POSTERIOR, Mixture
from aia._numerics.projection import Projection
from aia.codebook import Codebook
from aia.errors import InputError
from aia.features.symmetry import Symmetry
from aia.images.reading import ImageSource, read_image

USUAL_SIZES = {"bow": 1024, "vlad": 64, "fisher": 128}
SAMPLE_IMAGES, SAMPLE_DESCRIPTORS = 1000, 100_000
REDUCED = 64  # values of a descriptor, for VLAD and Fisher vectors
CONTRAST_WEIGHT = 0.15  # of its logarithm beside RootSIFT, which takes haze and sharp edges alike
DIRECTION_WEIGHT = 1e-4
symmetry = cache(Symmetry)


class DenseEncoder:
    """`aia.sklearn.DenseFeatures` has the meaning of the arguments."""

    def __init__(
        self,
        encoding: str,
        size: int | None,
        step: int,
        bin_sizes: Sequence[int],
        space: str,
        grids: Sequence[Any],
        symmetric: bool,
        side: int | None,
        seed: int,
        jobs: int | None,
    ) -> None:
        check_choice("encoding", encoding, USUAL_SIZES)
        check_range("seed", seed, 0, whole=True)
        if side is not None:
            check_range("side", side, 1, whole=True)
        if encoding != "bow" and list(grids) != [1]:
            raise InputError(f"grids are for the encoding bow, not {encoding}")
        self.encoding, self.size = encoding, USUAL_SIZES[encoding] if size is None else size
        self.step, self.bin_sizes, self.space, self.grids, self.side = step, bin_sizes, space, grids, side
        self.symmetric = symmetric
        self.seed, self.workers, self.projection = seed, Workers(jobs), Projection()

    def described(self, image: ImageSource) -> tuple[Array, Array, Array, tuple[int, ...]]:
        """The points, descriptors and norms of the patches that are not flat, and the picture's shape."""
        rgb = read_image(image, self.side)
        points, rows, norms = aia_core.phow(rgb, self.step, self.bin_sizes, space=self.space, norms=True)
        if not norms.all():
            points, rows, norms = points[norms > 0], rows[norms > 0], norms[norms > 0]
        return points, rows, norms, rgb.shape

    def prepared(self, rows: Array, norms: Array) -> Array:
        """Descriptors as the encoding takes them. `rows` is changed."""
        planes = rows.shape[1] // 128
        if self.encoding == "bow":
            if self.symmetric:  # bytes have no room for the direction that turning loses
                symmetry(planes, turns=False)(rows)
            return rows
        more = [CONTRAST_WEIGHT * np.log1p(norms)]
        if self.symmetric:
            more.append(DIRECTION_WEIGHT / planes * symmetry(planes, turns=True)(rows))
        return np.column_stack([aia_core.root_sift(rows), *more])

    def fit(self, images: Sequence[ImageSource]) -> Self:
        chosen = np.random.default_rng(self.seed).permutation(len(images))[:SAMPLE_IMAGES].tolist()

        def some(place: int) -> Array:
            _, rows, norms, _ = self.described(images[place])
            order = np.random.default_rng([self.seed, place]).permutation(len(rows))
            kept = order[: SAMPLE_DESCRIPTORS // len(chosen)]
            return self.prepared(rows[kept], norms[kept])

        if not sum(map(len, drawn := self.each(some, chosen))):
            raise InputError("no image has a patch that is not flat; they may be too small for bin_sizes")
        rows = np.vstack(drawn)
        if self.encoding != "bow":
            with one_blas_thread():
                self.projection.fit(rows, REDUCED, self.seed)
            rows = self.projection(rows)
        if self.encoding == "fisher":
            found = Mixture(self.size, seed=self.seed).fit(rows)
            self.encoder = aia_core.FisherEncoder(
                found.means, found.variances, found.weights, LEAST_POSTERIOR
            )
        else:
            self.quantizer = aia_core.Quantizer(Codebook(self.size, seed=self.seed).fit(rows).centroids)
        return self

    def encode(self, image: ImageSource) -> Array:
        points, rows, norms, shape = self.described(image)
        rows = self.prepared(rows, norms)
        if self.encoding == "fisher":
            return unit(unit(self.encoder(self.projection(rows)).reshape(-1, REDUCED)).ravel())
        if self.encoding == "vlad":
            return aia_core.vlad(self.projection(rows), self.quantizer, intra=True)
        # Under roots, a linear classifier has the Hellinger kernel.
        return np.sqrt(aia_core.spatial_pyramid(points, self.quantizer(rows), self.size, shape, self.grids))

    def transform(self, images: Sequence[ImageSource]) -> Array:
        return np.array(self.each(self.encode, images or [np.zeros((1, 1), np.uint8)]))[: len(images)]

    def each(self, task: Callable[[Any], Array], items: Sequence[Any]) -> list[Array]:
        with self.workers.for_one_call() as workers:
            return list(workers.map(task, items))
