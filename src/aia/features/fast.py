"""Fisher vectors of shape and colour, and a colour histogram, per region, reduced to one short vector."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

import aia_core
from aia._base.arrays import Array, unit
from aia._base.saved import Saved
from aia._base.stages import Features
from aia._base.workers import Workers, batches
from aia._numerics.mixture import LEAST_POSTERIOR, Mixture
from aia._numerics.projection import Projection
from aia.features.batches import BATCH
from aia.features.pooling import RegionExtractor
from aia.features.sampling import sample_descriptors
from aia.images.picture import LEAST_SPREAD, REGIONS, Picture
from aia.images.saliency_maps import salient_region
from aia_core._pipeline import describing

NAME = "fast"  # of its one array
SAMPLE = 2500  # pictures that the PCAs are fitted on
VOCABULARY_SAMPLE = 600  # pictures that the mixtures are fitted on
DESCRIPTORS = 40_000  # that each mixture is fitted on
FINAL = 437  # values after the last PCA; the picture's traits make them 448
TRAITS_SHARE = 0.08  # of the variance of the result
REGION_WEIGHT = 0.5  # of roi and bg beside whole


class Block(NamedTuple):
    length: int
    size: int  # after PCA, for the whole picture; a region beside it gets a third
    weight: float


BLOCKS = {
    "shape": Block(describing.FISHER_LENGTH, 192, 1.25),
    "colour": Block(describing.FISHER_LENGTH, 192, 1),
    "chroma": Block(describing.FISHER_LENGTH, 96, 0.6),
    "hsv": Block(describing.HSV_LENGTH, 96, 0.45),
}


def _compiled(projection: Projection) -> describing.Projection:
    return describing.Projection(axes=projection.axes_, centre=projection.centre_)


class Vocabulary(Saved):
    """What is learned about one kind of descriptor: its PCA, and a mixture over the reduced descriptors."""

    height_scale_: float  # makes a descriptor's height in the picture count like one of its values
    encoder_: aia_core.FisherEncoder
    saved = {"projection": "projection", "height_scale": "height_scale_", "encoder": "encoder_"}

    def __init__(self) -> None:
        self.projection = Projection()

    def fit(self, descriptors: Array, heights: Array, seed: int) -> None:
        self.projection.fit(descriptors, describing.REDUCED_LENGTH, seed)
        reduced = self.projection(descriptors)
        self.height_scale_ = 3 * float(reduced[:, 3].std()) + 1e-3
        reduced[:, -1] = heights * self.height_scale_  # in place of the weakest axis
        mixture = Mixture(describing.GAUSSIAN_COUNT, seed=seed).fit(reduced)
        self.encoder_ = aia_core.FisherEncoder(
            mixture.means, mixture.variances, mixture.weights, LEAST_POSTERIOR
        )

    def compiled(self) -> describing.Vocabulary:
        return describing.Vocabulary(
            projection=_compiled(self.projection), height_scale=self.height_scale_, encoder=self.encoder_
        )


class RegionBlock(Projection):
    """One block of one region: its PCA, and the length that the result is scaled to."""

    saved = {**Projection.saved, "weight": "weight"}

    def __init__(self, block: Block, region: str, regions: Sequence[str]) -> None:
        self.length = block.length
        self.size = block.size
        self.weight = block.weight
        if region != "whole":
            self.weight *= REGION_WEIGHT
            if "whole" in regions:
                self.size //= 3


class FastFeatures(RegionExtractor):
    releases_gil = True
    embeds = True
    trait_scales_: Array  # of the traits that join the vector, from the first on
    saved = {
        **RegionExtractor.saved,
        "vocabularies": "vocabularies",
        "parts": "parts",
        "final": "final",
        "trait_scales": "trait_scales_",
    }

    def __init__(self, regions: Sequence[str] = REGIONS, roi: str = "salient") -> None:
        super().__init__(regions, roi)
        self.vocabularies = {kind: Vocabulary() for kind in describing.KIND_NAMES}
        self.parts = {
            f"{name}/{region}": RegionBlock(block, region, self.regions)
            for name, block in BLOCKS.items()
            for region in self.regions
        }
        self.final = Projection()

    @property
    def sample_size(self) -> int:
        return SAMPLE

    def fit(self, sample: Sequence[Picture], workers: Workers, seed: int) -> Features:
        self._fit_vocabularies(sample[:VOCABULARY_SAMPLE], workers, seed)
        encoder = self._new_encoder()

        def encode(pictures: list[Picture]) -> tuple[Array, Array]:
            return encoder.encode([each.rgb for each in pictures], regions=self._regions_of(pictures))

        results = workers.map(encode, list(batches(sample, BATCH)), "Describing a sample")
        encoded, traits = zip(*results, strict=True)
        self._fit_parts(encoded, workers, seed)
        joined = np.vstack(list(workers.map(self._new_joiner().join, encoded)))
        self.final.fit(joined, FINAL, seed, dtype=np.float16)
        reduced = self.final(joined)
        all_traits = np.vstack(traits)
        spreads = np.maximum(all_traits.std(0), LEAST_SPREAD)
        self.trait_scales_ = np.sqrt(TRAITS_SHARE * reduced.var(0).sum() / len(spreads)) / spreads
        return self._with_traits(reduced, all_traits)

    def _fit_vocabularies(self, pictures: Sequence[Picture], workers: Workers, seed: int) -> None:
        def descriptors_of(picture: Picture) -> dict[str, Array]:
            return describing.descriptors(picture.rgb)

        drawn = sample_descriptors(pictures, descriptors_of, DESCRIPTORS // len(pictures), workers, seed)

        def fit_kind(kind: str) -> None:
            self.vocabularies[kind].fit(
                descriptors=drawn[kind][:, :-1], heights=drawn[kind][:, -1], seed=seed
            )

        list(workers.map(fit_kind, describing.KIND_NAMES))

    def _fit_parts(self, encoded: Sequence[Array], workers: Workers, seed: int) -> None:
        parts = list(self.parts.values())
        starts = np.cumsum([0, *(part.length for part in parts)])

        def fit_part(number: int) -> None:
            rows = np.vstack([batch[:, starts[number] : starts[number + 1]] for batch in encoded])
            # With as many axes as pictures, whitening would make all of them equally far apart.
            axes = min(parts[number].size, max(len(rows) // 3, 3))
            parts[number].fit(rows, axes, seed, whitening=0.5, dtype=np.float16)

        list(workers.map(fit_part, range(len(parts))))

    def left_out_gain(self, independent: int) -> float:
        """Whitening pushes the pictures that it was fitted on apart, the more the fewer they are.

        The constant was measured on held-out training images of three collections, from 150 to 3,000 of them.
        """
        axes = max(part.axes_.shape[0] for part in self.parts.values())
        return 1 / (1 - 0.75 * min(axes / independent, 2 / 3))

    def _new_encoder(self) -> describing.Encoder:
        vocabularies = {kind: vocabulary.compiled() for kind, vocabulary in self.vocabularies.items()}
        return describing.Encoder(**vocabularies, regions=list(self.regions))

    def _new_joiner(self) -> describing.Joiner:
        return describing.Joiner(
            [describing.Part(projection=_compiled(part), weight=part.weight) for part in self.parts.values()]
        )

    @cached_property
    def _describe(self) -> partial[tuple[Array, Array]]:
        return partial(self._new_encoder().describe, joiner=self._new_joiner(), final=_compiled(self.final))

    def _regions_of(self, pictures: Sequence[Picture]) -> list[describing.Region]:
        if self.roi == "salient" and self.regions != ["whole"]:
            return [salient_region(picture.shape) for picture in pictures]
        return [describing.GivenRegion(self.mask(picture)) for picture in pictures]

    def describe(self, pictures: Iterable[Picture]) -> Features:
        listed = list(pictures)
        reduced, traits = self._describe([each.rgb for each in listed], regions=self._regions_of(listed))
        return self._with_traits(reduced, traits)

    def _with_traits(self, reduced: Array, traits: Array) -> Features:
        scaled_traits = traits[:, : len(self.trait_scales_)] * self.trait_scales_
        rows = np.concatenate([reduced, scaled_traits], axis=1)
        columns = slice(reduced.shape[1], rows.shape[1])
        return Features({NAME: rows}, {NAME: "l2"}, traits, trait_columns={NAME: columns})

    @property
    def length(self) -> int:
        return self.final.axes_.shape[0] + len(self.trait_scales_)

    def embedding(self, features: Features) -> Array:
        return unit(features.arrays[NAME])

    def embedding_space(self, fingerprint: str | None) -> str | None:
        return fingerprint
