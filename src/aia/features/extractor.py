"""The protocol of extractors."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from aia._base.arrays import Array
from aia._base.saved import Part, Saved
from aia._base.stages import Features
from aia._base.workers import Workers
from aia.errors import ImageError, InputError
from aia.images.formats import MAX_PIXELS
from aia.images.picture import LONG_SIDE, Picture, read_picture
from aia.images.reading import ImageSource

if TYPE_CHECKING:
    from aia.pretrained.built import File
    from aia.pretrained.phrases import TextTower

NOTHING = Features({})
ONLY_FEATURES = "the model was trained on features, not images, so it needs features to score"


class Reading(NamedTuple):
    """How images are read."""

    use_cache: bool = True  # of what pretrained networks made of files and phrases
    max_pixels: int = MAX_PIXELS


class Described(NamedTuple):
    features: Features  # of the readable images
    errors: dict[int, ImageError]  # of the others, by their places


class Extractor(Part, ABC):
    """Turns pictures into named arrays, whose rows have the same shapes for every picture."""

    # Whether nearly all of its work is done without the GIL, so that threads gain as much as processes.
    releases_gil: ClassVar[bool] = False
    # Whether `embedding` gives any values.
    embeds: ClassVar[bool] = False

    @property
    def image_side(self) -> int:
        """The long side that images may be shrunk to as they are read."""
        return LONG_SIDE

    @property
    def sample_size(self) -> int:
        """The number of pictures that `fit` wants."""
        return 0

    def fit(self, sample: Sequence[Picture], workers: Workers, seed: int) -> Features | None:
        """Learn what `describe` needs. If that has described the sample anyway, return its features."""
        return None

    def left_out_gain(self, independent: int) -> float:
        """Return how much more the scores of unseen images vary than the left-out scores of the sample.

        `independent` counts the sample's pictures without their near-duplicates.
        """
        return 1

    @abstractmethod
    def describe(self, pictures: Iterable[Picture]) -> Features: ...

    def read(self, image: ImageSource, max_pixels: int = MAX_PIXELS) -> Picture:
        return read_picture(image, self.image_side, max_pixels)

    def describe_images(self, images: Sequence[ImageSource], reading: Reading) -> Described:
        errors: dict[int, ImageError] = {}
        pictures = readable_pictures(enumerate(images), self.read, reading, errors)
        features = self.describe(picture for _, picture in pictures)
        return Described(features, errors)

    def embedding(self, features: Features) -> Array:
        """Return unit vectors, whose products say how alike two pictures are. They may have no values."""
        return np.zeros((len(features), 0), np.float32)

    def embedding_space(self, fingerprint: str | None) -> str | None:
        """Return a name that is the same for models whose embeddings can be compared, if there is one."""
        return None

    # The rest concerns pretrained networks.

    def open(self) -> None:
        """Find or build the network now, and not when the first image needs it."""

    def weights(self) -> dict[str, Any] | None:
        """Say which weights it needs, but not where they were."""
        return None

    def files(self) -> list[File]:
        """Return the files that it needs to run."""
        return []

    def text_tower(self) -> TextTower | None:
        """Return what turns phrases into vectors that compare with its embeddings."""
        return None


class ExtractorSource(Protocol):
    """What the user's options make: it gives the extractor of a new model, or of a saved one."""

    def make(self) -> Extractor: ...

    def restore(self, state: Mapping[str, Any]) -> Extractor: ...


class ClassicExtractor(Saved, Extractor):
    """An extractor that its options settle, so that it is its own source."""

    def make(self) -> Self:
        return self


class NoImages(Extractor):
    """Stands in a model that was trained on the user's own features."""

    def describe(self, pictures: Iterable[Picture]) -> Features:
        raise InputError(ONLY_FEATURES)


def readable_pictures(
    images: Iterable[tuple[int, ImageSource]],
    read: Callable[[ImageSource, int], Picture],
    reading: Reading,
    errors: dict[int, ImageError],
) -> Iterator[tuple[int, Picture]]:
    """Yield the place and picture of each image that can be read, and note the others in `errors`."""
    for place, image in images:
        try:
            picture = read(image, reading.max_pixels)
        except ImageError as error:
            errors[place] = error
        else:
            yield place, picture


def one_by_one(
    pictures: Iterable[Picture],
    extract: Callable[[Picture], Mapping[str, Array]],
    metric_of: Callable[[str], str] = lambda name: "l2",
) -> Features:
    """Stack what `extract` gives for each picture. A picture, with its planes, is let go before the next."""
    extracted = []
    traits = []
    for picture in pictures:
        extracted.append(extract(picture))
        traits.append(picture.traits)
    if not extracted:
        return NOTHING
    arrays = {name: np.array([each[name] for each in extracted]) for name in extracted[0]}
    return Features(arrays, {name: metric_of(name) for name in arrays}, np.array(traits))
