"""The papers' measures, in per cent. No figure depends on the order of the images or of the words."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia._base.keywords import DEFAULT_CONFIDENCE
from aia.errors import InputError

WORDS_PER_IMAGE = 5
IMAGES_PER_WORD = 10  # for rP


class RankingFigures(NamedTuple):
    """Shares from 0 to 1, with one value for each ranking."""

    average_precision: Array
    break_even: Array


class WordFigures(NamedTuple):
    """Shares from 0 to 1, with one value for each counted word."""

    precision: Array
    recall: Array
    recalled: Array  # whether the word is ever picked rightly; a chance, where ties decide
    average_precision: Array
    break_even: Array
    retrieval_precision: Array


def top_shares(scores: Array, count: int) -> Array:
    """Give 1 to each row's `count` best, and 0 to the rest. Those that tie at the edge share what is left."""
    count = min(count, scores.shape[1])
    edge = np.partition(scores, -count)[:, [-count]]
    above = scores > edge
    tied = scores == edge
    share_of_tied = (count - above.sum(1)) / tied.sum(1)
    return above + tied * share_of_tied[:, None]


def ranking_figures(scores: Array, relevant: Array) -> RankingFigures:
    """Judge the ranking in each row. Every row must have a relevant item.

    Equal scores are retrieved together, as in scikit-learn. At break-even they share the places left.
    """
    rankings, length = scores.shape
    # All scores, and those of the relevant items, are each laid out row after row, rising within a row.
    all_scores = np.sort(scores).ravel()
    all_ends = np.arange(1, rankings + 1) * length
    all_starts = all_ends - length
    rows, columns = np.nonzero(relevant)
    relevant_scores = scores[rows, columns]
    relevant_scores = relevant_scores[np.lexsort((relevant_scores, rows))]
    relevant_counts = np.bincount(rows, minlength=rankings)
    relevant_ends = relevant_counts.cumsum()
    relevant_starts = relevant_ends - relevant_counts

    retrieved = _count_at_least(all_scores, relevant_scores, all_starts[rows], all_ends[rows])
    hits = _count_at_least(relevant_scores, relevant_scores, relevant_starts[rows], relevant_ends[rows])
    average_precision = np.bincount(rows, hits / retrieved) / relevant_counts

    # At break-even, as many items are retrieved as are relevant.
    edge = all_scores[all_ends - relevant_counts]
    above = (scores > edge[:, None]).sum(1)
    tied = (scores == edge[:, None]).sum(1)
    share_of_tied = (relevant_counts - above) / tied
    shares = (relevant_scores > edge[rows]) + (relevant_scores == edge[rows]) * share_of_tied[rows]
    break_even = np.bincount(rows, shares) / relevant_counts
    return RankingFigures(average_precision, break_even)


def _count_at_least(ordered: Array, values: Array, starts: Array, ends: Array) -> Array:
    """Count, for each value, the items of ``ordered[start:end]`` that are at least as high.

    That stretch is sorted, and holds the value itself. All binary searches run side by side.
    """
    low = starts
    high = ends
    while (low < high).any():
        middle = (low + high) // 2
        is_below = ordered[middle] < values
        low = np.where(is_below, middle + 1, low)
        high = np.where(is_below, high, middle)
    return ends - low


def harmonic_mean(precision: float, recall: float) -> float:
    if not precision + recall:
        return 0.0
    return 2 * precision * recall / (precision + recall)


def counted_words(scores: Array, present: Array) -> tuple[Array, Array]:
    """Return both arrays without the words that no image has. Only the others are counted, or picked."""
    scores = np.asarray(scores)
    present = np.asarray(present) > 0
    if scores.ndim != 2 or scores.shape != present.shape:
        raise InputError(
            f"scores and present must both be (images, words), got {scores.shape} and {present.shape}"
        )
    if not np.isfinite(scores).all():
        raise InputError("scores must be finite")
    counted = present.any(0)
    if not counted.any():
        raise InputError("none of these images has a keyword that the model knows")
    return scores[:, counted], present[:, counted]


def word_figures(scores: Array, present: Array) -> WordFigures:
    scores, present = counted_words(scores, present)
    picked = top_shares(scores, WORDS_PER_IMAGE)
    right = picked * present
    scores_by_word = np.ascontiguousarray(scores.T)
    ranking = ranking_figures(scores_by_word, present.T)
    right_images = top_shares(scores_by_word, IMAGES_PER_WORD) * present.T
    return WordFigures(
        precision=right.sum(0) / np.maximum(picked.sum(0), 1),
        recall=right.sum(0) / present.sum(0),
        recalled=1 - (1 - right).prod(0),
        average_precision=ranking.average_precision,
        break_even=ranking.break_even,
        retrieval_precision=right_images.sum(1) / min(IMAGES_PER_WORD, len(scores)),
    )


def image_figures(scores: Array, present: Array) -> RankingFigures:
    """Judge the ranking of the words for each image that has a counted word."""
    scores, present = counted_words(scores, present)
    tagged = present.any(1)
    return ranking_figures(scores[tagged], present[tagged])


def measure(scores: Array, present: Array) -> dict[str, Any]:
    """Measure how well scores fit the true words. Only words that some image has are counted.

    Parameters
    ----------
    scores : array_like, shape (images, words)
    present : array_like, shape (images, words)
        It is above 0 where an image truly has a word.

    Returns
    -------
    dict
        ``precision``, ``recall``, ``f1``, ``e``, ``map``, ``bep``, ``rp``, ``rp_plus``, ``imap`` and ``ibep``
        are in per cent. ``n_plus``, ``words`` and ``images`` are counts.

    Examples
    --------
    >>> from aia.evaluation.metrics import measure
    >>> measure([[0.9, 0.2], [0.8, 0.7], [0.1, 0.3]], [[0, 0], [1, 1], [0, 0]])["map"]
    75.0
    """
    words = word_figures(scores, present)
    images = image_figures(scores, present)
    precision = words.precision.mean()
    recall = words.recall.mean()
    f1 = harmonic_mean(precision, recall)
    recalled_words = words.recalled.sum()
    shares = {
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "e": 1 - f1,
        "map": words.average_precision.mean(),
        "bep": words.break_even.mean(),
        "rp": words.retrieval_precision.mean(),
        "rp_plus": words.retrieval_precision @ words.recalled / max(recalled_words, 1e-12),
        "imap": images.average_precision.mean(),
        "ibep": images.break_even.mean(),
    }
    counts = {
        # The inner rounding keeps the order of the sum from deciding a half.
        "n_plus": round(round(recalled_words, 9)),
        "words": len(words.recalled),
        "images": len(scores),
    }
    return {name: _per_cent(share) for name, share in shares.items()} | counts


def keyword_figures(scores: Array, present: Array, vocabulary: Sequence[str]) -> list[dict[str, Any]]:
    """Measure each keyword that some image has.

    Parameters
    ----------
    scores, present : array_like, shape (images, words)
        They are as for `measure`.
    vocabulary : sequence of str
        It names the columns.

    Returns
    -------
    list of dict
        Each has the ``keyword`` and the number of ``images`` that have it. Its ``precision``, ``recall``,
        ``average_precision``, ``bep`` and ``rp`` are in per cent.

    Examples
    --------
    >>> from aia.evaluation.metrics import keyword_figures
    >>> sky, sea = keyword_figures([[0.9, 0.2], [0.8, 0.7]], [[0, 0], [1, 1]], ["sky", "sea"])
    >>> sky["average_precision"], sea["average_precision"]
    (50.0, 100.0)
    """
    figures = word_figures(scores, present)
    images = np.count_nonzero(present, axis=0)
    return [
        {
            "keyword": vocabulary[column],
            "images": int(images[column]),
            "precision": _per_cent(figures.precision[place]),
            "recall": _per_cent(figures.recall[place]),
            "average_precision": _per_cent(figures.average_precision[place]),
            "bep": _per_cent(figures.break_even[place]),
            "rp": _per_cent(figures.retrieval_precision[place]),
        }
        for place, column in enumerate(np.flatnonzero(images).tolist())
    ]


def _per_cent(share: float) -> float:
    return 100 * float(share)


def output_figures(
    scores: Array, present: Array, min_confidence: float | Array = DEFAULT_CONFIDENCE
) -> dict[str, float]:
    """Measure the keywords that are given at `min_confidence` or above.

    The precision is the share of them that is right, and the recall the share of true keywords found.
    """
    given = scores >= min_confidence
    given_count = int(given.sum())
    right_count = int((given & present).sum())
    return {
        "default_precision": 100 * right_count / max(given_count, 1),
        "default_recall": 100 * right_count / max(int(present.sum()), 1),
        "default_keywords_per_image": given_count / len(scores),
    }
