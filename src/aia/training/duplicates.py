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
SAME_SCENE = 0.65  # of the usual distance to the last of the nearest
SAME_SCENE_AT_MOST = 0.45
OTHER_TRAITS = 0.3  # the traits of 99 photos in 100 lie further than this from any other's
# Alike images form chains, which must not swallow a collection. Only a compact burst may grow larger.
LARGEST_SCENE = 32
LARGEST_BURST = 2000
COMPACT = 0.4
WHOLE_SEARCH = 12_000  # images; more are compared within cells
CELL = 400  # images
CELLS_EACH = 3  # the nearest cells, in which an image is compared


class Groups(NamedTuple):
    """A number for each image."""

    bursts: Array  # near-duplicates
    scenes: Array  # those, joined by looser links


class Neighbours(NamedTuple):
    """Both are (images, NEAREST). A distance is infinite where there are too few images."""

    rows: Array
    distances: Array

    def links(self, limit: float) -> Array:
        """Return the pairs of images that lie closer than `limit`, the closest first."""
        images, places = np.nonzero(self.distances < limit)
        pairs = np.column_stack([images, self.rows[images, places]])
        return pairs[np.argsort(self.distances[images, places], kind="stable")]


def first_equal_rows(features: Features, tags: Sequence[str]) -> Array:
    """Return, for each row, the first with the same features and tags."""
    first: dict[int, int] = {}

    def first_equal(row: int) -> int:
        digest = xxhash.xxh3_128(tags[row].encode())
        for array in features.arrays.values():
            digest.update(array[row].tobytes())
        return first.setdefault(digest.intdigest(), row)

    return np.fromiter(map(first_equal, range(len(tags))), int)


def joined_groups(one: Array, other: Array) -> Array:
    """Return groups in which rows are together if either numbering has them together, or links them."""
    if not len(one):
        return one
    offset = one.max() + 1
    _, other = np.unique(other, return_inverse=True)
    links = np.column_stack([one, offset + other])
    return _components(links, offset + other.max() + 1)[one]


def _components(links: Array, nodes: int) -> Array:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(links)), (links[:, 0], links[:, 1])), (nodes, nodes))
    _, numbers = connected_components(graph)
    return numbers


def near_duplicates(features: Features, workers: Workers) -> Groups:
    """Group pictures. A large, tight cluster of them is taken for a burst."""
    sketch = Sketch(features)
    vectors = np.empty((len(features), sketch.size), np.float16)
    for rows in row_blocks(len(features), 4096):
        vectors[rows] = sketch(np.arange(rows.start, rows.stop)).clip(-100, 100)
    neighbours = _neighbours(vectors, workers)
    furthest = np.where(np.isfinite(neighbours.distances), neighbours.distances, 0).max(1)
    scene_limit = min(SAME_SCENE * float(np.median(furthest)), SAME_SCENE_AT_MOST)
    if features.traits is not None:
        _shorten_by_traits(neighbours, features.traits)
    bursts = _bursts(vectors, neighbours.links(BURST))
    return Groups(bursts, _joined_while_small(bursts, neighbours.links(scene_limit)))


def _shorten_by_traits(neighbours: Neighbours, traits: Array) -> None:
    """Features that were fitted on a few bursts magnify what differs within them. Traits are not fitted."""
    for rows in row_blocks(len(traits), 1 << 16):
        apart = np.linalg.norm(traits[rows, None] - traits[neighbours.rows[rows]], axis=2)
        neighbours.distances[rows] *= np.clip(apart / OTHER_TRAITS, 0.25, 1)


def _bursts(vectors: Array, links: Array) -> Array:
    """A chain of links is one burst if it is small or compact. Any other falls into small ones."""
    chains = _components(links, len(vectors))
    sizes = np.bincount(chains)
    stays_whole = sizes <= LARGEST_SCENE
    for chain in np.flatnonzero(~stays_whole & (sizes <= LARGEST_BURST)):
        stays_whole[chain] = 2 * vectors[chains == chain].var(0, dtype=float).sum() < COMPACT
    alone = len(sizes) + np.arange(len(vectors))
    return _joined_while_small(np.where(stays_whole[chains], chains, alone), links)


def _neighbours(vectors: Array, workers: Workers) -> Neighbours:
    def search(task: tuple[Array, Array]) -> tuple[Array, Neighbours]:
        images, cell = task
        return images, _nearest_among(vectors, images, cell)

    shape = len(vectors), NEAREST
    best = Neighbours(np.zeros(shape, np.int32), np.full(shape, np.inf, np.float32))
    tasks = ((cell[part], cell) for cell in _cells(vectors, workers) for part in row_blocks(len(cell), 512))
    for images, found in workers.map(search, tasks, "Finding duplicates"):
        merged = _merged(Neighbours(best.rows[images], best.distances[images]), found)
        best.rows[images] = merged.rows
        best.distances[images] = merged.distances
    return best


def _nearest_among(vectors: Array, images: Array, cell: Array) -> Neighbours:
    queries = vectors[images].astype(np.float32)
    others = vectors[cell].astype(np.float32)
    squares = queries @ (-2 * others.T)
    squares += np.einsum("ij,ij->i", others, others)
    squares[np.arange(len(images)), np.searchsorted(cell, images)] = np.inf  # none is its own neighbour
    nearest = np.argpartition(squares, min(NEAREST, len(cell) - 1))[:, :NEAREST]
    own_squares = np.einsum("ij,ij->i", queries, queries)[:, None]
    return Neighbours(cell[nearest], np.take_along_axis(squares, nearest, axis=1) + own_squares)


def _merged(known: Neighbours, found: Neighbours) -> Neighbours:
    """Return the nearest of both. Two cells may hold the same neighbour, which then counts once."""
    known_rows = np.where(known.distances < np.inf, known.rows, -1)
    again = (found.rows[:, :, None] == known_rows[:, None]).any(2)
    rows = np.hstack([known.rows, found.rows])
    distances = np.hstack([known.distances, np.where(again, np.inf, found.distances)])
    nearest = np.argsort(distances, kind="stable")[:, :NEAREST]
    return Neighbours(
        np.take_along_axis(rows, nearest, axis=1), np.take_along_axis(distances, nearest, axis=1)
    )


def _cells(vectors: Array, workers: Workers) -> Iterator[Array]:
    """Yield sets of rows, each in order, such that near-duplicates are likely to share one."""
    if len(vectors) <= WHOLE_SEARCH:
        yield np.arange(len(vectors))
        return
    centres = Codebook(len(vectors) // CELL, iterations=2).fit(vectors[:: CELL // 20]).centroids
    # At one length no centre attracts everything, as those near the mean would.
    centres /= np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), 1e-9)
    gallery = aia_core.Gallery(centres, "l2")

    def nearest_cells(rows: slice) -> Array:
        cells, _ = gallery.nearest(vectors[rows], CELLS_EACH)
        return cells

    parts = workers.map(nearest_cells, row_blocks(len(vectors), 4096))
    for places in rows_by_value(np.concatenate(list(parts)).ravel()):
        rows = places // CELLS_EACH
        # Where very many are alike, any of them serve as neighbours.
        yield from (rows[part] for part in row_blocks(len(rows), WHOLE_SEARCH))


def _joined_while_small(groups: Array, links: Array) -> Array:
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
        for pair in pairs[rows].tolist():
            one, other = map(root, pair)
            if one != other and size[one] + size[other] <= LARGEST_SCENE:
                parent[one] = other
                size[other] += size[one]
    _, numbers = np.unique([root(group) for group in groups.tolist()], return_inverse=True)
    return numbers
