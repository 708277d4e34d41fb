"""Retrieval by queries of one to five words (Grangier and Bengio, 2008)."""

from collections.abc import Mapping
from itertools import combinations, islice
from typing import Any

import numpy as np

from aia._base.arrays import Array, row_blocks
from aia.errors import InputError
from aia.evaluation.metrics import counted_words, ranking_figures

LONGEST = 5  # words in a query
EASY = 3  # A query with this many relevant images is easy.
MOST_QUERIES = 1_000_000
BLOCK_VALUES = 1 << 18  # pairs of a query and an image that are ranked at once


def queries_of(present: Array, most: int = MOST_QUERIES) -> list[tuple[int, ...]]:
    """List every set of words that some image has, as columns. Words of a single image are left out."""
    is_query_word = present.sum(0) >= 2
    word_sets = {tuple(np.flatnonzero(row).tolist()) for row in present & is_query_word}
    queries: set[tuple[int, ...]] = set()
    for words in word_sets:
        for length in range(1, LONGEST + 1):
            queries.update(islice(combinations(words, length), most + 1))
            if len(queries) > most:
                raise InputError(f"these keywords make more than {most:,} multi-word queries")
    return sorted(queries)


def query_results(scores: Array, present: Array) -> dict[str, Array]:
    """Rank the images for every query, by the product of their scores for its words.

    Parameters
    ----------
    scores, present : array_like, shape (images, words)
        They are as for `aia.evaluation.metrics.measure`.

    Returns
    -------
    dict of ndarray
        ``map_single``, ``map_multiple``, ``map_easy``, ``map_hard`` and ``map_all`` hold the average
        precision of each query of that kind, from 0 to 1. ``bep_all`` holds the break-even precisions.

    Examples
    --------
    >>> from aia.evaluation.queries import query_results
    >>> query_results([[0.9], [0.8], [0.1]], [[1], [1], [0]])["map_all"].tolist()
    [1.0]
    """
    scores, present = counted_words(scores, present)
    images, word_count = scores.shape
    queries = queries_of(present)

    # Short queries are filled up with one more word, which every image has for certain.
    filler = word_count
    scores_by_word = np.vstack([scores.T, np.ones(images)], dtype=float)
    present_by_word = np.vstack([present.T, np.ones(images, bool)])
    filled_queries = [query + (filler,) * (LONGEST - len(query)) for query in queries]
    words = np.array(filled_queries, int).reshape(-1, LONGEST)

    average_precision = np.zeros(len(queries))
    break_even = np.zeros(len(queries))
    relevant_counts = np.zeros(len(queries), int)
    for rows in row_blocks(len(queries), max(BLOCK_VALUES // images, 1)):
        relevant = present_by_word[words[rows]].all(1)
        # Sorted factors round alike whatever the order of the words, so that equal products stay equal.
        products = np.sort(scores_by_word[words[rows]], 1).prod(1)
        figures = ranking_figures(products, relevant)
        average_precision[rows] = figures.average_precision
        break_even[rows] = figures.break_even
        relevant_counts[rows] = relevant.sum(1)

    is_single = words[:, 1] == filler
    is_easy = relevant_counts >= EASY
    return {
        "map_single": average_precision[is_single],
        "map_multiple": average_precision[~is_single],
        "map_easy": average_precision[is_easy],
        "map_hard": average_precision[~is_easy],
        "map_all": average_precision,
        "bep_all": break_even,
    }


def query_figures(results: Mapping[str, Array]) -> dict[str, Any]:
    """Take the means of `query_results`.

    Parameters
    ----------
    results : mapping of str to ndarray

    Returns
    -------
    dict
        Each mean is in per cent, or None for a kind without queries. ``queries`` and ``query_words`` are
        counts.

    Examples
    --------
    >>> from aia.evaluation.queries import query_figures, query_results
    >>> query_figures(query_results([[0.9], [0.8], [0.1]], [[1], [1], [0]]))["map_all"]
    100.0
    """
    means = {name: 100 * float(values.mean()) if len(values) else None for name, values in results.items()}
    counts = {"queries": len(results["map_all"]), "query_words": len(results["map_single"])}
    return means | counts
