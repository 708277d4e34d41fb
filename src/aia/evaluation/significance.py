"""Whether one system beats another on the same words, images and queries."""

from typing import Any, NamedTuple

from scipy.special import bdtr

from aia._base.arrays import Array
from aia.evaluation.metrics import image_figures, measure, word_figures
from aia.evaluation.queries import query_figures, query_results

DRAW = 1e-12  # Results this close differ only by rounding.


class _Measured(NamedTuple):
    figures: dict[str, Any]
    results: dict[str, Array]  # of each word, image or query


def item_results(scores: Array, present: Array) -> dict[str, Array]:
    """Return the result of each word or image, under the name of the figure that is their mean."""
    words = word_figures(scores, present)
    images = image_figures(scores, present)
    return {
        "precision": words.precision,
        "recall": words.recall,
        "map": words.average_precision,
        "bep": words.break_even,
        "rp": words.retrieval_precision,
        "imap": images.average_precision,
        "ibep": images.break_even,
    }


def sign_test(a: Array, b: Array) -> dict[str, Any]:
    """Count how often `a` is worse or better than `b`, and give the two-sided p-value with draws dropped.

    Those that differ more than twofold are counted among the worse or better too.
    """
    worse = int((a < b - DRAW).sum())
    better = int((a > b + DRAW).sum())
    one_sided = float(bdtr(min(worse, better), worse + better, 0.5))
    return {
        "twice_worse": int((2 * a < b - DRAW).sum()),
        "worse": worse,
        "draw": len(a) - worse - better,
        "better": better,
        "twice_better": int((a > 2 * b + DRAW).sum()),
        "p_value": min(2 * one_sided, 1.0),
    }


def comparison(a: Array, b: Array, present: Array, queries: bool = True) -> dict[str, Any]:
    """Compare two systems on the same images and words.

    Parameters
    ----------
    a, b : array_like, shape (images, words)
        These are the two systems' scores.
    present : array_like, shape (images, words)
        It is above 0 where an image truly has a word.
    queries : bool
        Whether retrieval by queries is compared too.

    Returns
    -------
    dict
        ``a`` and ``b`` hold each system's figures. ``sign_tests`` holds a `sign_test` for each figure that is
        a mean.

    Examples
    --------
    >>> from aia.evaluation.significance import comparison
    >>> comparison([[0.9], [0.1]], [[0.1], [0.9]], [[1], [0]])["sign_tests"]["map"]["better"]
    1
    """
    first = _measured(a, present, queries)
    second = _measured(b, present, queries)
    tests = {name: sign_test(first.results[name], second.results[name]) for name in first.results}
    return {"a": first.figures, "b": second.figures, "sign_tests": tests}


def _measured(scores: Array, present: Array, queries: bool) -> _Measured:
    figures = measure(scores, present)
    results = item_results(scores, present)
    if queries:
        by_query = query_results(scores, present)
        figures |= query_figures(by_query)
        results |= by_query
    return _Measured(figures, results)
