"""The embedding of a pretrained network, alone or joined by the features of the preset `fast`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from aia._base.arrays import Array, unit
from aia._base.saved import Stage
from aia._base.stages import Features
from aia._base.workers import Workers
from aia.errors import ImageError
from aia.features import fast
from aia.features.extractor import NOTHING, Described, Extractor, Reading, readable_pictures
from aia.features.fast import FastFeatures
from aia.images.formats import MAX_PIXELS
from aia.images.picture import Picture
from aia.images.reading import ImageSource, read_image
from aia.io.vector_cache import VectorCache, Vectors
from aia.pretrained.backbone import AnyBackbone
from aia.pretrained.built import File
from aia.pretrained.phrases import TextTower

FAST_SHARE = 0.2  # of a squared distance, about


@dataclass(frozen=True, eq=False)
class Embedding(Stage, Extractor):
    """Nothing of it is fitted, so a photo that the cache knows is not even opened."""

    kind = "embedding"
    releases_gil = True
    embeds = True
    name: str  # of its one array
    backbone: AnyBackbone

    @property
    def image_side(self) -> int:
        return self.backbone.image_side

    def read(self, image: ImageSource, max_pixels: int = MAX_PIXELS) -> Picture:
        return Picture(
            read_image(image, self.image_side, least_side=self.backbone.least_side, max_pixels=max_pixels)
        )

    def vectors_of(self, picture: Picture) -> Vectors:
        output = self.backbone.run(picture.source)
        return Vectors.rounded(output.vector, output.windows, picture.traits)

    def stacked(self, vectors: Sequence[Vectors]) -> Features:
        if not vectors:
            return NOTHING
        rows = np.array([each.vector for each in vectors], np.float32)
        traits = np.array([each.traits for each in vectors], np.float32)
        views = None
        if len(vectors[0].windows):
            width = self.backbone.embedding_length(rows.shape[1])
            views = np.array([np.concatenate([each.vector[:width], each.windows]) for each in vectors])
            views = views.reshape(len(vectors), -1, width)
        return Features({self.name: rows}, {self.name: "l2"}, traits, views)

    def describe(self, pictures: Iterable[Picture]) -> Features:
        return self.stacked([self.vectors_of(picture) for picture in pictures])

    def describe_images(self, images: Sequence[ImageSource], reading: Reading) -> Described:
        errors: dict[int, ImageError] = {}
        with self.cache(reading) as cache:
            entries = cache.look_up_images(images)
            vectors = {place: entry.value for place, entry in enumerate(entries) if entry.value is not None}
            unknown = [(place, image) for place, image in enumerate(images) if place not in vectors]
            for place, picture in readable_pictures(unknown, self.read, reading, errors):
                vectors[place] = self.vectors_of(picture)
                cache.put(entries[place], vectors[place])
        return Described(self.stacked([vectors[place] for place in sorted(vectors)]), errors)

    def cache(self, reading: Reading) -> VectorCache:
        return VectorCache(self.backbone.key, enabled=reading.use_cache)

    def embedding(self, features: Features) -> Array:
        return self.embedding_in(features.arrays[self.name])

    def embedding_in(self, rows: Array) -> Array:
        return unit(rows[:, : self.backbone.embedding_length(rows.shape[1])])

    def embedding_space(self, fingerprint: str | None) -> str:
        return self.backbone.key

    def open(self) -> None:
        self.backbone.open()

    def weights(self) -> dict[str, Any]:
        return self.backbone.weights()

    def files(self) -> list[File]:
        return [self.backbone.file()]

    def text_tower(self) -> TextTower | None:
        return self.backbone.text_tower()


@dataclass(frozen=True, eq=False)
class JoinedFeatures(Stage, Extractor):
    """A network's vector, followed by the features of `fast` times a weight."""

    kind = "joined"
    releases_gil = True
    embeds = True
    network: Embedding
    fast: FastFeatures
    fast_weight: float

    @property
    def image_side(self) -> int:
        return self.network.image_side

    def read(self, image: ImageSource, max_pixels: int = MAX_PIXELS) -> Picture:
        return self.network.read(image, max_pixels)

    @property
    def sample_size(self) -> int:
        return self.fast.sample_size

    def fit(self, sample: Sequence[Picture], workers: Workers, seed: int) -> None:
        self.fast.fit(sample, workers, seed)

    def left_out_gain(self, independent: int) -> float:
        return 1 + (self.fast.left_out_gain(independent) - 1) * FAST_SHARE

    def describe(self, pictures: Iterable[Picture]) -> Features:
        listed = list(pictures)
        return self._joined(self.network.describe(listed), listed)

    def describe_images(self, images: Sequence[ImageSource], reading: Reading) -> Described:
        errors: dict[int, ImageError] = {}
        pictures = []
        vectors = []
        with self.network.cache(reading) as cache:
            entries = cache.look_up_images(images)
            for place, picture in readable_pictures(enumerate(images), self.read, reading, errors):
                pictures.append(picture)
                known = entries[place].value
                vectors.append(known or self.network.vectors_of(picture))
                if known is None:
                    cache.put(entries[place], vectors[-1])
        return Described(self._joined(self.network.stacked(vectors), pictures), errors)

    def _joined(self, embedded: Features, pictures: list[Picture]) -> Features:
        if not pictures:
            return NOTHING
        name = self.network.name
        described = self.fast.describe(pictures)
        own = embedded.arrays[name]
        rows = np.hstack([own, self.fast_weight * described.arrays[fast.NAME]])
        traits = described.trait_columns[fast.NAME]
        columns = slice(own.shape[1] + traits.start, own.shape[1] + traits.stop)
        return Features({name: rows}, embedded.metrics, described.traits, embedded.views, {name: columns})

    def embedding(self, features: Features) -> Array:
        rows = features.arrays[self.network.name]
        return self.network.embedding_in(rows[:, : -self.fast.length])

    def embedding_space(self, fingerprint: str | None) -> str:
        return self.network.embedding_space(fingerprint)

    def open(self) -> None:
        self.network.open()

    def weights(self) -> dict[str, Any]:
        return self.network.weights()

    def files(self) -> list[File]:
        return self.network.files()

    def text_tower(self) -> TextTower | None:
        return self.network.text_tower()
