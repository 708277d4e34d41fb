"""Ceilings on confidences, where calibration has nothing to go on: thin evidence, and unlike images."""

import numpy as np

import aia_core
from aia._base.arrays import Array
from aia._base.saved import Saved
from aia.images.picture import LEAST_SPREAD
from aia.training.evidence import Evidence
from aia_core._pipeline import confidence

# By the number of independent examples, from one up. A single example can still pass the default cut-off.
EXAMPLE_CEILINGS = np.array([0.5, 0.7, 0.85, 1.0])
EVERYWHERE_CEILING = 0.3  # below that cut-off: the word would otherwise go on any picture at all
# Deviations beyond the usual left-out image, and the ceilings there. The features tell another kind of
# collection, though not sharply. The traits tell what is no photo at all; one photo in 300 passes 3.5.
BY_FEATURES = np.array([2, 2.2, 6, 12]), np.array([1, 0.69, 0.6, 0.1])
BY_TRAITS = np.array([3.5, 5, 8]), np.array([1, 0.2, 0.05])
LEAST_DEVIATION = 0.1  # so that on a uniform collection a trifle is not strange
LEEWAY_WITH_TEXT = 1  # deviations: what a keyword's text says holds for unusual photos too
ENOUGH_TO_COMPARE = 10  # groups


class Deviations(Saved):
    """How far above the usual a measure lies. Unfitted, nothing does."""

    median_, scale_ = 0.0, 0.0
    saved = {"median": "median_", "scale": "scale_"}

    def fit(self, values: Array, leeway: float = 0) -> None:
        median, one_deviation_up = np.percentile(values, [50, 84]).tolist()
        deviation = max(one_deviation_up - median, LEAST_DEVIATION)
        self.median_, self.scale_ = median + leeway * deviation, 1 / deviation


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

    def fit_images(
        self, closeness: Array, traits: Array | None, groups: Array, with_text: bool = False
    ) -> None:
        """From training images that were left out with their groups."""
        groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)[1:]
        if len(sizes) >= ENOUGH_TO_COMPARE:
            self.by_features.fit(-np.arcsinh(closeness), LEEWAY_WITH_TEXT * with_text)
        if traits is None:
            return
        # One picture of each group, so that a burst does not pass for five pictures that are alike.
        chosen = traits[np.unique(groups, return_index=True)[1]]
        self.trait_spreads_ = np.maximum(chosen.std(0), LEAST_SPREAD)
        if len(sizes) >= ENOUGH_TO_COMPARE:
            self.traits_ = aia_core.Gallery(chosen / self.trait_spreads_, "l2")
            self.by_traits.fit(confidence.remoteness(chosen / self.trait_spreads_, self.traits_, True))

    def __call__(self, confidences: Array, closeness: Array | None, traits: Array | None) -> Array:
        measures = []
        if closeness is not None:
            measures.append(
                (-np.arcsinh(closeness), self.by_features.median_, self.by_features.scale_, *BY_FEATURES)
            )
            if traits is not None and self.traits_ is not None:
                remoteness = confidence.remoteness(traits / self.trait_spreads_, self.traits_, False)
                measures.append((remoteness, self.by_traits.median_, self.by_traits.scale_, *BY_TRAITS))
        return confidence.under_ceilings(confidences, self.words_, measures)
