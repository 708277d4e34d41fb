"""The embedding of a pretrained image model, joined by the fast features where they add to it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from aia._base.arrays import Array, unit
from aia._base.stages import Features
from aia._base.workers import Workers
from aia.errors import ImageError
from aia.features.extractor import TRAITS, VIEWS, Extractor, picture_of
from aia.features.fast import FastFeatures
from aia.images.picture import REGIONS, Picture
from aia.images.reading import ImageSource
from aia.io.vector_cache import VectorCache
from aia.pretrained import networks
from aia.pretrained.backbone import Backbone

USUAL_FAST_WEIGHT = 0.35
FAST_SHARE = 0.2  # of a squared distance, about
TRAIT_COUNT = 11


class AccurateFeatures(Extractor):
    name, default_backbone = "accurate", networks.SIGLIP
    image_side = 336
    backbone: Backbone
    fast: FastFeatures | None
    fast_weight_: float
    saved = {"backbone": "backbone", "fast": "fast", "fast_weight": "fast_weight_"}

    def __init__(
        self,
        regions: Sequence[str] = REGIONS,
        roi: str = "salient",
        backbone: Any = None,
        mean: Any = None,
        deviation: Any = None,
    ) -> None:
        self.source = self.default_backbone.graph.source.name if backbone is None else os.fspath(backbone)
        self.fast, self.backbone = FastFeatures(regions, roi), Backbone(mean, deviation)

    def prepare(self) -> None:
        assert self.fast
        self.backbone.choose(self.source)
        network, usual_regions = (
            self.backbone.network,
            (self.fast.regions, self.fast.roi) == (list(REGIONS), "salient"),
        )
        if network is None:
            self.backbone.open()
        # Only the fast features know regions, so whoever chooses some gets those too.
        self.fast_weight_ = (
            network.fast_weight if network and (network.fast_weight or usual_regions) else USUAL_FAST_WEIGHT
        )
        self.fast = self.fast if self.fast_weight_ else None
        self.sample_size = self.fast.sample_size if self.fast else 0

    def fit(self, sample: Sequence[Picture], workers: Workers, seed: int) -> None:
        if self.fast:
            self.fast.fit(sample, workers, seed)

    def restore(self, state: Mapping[str, Any]) -> Self:
        super().restore(state)
        self.backbone.network  # noqa: B018  (an unknown one is refused now)
        return self

    def left_out_gain(self, independent: int) -> float:
        return 1 + (self.fast.left_out_gain(independent) - 1) * FAST_SHARE if self.fast else 1

    def extract(self, picture: Picture) -> dict[str, Array]:
        """What depends on nothing that is fitted, and so can be cached."""
        vector = self.backbone.open()(picture.source)
        return {self.name: np.concatenate([vector, picture.traits]) if self.backbone.reads_text else vector}

    def describe(self, pictures: Iterable[Picture]) -> list[dict[str, Array]]:
        listed = list(pictures)
        return self.joined([self.extract(each)[self.name].astype(np.float16) for each in listed], listed)

    def describe_images(self, images: Sequence[ImageSource]) -> list[dict[str, Array] | ImageError]:
        """Without the fast features, a photo that the cache knows is not even opened."""
        errors: list[ImageError | None] = []
        vectors, pictures = [], []
        has_files = any(isinstance(image, str | os.PathLike) for image in images)
        with VectorCache(self.backbone.key if self.cached and has_files else None) as cache:
            for image in images:
                vector = cache.get(key := cache.key_of(image))
                found = picture_of(image, self.image_side) if vector is None or self.fast else None
                errors.append(found if isinstance(found, ImageError) else None)
                if isinstance(found, Picture):
                    pictures.append(found)
                    vector = cache.put(key, self.extract(found)[self.name]) if vector is None else vector
                if not errors[-1] and vector is not None:
                    vectors.append(vector)
        described = iter(self.joined(vectors, pictures))
        return [error or next(described) for error in errors]

    def joined(self, vectors: list[Array], pictures: list[Picture]) -> list[dict[str, Array]]:
        results = [self.parts_of(vector) for vector in vectors]
        for result, fast in zip(results, self.fast.describe(pictures) if self.fast else (), strict=False):
            result[self.name] = np.concatenate([result[self.name], self.fast_weight_ * fast["fast"]])
            result[TRAITS] = fast[TRAITS]
        return results

    def parts_of(self, vector: Array) -> dict[str, Array]:
        if not (self.backbone.network and self.backbone.reads_text):
            return {self.name: vector.astype(np.float32)}
        width, count = self.backbone.network.embedding, self.backbone.network.windows
        own, windows, traits = np.split(vector, [-count * width - TRAIT_COUNT, -TRAIT_COUNT])
        views = np.concatenate([own[:width], windows]).reshape(-1, width)
        return {self.name: own.astype(np.float32), VIEWS: views, TRAITS: traits.astype(np.float32)}

    def embedding_space(self, fingerprint: str | None) -> str | None:
        return self.backbone.key

    def embedding(self, features: Features) -> Array:
        rows = features.arrays[self.name]
        own = rows.shape[1] - (self.fast.length if self.fast else 0)
        return unit(rows[:, : self.backbone.network.embedding if self.backbone.network else own])


class BalancedFeatures(AccurateFeatures):
    name, default_backbone = "balanced", networks.MOBILENET
