"""The 43 features of Sarin et al. (2012): fifteen kinds, over the whole image, its roi and its background."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

import aia_core
from aia._base.arrays import Array
from aia._base.options import chosen_subset
from aia._base.stages import Features
from aia._base.workers import Workers
from aia._numerics.resample import resample
from aia.codebook import Codebook
from aia.errors import InputError
from aia.features import local, texture
from aia.features.extractor import one_by_one
from aia.features.pooling import RegionExtractor, as_histograms, at_points
from aia.features.sampling import sample_descriptors
from aia.images.picture import REGIONS, Picture

COLOUR_BINS = {"rgb": 16, "hsv": 16, "lab": 16, "opponent": 64, "rg": 64}
TEXTURES = {"haar": texture.haar, "gabor": texture.gabor}
KINDS = (*COLOUR_BINS, *TEXTURES, "gist", *local.VARIANTS)
WORDS = 512
SAMPLE = 800  # pictures that the codebooks are learned from
DESCRIPTORS = 125_000  # clustered for each codebook


def metric_of(name: str) -> str:
    return "kl" if name.startswith("lab/") else "chi2"


class PaperFeatures(RegionExtractor):
    """Vectors are named ``kind/region`` and sum to 1."""

    codebooks_: dict[str, aia_core.Quantizer]
    saved = {**RegionExtractor.saved, "features": "features", "codebooks": "codebooks_"}

    def __init__(
        self, regions: Sequence[str] = REGIONS, roi: str = "salient", features: Sequence[str] = KINDS
    ) -> None:
        super().__init__(regions, roi)
        chosen = chosen_subset("features", features, KINDS)
        self.features = [kind for kind in chosen if kind != "gist" or "whole" in regions]
        if not self.features:
            raise InputError("the feature gist needs the region whole")

    @property
    def sample_size(self) -> int:
        return SAMPLE

    def fit(self, sample: Sequence[Picture], workers: Workers, seed: int) -> None:
        variants = [kind for kind in self.features if kind in local.VARIANTS]
        share = min(math.ceil(DESCRIPTORS / len(sample)), 400)

        def describe(picture: Picture) -> dict[str, Array]:
            _, descriptors = local.describe(picture, variants)
            return descriptors

        def cluster(name: str) -> aia_core.Quantizer:
            rows = drawn.pop(name)[:DESCRIPTORS]
            codebook = Codebook(WORDS, iterations=10, seed=seed).fit(rows)
            return aia_core.Quantizer(codebook.centroids)

        drawn = sample_descriptors(sample, describe, share, workers, seed) if variants else {}
        variants.reverse()  # the long descriptors first, so that the threads finish together
        quantizers = workers.map(cluster, variants, "Learning codebooks")
        self.codebooks_ = dict(zip(variants, quantizers, strict=True))

    def describe(self, pictures: Iterable[Picture]) -> Features:
        return one_by_one(pictures, self.extract, metric_of)

    def extract(self, picture: Picture) -> dict[str, Array]:
        mask = self.mask(picture)
        sums = self.colours(picture, mask) | self.textures(picture, mask) | self.words(picture, mask)
        vectors = {}
        for kind in self.features:
            if kind == "gist":
                vectors["gist/whole"] = as_histograms(sums[kind])[0].astype(np.float16)
                continue
            histograms = as_histograms(self.by_region(sums[kind])).astype(np.float16)
            for region, histogram in zip(self.regions, histograms, strict=True):
                vectors[f"{kind}/{region}"] = histogram
        return vectors

    def colours(self, picture: Picture, mask: Array) -> dict[str, Array]:
        return {
            space: aia_core.histogram(picture.levels(space), bins, labels=mask, regions=2)
            for space, bins in COLOUR_BINS.items()
            if space in self.features
        }

    def textures(self, picture: Picture, mask: Array) -> dict[str, Array]:
        grey = picture.planes("grey")[0]
        # Taking off the least value makes a constant image exactly zero, with no rounding noise to normalise.
        square = resample(grey - grey.min(), texture.SIDE, texture.SIDE)
        share = resample(mask, texture.WINDOW, texture.WINDOW)
        sums = {name: respond(square, share) for name, respond in TEXTURES.items() if name in self.features}
        if "gist" in self.features:
            sums["gist"] = texture.gist(square)[None]
        return sums

    def words(self, picture: Picture, mask: Array) -> dict[str, Array]:
        points, descriptors = local.describe(picture, self.codebooks_)
        first_bin = at_points(mask, points) * WORDS
        counts = {}
        for name, quantizer in self.codebooks_.items():
            bins = first_bin + quantizer(descriptors[name])
            counts[name] = np.bincount(bins, minlength=2 * WORDS).reshape(2, WORDS)
        return counts
