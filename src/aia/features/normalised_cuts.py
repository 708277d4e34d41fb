"""Segments by normalised cuts (Shi and Malik, 2000), on a graph of superpixels rather than of pixels."""

from typing import NamedTuple

import numpy as np

import aia_core
from aia._base.arrays import Array

SPACING = 8  # of the superpixels, in the pixels given
COMPACTNESS = 20.0  # the colour difference that counts as much as one spacing
ROUNDS = 3  # of assigning the pixels to superpixels
WORST_CUT = 0.5  # A part whose best cut costs more stays whole.
LEAST_AREA = 0.015  # of a segment, as a share of the picture


class Superpixels(NamedTuple):
    labels: Array  # (height, width), each pixel's superpixel
    colours: Array  # (superpixels, 3), their mean colours


class Cut(NamedTuple):
    cost: float
    sides: tuple[Array, ...]  # the nodes on each side


def superpixels(lab: Array) -> Superpixels:
    """Cluster the pixels by colour and place with k-means, starting from a grid, as SLIC does."""
    _, height, width = lab.shape
    places = np.indices((height, width), np.float32) * (COMPACTNESS / SPACING)
    points = np.concatenate([lab, places]).reshape(5, -1).T.copy()
    with_ones = np.column_stack([points, np.ones(len(points), np.float32)])
    labels = _grid_labels(height, width).ravel()
    for _ in range(ROUNDS):
        centres = _centres(points, labels)
        # With five values a point, a plain product is several times quicker than `aia_core.quantize`.
        terms = np.column_stack([2 * centres, -(centres * centres).sum(1)])
        labels = aia_core.pairwise(with_ones, terms, "dot").argmax(1)
    # Clusters that have lost all their pixels leave no gap in the numbers.
    numbers = np.cumsum(np.bincount(labels) > 0) - 1
    colours = _centres(points, labels)[:, :3]
    return Superpixels(numbers[labels].reshape(height, width), colours)


def _grid_labels(height: int, width: int) -> Array:
    """Number the pixels by their cell in a grid of about `SPACING`."""
    down = max(round(height / SPACING), 1)
    across = max(round(width / SPACING), 1)
    rows = np.arange(height) * down // height
    columns = np.arange(width) * across // width
    return rows[:, None] * across + columns


def _centres(points: Array, labels: Array) -> Array:
    """Return the mean of each cluster that has a point."""
    counts = np.bincount(labels)
    sums = aia_core.centroid_sums(points, labels, len(counts))
    used = counts > 0
    return sums[used] / counts[used, None]


def affinities(labels: Array, colours: Array) -> Array:
    """Return, for each two superpixels, the length of their border times the likeness of their colours."""
    count = len(colours)
    vertical_pairs = labels[1:] * count + labels[:-1]
    horizontal_pairs = labels[:, 1:] * count + labels[:, :-1]
    pairs = np.append(vertical_pairs, horizontal_pairs)
    touching = np.bincount(pairs, minlength=count**2).reshape(count, count)
    borders = (touching + touching.T) * (1 - np.eye(count))
    distances = aia_core.pairwise(colours, colours, "l2")
    mean_distance = (distances * borders).sum() / max(borders.sum(), 1)
    # The floor keeps the graph connected.
    return borders * np.exp(-distances / (mean_distance / 2 + 1)) + 1e-4


def second_eigenvector(weights: Array, degrees: Array) -> Array:
    """Solve (D − W)y = λDy for the second least λ.

    The first eigenvector is taken out of a lazy random walk, which is then squared twelve times. LAPACK would
    start threads, which on a busy machine makes it twenty times slower at this size.
    """
    roots = np.sqrt(degrees)
    lazy_walk = (weights / roots / roots[:, None] + 2 * np.eye(len(roots))) / 3
    walk = lazy_walk - np.outer(roots, roots) / degrees.sum()
    for _ in range(12):
        walk = aia_core.pairwise(walk, walk, "dot")
        walk /= walk.trace()
    # Every row is now a multiple of the eigenvector, and the longest is the most exact.
    return walk[walk.diagonal().argmax()] / roots


def best_cut(graph: Array, areas: Array, nodes: Array) -> Cut:
    """Cut the order of the second eigenvector where cut/volume(A) + cut/volume(B) is least."""
    if len(nodes) < 2:
        return Cut(np.inf, ())
    weights = graph[nodes][:, nodes]
    degrees = weights.sum(1)
    order = np.argsort(second_eigenvector(weights, degrees))

    # Entry i of these arrays is for the cut after the first i + 1 nodes, which make up side A.
    volumes = degrees[order].cumsum()[:-1]
    within = weights[order][:, order].cumsum(0).cumsum(1).diagonal()[:-1]
    crossing = volumes - within
    costs = crossing / volumes + crossing / (degrees.sum() - volumes)
    running_areas = areas[nodes[order]].cumsum()
    smaller_areas = np.minimum(running_areas, running_areas[-1] - running_areas)[:-1]
    costs[smaller_areas < LEAST_AREA] = np.inf

    best = costs.argmin()
    sides = np.split(nodes[order], [best + 1])
    return Cut(costs[best], tuple(sides))


def normalised_cuts(lab: Array, most: int) -> Array:
    """Number the pixels of (3, height, width) L*a*b* by segment, the largest first.

    The part with the cheapest cut is split, until there are `most` parts.
    """
    labels, colours = superpixels(lab)
    graph = affinities(labels, colours)
    areas = np.bincount(labels.ravel()) / labels.size
    parts: list[Array] = [np.arange(len(graph))]
    cuts: list[Cut] = []
    while len(parts) < most:
        new_parts = parts[len(cuts) :]
        cuts += [best_cut(graph, areas, nodes) for nodes in new_parts]
        cheapest = min(range(len(cuts)), key=lambda number: cuts[number].cost)
        cut = cuts.pop(cheapest)
        if cut.cost > WORST_CUT:
            break
        del parts[cheapest]
        parts += cut.sides
    parts.sort(key=lambda nodes: areas[nodes].sum(), reverse=True)
    segments = np.empty(len(graph), np.uint8)
    for number, nodes in enumerate(parts):
        segments[nodes] = number
    return segments[labels]
