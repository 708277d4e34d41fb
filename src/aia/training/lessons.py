"""What a few answers about one keyword say of all other photos.

The answers are about doubtful photos, so their shares of yes and no mean nothing. But the chance of a yes at
a given score does not depend on how photos were picked, and that is all that is fitted to them.
"""

from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array, rows_by_value
from aia._numerics.logistic import sigmoid
from aia.training.held_back import LEAST_OCCASIONS

UNKNOWN_CHANCE = 0.02  # of a keyword of which nothing else is known
SUREST = 0.001  # no confidence is taken to be nearer to 0 or 1, so that answers can overturn it
MOST_ANSWERS = 1500
USUAL_PHOTOS = 300
# The penalties of a ridge regression, on a kernel whose diagonal is about 1.
ANSWER_PENALTY = 0.3
USUAL_PENALTY = 20.0
# The log odds that one unit of its score is worth before any answer is seen, and how far answers move them.
USUAL_GAIN = 10.0
GAIN_DEVIATION = 3.0
OFFSET_DEVIATION = 1.0
CAUTION = 0.6  # is taken off the log odds, since a wrong keyword costs more than a missing one
FEW_ANSWERS = 8  # at which half of that is


class Answers(NamedTuple):
    """Photos of which it is known whether one keyword applies."""

    embeddings: Array
    chances: Array  # before any answer
    applies: Array
    occasions: Array

    def where(self, rows: Array | slice) -> Answers:
        return Answers(*(field[rows] for field in self))

    def are_varied(self, applies: bool) -> bool:
        """Tell whether the yeses, or the noes, are from enough occasions."""
        return len(np.unique(self.occasions[self.applies == applies])) >= LEAST_OCCASIONS


class Lesson(NamedTuple):
    """What is added to a keyword's log odds: a photo's embedding times `direction`, and `offset`."""

    direction: Array
    offset: float


def log_odds_of(chances: Array) -> Array:
    inside = np.clip(chances, SUREST, 1 - SUREST)
    return np.log(inside / (1 - inside))


def learn_lesson(answers: Answers, usual: Array) -> Lesson:
    """Regress on what the chances got wrong. Those of the `usual` embeddings are taken to be about right."""
    if not len(answers.applies):
        return Lesson(np.zeros(usual.shape[1], np.float32), 0.0)
    answers = answers.where(slice(-MOST_ANSWERS, None))
    count = len(answers.applies)
    rows = np.vstack([answers.embeddings, usual[:: len(usual) // USUAL_PHOTOS + 1]]).astype(float)
    centre = rows[count:].mean(0) if len(rows) > count else rows.mean(0)
    rows -= centre
    scale = 1 / max(np.square(rows).sum(1).mean(), 1e-6)
    penalties = np.where(np.arange(len(rows)) < count, ANSWER_PENALTY, USUAL_PENALTY)
    inverse = np.linalg.inv(scale * rows @ rows.T + 1 + np.diag(penalties))
    errors = answers.applies - answers.chances
    weights = inverse[:, :count] @ errors

    held_out = errors.copy()
    for occasion in rows_by_value(answers.occasions):
        held_out[occasion] -= np.linalg.solve(inverse[np.ix_(occasion, occasion)], weights[occasion])
    gain, offset = _gain_and_offset(held_out, answers)
    offset -= CAUTION * count / (count + FEW_ANSWERS)
    direction = gain * scale * (weights @ rows)
    return Lesson(direction.astype(np.float32), float(offset + gain * weights.sum() - direction @ centre))


def _gain_and_offset(held_out: Array, answers: Answers) -> tuple[float, float]:
    """Fit a logistic regression on scores that were made without their occasion."""
    inputs = np.column_stack([GAIN_DEVIATION * held_out, np.full(len(held_out), OFFSET_DEVIATION)])
    start = log_odds_of(answers.chances) + USUAL_GAIN * held_out
    # The curvature is never above this, so each step lowers the loss.
    bound = np.linalg.inv(inputs.T @ inputs / 4 + np.eye(2))
    changes = np.zeros(2)
    for _ in range(50):
        changes -= bound @ (inputs.T @ (sigmoid(start + inputs @ changes) - answers.applies) + changes)
    return max(USUAL_GAIN + GAIN_DEVIATION * changes[0], 1), OFFSET_DEVIATION * changes[1]
