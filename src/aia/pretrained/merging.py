"""Token merging (Bolya et al., 2023): alike tokens become one, so that later layers have less to do.

Every other token looks for the most alike among the rest, and those with the best matches join them. Each
token counts the patches that it stands for, in each view, so attention can weigh it and a view find it.
"""

from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia.pretrained.graph import Graph


class Tokens(NamedTuple):
    values: str  # (count, width)
    patches: str | Array  # (count, views); the first view is the whole picture
    length: int  # their number


def sizes_of(op: Graph, tokens: Tokens) -> str:
    """Count each token's patches, as (count, 1)."""
    return op("Gather", tokens.patches, [0], axis=1)


class _Matches(NamedTuple):
    """All but `targets` are rows of the tokens."""

    merged: str
    targets: str  # for each merged token, its place among those that stay
    staying: str


def _matches(op: Graph, keys: str, count: int, fewer: int) -> _Matches:
    seekers = np.arange(0, count, 2)
    others = np.arange(1, count, 2)
    directions = op("LpNormalization", op("ReduceMean", keys, [0], keepdims=0))
    likeness = op("Gemm", op("Gather", directions, seekers), op("Gather", directions, others), transB=1)
    best = op("ReduceMax", likeness, [1], keepdims=0)
    _, order = op.several(2, "TopK", best, [len(seekers)])
    merging, single = op.several(2, "Split", order, [fewer, len(seekers) - fewer])
    partners = op("ArgMax", likeness, axis=1)
    return _Matches(
        merged=op("Gather", seekers, merging),
        targets=op("Gather", partners, merging),
        staying=op("Concat", others, op("Gather", seekers, single), axis=0),
    )


def merge(op: Graph, tokens: Tokens, keys: str, fewer: int) -> Tokens:
    """Return `fewer` tokens less. `keys` are those of the last attention, as (heads, count, values)."""
    matches = _matches(op, keys, tokens.length, fewer)

    def summed(rows: str | Array) -> str:
        staying = op("Gather", rows, matches.staying)
        return op("ScatterND", staying, matches.targets, op("Gather", rows, matches.merged), reduction="add")

    sums = summed(op("Mul", tokens.values, sizes_of(op, tokens)))
    merged = Tokens(sums, summed(tokens.patches), tokens.length - fewer)
    return merged._replace(values=op("Div", sums, sizes_of(op, merged)))
