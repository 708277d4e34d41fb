"""The papers' measures, in per cent. No figure depends on the order of the images or of the words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aia._base.arrays import Array
from aia._base.keywords import DEFAULT_CONFIDENCE
from aia.errors import InputError

WORDS_PER_IMAGE = 5
IMAGES_PER_WORD = 10  # for rP


def top_shares(scores: Array, count: int) -> Array:
    """1 for each row's `count` best, 0 for the rest. Those that tie at the edge share the places left."""
    count = min(count, scores.shape[1])
    edge = np.partition(scores, -count)[:, [-count]]
    above, level = scores > edge, scores == edge
    return above + level * ((count - above.sum(1)) / level.sum(1))[:, None]


def ranking_figures(scores: Array, relevant: Array) -> tuple[Array, Array]:
    """Average precision and break-even precision of each row's ranking; every row has a relevant item.

    Equal scores are retrieved together, as in scikit-learn. At break-even they share the places left.
    """
    length = scores.shape[1]
    rows, columns = np.nonzero(relevant)
    counts = np.bincount(rows, minlength=len(scores))
    ends = counts.cumsum()
    values = scores[rows, columns]
    values = values[np.lexsort((values, rows))]
    ordered = np.sort(scores).ravel()
    starts = np.arange(len(scores)) * length

    retrieved = starts[rows] + length - _first_at_least(ordered, values, starts[rows], starts[rows] + length)
    hits = ends[rows] - _first_at_least(values, values, (ends - counts)[rows], ends[rows])

    edge = ordered[starts + length - counts]
    above, level = (scores > edge[:, None]).sum(1), (scores == edge[:, None]).sum(1)
    shares = (values > edge[rows]) + (values == edge[rows]) * ((counts - above) / level)[rows]
    return np.bincount(rows, hits / retrieved) / counts, np.bincount(rows, shares) / counts


def _first_at_least(ordered: Array, values: Array, low: Array, high: Array) -> Array:
    """Binary search for each value, which occurs in its own sorted stretch ``ordered[low:high]``."""
    while (low < high).any():
        middle = (low + high) // 2
        below = ordered[middle] < values
        low, high = np.where(below, middle + 1, low), np.where(below, high, middle)
    return low


def harmonic_mean(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def counted(scores: Array, present: Array) -> tuple[Array, Array]:
    """The columns of the words that some image has. Only those are counted, or picked."""
    scores, present = np.asarray(scores), np.asarray(present) > 0
    if scores.ndim != 2 or scores.shape != present.shape:
        raise InputError(
            f"scores and present must both be (images, words), got {scores.shape} and {present.shape}"
        )
    if not np.isfinite(scores).all():
        raise InputError("scores must be finite")
    kept = present.any(0)
    if not kept.any():
        raise InputError("none of these images has a keyword that the model knows")
    return scores[:, kept], present[:, kept]


def word_figures(scores: Array, present: Array) -> dict[str, Array]:
    """Shares from 0 to 1 for each counted word."""
    scores, present = counted(scores, present)
    picked = top_shares(scores, WORDS_PER_IMAGE)
    right = picked * present
    by_word = np.ascontiguousarray(scores.T)
    average, break_even = ranking_figures(by_word, present.T)
    return {
        "precision": right.sum(0) / np.maximum(picked.sum(0), 1),
        "recall": right.sum(0) / present.sum(0),
        "recalled": 1 - (1 - right).prod(0),  # a chance, where ties decide
        "average_precision": average,
        "bep": break_even,
        "rp": (top_shares(by_word, IMAGES_PER_WORD) * present.T).sum(1) / min(IMAGES_PER_WORD, len(scores)),
    }


def image_figures(scores: Array, present: Array) -> tuple[Array, Array]:
    """`ranking_figures` of the words of each image that has a counted one."""
    scores, present = counted(scores, present)
    tagged = present.any(1)
    return ranking_figures(scores[tagged], present[tagged])


def measure(scores: Array, present: Array) -> dict[str, Any]:
    """Figures for (images, words) scores and the true words. Only words that some image has are counted.

    Examples
    --------
    >>> from aia.evaluation.metrics import measure
    >>> measure([[0.9, 0.2], [0.8, 0.7], [0.1, 0.3]], [[0, 0], [1, 1], [0, 0]])["map"]
    75.0
    """
    words, images = word_figures(scores, present), image_figures(scores, present)
    precision, recall, recalled = words["precision"].mean(), words["recall"].mean(), words["recalled"]
    shares = {
        "precision": precision,
        "recall": recall,
        "f1": harmonic_mean(precision, recall),
        "e": 1 - harmonic_mean(precision, recall),
        "map": words["average_precision"].mean(),
        "bep": words["bep"].mean(),
        "rp": words["rp"].mean(),
        "rp_plus": words["rp"] @ recalled / max(recalled.sum(), 1e-12),
        "imap": images[0].mean(),
        "ibep": images[1].mean(),
    }
    counts = {"n_plus": round(round(recalled.sum(), 9)), "words": len(recalled), "images": len(scores)}
    return {name: 100 * float(share) for name, share in shares.items()} | counts


def keyword_figures(scores: Array, present: Array, vocabulary: Sequence[str]) -> list[dict[str, Any]]:
    """For each counted keyword: how many images have it, and its figures in per cent."""
    shares, images = word_figures(scores, present), np.count_nonzero(present, axis=0)
    del shares["recalled"]
    return [
        {"keyword": vocabulary[column], "images": int(images[column])}
        | {name: 100 * float(values[place]) for name, values in shares.items()}
        for place, column in enumerate(np.flatnonzero(images).tolist())
    ]


def output_figures(
    scores: Array, present: Array, min_confidence: float | Array = DEFAULT_CONFIDENCE
) -> dict[str, float]:
    """Of the keywords at or above a confidence: the share that is right, and the share of true ones found."""
    given = scores >= min_confidence
    right = int((given & present).sum())
    return {
        "default_precision": 100 * right / max(int(given.sum()), 1),
        "default_recall": 100 * right / max(int(present.sum()), 1),
        "default_keywords_per_image": float(given.sum() / len(scores)),
    }
