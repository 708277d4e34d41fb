"""From features to confidences. A scorer goes by examples, by the keywords' text, or by both."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

import aia_core
from aia._base.arrays import Array, unit
from aia._base.keywords import NEVER
from aia._base.saved import Stage
from aia._base.stages import Estimate, Features, Method
from aia._numerics.logistic import sigmoid
from aia.errors import InputError
from aia.images.picture import is_blank
from aia.training.blend import Blend
from aia.training.calibration import Calibration
from aia.training.ceilings import Ceilings
from aia.training.curve import IsotonicCurve
from aia.training.everyday import EverydayMeanings
from aia.training.lessons import UNKNOWN_CHANCE, log_odds_of
from aia.training.meanings import Corrections, Meanings, NoCorrections

type AnyMeanings = EverydayMeanings | Meanings

HELD_BACK_SHARE = 0.1
BLANK_SHARE = 0.1  # of what a text says of a blank frame, which to it is a night sky or a dark screen


@dataclass(frozen=True, eq=False)
class Scorer(Stage, ABC):
    @abstractmethod
    def __call__(self, features: Features) -> Array:
        """Return the confidences, as (images, words)."""

    def floors(self) -> Array | float:
        """Return the least confidence at which each keyword is given, however many are asked for."""
        return 0

    def metrics(self) -> dict[str, str]:
        """Return the metrics of the training features, where they limit the values that it can score."""
        return {}

    def influence(self, features: Features, column: int, keyword: str) -> Array:
        """Return how much each training image adds to that column's score, for the one image given."""
        raise InputError(f"{keyword!r} is given by its text, so no training image explains it")

    def locate(self, features: Features) -> Array:
        """See `Method.locate`."""
        raise InputError("this model has learned no keyword, so it cannot say where one is")


@dataclass(frozen=True, eq=False)
class ExampleScorer(Scorer):
    """A method, with the steps that make confidences of its scores."""

    kind = "examples"
    method: Method
    calibration: Calibration
    curve: IsotonicCurve
    ceilings: Ceilings

    def __call__(self, features: Features) -> Array:
        return self.confidences(self.chances(features), features)

    def chances(self, features: Features) -> Estimate:
        scores, closeness = self.method.estimate(features)
        return Estimate(self.calibration(scores), closeness)

    def confidences(self, chances: Estimate, features: Features) -> Array:
        return self.ceilings(self.curve(chances.scores), chances.closeness, features.traits)

    def metrics(self) -> dict[str, str]:
        return self.method.metrics()

    def influence(self, features: Features, column: int, keyword: str) -> Array:
        return self.method.influence(features, column)

    def locate(self, features: Features) -> Array:
        return self.method.locate(features)


@dataclass(frozen=True, eq=False)
class TextScorer(Scorer):
    """Compares pictures with the keywords' text, and heeds the few corrections that there are."""

    kind = "text"
    meanings: AnyMeanings
    corrections: NoCorrections | Corrections

    def __call__(self, features: Features) -> Array:
        return self.confidences(self.log_odds(features), features)

    def log_odds(self, features: Features) -> Array:
        return self.meanings.log_odds(views_of(features))

    def floors(self) -> Array | float:
        return self.meanings.floors()

    def confidences(self, log_odds: Array, features: Features) -> Array:
        corrected = self.corrections(log_odds, views_of(features)[:, 0])
        confidences = sigmoid(corrected.astype(float))
        if features.traits is not None:
            confidences[is_blank(features.traits)] *= BLANK_SHARE
        return confidences


@dataclass(frozen=True, eq=False)
class JoinedScorer(Scorer):
    """The keywords in `columns` go by their examples, blended with their text. The rest go by text alone."""

    kind = "joined"
    text: TextScorer
    examples: ExampleScorer
    blend: Blend
    columns: Array

    def __call__(self, features: Features) -> Array:
        log_odds = self.text.log_odds(features)
        confidences = self.text.confidences(log_odds, features)
        chances, closeness = self.examples.chances(features)
        blended = self.blend(chances, log_odds[:, self.columns])
        confidences[:, self.columns] = self.examples.confidences(Estimate(blended, closeness), features)
        return confidences

    def floors(self) -> Array | float:
        return self.text.floors()

    def metrics(self) -> dict[str, str]:
        return self.examples.metrics()

    def influence(self, features: Features, column: int, keyword: str) -> Array:
        (places,) = np.nonzero(self.columns == column)
        if not len(places):
            return self.text.influence(features, column, keyword)
        return self.examples.influence(features, int(places[0]), keyword)


@dataclass(frozen=True, eq=False)
class NoScorer(Scorer):
    """Stands where no keyword could be learned, since every tagged photo has them all."""

    kind = "none"
    words: int

    def __call__(self, features: Features) -> Array:
        return np.zeros((len(features), self.words))

    def influence(self, features: Features, column: int, keyword: str) -> Array:
        raise InputError(f"{keyword!r} is on every tagged photo, so nothing was learned of it")


type LearnedScorer = ExampleScorer | TextScorer | JoinedScorer | NoScorer


@dataclass(frozen=True, eq=False)
class AnswerScorer(Scorer):
    """Adds what answers have taught to the keywords in `columns`. New keywords follow those of `scorer`."""

    kind = "answers"
    scorer: LearnedScorer
    words: int
    columns: Array
    trusted: Array  # for each of those, whether the confidence of `scorer` is where it starts from
    directions: aia_core.Gallery
    offsets: Array

    def __call__(self, features: Features) -> Array:
        learned = self.scorer(features)
        confidences = np.pad(learned, ((0, 0), (0, self.words - learned.shape[1])))
        start = log_odds_of(np.where(self.trusted, confidences[:, self.columns], UNKNOWN_CHANCE))
        (rows,) = features.arrays.values()
        embeddings = unit(rows[:, : self.directions.shape[1]])
        confidences[:, self.columns] = sigmoid(start + self.directions.pairwise(embeddings) + self.offsets)
        return confidences

    def floors(self) -> Array | float:
        floors = self.scorer.floors()
        return np.pad(floors, (0, self.words - len(floors))) if isinstance(floors, np.ndarray) else floors

    def metrics(self) -> dict[str, str]:
        return self.scorer.metrics()

    def influence(self, features: Features, column: int, keyword: str) -> Array:
        if column in self.columns[~self.trusted]:
            raise InputError(f"{keyword!r} was learned from answers, so no single training image explains it")
        return self.scorer.influence(features, column, keyword)


@dataclass(frozen=True, eq=False)
class HoldingBack(Scorer):
    """Never gives the keywords in `columns`. Their scores still rank photos, far below any cut-off."""

    kind = "holding back"
    scorer: LearnedScorer | AnswerScorer
    columns: Array
    words: int

    def __call__(self, features: Features) -> Array:
        confidences = self.scorer(features)
        confidences[:, self.columns] *= HELD_BACK_SHARE
        return confidences

    def floors(self) -> Array:
        floors = np.zeros(self.words) + self.scorer.floors()
        floors[self.columns] = NEVER
        return floors

    def metrics(self) -> dict[str, str]:
        return self.scorer.metrics()

    def influence(self, features: Features, column: int, keyword: str) -> Array:
        return self.scorer.influence(features, column, keyword)

    def locate(self, features: Features) -> Array:
        return self.scorer.locate(features)


type AnyScorer = LearnedScorer | AnswerScorer | HoldingBack


def views_of(features: Features) -> Array:
    if features.views is None:
        raise InputError("this model also needs the views of its features; pass what `features` gave, whole")
    return features.views
