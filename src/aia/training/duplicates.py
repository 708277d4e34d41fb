"""Copies, bursts and tiles of one scene among the training images. The order of the rows plays no part."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import xxhash

import aia_core
from aia._base.arrays import Array, row_blocks, rows_by_value
from aia._base.stages import Features
from aia._base.workers import Workers
from aia._numerics.sketch import Sketch
from aia.codebook import Codebook

# Distances are squared, and have mean 1.
NEAREST = 16  # neighbours that an image can be linked to
BURST = 0.25  # frames that are shifted by a few per cent lie closer than this
SAME_SCENE, SAME_SCENE_AT_MOST = 0.65, 0.45  # of the usual distance to the last of the nearest; absolute
OTHER_TRAITS = 0.3  # the traits of 99 photos in 100 lie further than this from any other's
# Alike images form chains, which must not swallow a collection. Only a compact burst may grow larger.
LARGEST_SCENE, LARGEST_BURST, COMPACT = 32, 2000, 0.4
WHOLE_SEARCH = 12_000  # images; more are compared within cells
CELL, CELLS_EACH = 400, 3  # images for each cell, and the nearest cells in which each is compared


class Groups(NamedTuple):
    """A number for each image."""

    bursts: Array  # near-duplicates
    scenes: Array  # those, joined by looser links


def originals(features: Features, tags: Sequence[str]) -> Array:
    """For each row, the first with the same features and tags."""
    first: dict[int, int] = {}

    def original(row: int) -> int:
        digest = xxhash.xxh3_128(tags[row].encode())
        for array in features.arrays.values():
            digest.update(array[row].tobytes())
        return first.setdefault(digest.intdigest(), row)

    return np.fromiter(map(original, range(len(tags))), int)


def duplicate_groups(features: Features, workers: Workers, *, of_pictures: bool) -> Groups:
    """A large, tight cluster of pictures is taken for a burst, and one of users' features for a class."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    sketch, images = Sketch(features), len(features)
    vectors = np.empty((images, sketch.size), np.float16)
    for rows in row_blocks(images, 4096):
        vectors[rows] = sketch(np.arange(rows.start, rows.stop)).clip(-100, 100)
    index, distances = _neighbours(vectors, workers)
    usual = float(np.median(np.where(np.isfinite(distances), distances, 0).max(1)))
    if features.traits is not None:
        # Features that were fitted on a few bursts magnify what differs within them. Traits are not fitted.
        for rows in row_blocks(images, 1 << 16):
            apart = np.linalg.norm(features.traits[rows, None] - features.traits[index[rows]], axis=2)
            distances[rows] *= np.clip(apart / OTHER_TRAITS, 0.25, 1)

    def links(limit: float) -> Array:
        rows, places = np.nonzero(distances < limit)
        return np.column_stack([rows, index[rows, places]])[
            np.argsort(distances[rows, places], kind="stable")
        ]

    close = links(BURST)
    chains = connected_components(coo_array((np.ones(len(close)), tuple(close.T)), (images, images)))[1]
    sizes = np.bincount(chains)
    whole = sizes <= LARGEST_SCENE
    for chain in np.flatnonzero(~whole & (sizes <= LARGEST_BURST) & of_pictures):
        whole[chain] = 2 * vectors[chains == chain].var(0, dtype=float).sum() < COMPACT
    bursts = _joined(np.where(whole[chains], chains, len(sizes) + np.arange(images)), close)
    return Groups(bursts, _joined(bursts, links(min(SAME_SCENE * usual, SAME_SCENE_AT_MOST))))


def _neighbours(vectors: Array, workers: Workers) -> tuple[Array, Array]:
    """Each image's nearest, and their distances; infinite where there are too few."""

    def search(task: tuple[Array, Array]) -> tuple[Array, Array, Array]:
        rows, among = task
        queries, others = vectors[rows].astype(np.float32), vectors[among].astype(np.float32)
        squares = queries @ (-2 * others.T)
        squares += np.einsum("ij,ij->i", others, others)
        squares[np.arange(len(rows)), np.searchsorted(among, rows)] = np.inf
        best = np.argpartition(squares, min(NEAREST, len(among) - 1))[:, :NEAREST]
        own = np.einsum("ij,ij->i", queries, queries)[:, None]
        return rows, among[best], np.take_along_axis(squares, best, 1) + own

    index = np.zeros((len(vectors), NEAREST), np.int32)
    distances = np.full(index.shape, np.inf, np.float32)
    tasks = ((cell[part], cell) for cell in _cells(vectors, workers) for part in row_blocks(len(cell), 512))
    for rows, found, apart in workers.map(search, tasks, "Finding duplicates"):
        again = (found[:, :, None] == np.where(distances[rows] < np.inf, index[rows], -1)[:, None]).any(2)
        both = np.hstack([distances[rows], np.where(again, np.inf, apart)])
        best = np.argsort(both, kind="stable")[:, :NEAREST]
        index[rows] = np.take_along_axis(np.hstack([index[rows], found]), best, 1)
        distances[rows] = np.take_along_axis(both, best, 1)
    return index, distances


def _cells(vectors: Array, workers: Workers) -> Iterator[Array]:
    """Sets of rows, each in order, such that near-duplicates are likely to share one."""
    if len(vectors) <= WHOLE_SEARCH:
        yield np.arange(len(vectors))
        return
    centres = Codebook(len(vectors) // CELL, iterations=2).fit(vectors[:: CELL // 20]).centroids
    # At one length no centre attracts everything, as those near the mean would.
    centres /= np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), 1e-9)
    gallery = aia_core.Gallery(centres, "l2")
    parts = workers.map(
        lambda rows: gallery.nearest(vectors[rows], CELLS_EACH)[0], row_blocks(len(vectors), 4096)
    )
    for places in rows_by_value(np.concatenate(list(parts)).ravel()):
        rows = places // CELLS_EACH
        # Where very many are alike, any of them serve as neighbours.
        yield from (rows[part] for part in row_blocks(len(rows), WHOLE_SEARCH))


def _joined(groups: Array, links: Array) -> Array:
    """Join groups along the links, the closest first, as long as they stay small."""
    size = np.bincount(groups).tolist()
    parent = list(range(len(size)))

    def root(group: int) -> int:
        while parent[group] != group:
            group = parent[group]
        return group

    pairs = groups[links]
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    for rows in row_blocks(len(pairs), 1 << 16):
        for one, other in pairs[rows].tolist():
            one, other = root(one), root(other)
            if one != other and size[one] + size[other] <= LARGEST_SCENE:
                parent[one], size[other] = other, size[one] + size[other]
    return np.unique([root(group) for group in groups.tolist()], return_inverse=True)[1]
