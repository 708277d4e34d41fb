"""The protocol of extractors, and their work on many images."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from aia._base.arrays import Array
from aia._base.saved import Saved
from aia._base.stages import Features
from aia._base.workers import Workers, batches
from aia.errors import ImageError, InputError
from aia.images.picture import LONG_SIDE, Picture, read_picture
from aia.images.reading import ImageSource

if TYPE_CHECKING:
    from aia.pretrained.backbone import Backbone

BATCH = 16
TRAITS, VIEWS = "traits", "views"  # their names among the results of an extractor; see `Features`


class Extractor(Saved, ABC):
    """Turns one picture into named arrays, whose shapes are the same for every picture."""

    sample_size = 0  # pictures that `fit` wants
    image_side: ClassVar[int] = LONG_SIDE  # images may be shrunk to this long side as they are read
    backbone: "Backbone | None" = None
    cached = True  # whether what a backbone makes of files and phrases is kept

    def prepare(self) -> None:
        """Settle what the options leave open, before any image is read for `fit`."""

    def fit(self, sample: Sequence[Picture], workers: Workers, seed: int) -> list[dict[str, Array]] | None:
        """Learn what `extract` needs. If that has described the sample anyway, return the results."""
        return None

    @abstractmethod
    def extract(self, picture: Picture) -> dict[str, Array]: ...

    def left_out_gain(self, independent: int) -> float:
        """How much more the scores of unseen images vary than the left-out scores of the sample.

        `independent` counts the sample's pictures without their near-duplicates.
        """
        return 1

    def describe(self, pictures: Iterable[Picture]) -> list[dict[str, Array]]:
        """What `stack` takes: for each picture the result of `extract`, and its traits."""
        return [self.extract(picture) | {TRAITS: picture.traits} for picture in pictures]

    def features_of(self, pictures: Sequence[Picture]) -> Features:
        return self.stack(self.describe(pictures), len(pictures))

    def describe_images(self, images: Sequence[ImageSource]) -> list[dict[str, Array] | ImageError]:
        errors: list[ImageError | None] = []

        def readable() -> Iterator[Picture]:
            for image in images:
                found = picture_of(image, self.image_side)
                errors.append(found if isinstance(found, ImageError) else None)
                if isinstance(found, Picture):
                    yield found

        described = iter(self.describe(readable()))
        return [error or next(described) for error in errors]

    def embedding_space(self, fingerprint: str | None) -> str | None:
        """The same for models whose embeddings can be compared; None if there are none, or it has no name."""
        return None

    def embedding(self, features: Features) -> Array:
        """(images, values): unit vectors, whose products say how alike two pictures are."""
        raise InputError("only the presets fast, balanced and accurate give one vector for an image")

    def metric(self, name: str) -> str:
        return "l2"

    def stack(self, extracted: Iterable[Mapping[str, Array]], most: int) -> Features:
        """Gather up to `most` results of `describe`, without holding any of them twice."""
        arrays: dict[str, Array] = {}
        count = 0
        for count, vectors in enumerate(extracted, 1):
            arrays = arrays or {name: np.empty((most, *v.shape), v.dtype) for name, v in vectors.items()}
            for name, vector in vectors.items():
                arrays[name][count - 1] = vector
        traits, views = arrays.pop(TRAITS, None), arrays.pop(VIEWS, None)
        features = Features(arrays, {name: self.metric(name) for name in arrays}, traits, views)
        return features if count == most else features[:count]


def image_batches(images: Iterable[ImageSource], workers: Workers) -> Iterable[list[ImageSource]]:
    """Tasks for `workers`. An executor's are larger, to repay their journey, and its paths are absolute."""
    total = len(images) if isinstance(images, Sized) else None
    size = BATCH if workers.executor is None else 4 * BATCH
    if workers.executor is not None:
        images = (Path(image).absolute() if isinstance(image, str | Path) else image for image in images)
    if total == 1:
        return [list(images)]
    return batches(images, size if total is None else max(min(total // workers.count, size), 1))


def picture_of(image: ImageSource, side: int) -> Picture | ImageError:
    try:
        return read_picture(image, side)
    except ImageError as error:
        return error


def extract_all(
    extractor: Extractor,
    images: Sequence[ImageSource],
    workers: Workers,
    on_error: Callable[[ImageError], None],
    known: Mapping[int, dict[str, Array] | None] | None = None,
) -> tuple[Features, list[int]]:
    """The features of the readable images, and their places in `images`."""
    kept, done = [], {row: found for row, found in (known or {}).items() if found}

    def readable() -> Iterator[dict[str, Array]]:
        rest = [image for row, image in enumerate(images) if row not in done]
        parts = workers.spread(
            partial(type(extractor).describe_images, extractor), image_batches(rest, workers)
        )
        results = workers.track((result for part in parts for result in part), "Describing images", len(rest))
        for row in range(len(images)):
            result = done[row] if row in done else next(results)
            if isinstance(result, ImageError):
                on_error(result)
            else:
                kept.append(row)
                yield result
        next(results, None)  # ends the threads and the progress bar

    return extractor.stack(readable(), len(images)), kept
