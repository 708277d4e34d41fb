"""What is known of one keyword after the answers so far, and which photos to ask about next."""

from collections.abc import Collection
from typing import Any

import numpy as np

from aia._base.arrays import Array
from aia._base.keywords import DEFAULT_CONFIDENCE
from aia._base.words import fold
from aia._numerics.logistic import sigmoid
from aia.annotator import Annotator
from aia.review.marks import Marks
from aia.review.photos import Photos
from aia.training.lessons import (
    MOST_ANSWERS,
    UNKNOWN_CHANCE,
    USUAL_PHOTOS,
    Answers,
    learn_lesson,
    log_odds_of,
)
from aia.xmp.changes import Verdict

QUESTIONS = 8  # in a round
CANDIDATES = 300  # of the most doubtful photos, among which unlike ones are picked
ALIKE = 0.92  # the cosine above which a second question would say little
# More answers add little once the latest so many have changed less than this share of the photos.
LATEST = 2 * QUESTIONS
SETTLED_SHARE = 0.1
_PRESENT = Verdict.YES, Verdict.GIVEN


class Teaching:
    """It learns as `aia train` does, but leaves the rest of the model as it is.

    Attributes
    ----------
    may_spread : bool
        Whether a trained model would give the keyword to other photos.
    """

    def __init__(
        self, keyword: str, model: Annotator, photos: Photos, marks: Marks, hint: Array | None
    ) -> None:
        """`hint` holds each photo's chance to fit a phrase. It stands in for the first answers."""
        self._photos = photos
        self._verdicts = marks.verdicts(fold(keyword))
        column = trusted_column(keyword, model)
        teaching = (Verdict.YES, Verdict.NO) if column is not None else (*_PRESENT, Verdict.NO)
        rows = [photo for photo, verdict in self._verdicts.items() if verdict in teaching][-MOST_ANSWERS:]
        self._start = np.full(len(photos), UNKNOWN_CHANCE) if column is None else photos.scores(column)
        applies = np.array([self._verdicts[photo] in _PRESENT for photo in rows], bool)
        answers = Answers(photos.embeddings[rows], self._start[rows], applies, marks.occasions(rows))
        self.may_spread = column is not None or (answers.are_varied(True) and answers.are_varied(False))
        if hint is not None and not self.may_spread:
            self._start = hint
        self._answers = answers._replace(chances=self._start[rows])
        self._undecided = np.ones(len(photos), bool)
        self._undecided[list(self._verdicts)] = False
        shuffled = np.random.default_rng(0).permutation(len(photos))
        self._shuffled = shuffled[self._undecided[shuffled]]
        self.log_odds = self._after(self._answers)

    def _after(self, answers: Answers) -> Array:
        lesson = learn_lesson(answers, self._photos.embeddings[self._shuffled[:USUAL_PHOTOS]])
        return log_odds_of(self._start) + self._photos.products(lesson.direction) + lesson.offset

    def _would_get_it(self, log_odds: Array) -> Array:
        return self._undecided & (sigmoid(log_odds) >= DEFAULT_CONFIDENCE)

    def questions(self, skipped: Collection[int]) -> list[int]:
        """Return the most doubtful photos, of which no two are much alike."""
        order = self._shuffled[np.argsort(abs(self.log_odds[self._shuffled]), kind="stable")]
        candidates = order[~np.isin(order, list(skipped))][:CANDIDATES].tolist()
        embeddings = self._photos.embeddings
        chosen: list[int] = []
        for photo in candidates:
            if len(chosen) < QUESTIONS and (embeddings[chosen] @ embeddings[photo] < ALIKE).all():
                chosen.append(photo)
        return list(dict.fromkeys(chosen + candidates))[:QUESTIONS]

    def is_settled(self) -> bool:
        if not self.may_spread or len(self._answers.applies) < 2 * LATEST:
            return False
        now = self._would_get_it(self.log_odds)
        before = self._would_get_it(self._after(self._answers.where(slice(-LATEST))))
        return bool((now != before).sum() <= SETTLED_SHARE * (now.sum() + self._answers.applies.sum()))

    def figures(self) -> dict[str, Any]:
        """`photos` counts those that would get the keyword beside those that people gave it."""
        chances = sigmoid(self.log_odds[self._would_get_it(self.log_odds) & self.may_spread])
        return figures_of(chances, list(self._verdicts.values())) | {"may_spread": self.may_spread}


def figures_of(chances: Array, verdicts: list[Verdict]) -> dict[str, Any]:
    """`chances` are those of the photos that would get a keyword, and `verdicts` are what people said."""
    return {
        "photos": len(chances),
        "sure": float(chances.mean()) if len(chances) else None,
        "given": verdicts.count(Verdict.GIVEN),
        "yes": verdicts.count(Verdict.YES),
        "no": verdicts.count(Verdict.NO),
    }


def trusted_column(keyword: str, model: Annotator) -> int | None:
    """Return the keyword's column, unless the model lacks it or holds it back."""
    for column, word in enumerate(model.vocabulary):
        if fold(word) == fold(keyword):
            return None if word in model.quality["held_back"] else column
    return None
