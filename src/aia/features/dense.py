"""The classic pipeline: dense SIFT at several scales, pooled as words, VLAD or a Fisher vector."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self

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

SAMPLE_IMAGES = 1000  # An encoding learns from at most this many images and descriptors.
SAMPLE_DESCRIPTORS = 100_000
REDUCED = 64  # values of a descriptor, for VLAD and Fisher vectors
# RootSIFT takes haze and sharp edges alike, so the logarithm of the contrast stands beside it.
CONTRAST_WEIGHT = 0.15
DIRECTION_WEIGHT = 1e-4

_symmetry = cache(Symmetry)


class Patches(NamedTuple):
    """The patches of one picture."""

    points: Array
    descriptors: Array
    contrasts: Array  # the descriptors' lengths before they were normalised
    picture_shape: tuple[int, ...]

    def subset(self, rows: Array) -> Patches:
        return Patches(self.points[rows], self.descriptors[rows], self.contrasts[rows], self.picture_shape)

    @property
    def planes(self) -> int:
        return self.descriptors.shape[1] // 128


@dataclass
class Encoding(ABC):
    """Pools the patches of a picture into one vector."""

    size: int
    symmetric: bool
    seed: int
    usual_size: ClassVar[int]

    @abstractmethod
    def prepared(self, patches: Patches) -> Array:
        """Return the descriptors as `fit` takes them."""

    @abstractmethod
    def fit(self, descriptors: Array) -> None:
        """Learn from prepared descriptors."""

    @abstractmethod
    def __call__(self, patches: Patches) -> Array:
        """Return the picture's vector."""

    def fit_quantizer(self, descriptors: Array) -> aia_core.Quantizer:
        codebook = Codebook(self.size, seed=self.seed).fit(descriptors)
        return aia_core.Quantizer(codebook.centroids)


@dataclass
class BagOfWords(Encoding):
    grids: Sequence[Any]
    usual_size = 1024

    def prepared(self, patches: Patches) -> Array:
        if self.symmetric:
            # Bytes have no room for the direction that turning would lose, so patches are only mirrored.
            return _symmetry(patches.planes, turns=False)(patches.descriptors).descriptors
        return patches.descriptors

    def fit(self, descriptors: Array) -> None:
        self.quantizer = self.fit_quantizer(descriptors)

    def __call__(self, patches: Patches) -> Array:
        words = self.quantizer(self.prepared(patches))
        shares = aia_core.spatial_pyramid(patches.points, words, self.size, patches.picture_shape, self.grids)
        # Under roots, a linear classifier has the Hellinger kernel.
        return np.sqrt(shares)


class ReducedEncoding(Encoding):
    """Encodes the principal components of RootSIFT, the patch's contrast and its direction."""

    def prepared(self, patches: Patches) -> Array:
        descriptors = patches.descriptors
        extra_columns = [CONTRAST_WEIGHT * np.log1p(patches.contrasts)]
        if self.symmetric:
            descriptors, directions = _symmetry(patches.planes, turns=True)(descriptors)
            extra_columns.append(DIRECTION_WEIGHT / patches.planes * directions)
        return np.column_stack([aia_core.root_sift(descriptors), *extra_columns])

    def fit_projection(self, descriptors: Array) -> Array:
        """Learn the principal components, and return those of the descriptors."""
        self.projection = Projection()
        with one_blas_thread():
            self.projection.fit(descriptors, REDUCED, self.seed)
        return self.projection(descriptors)

    def reduced(self, patches: Patches) -> Array:
        return self.projection(self.prepared(patches))


class Vlad(ReducedEncoding):
    usual_size = 64

    def fit(self, descriptors: Array) -> None:
        self.quantizer = self.fit_quantizer(self.fit_projection(descriptors))

    def __call__(self, patches: Patches) -> Array:
        return aia_core.vlad(self.reduced(patches), self.quantizer, intra=True)


class FisherVector(ReducedEncoding):
    usual_size = 128

    def fit(self, descriptors: Array) -> None:
        mixture = Mixture(self.size, seed=self.seed).fit(self.fit_projection(descriptors))
        self.encoder = aia_core.FisherEncoder(
            mixture.means, mixture.variances, mixture.weights, LEAST_POSTERIOR
        )

    def __call__(self, patches: Patches) -> Array:
        by_gaussian = self.encoder(self.reduced(patches)).reshape(-1, REDUCED)
        return unit(unit(by_gaussian).ravel())


ENCODINGS: dict[str, type[Encoding]] = {"bow": BagOfWords, "vlad": Vlad, "fisher": FisherVector}


def _encoding(name: str, size: int | None, grids: Sequence[Any], symmetric: bool, seed: int) -> Encoding:
    check_choice("encoding", name, ENCODINGS)
    if size is None:
        size = ENCODINGS[name].usual_size
    if name == "bow":
        return BagOfWords(size, symmetric, seed, grids)
    if list(grids) != [1]:
        raise InputError(f"grids are for the encoding bow, not {name}")
    return ENCODINGS[name](size, symmetric, seed)


class DenseEncoder:
    """Turns images into vectors. `aia.sklearn.DenseFeatures` explains the arguments."""

    def __init__(
        self,
        *,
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
        self.encoding = _encoding(encoding, size, grids, symmetric, seed)
        check_range("seed", seed, 0, whole=True)
        if side is not None:
            check_range("side", side, 1, whole=True)
        self.step = step
        self.bin_sizes = bin_sizes
        self.space = space
        self.side = side
        self.seed = seed
        self.workers = Workers(jobs)

    def patches(self, image: ImageSource) -> Patches:
        """Describe those patches of an image that are not flat."""
        rgb = read_image(image, self.side)
        points, descriptors, contrasts = aia_core.phow(
            rgb, self.step, self.bin_sizes, space=self.space, norms=True
        )
        patches = Patches(points, descriptors, contrasts, rgb.shape)
        if contrasts.all():
            return patches
        return patches.subset(contrasts > 0)

    def fit(self, images: Sequence[ImageSource]) -> Self:
        chosen = np.random.default_rng(self.seed).permutation(len(images))[:SAMPLE_IMAGES].tolist()

        def sample_descriptors(number: int) -> Array:
            patches = self.patches(images[number])
            order = np.random.default_rng([self.seed, number]).permutation(len(patches.points))
            kept = order[: SAMPLE_DESCRIPTORS // len(chosen)]
            return self.encoding.prepared(patches.subset(kept))

        samples = self._map(sample_descriptors, chosen)
        if not any(len(sample) for sample in samples):
            raise InputError("no image has a patch that is not flat; they may be too small for bin_sizes")
        self.encoding.fit(np.vstack(samples))
        return self

    def encode(self, image: ImageSource) -> Array:
        return self.encoding(self.patches(image))

    def transform(self, images: Sequence[ImageSource]) -> Array:
        if not images:
            # The vector of any image shows the length and type that the rows would have.
            vector = self.encode(np.zeros((1, 1), np.uint8))
            return np.empty((0, len(vector)), vector.dtype)
        return np.array(self._map(self.encode, images))

    def _map(self, task: Callable[[Any], Array], items: Sequence[Any]) -> list[Array]:
        with self.workers.for_one_call() as workers:
            return list(workers.map(task, items))
