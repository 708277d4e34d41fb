"""From one image's confidences to the keywords that it is given."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from aia._base.arrays import Array
from aia._base.options import check_range

DEFAULT_CONFIDENCE = 0.35  # keywords below this are not given unless asked for


class Keyword(NamedTuple):
    keyword: str
    confidence: float


def cut_off(top: int | None, min_confidence: float | None, precision: float | None = None) -> float:
    """The least confidence that is given. `top` or `precision` takes the place of the default."""
    if top is not None:
        check_range("top", top, 1, whole=True)
    if min_confidence is None:
        return DEFAULT_CONFIDENCE if top is None and precision is None else 0
    check_range("min_confidence", min_confidence, 0, 1)
    return min_confidence


def best_keywords(
    scores: Array, vocabulary: Sequence[str], top: int | None, least: float | Array
) -> list[Keyword]:
    (columns,) = (scores >= least).nonzero()
    best = columns[(-scores[columns]).argsort(kind="stable")[:top]]
    return [
        Keyword(vocabulary[column], value)
        for column, value in zip(best.tolist(), scores[best].tolist(), strict=True)
    ]


def keywords_as_json(keywords: Iterable[tuple[str, float]]) -> list[dict[str, Any]]:
    return [{"keyword": word, "confidence": round(confidence, 6)} for word, confidence in keywords]
