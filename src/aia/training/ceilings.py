"""Ceilings on confidences, where calibration has nothing to go on: thin evidence, and unlike images."""

import numpy as np

import aia_core
from aia._base.arrays import Array
from aia._base.saved import Saved
from aia.images.traits import LEAST_SPREAD
from aia.training.evidence import Evidence

# By the number of independent examples, from one up. A single example can still pass the default cut-off.
EXAMPLE_CEILINGS = np.array([0.5, 0.7, 0.85, 1.0])
EVERYWHERE_CEILING = 0.3  # below that cut-off: the word would otherwise go on any picture at all
# Deviations beyond the usual left-out image, and the ceilings there. The features tell another kind of
# collection, though not sharply. The traits tell what is no photo at all; one photo in 300 passes 3.5.
BY_FEATURES = (2, 2.2, 6, 12), (1, 0.69, 0.6, 0.1)
BY_TRAITS = (3.5, 5, 8), (1, 0.2, 0.05)
NEAREST_TRAITS = 5  # training pictures whose traits are compared
LEAST_DEVIATION = 0.1  # so that on a uniform collection a trifle is not strange
ENOUGH_TO_COMPARE = 10  # groups


def under_ceiling(confidences: Array, ceilings: Array) -> Array:
    """A smooth, increasing map that takes 1 to the ceiling, and hardly touches what lies well below it."""
    return confidences * (1 + confidences**12 * (ceilings**-12.0 - 1)) ** (-1 / 12)


class Deviations(Saved):
    """How far above the usual a measure lies. Unfitted, nothing does."""

    median_, scale_ = 0.0, 0.0
    saved = {"median": "median_", "scale": "scale_"}

    def fit(self, values: Array) -> None:
        median, one_deviation_up = np.percentile(values, [50, 84]).tolist()
        self.median_, self.scale_ = median, 1 / max(one_deviation_up - median, LEAST_DEVIATION)

    def __call__(self, values: Array) -> Array:
        return np.maximum(values - self.median_, 0) * self.scale_


class Ceilings(Saved):
    words_: Array
    traits_: aia_core.Gallery | None = None  # of training pictures, over `trait_spreads_`
    trait_spreads_ = np.zeros(0, np.float32)
    saved = {
        "words": "words_",
        "traits": "traits_",
        "trait_spreads": "trait_spreads_",
        "by_features": "by_features",
        "by_traits": "by_traits",
    }

    def __init__(self) -> None:
        self.by_features, self.by_traits = Deviations(), Deviations()

    def fit_words(self, evidence: Evidence, *, keep_ranking: bool) -> None:
        ceilings = EXAMPLE_CEILINGS[np.minimum(evidence.weight.astype(int), len(EXAMPLE_CEILINGS)) - 1]
        if keep_ranking:
            ceilings[:] = ceilings[~evidence.everywhere].max()
        self.words_ = np.where(evidence.everywhere, EVERYWHERE_CEILING, ceilings)

    def fit_images(self, closeness: Array, traits: Array | None, groups: Array) -> None:
        """From training images that were left out with their groups."""
        groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)[1:]
        if len(sizes) >= ENOUGH_TO_COMPARE:
            self.by_features.fit(-np.arcsinh(closeness))
        if traits is None:
            return
        # One picture of each group, so that a burst does not pass for five pictures that are alike.
        chosen = traits[np.unique(groups, return_index=True)[1]]
        self.trait_spreads_ = np.maximum(chosen.std(0), LEAST_SPREAD)
        if len(sizes) >= ENOUGH_TO_COMPARE:
            self.traits_ = aia_core.Gallery(chosen / self.trait_spreads_, "l2")
            nearest = self.traits_.nearest(chosen / self.trait_spreads_, NEAREST_TRAITS + 1)[1][:, 1:]
            self.by_traits.fit(_remoteness(nearest))

    def of_images(self, closeness: Array, traits: Array | None) -> Array:
        ceilings = np.interp(self.by_features(-np.arcsinh(closeness)), *BY_FEATURES)
        if traits is None or self.traits_ is None:
            return ceilings
        nearest = self.traits_.nearest(traits / self.trait_spreads_, NEAREST_TRAITS)[1]
        return np.minimum(ceilings, np.interp(self.by_traits(_remoteness(nearest)), *BY_TRAITS))

    def __call__(self, confidences: Array, closeness: Array | None, traits: Array | None) -> Array:
        if closeness is None:
            return under_ceiling(confidences, self.words_)
        return under_ceiling(confidences, np.minimum(self.words_, self.of_images(closeness, traits)[:, None]))


def _remoteness(nearest: Array) -> Array:
    """From the distances to the nearest traits. One close picture is enough to make a kind known."""
    return np.log(np.minimum(nearest.mean(1), 2 * nearest[:, 0]) + 1e-3)
