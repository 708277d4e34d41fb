"""The protocol of methods, and the data that passes from extractors through them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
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
    """

    arrays: Mapping[str, Array]
    metrics: Mapping[str, str] = field(default_factory=dict)
    traits: Array | None = None
    views: Array | None = None

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def __getitem__(self, rows: slice | Array) -> "Features":
        arrays = {name: array[rows] for name, array in self.arrays.items()}
        beside = (None if each is None else each[rows] for each in (self.traits, self.views))
        return Features(arrays, self.metrics, *beside)


@dataclass
class TrainingSet:
    features: Features
    labels: "csr_array"  # (images, words), float32 ones; or for `ridge`, the confidences of a teacher
    groups: Array  # near-duplicates share a number, and are left out together
    known: Known | None = None  # if some labels are unknown

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: slice | Array) -> "TrainingSet":
        return TrainingSet(
            self.features[rows], self.labels[rows], self.groups[rows], self.known and self.known[rows]
        )

    def known_counts(self) -> Array:
        """For each word, the images that are known to have or to lack it."""
        return np.full(self.labels.shape[1], len(self)) if self.known is None else self.known.counts()

    def some_groups(self, images: int, rng: np.random.Generator) -> Array:
        """The rows of whole groups, drawn until they hold about that many images."""
        order = rng.permutation(self.groups.max() + 1)[self.groups]
        return np.flatnonzero(order <= np.sort(order)[min(images, len(self) - 1)])


class LeftOut(NamedTuple):
    """Scores of some training images, each made without that image's group."""

    rows: Array
    scores: Array
    closeness: Array | None = None  # see `Method.scores_and_closeness`


class Method(Saved, ABC):
    """Learns words from features. The constructor's keyword arguments are the method's options."""

    # Whether calibration may treat words differently. If not, it keeps the method's ranking.
    calibrate_per_word: ClassVar[bool] = False
    # Whether `fit` passes over unknown labels. If not, it is given only completely tagged images.
    takes_unknown: ClassVar[bool] = False
    # Whether it can do with the metric "precomputed".
    takes_distances: ClassVar[bool] = False

    @abstractmethod
    def fit(self, data: TrainingSet, workers: "Workers", seed: int) -> LeftOut | None:
        """Learn. Without a cheap way to leave images out, return None: a copy is then fitted on a part."""

    @abstractmethod
    def scores(self, features: Features) -> Array:
        """(images, words), higher for likelier words, and from 0 to 1 unless calibrated per word."""

    def scores_and_closeness(self, features: Features) -> tuple[Array, Array | None]:
        """Also, if the method can tell, a number for each image that falls as it gets far from all others."""
        return self.scores(features), None

    def metrics(self) -> dict[str, str]:
        """Those of the features that it was trained on, where they limit the values that it can score."""
        return {}

    def report(self) -> dict[str, float]:
        """Figures about the fit that the user should see."""
        return {}

    def influence(self, features: Features, word: int) -> Array:
        """How much each training image adds to the score of `word` for the one image in `features`."""
        raise InputError("this method does not keep its training images, so it cannot explain a keyword")

    def locate(self, features: Features) -> Array:
        """(images, segments, words): each segment's vote for each word."""
        raise InputError("this method scores whole images, so it cannot say where a keyword is")
