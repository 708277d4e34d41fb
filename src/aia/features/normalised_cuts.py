"""Segments by normalised cuts (Shi and Malik, 2000), on a graph of superpixels rather than of pixels."""

from typing import NamedTuple

import numpy as np

import aia_core
from aia._base.arrays import Array

SPACING = 8  # of the superpixels, in the pixels given
COMPACTNESS = 20.0  # the colour difference that counts as much as one spacing
WORST_CUT = 0.5  # a part whose best cut costs more stays whole
LEAST_AREA = 0.015


class Cut(NamedTuple):
    cost: float
    sides: tuple[Array, ...]


def superpixels(lab: Array) -> tuple[Array, Array]:
    """k-means on colour and place from a grid, as in SLIC: each pixel's number, and the mean colours."""
    shape = lab.shape[1:]
    points = (
        np.concatenate([lab, np.indices(shape, np.float32) * (COMPACTNESS / SPACING)]).reshape(5, -1).T.copy()
    )
    padded = np.column_stack([points, np.ones(len(points), np.float32)])
    rows, columns = (np.arange(side) * max(round(side / SPACING), 1) // side for side in shape)
    labels = (rows[:, None] * (columns[-1] + 1) + columns).ravel()
    for remaining in reversed(range(4)):
        counts = np.bincount(labels)
        centres = aia_core.centroid_sums(points, labels, len(counts))[counts > 0] / counts[counts > 0, None]
        if remaining:
            # With five values a point, a plain product is several times quicker than `aia_core.quantize`.
            terms = np.column_stack([2 * centres, -(centres * centres).sum(1)])
            labels = aia_core.pairwise(padded, terms, "dot").argmax(1)
    return (np.cumsum(counts > 0) - 1)[labels].reshape(shape), centres[:, :3]


def affinities(labels: Array, colours: Array) -> Array:
    """The length of the border between two superpixels, times the likeness of their colours."""
    count = len(colours)
    pairs = np.append(labels[1:] * count + labels[:-1], labels[:, 1:] * count + labels[:, :-1])
    border = np.bincount(pairs, minlength=count**2).reshape(count, count)
    border = (border + border.T) * (1 - np.eye(count))
    unlike = aia_core.pairwise(colours, colours, "l2")
    usual = (unlike * border).sum() / max(border.sum(), 1)
    # The floor keeps the graph connected.
    return border * np.exp(-unlike / (usual / 2 + 1)) + 1e-4


def second_eigenvector(weights: Array, degrees: Array) -> Array:
    """Of (D − W)y = λDy, by taking the first out of a lazy random walk, and squaring that twelve times.

    LAPACK would start threads, which on a busy machine makes it twenty times slower at this size.
    """
    root = np.sqrt(degrees)
    walk = (weights / root / root[:, None] + 2 * np.eye(len(root))) / 3 - np.outer(root, root) / degrees.sum()
    for _ in range(12):
        walk = aia_core.pairwise(walk, walk, "dot")
        walk /= walk.trace()
    return walk[walk.diagonal().argmax()] / root


def best_cut(graph: Array, areas: Array, nodes: Array) -> Cut:
    """Cut the order of the second eigenvector where cut/volume(A) + cut/volume(B) is least."""
    if len(nodes) < 2:
        return Cut(np.inf, ())
    weights = graph[nodes][:, nodes]
    degrees = weights.sum(1)
    order = np.argsort(second_eigenvector(weights, degrees))
    volume, area = degrees[order].cumsum()[:-1], areas[nodes[order]].cumsum()
    crossing = volume - weights[order][:, order].cumsum(0).cumsum(1).diagonal()[:-1]
    costs = crossing / volume + crossing / (degrees.sum() - volume)
    costs[np.minimum(area, area[-1] - area)[:-1] < LEAST_AREA] = np.inf
    place = costs.argmin() + 1
    return Cut(costs[place - 1], (nodes[order[:place]], nodes[order[place:]]))


def normalised_cuts(lab: Array, most: int) -> Array:
    """Number the pixels of (3, height, width) L*a*b* by segment, the largest first.

    The part with the cheapest cut is split, until there are `most` parts.
    """
    labels, colours = superpixels(lab)
    graph, areas = affinities(labels, colours), np.bincount(labels.ravel()) / labels.size
    parts: list[Array] = [np.arange(len(graph))]
    cuts: list[Cut] = []
    while len(parts) < most:
        cuts += [best_cut(graph, areas, nodes) for nodes in parts[len(cuts) :]]
        chosen = min(range(len(cuts)), key=lambda number: cuts[number].cost)
        if cuts[chosen].cost > WORST_CUT:
            break
        del parts[chosen]
        parts += cuts.pop(chosen).sides
    segment = np.empty(len(graph), np.uint8)
    for number, nodes in enumerate(sorted(parts, key=lambda nodes: -areas[nodes].sum())):
        segment[nodes] = number
    return segment[labels]
