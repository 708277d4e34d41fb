"""Retrieval by queries of one to five words (Grangier and Bengio, 2008)."""

from collections.abc import Mapping
from itertools import combinations, islice
from typing import Any

import numpy as np

from aia._base.arrays import Array, row_blocks
from aia.errors import InputError
from aia.evaluation.metrics import counted, ranking_figures

LONGEST = 5
EASY = 3  # relevant images
MOST_QUERIES = 1_000_000
KINDS = ("single", "multiple", "easy", "hard", "all")


def queries_of(present: Array, most: int = MOST_QUERIES) -> list[tuple[int, ...]]:
    """Every set of words that some image has, from the words of at least two images; as columns."""
    found: set[tuple[int, ...]] = set()
    for words in {tuple(np.flatnonzero(row).tolist()) for row in present & (present.sum(0) >= 2)}:
        for length in range(1, LONGEST + 1):
            found.update(islice(combinations(words, length), most + 1))
            if len(found) > most:
                raise InputError(f"these keywords make more than {most:,} multi-word queries")
    return sorted(found)


def query_results(scores: Array, present: Array) -> dict[str, Array]:
    """The queries' average precisions by kind, as ``map_KIND``, and all their break-even precisions."""
    scores, present = counted(scores, present)
    queries = queries_of(present)
    # Short queries are filled up with a word that every image has for certain.
    words = np.array([(*query, *[-1] * LONGEST)[:LONGEST] for query in queries], int).reshape(-1, LONGEST)
    chances, has = (
        np.vstack([part.T, np.ones(len(part), part.dtype)]) for part in (scores.astype(float), present)
    )
    average, break_even, relevant = np.zeros((3, len(words)))
    for rows in row_blocks(len(words), max((1 << 18) // len(scores), 1)):
        wanted = has[words[rows]].all(1)
        # Sorted factors round alike whatever the order of the words, so that equal products stay equal.
        products = np.sort(chances[words[rows]], 1).prod(1)
        average[rows], break_even[rows] = ranking_figures(products, wanted)
        relevant[rows] = wanted.sum(1)
    single, easy = words[:, 1] < 0, relevant >= EASY
    kinds = zip(KINDS, (single, ~single, easy, ~easy, relevant > 0), strict=True)
    return {f"map_{kind}": average[chosen] for kind, chosen in kinds} | {"bep_all": break_even}


def query_figures(results: Mapping[str, Array]) -> dict[str, Any]:
    """The means of `query_results` in per cent, or None for a kind without queries; and the counts."""
    counts = {"queries": len(results["map_all"]), "query_words": len(results["map_single"])}
    return {name: 100 * float(each.mean()) if len(each) else None for name, each in results.items()} | counts
