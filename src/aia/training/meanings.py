"""What a keyword's own text says of a picture."""

import numpy as np

import aia_core
from aia._base.arrays import Array
from aia._base.saved import Saved
from aia._numerics.logistic import sigmoid

# Log odds, from a word's likeness, the crowd of other likely words, and how small the vocabulary is. They
# were fitted on training images of VOC, under vocabularies of 1 to 330 words, and of Corel5K. The last is 0.4
# below that fit, for caution.
LIKENESS, CROWD, SMALLNESS, INTERCEPT = 0.67, -1.37, -1.18, -4.05
ALONE = -6.0  # the intercept of the chances that the crowd is counted from
# A word's usual likeness is what it has on photos without it. Where that comes out higher than this, it is
# rather on most of them.
USUAL_QUANTILE, HIGHEST_USUAL, FEW_PHOTOS = 0.25, 2.5, 10
MOST_CORRECTIONS = 2000  # photos
CORRECTION_SHARPNESS, CORRECTION_PENALTY, CORRECTION_GAIN = 6, 0.1, 6


class Meanings(Saved):
    """Only the keywords' directions are kept, so scoring needs no text tower."""

    directions_: aia_core.Gallery | None = None  # None in a model that does not read its keywords
    usual_ = np.zeros(0, np.float32)
    corrected_: aia_core.Gallery | None = None  # embeddings of the tagged photos
    corrections_: aia_core.Gallery | None = None  # (words, those photos)
    saved = {
        "directions": "directions_",
        "usual": "usual_",
        "corrected": "corrected_",
        "corrections": "corrections_",
    }

    def fit(self, directions: Array, views: Array) -> None:
        self.directions_ = aia_core.Gallery(100 * directions, "dot", dtype=np.float16)
        usual = np.quantile(self.likeness(views[:: len(views) // 2000 + 1]), USUAL_QUANTILE, axis=0)
        shrunk = np.minimum(usual, HIGHEST_USUAL) * len(views) / (len(views) + FEW_PHOTOS)
        self.usual_ = shrunk.astype(np.float32)

    def likeness(self, views: Array) -> Array:
        """(images, words), in whichever view of each image fits a word best."""
        assert self.directions_ is not None
        best = self.directions_.pairwise(views[:, 0])
        for view in range(1, views.shape[1]):
            np.maximum(best, self.directions_.pairwise(views[:, view]), out=best)
        return best

    def log_odds(self, views: Array) -> Array:
        own = LIKENESS * (self.likeness(views) - self.usual_)
        alone = sigmoid(own + ALONE)
        crowd = np.log1p(np.maximum(alone.sum(1, keepdims=True) - alone, 0))
        return own + CROWD * crowd + np.float32(SMALLNESS / len(self.usual_) ** 0.5 + INTERCEPT)

    def fit_corrections(self, views: Array, present: Array, known: Array) -> None:
        """A regression on what the text got wrong. Far from every tagged photo it changes nothing."""
        errors = np.where(known, present - sigmoid(self.log_odds(views)), 0)
        rows = np.argsort(-abs(errors).max(1), kind="stable")[:MOST_CORRECTIONS]
        self.corrected_ = aia_core.Gallery(views[rows, 0], "dot", dtype=np.float16)
        kernel = self.kernel(views[rows]) + CORRECTION_PENALTY * np.eye(len(rows))
        weights = CORRECTION_GAIN * np.linalg.solve(kernel, errors[rows])
        self.corrections_ = aia_core.Gallery(weights.T, "dot", dtype=np.float16)

    def kernel(self, views: Array) -> Array:
        assert self.corrected_ is not None
        return np.exp(CORRECTION_SHARPNESS * (self.corrected_.pairwise(views[:, 0]) - 1))

    def confidences(self, views: Array, log_odds: Array) -> Array:
        if self.corrections_ is not None:
            log_odds = log_odds + self.corrections_.pairwise(self.kernel(views))
        return sigmoid(log_odds.astype(float))


def phrase_chance(cosines: Array) -> Array:
    """From the products of embeddings with one direction, where nothing is known of the photos."""
    return sigmoid(100 * LIKENESS * cosines + (SMALLNESS + INTERCEPT))
