"""What a keyword's own text says of a picture to the first SigLIP, and corrections of what any text says."""

from dataclasses import dataclass

import numpy as np

import aia_core
from aia._base.arrays import Array
from aia._base.saved import Stage
from aia._numerics.logistic import sigmoid

# The weights of the log odds. They were fitted on training images of VOC, under vocabularies of 1 to 330
# words, and of Corel5K.
LIKENESS = 0.67  # of the word to the picture
CROWD = -1.37  # of other likely words
SMALLNESS = -1.18  # of the vocabulary
INTERCEPT = -4.05  # 0.4 below that fit, for caution
ALONE = -6.0  # the intercept of the chances that the crowd is counted from
# A word's usual likeness is what it has on photos without it.
USUAL_QUANTILE = 0.25
HIGHEST_USUAL = 2.5  # where it comes out higher, the word is rather on most photos
FEW_PHOTOS = 10
USUAL_SAMPLE = 2000  # photos, about
MOST_CORRECTIONS = 2000  # photos
CORRECTION_SHARPNESS = 6
CORRECTION_PENALTY = 0.1
CORRECTION_GAIN = 6


@dataclass(frozen=True, eq=False)
class Meanings(Stage):
    """Only the keywords' directions are kept, so scoring needs no text tower."""

    kind = "meanings"
    directions: aia_core.Gallery
    usual: Array

    @classmethod
    def fit(cls, directions: Array, views: Array) -> Meanings:
        gallery = aia_core.Gallery(100 * directions, "dot", dtype=np.float16)
        sample = views[:: len(views) // USUAL_SAMPLE + 1]
        usual = np.quantile(likeness(gallery, sample), USUAL_QUANTILE, axis=0)
        shrunk = np.minimum(usual, HIGHEST_USUAL) * len(views) / (len(views) + FEW_PHOTOS)
        return cls(gallery, shrunk.astype(np.float32))

    def log_odds(self, views: Array) -> Array:
        own = LIKENESS * (likeness(self.directions, views) - self.usual)
        alone = sigmoid(own + ALONE)
        others = np.maximum(alone.sum(1, keepdims=True) - alone, 0)
        intercept = np.float32(SMALLNESS / len(self.usual) ** 0.5 + INTERCEPT)
        return own + CROWD * np.log1p(others) + intercept

    def floors(self) -> float:
        return 0


def likeness(directions: aia_core.Gallery, views: Array) -> Array:
    """Return (images, words), from whichever view of each image fits a word best."""
    best = directions.pairwise(views[:, 0])
    for view in range(1, views.shape[1]):
        np.maximum(best, directions.pairwise(views[:, view]), out=best)
    return best


@dataclass(frozen=True, eq=False)
class NoCorrections(Stage):
    kind = "none"

    def __call__(self, log_odds: Array, embeddings: Array) -> Array:
        return log_odds


@dataclass(frozen=True, eq=False)
class Corrections(Stage):
    """A regression on what the text got wrong. Far from every tagged photo it changes nothing."""

    kind = "regression"
    embeddings: aia_core.Gallery  # of the tagged photos
    weights: aia_core.Gallery  # (words, those photos)

    @classmethod
    def fit(cls, log_odds: Array, embeddings: Array, present: Array, known: Array) -> Corrections:
        errors = np.where(known, present - sigmoid(log_odds), 0)
        worst = np.argsort(-abs(errors).max(1), kind="stable")[:MOST_CORRECTIONS]
        gallery = aia_core.Gallery(embeddings[worst], "dot", dtype=np.float16)
        kernel = _kernel(gallery, embeddings[worst]) + CORRECTION_PENALTY * np.eye(len(worst))
        weights = CORRECTION_GAIN * np.linalg.solve(kernel, errors[worst])
        return cls(gallery, aia_core.Gallery(weights.T, "dot", dtype=np.float16))

    def __call__(self, log_odds: Array, embeddings: Array) -> Array:
        return log_odds + self.weights.pairwise(_kernel(self.embeddings, embeddings))


def _kernel(tagged: aia_core.Gallery, embeddings: Array) -> Array:
    return np.exp(CORRECTION_SHARPNESS * (tagged.pairwise(embeddings) - 1))
