"""From one image's confidences to the keywords that it is given."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia._base.options import check_range

DEFAULT_CONFIDENCE = 0.35  # keywords below this are not given unless asked for
NEVER = 2.0  # the cut-off of a keyword that is looked for, but never given


class Keyword(NamedTuple):
    """A keyword that an image is given.

    Parameters
    ----------
    keyword : str
    confidence : float
        The chance that it applies, from 0 to 1.

    Examples
    --------
    >>> from aia import Keyword
    >>> word, confidence = Keyword("sky", 0.9)
    >>> word
    'sky'
    """

    keyword: str
    confidence: float


class KeywordChoice:
    """Picks an image's keywords from its row of scores. `Annotator.choice` makes one.

    Parameters
    ----------
    vocabulary : sequence of str
    top : int or None
        The most keywords to give.
    min_confidence : float
        The cut-off that all keywords share.
    own_cut_offs : ndarray of shape (words,)
        Each keyword's own cut-off. It is infinite for one that is not looked for.

    Examples
    --------
    >>> import numpy as np
    >>> from aia import KeywordChoice
    >>> choice = KeywordChoice(["cat", "dog", "sky"], None, 0.35, np.array([0, 0, np.inf]))
    >>> choice(np.array([0.2, 0.8, 0.9]))
    [Keyword(keyword='dog', confidence=0.8)]
    """

    def __init__(
        self, vocabulary: Sequence[str], top: int | None, min_confidence: float, own_cut_offs: Array
    ) -> None:
        self.vocabulary = vocabulary
        self.top = top
        self.min_confidence = min_confidence
        self.own_cut_offs = own_cut_offs
        self.cut_offs = np.maximum(own_cut_offs, min_confidence, dtype=float)

    def __call__(self, scores: Array) -> list[Keyword]:
        """Return the keywords that reach their cut-off, best first."""
        (columns,) = (scores >= self.cut_offs).nonzero()
        order = (-scores[columns]).argsort(kind="stable")
        best = columns[order[: self.top]]
        pairs = zip(best.tolist(), scores[best].tolist(), strict=True)
        return [Keyword(self.vocabulary[column], confidence) for column, confidence in pairs]

    def sought(self) -> list[str]:
        """Return the keywords that are looked for."""
        return list(compress(self.vocabulary, np.isfinite(self.own_cut_offs)))

    def eligible(self, scores: Array) -> Array:
        """Return the scores, with -1 for each keyword that no `min_confidence` would give."""
        return np.where(scores >= self.own_cut_offs, scores, -1)


def cut_off(top: int | None, min_confidence: float | None, precision: float | None = None) -> float:
    """Return the least confidence that is given. `top` or `precision` takes the place of the default."""
    if top is not None:
        check_range("top", top, 1, whole=True)
    if min_confidence is not None:
        check_range("min_confidence", min_confidence, 0, 1)
        return min_confidence
    if top is None and precision is None:
        return DEFAULT_CONFIDENCE
    return 0


def keywords_as_json(keywords: Iterable[tuple[str, float]]) -> list[dict[str, Any]]:
    return [{"keyword": word, "confidence": round(confidence, 6)} for word, confidence in keywords]
