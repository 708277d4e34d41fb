"""Whether one system beats another on the same words, images and queries."""

from typing import Any

from scipy.special import bdtr

from aia._base.arrays import Array
from aia.evaluation.metrics import image_figures, measure, word_figures
from aia.evaluation.queries import query_figures, query_results

DRAW = 1e-12  # results this close differ only by rounding


def item_results(scores: Array, present: Array) -> dict[str, Array]:
    """The result of each word or image, under the name of the figure that is their mean."""
    words, (imap, ibep) = word_figures(scores, present), image_figures(scores, present)
    by_word = {"map": words["average_precision"], "bep": words["bep"], "rp": words["rp"]}
    return {"precision": words["precision"], "recall": words["recall"], **by_word, "imap": imap, "ibep": ibep}


def sign_test(a: Array, b: Array) -> dict[str, Any]:
    """How often `a` is worse or better than `b`, and the two-sided p-value with draws dropped.

    Those that differ more than twofold are counted among the worse or better too.
    """
    worse, better = int((a < b - DRAW).sum()), int((a > b + DRAW).sum())
    return {
        "twice_worse": int((2 * a < b - DRAW).sum()),
        "worse": worse,
        "draw": len(a) - worse - better,
        "better": better,
        "twice_better": int((a > 2 * b + DRAW).sum()),
        "p_value": min(2 * float(bdtr(min(worse, better), worse + better, 0.5)), 1.0),
    }


def comparison(a: Array, b: Array, present: Array, queries: bool = True) -> dict[str, Any]:
    """The figures of two systems' scores for the same images and words, and a `sign_test` for each mean."""
    figures, results = [], []
    for scores in a, b:
        by_query = query_results(scores, present) if queries else {}
        figures.append(measure(scores, present) | (query_figures(by_query) if queries else {}))
        results.append(item_results(scores, present) | by_query)
    tests = {name: sign_test(results[0][name], results[1][name]) for name in results[0]}
    return {"a": figures[0], "b": figures[1], "sign_tests": tests}
