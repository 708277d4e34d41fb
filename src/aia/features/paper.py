"""The 43 features of Sarin et al. (2012): fifteen kinds, over the whole image, its roi and its background."""

from collections.abc import Sequence

import numpy as np

import aia_core
from aia._base.arrays import Array
from aia._base.options import chosen_subset
from aia._base.workers import Workers
from aia._numerics.resample import resample
from aia.codebook import Codebook
from aia.errors import InputError
from aia.features import local, texture
from aia.features.pooling import RegionExtractor, as_histograms, at_points
from aia.features.sampling import sample_descriptors
from aia.images.picture import REGIONS, Picture

COLOUR_BINS = {"rgb": 16, "hsv": 16, "lab": 16, "opponent": 64, "rg": 64}
TEXTURES = {"haar": texture.haar, "gabor": texture.gabor}
KINDS = (*COLOUR_BINS, *TEXTURES, "gist", *local.VARIANTS)
WORDS = 512
DESCRIPTORS = 125_000  # clustered for each codebook


class PaperFeatures(RegionExtractor):
    """Vectors are named ``kind/region`` and sum to 1."""

    sample_size = 800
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

    def metric(self, name: str) -> str:
        return "kl" if name.startswith("lab/") else "chi2"

    def fit(self, sample: Sequence[Picture], workers: Workers, seed: int) -> None:
        variants = [kind for kind in self.features if kind in local.VARIANTS]
        share = min(-(-DESCRIPTORS // len(sample)), 400)

        def describe(picture: Picture) -> dict[str, Array]:
            return local.describe(picture, variants)[1]

        def cluster(name: str) -> aia_core.Quantizer:
            rows = drawn.pop(name)[:DESCRIPTORS]
            return aia_core.Quantizer(Codebook(WORDS, iterations=10, seed=seed).fit(rows).centroids)

        drawn = sample_descriptors(sample, describe, share, workers, seed) if variants else {}
        variants.reverse()  # the long descriptors first, so that the threads finish together
        self.codebooks_ = dict(
            zip(variants, workers.map(cluster, variants, "Learning codebooks"), strict=True)
        )

    def extract(self, picture: Picture) -> dict[str, Array]:
        mask = self.mask(picture)
        sums = self.colours(picture, mask) | self.textures(picture, mask) | self.words(picture, mask)
        return {
            f"{kind}/{region}": vector
            for kind in self.features
            for region, vector in zip(
                self.regions,  # gist has only a first row, which is "whole"
                as_histograms(sums[kind] if kind == "gist" else self.by_region(sums[kind])).astype(
                    np.float16
                ),
                strict=False,
            )
        }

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
        return {
            name: np.bincount(first_bin + quantizer(descriptors[name]), minlength=2 * WORDS).reshape(2, WORDS)
            for name, quantizer in self.codebooks_.items()
        }
