"""The two protocols that carry data from images to scores, and the data that they pass on."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from aia.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from aia.picture import Picture
    from aia.workers import Workers

Array = NDArray[Any]
LEFT_OUT_MOST = 5000  # training images whose left-out scores calibrate a model


def random_rows(total: int, count: int, seed: int) -> Array:
    """Up to `count` distinct rows, in order."""
    return np.sort(np.random.default_rng(seed).permutation(total)[:count])


@dataclass
class Features:
    """Named arrays with a row per image, and the distance that suits each.

    Parameters
    ----------
    arrays : mapping of str to ndarray
    metrics : mapping of str to {"chi2", "kl", "l1", "l2"}, optional
        An array that is not listed is compared by "l2".
    """

    arrays: Mapping[str, Array]
    metrics: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def __getitem__(self, rows: slice | Array) -> "Features":
        return Features({name: array[rows] for name, array in self.arrays.items()}, self.metrics)


@dataclass
class TrainingSet:
    features: Features
    labels: "csr_array"  # (images, words), float32 ones
    groups: Array  # near-duplicates share a number, and are left out together

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: Array) -> "TrainingSet":
        return TrainingSet(self.features[rows], self.labels[rows], self.groups[rows])

    def some_groups(self, images: int, rng: np.random.Generator) -> Array:
        """The rows of whole groups, drawn until they hold about that many images."""
        order = rng.permutation(self.groups.max() + 1)[self.groups]
        return np.flatnonzero(order <= np.sort(order)[min(images, len(self) - 1)])


class LeftOut(NamedTuple):
    """Scores of some training images, each made without that image's group."""

    rows: Array
    scores: Array


class Stage:
    """Constructors only store settings; `fit` adds attributes that end in ``_``.

    Every attribute that does not start with ``_`` is saved with the model. It may be a plain value, an array,
    a CSR array, a prepared `aia_core` object, a list or dict of those, or a stage that the
    constructor makes.
    """

    def state(self) -> dict[str, Any]:
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return {name: value.state() if isinstance(value, Stage) else value for name, value in public.items()}

    def restore(self, state: Mapping[str, Any]) -> Self:
        for name, value in state.items():
            inner = vars(self).get(name)
            setattr(self, name, inner.restore(value) if isinstance(inner, Stage) else value)
        return self


class Extractor(Stage, ABC):
    """Turns one picture into named arrays, whose shapes are the same for every picture."""

    sample_size: ClassVar[int] = 0  # pictures that `fit` wants
    image_side: ClassVar[int] = 192  # images may be shrunk to this long side as they are read

    def fit(
        self, sample: Sequence["Picture"], workers: "Workers", seed: int
    ) -> list[dict[str, Array]] | None:
        """Learn what `extract` needs. If that has described the sample anyway, return the results."""
        return None

    @abstractmethod
    def extract(self, picture: "Picture") -> dict[str, Array]: ...

    def metric(self, name: str) -> str:
        return "l2"

    def stack(self, extracted: Iterable[Mapping[str, Array]], most: int) -> Features:
        """Gather up to `most` results of `extract`, without holding any of them twice."""
        arrays: dict[str, Array] = {}
        count = 0
        for count, vectors in enumerate(extracted, 1):
            arrays = arrays or {name: np.empty((most, *v.shape), v.dtype) for name, v in vectors.items()}
            for name, vector in vectors.items():
                arrays[name][count - 1] = vector
        return Features(arrays, {name: self.metric(name) for name in arrays})[:count]


class Method(Stage, ABC):
    """Learns words from features. The constructor's keyword arguments are the method's options."""

    # Whether calibration may treat words differently. If not, it keeps the method's ranking.
    calibrate_per_word: ClassVar[bool] = False

    @abstractmethod
    def fit(self, data: TrainingSet, workers: "Workers", seed: int) -> LeftOut | None:
        """Learn. Without a cheap way to leave images out, return None: a copy is then fitted on a part."""

    @abstractmethod
    def scores(self, features: Features) -> Array:
        """(images, words), higher for likelier words, and from 0 to 1 unless calibrated per word."""

    def report(self) -> dict[str, float]:
        """Figures about the fit that the user should see."""
        return {}

    def influence(self, features: Features, word: int) -> Array:
        """How much each training image adds to the score of `word` for the one image in `features`."""
        raise InputError("this method does not keep its training images, so it cannot explain a keyword")

    def locate(self, features: Features) -> Array:
        """(images, segments, words): each segment's vote for each word."""
        raise InputError("this method scores whole images, so it cannot say where a keyword is")
