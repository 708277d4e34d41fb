"""The protocol of methods, and the data that passes from extractors through them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia._base.saved import Saved
from aia._base.tagging import Known
from aia.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from aia._base.workers import Workers

ROOTED = "chi2", "kl", "hellinger", "js", "intersection"  # of histograms, whose roots are nearly Euclidean
FOR_SHARES = *ROOTED, "precomputed"  # the metrics that take no negative value
LEFT_OUT_MOST = 5000  # training images whose left-out scores calibrate a model


@dataclass
class Features:
    """Named arrays with a row per image, and the distance that suits each.

    Parameters
    ----------
    arrays : mapping of str to ndarray
    metrics : mapping of str to str, optional
        Distances of `aia_core.pairwise`; an array that is not listed is compared by "l2". For TagProp and
        JEC, a "precomputed" one holds each image's distances to the training images.
    traits : ndarray, optional
        Set by `Annotator.features`: each picture's overall light, contrast and colour. They only show
        whether it is like the training pictures.
    views : ndarray, optional
        Set by `Annotator.features` under `accurate`: (images, views, values), the embeddings of each picture
        and of its parts. The keywords' text is compared with them.
    trait_columns : mapping of str to slice, optional
        Set by `Annotator.features` for an array that holds the traits among its values: their columns.

    Examples
    --------
    >>> import numpy as np
    >>> from aia import Features
    >>> features = Features({"colour": np.ones((5, 64)), "shape": np.ones((5, 9))}, {"colour": "chi2"})
    >>> len(features[:2])
    2
    """

    arrays: Mapping[str, Array]
    metrics: Mapping[str, str] = field(default_factory=dict)
    traits: Array | None = None
    views: Array | None = None
    trait_columns: Mapping[str, slice] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, what in ("arrays", self.arrays), ("metrics", self.metrics):
            if not isinstance(what, Mapping):
                raise InputError(
                    f"{name} must be a mapping by the features' names, got {type(what).__name__}"
                )
        for name in self.metrics:
            if name not in self.arrays:
                known = ", ".join(map(repr, self.arrays))
                raise InputError(f"there is a metric for {name!r}, but the features are {known}")

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values()), ()))

    def __getitem__(self, rows: slice | Array) -> Features:
        return self.map(lambda array: array[rows])

    def map(self, change: Callable[[Array], Array]) -> Features:
        """Return features in which every array with a row for each image is changed."""
        arrays = {name: change(array) for name, array in self.arrays.items()}
        traits = None if self.traits is None else change(self.traits)
        views = None if self.views is None else change(self.views)
        return replace(self, arrays=arrays, traits=traits, views=views)

    def all_arrays(self) -> list[Array]:
        """Return every array with a row for each image, always in the same order."""
        beside = [array for array in (self.traits, self.views) if array is not None]
        return [*self.arrays.values(), *beside]


@dataclass
class TrainingSet:
    features: Features
    labels: csr_array  # (images, words), float32 ones; or for `ridge`, the confidences of a teacher
    groups: Array  # near-duplicates share a number, and are left out together
    known: Known | None = None  # if some labels are unknown

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: slice | Array) -> TrainingSet:
        known = None if self.known is None else self.known[rows]
        return TrainingSet(self.features[rows], self.labels[rows], self.groups[rows], known)

    def known_counts(self) -> Array:
        """Count, for each word, the images that are known to have or to lack it."""
        if self.known is None:
            return np.full(self.labels.shape[1], len(self))
        return self.known.counts()

    def known_entries(self) -> Array:
        """Return an (images, words) mask of the labels that are known."""
        if self.known is None:
            return np.ones(self.labels.shape, bool)
        return self.known.dense()

    def complete_rows(self) -> Array:
        """Return a mask of the images of which a word is absent unless it is listed."""
        if self.known is None:
            return np.ones(len(self), bool)
        return self.known.usually

    def some_groups(self, images: int, rng: np.random.Generator) -> Array:
        """Draw whole groups until they hold about that many images, and return their rows."""
        turns = rng.permutation(self.groups.max() + 1)[self.groups]
        last_turn = np.sort(turns)[min(images, len(self) - 1)]
        return np.flatnonzero(turns <= last_turn)


class LeftOut(NamedTuple):
    """Scores of some training images, each made without that image's group."""

    rows: Array
    scores: Array
    closeness: Array | None = None  # if the method can tell; see `Estimate`


class Estimate(NamedTuple):
    scores: Array
    closeness: Array  # a number for each image, which falls as it gets far from all training images


class Method(Saved, ABC):
    """Learns words from features. The constructor's keyword arguments are the method's options."""

    # Whether calibration may treat words differently. If not, it keeps the method's ranking.
    calibrate_per_word: ClassVar[bool] = False
    # Whether each word may have its own ceiling. If not, all have the highest.
    ceiling_per_word: ClassVar[bool] = False
    # Whether the keywords' text may be joined to its scores.
    takes_text: ClassVar[bool] = False
    # Whether its left-out scores are stretched by `Extractor.left_out_gain`.
    takes_gains: ClassVar[bool] = False
    # Whether `fit` passes over unknown labels. If not, it is given only completely tagged images.
    takes_unknown: ClassVar[bool] = False
    # Whether it can do with the metric "precomputed".
    takes_distances: ClassVar[bool] = False

    @abstractmethod
    def fit(self, data: TrainingSet, workers: Workers, seed: int) -> LeftOut | None:
        """Learn. Without a cheap way to leave images out, return None: a copy is then fitted on a part."""

    @abstractmethod
    def scores(self, features: Features) -> Array:
        """Return (images, words) scores, which run from 0 to 1 unless they are calibrated per word."""

    def estimate(self, features: Features) -> Estimate:
        """Return the scores with each image's closeness. If the method cannot tell, all are equal."""
        return Estimate(self.scores(features), np.zeros(len(features)))

    def metrics(self) -> dict[str, str]:
        """Return the metrics of the training features, where they limit the values that it can score."""
        return {}

    def report(self) -> dict[str, float]:
        """Return figures about the fit that the user should see."""
        return {}

    def influence(self, features: Features, word: int) -> Array:
        """Return how much each training image adds to the score of `word` for the one image given."""
        raise InputError("this method does not keep its training images, so it cannot explain a keyword")

    def locate(self, features: Features) -> Array:
        """Return each segment's vote for each word, as (images, segments, words)."""
        raise InputError("this method scores whole images, so it cannot say where a keyword is")
