"""Groups of near-duplicate training images: copies, bursts and tiles of one scene."""

from typing import TYPE_CHECKING

import numpy as np

import aia_core
from aia._base.arrays import Array, row_blocks
from aia._base.stages import Features
from aia._base.workers import Workers
from aia._numerics.sketch import Sketch

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ALIKE = 0.25  # of the mean squared distance
LISTED_WITHIN, AMONG_NEAREST = 2, 3  # neighbours in the list are joined if they are also among the nearest
LARGEST = 32
WHOLE_SEARCH, WINDOW = 6000, 1024  # beyond the first, images are compared in windows of two orders


def _links(features: Features, workers: Workers) -> Array:
    """(links, 2): pairs of near-duplicates, the closest first."""
    sketch, images = Sketch(features), len(features)
    size = WINDOW if images > WHOLE_SEARCH else WHOLE_SEARCH

    def search(rows: Array) -> tuple[Array, Array, Array]:
        vectors = sketch(rows)
        index, distance = aia_core.nearest(vectors, vectors, 9, "l2")
        found, own = rows[index], np.broadcast_to(rows[:, None], index.shape)
        adjacent = (abs(found - own) <= LISTED_WITHIN) & (np.arange(index.shape[1]) <= AMONG_NEAREST)
        linked = (found != own) & ((distance**2 < ALIKE) | adjacent)
        return np.column_stack([own[linked], found[linked]]), distance[linked], vectors.sum(1)

    def in_windows(order: Array) -> list[tuple[Array, Array, Array]]:
        return list(
            workers.map(search, [order[rows] for rows in row_blocks(images, size)], "Finding duplicates")
        )

    found = in_windows(np.arange(images))
    if images > size:  # copies that are listed far apart meet when sorted along any one direction
        found += in_windows(np.argsort(np.concatenate([place for _, _, place in found]), kind="stable"))
    distances = np.concatenate([distance for _, distance, _ in found])
    return np.vstack([pairs for pairs, _, _ in found])[np.argsort(distances, kind="stable")]


def _join(links: Array, images: int, largest: int) -> Array:
    parent, size = list(range(images)), [1] * images

    def root(image: int) -> int:
        while parent[image] != image:
            image = parent[image]
        return image

    for rows in row_blocks(len(links), 1 << 16):
        for one, other in links[rows].tolist():
            one, other = root(one), root(other)
            if one != other and size[one] + size[other] <= largest:
                parent[one], size[other] = other, size[one] + size[other]
    return np.unique([root(image) for image in range(images)], return_inverse=True)[1]


def _learnable(labels: "csr_array", groups: Array) -> int:
    """How many labels still have two thirds of their word's examples once their group is left out."""
    images, words = labels.nonzero()
    pairs, counts = np.unique(groups[images] * labels.shape[1] + words, return_counts=True)
    return int(counts[3 * counts <= labels.sum(0)[pairs % labels.shape[1]]].sum())


def duplicate_groups(features: Features, labels: "csr_array", workers: Workers) -> Array:
    """A group number for each image.

    Where a keyword's images all look alike, large groups would leave nothing to learn it from. So the limit
    on a group's size is halved until most labels stay learnable.
    """
    links, alone = _links(features, workers), np.arange(len(features))
    largest, enough = LARGEST, 0.7 * _learnable(labels, alone)
    while enough and largest > 1:
        groups = _join(links, len(features), largest)
        if _learnable(labels, groups) >= enough:
            return groups
        largest //= 2
    return alone
