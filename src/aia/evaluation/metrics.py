"""The papers' measures, in per cent."""

from typing import Any

import numpy as np

from aia.errors import InputError
from aia.stages import Array

WORDS_PER_IMAGE = 5


def ranking_figures(scores: Array, relevant: Array) -> tuple[Array, Array]:
    """Average precision and break-even precision of each row's ranking; every row has a relevant item."""
    hits = np.take_along_axis(relevant, np.argsort(-scores, kind="stable"), 1)
    precision = hits.cumsum(1) / np.arange(1, hits.shape[1] + 1)
    counts = hits.sum(1)
    return (precision * hits).sum(1) / counts, precision[np.arange(len(hits)), counts - 1]


def harmonic_mean(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def measure(scores: Array, present: Array) -> dict[str, Any]:
    """Figures for (images, words) scores. Only words that some image has are counted, or picked."""
    counted = present.any(0)
    if not counted.any():
        raise InputError("none of these images has a keyword that the model knows")
    scores, present = scores[:, counted], present[:, counted]
    picked = np.zeros_like(present)
    np.put_along_axis(picked, np.argsort(-scores, kind="stable")[:, :WORDS_PER_IMAGE], True, 1)
    right = (picked & present).sum(0)
    precision, recall = (right / np.maximum(picked.sum(0), 1)).mean(), (right / present.sum(0)).mean()
    tagged = present.any(1)
    by_word, by_image = ranking_figures(scores.T, present.T), ranking_figures(scores[tagged], present[tagged])
    shares = {
        "precision": precision,
        "recall": recall,
        "f1": harmonic_mean(precision, recall),
        "map": by_word[0].mean(),
        "bep": by_word[1].mean(),
        "imap": by_image[0].mean(),
        "ibep": by_image[1].mean(),
    }
    counts = {"n_plus": int((right > 0).sum()), "words": int(counted.sum()), "images": len(scores)}
    return {name: 100 * float(share) for name, share in shares.items()} | counts


def output_figures(scores: Array, present: Array, min_confidence: float) -> dict[str, float]:
    """Of the keywords at or above a confidence: the share that is right, and the share of true ones found."""
    given = scores >= min_confidence
    right = int((given & present).sum())
    return {
        "default_precision": 100 * right / max(int(given.sum()), 1),
        "default_recall": 100 * right / max(int(present.sum()), 1),
        "default_keywords_per_image": float(given.sum() / len(scores)),
    }
