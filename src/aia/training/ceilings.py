"""Ceilings on confidences, where calibration has nothing to go on: thin evidence, and unlike images."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import aia_core
from aia._base.arrays import Array
from aia._base.saved import Stage
from aia._numerics.logistic import fit_logistic
from aia.images.picture import LEAST_SPREAD
from aia.training.evidence import Evidence
from aia_core._pipeline import confidence


class Curve(NamedTuple):
    deviations: Array  # beyond the usual left-out image
    ceilings: Array


# By the number of independent examples, from one up. A single example can still pass the default cut-off.
EXAMPLE_CEILINGS = np.array([0.5, 0.7, 0.85, 1.0])
EVERYWHERE_CEILING = 0.3  # below that cut-off: the word would otherwise go on any picture at all
# The features tell another kind of collection, though not sharply.
BY_FEATURES = Curve(np.array([2, 2.2, 6, 12]), np.array([1, 0.69, 0.6, 0.1]))
# The traits tell what is no photo at all. One photo in 300 passes 3.5.
BY_TRAITS = Curve(np.array([3.5, 5, 8]), np.array([1, 0.2, 0.05]))
_FALLING_LOG_ODDS = np.array([0, 0.5, 1, 1.5, 2, 3])
BY_LIBRARY = Curve(_FALLING_LOG_ODDS, np.exp(-_FALLING_LOG_ODDS))
UNLIKE_SHARE = 0.65  # of the pairs in which the tagged photo is the closer one; by chance it is half
LEAST_DEVIATION = 0.1  # so that on a uniform collection a trifle is not strange
ENOUGH_TO_COMPARE = 10  # groups


def _median_and_deviation(values: Array) -> tuple[float, float]:
    median, one_deviation_up = np.percentile(values, [50, 84]).tolist()
    return median, max(one_deviation_up - median, LEAST_DEVIATION)


def _along(curve: Curve, measures: Array, median: float, scale: float) -> Array:
    return confidence.image_ceilings(
        measures, median=median, scale=scale, knots=curve.deviations, heights=curve.ceilings
    )


@dataclass(frozen=True, eq=False)
class ByFeatures(Stage):
    """Holds down a picture whose features lie far from those of all training images."""

    kind = "by features"
    median: float
    scale: float

    @classmethod
    def fit(cls, closeness: Array, leeway: float) -> ByFeatures:
        """`leeway` is a number of deviations that do not count."""
        median, deviation = _median_and_deviation(-np.arcsinh(closeness))
        return cls(median + leeway * deviation, 1 / deviation)

    def __call__(self, closeness: Array, traits: Array | None) -> Array:
        return _along(BY_FEATURES, -np.arcsinh(closeness), self.median, self.scale)


@dataclass(frozen=True, eq=False)
class ByTraits(Stage):
    """Holds down a picture whose light, contrast and colour are unlike those of any training picture."""

    kind = "by traits"
    median: float
    scale: float
    known: aia_core.Gallery  # the traits of training pictures, over `spreads`
    spreads: Array

    @classmethod
    def fit(cls, traits: Array) -> ByTraits:
        spreads = np.maximum(traits.std(0), LEAST_SPREAD)
        known = aia_core.Gallery(traits / spreads, "l2")
        remoteness = confidence.remoteness(traits / spreads, gallery=known, skip_nearest=True)
        median, deviation = _median_and_deviation(remoteness)
        return cls(median, 1 / deviation, known, spreads)

    def __call__(self, closeness: Array, traits: Array | None) -> Array:
        if traits is None:  # the user passed the features' arrays alone
            return np.ones(len(closeness))
        remoteness = confidence.remoteness(traits / self.spreads, gallery=self.known, skip_nearest=False)
        return _along(BY_TRAITS, remoteness, self.median, self.scale)


@dataclass(frozen=True, eq=False)
class ByLibrary(Stage):
    """Holds down the part of a library that its tagged photos do not resemble. Nothing is known of that part.

    The ceiling follows the odds that a picture so far from the training images is a tagged one.
    """

    kind = "by library"
    start: float  # the remoteness at which those odds are even
    scale: float

    def __call__(self, closeness: Array, traits: Array | None) -> Array:
        return _along(BY_LIBRARY, -np.arcsinh(closeness), self.start, self.scale)


def fit_library_ceilings(tagged: Array, untagged: Array) -> tuple[ByLibrary, ...]:
    """Compare the closeness of held-out tagged photos and untagged ones. If alike, they need no ceiling."""
    if len(untagged) < ENOUGH_TO_COMPARE:
        return ()
    closer = np.searchsorted(np.sort(untagged), tagged).mean() / len(untagged)
    if closer < UNLIKE_SHARE + 1 / np.sqrt(3 * min(len(tagged), len(untagged))):  # two standard errors more
        return ()
    remoteness = -np.arcsinh(np.concatenate([tagged, untagged]).astype(float))
    is_tagged = np.arange(len(remoteness)) < len(tagged)
    weights = np.where(is_tagged, 1, len(tagged) / len(untagged))
    centre = remoteness.mean()
    slope, intercept = fit_logistic((remoteness - centre)[:, None], is_tagged, weights).tolist()
    if slope >= 0:
        return ()
    return (ByLibrary(centre - intercept / slope, -slope),)


type ImageCeiling = ByFeatures | ByTraits | ByLibrary


@dataclass(frozen=True, eq=False)
class Ceilings(Stage):
    kind = "ceilings"
    words: Array
    images: tuple[ImageCeiling, ...]

    def __call__(self, confidences: Array, closeness: Array, traits: Array | None) -> Array:
        of_images = [ceiling(closeness, traits) for ceiling in self.images]
        return confidence.under_ceilings(confidences, of_words=self.words, of_images=of_images)

    @property
    def doubts_library(self) -> bool:
        return any(isinstance(ceiling, ByLibrary) for ceiling in self.images)

    def of_words_alone(self, confidences: Array) -> Array:
        return confidence.under_ceilings(confidences, of_words=self.words, of_images=[])


def own_word_ceilings(evidence: Evidence) -> Array:
    """Give each word the ceiling that its examples earn."""
    return np.where(evidence.everywhere, EVERYWHERE_CEILING, _earned(evidence))


def shared_word_ceilings(evidence: Evidence) -> Array:
    """Give all words the highest ceiling that any earns, which keeps their ranking."""
    highest = _earned(evidence)[~evidence.everywhere].max()
    return np.where(evidence.everywhere, EVERYWHERE_CEILING, highest)


def _earned(evidence: Evidence) -> Array:
    examples = np.minimum(evidence.weight.astype(int), len(EXAMPLE_CEILINGS))
    return EXAMPLE_CEILINGS[examples - 1]


def fit_image_ceilings(
    closeness: Array, traits: Array | None, scenes: Array, leeway: float
) -> tuple[ImageCeiling, ...]:
    """Learn what is usual from training images that were left out with their groups."""
    _, first_rows = np.unique(scenes, return_index=True)
    if len(first_rows) < ENOUGH_TO_COMPARE:
        return ()
    by_features = ByFeatures.fit(closeness, leeway)
    if traits is None:
        return (by_features,)
    # One picture of each scene is taken, so that a burst does not pass for five pictures that are alike.
    return by_features, ByTraits.fit(traits[first_rows])
