"""Fisher vectors of shape and colour, and a colour histogram, per region, reduced to one short vector."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

import aia_core
from aia._base.arrays import Array, unit
from aia._base.saved import Saved
from aia._base.stages import Features
from aia._base.workers import Workers, batches
from aia._numerics.mixture import LEAST_POSTERIOR, Mixture
from aia._numerics.projection import Projection
from aia.features.extractor import BATCH, TRAITS
from aia.features.pooling import RegionExtractor
from aia.features.sampling import sample_descriptors
from aia.images.picture import LEAST_SPREAD, REGIONS, Picture
from aia.images.saliency_maps import axes_for
from aia_core._pipeline import describing

KINDS = ("shape", "colour", "chroma")  # of descriptors
GAUSSIANS, REDUCED = describing.SIZES["gaussians"], describing.SIZES["reduced"]
DESCRIPTORS = 40_000  # that each mixture is fitted on
FINAL = 437  # values after the last PCA; the picture's traits make them 448
TRAITS_SHARE = 0.08  # of the variance of the result
REGION_WEIGHT = 0.5  # of roi and bg beside whole


class Block(NamedTuple):
    length: int
    size: int  # after PCA, for the whole picture; a region gets a third
    weight: float


BLOCKS = {
    "shape": Block(describing.SIZES["fisher"], 192, 1.25),
    "colour": Block(describing.SIZES["fisher"], 192, 1),
    "chroma": Block(describing.SIZES["fisher"], 96, 0.6),
    "hsv": Block(describing.SIZES["hsv"], 96, 0.45),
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
        reduced = self.projection(rows)
        self.height_scale_ = 3 * float(reduced[:, 3].std()) + 1e-3
        reduced[:, -1] = heights * self.height_scale_
        found = Mixture(GAUSSIANS, seed=seed).fit(reduced)
        self.encoder_ = aia_core.FisherEncoder(found.means, found.variances, found.weights, LEAST_POSTERIOR)


class Part(Projection):
    """One block of one region: its PCA, and the length that the result is scaled to."""

    saved = {**Projection.saved, "weight": "weight"}

    def __init__(self, block: Block, region: str, beside_whole: bool) -> None:
        self.size = block.size // 3 if beside_whole else block.size
        self.length = block.length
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
        self.vocabularies = {kind: Vocabulary() for kind in KINDS}
        self.parts = {
            f"{name}/{region}": Part(block, region, region != "whole" and "whole" in self.regions)
            for name, block in BLOCKS.items()
            for region in self.regions
        }
        self.final = Projection()

    def fit(self, sample: Sequence[Picture], workers: Workers, seed: int) -> list[dict[str, Array]] | None:
        self.fit_vocabularies(sample[:600], workers, seed)
        described = list(workers.map(self.encode, list(batches(sample, BATCH)), "Describing a sample"))
        traits = np.vstack([own for _, own in described])
        ends = np.cumsum([part.length for part in self.parts.values()])

        def fit_part(placed: tuple[int, Part]) -> None:
            end, part = placed
            rows = np.vstack([encoded[:, end - part.length : end] for encoded, _ in described])
            # With as many axes as pictures, whitening would make all of them equally far apart.
            part.fit(rows, min(part.size, max(len(rows) // 3, 3)), seed, 0.5, np.float16)

        list(workers.map(fit_part, list(zip(ends, self.parts.values(), strict=True))))
        joined = np.vstack(
            list(workers.map(lambda batch: describing.join(batch[0], self.projections()), described))
        )
        self.final.fit(joined, FINAL, seed, dtype=np.float16)
        reduced, spreads = self.final(joined), np.maximum(np.std(traits, 0), LEAST_SPREAD)
        self.trait_scales_ = np.sqrt(TRAITS_SHARE * reduced.var(0).sum() / len(spreads)) / spreads
        return self.with_traits(reduced, traits)

    def left_out_gain(self, independent: int) -> float:
        """Whitening pushes the pictures that it was fitted on apart, the more the fewer they are.

        The constant was measured on held-out training images of three collections, from 150 to 3,000 of them.
        """
        axes = max(part.axes_.shape[0] for part in self.parts.values())
        return 1 / (1 - 0.75 * min(axes / independent, 2 / 3))

    def fit_vocabularies(self, pictures: Sequence[Picture], workers: Workers, seed: int) -> None:
        def with_heights(picture: Picture) -> dict[str, Array]:
            return dict(zip(KINDS, describing.descriptors(picture.rgb), strict=True))

        def learn(kind: str) -> None:
            self.vocabularies[kind].fit(drawn[kind][:, :-1], drawn[kind][:, -1], seed)

        drawn = sample_descriptors(pictures, with_heights, DESCRIPTORS // len(pictures), workers, seed)
        list(workers.map(learn, KINDS))

    def encode(self, pictures: Sequence[Picture], reduced: bool = False) -> tuple[Array, Array]:
        """A row for each picture: the vectors of `parts`, before or after all PCA, and its traits."""
        salient = self.roi == "salient" and self.regions != ["whole"]
        return describing.encode(
            [(p.rgb, axes_for(p.shape) if salient else self.mask(p)) for p in pictures],
            [
                (v.projection.axes_, v.projection.centre_, v.height_scale_, v.encoder_)
                for v in self.vocabularies.values()
            ],
            [REGIONS.index(region) for region in self.regions],
            *((self.projections(), (self.final.axes_, self.final.centre_)) if reduced else ()),
        )

    def projections(self) -> list[tuple[aia_core.Gallery, Array, float]]:
        return [(part.axes_, part.centre_, part.weight) for part in self.parts.values()]

    def with_traits(self, reduced: Array, traits: Array) -> list[dict[str, Array]]:
        rows = np.concatenate([reduced, traits[:, : len(self.trait_scales_)] * self.trait_scales_], 1)
        return [{"fast": rows[row], TRAITS: traits[row]} for row in range(len(rows))]

    def describe(self, pictures: Iterable[Picture]) -> list[dict[str, Array]]:
        return self.with_traits(*self.encode(list(pictures), reduced=True))

    @property
    def length(self) -> int:
        return self.final.axes_.shape[0] + len(self.trait_scales_)

    def embedding_space(self, fingerprint: str | None) -> str | None:
        return fingerprint

    def embedding(self, features: Features) -> Array:
        return unit(features.arrays["fast"])

    def extract(self, picture: Picture) -> dict[str, Array]:
        return {name: values for name, values in self.describe([picture])[0].items() if name != TRAITS}
