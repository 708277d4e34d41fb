"""The nearest training images under a weighted sum of per-feature distances."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

import aia_core
from aia._base.arrays import Array, random_rows, row_blocks, sum_to_one
from aia._base.saved import Saved
from aia._base.stages import Features
from aia._base.workers import Workers
from aia.errors import InputError
from aia.propagation.candidates import CandidateSet, candidate_sets

KL_EPS = 1e-4  # about two pixels of a picture
EXACT_TERMS = 1.5e12  # These take one core about a minute. Beyond, an index proposes the neighbours.
SELECTING = 50  # the cost of handling a distance, in terms
BLOCK_VALUES = 1 << 23  # distances that one task holds
# Precomputed distances need no training vectors. Their gallery has no columns and this metric, which is
# no distance, so that no feature has it.
PRECOMPUTED_MARK = "dot"


@dataclass(frozen=True)
class Neighbours:
    """The k nearest training images of each image, nearest first."""

    index: Array  # (images, k), their rows in the training set
    combined: Array  # (images, k), their weighted sums of distances
    distances: Array  # (images, features, k), their scaled distances

    def __getitem__(self, rows: slice | Array) -> Neighbours:
        return Neighbours(self.index[rows], self.combined[rows], self.distances[rows])

    @staticmethod
    def joined(parts: Sequence[Neighbours]) -> Neighbours:
        """Put the images of several parts one after the other."""
        return Neighbours(
            index=np.concatenate([part.index for part in parts]),
            combined=np.concatenate([part.combined for part in parts]),
            distances=np.concatenate([part.distances for part in parts]),
        )


class _Part(NamedTuple):
    """The neighbours of some rows of the training set."""

    rows: slice | Array
    neighbours: Neighbours


class NeighbourSearch(Saved):
    """Finds neighbours by a weighted sum of the features' distances.

    Over pairs of training images, `scales_` give each distance the mean 1, and `weights_` then give all of
    them the same deviation.
    """

    galleries_: dict[str, aia_core.Gallery]
    scales_: Array
    weights_: Array
    recall_: float | None = None  # in per cent, if training took its neighbours from an index
    saved = {"galleries": "galleries_", "scales": "scales_", "weights": "weights_"}

    def fit(self, features: Features, workers: Workers, seed: int) -> None:
        for name, array in features.arrays.items():
            if array.ndim != 2:
                raise InputError(f"feature {name} must have shape (images, values), got {array.shape}")
        galleries = workers.map(partial(_gallery, features), list(features.arrays))
        self.galleries_ = dict(zip(features.arrays, galleries, strict=True))

        sample = features[random_rows(len(features), 96, seed)]
        means = np.empty(len(self.galleries_))
        deviations = np.empty(len(self.galleries_))
        for number, (name, gallery) in enumerate(self.galleries_.items()):
            distances = _distances(gallery, sample.arrays[name])
            means[number] = distances.mean(dtype=float)
            deviations[number] = distances.std(dtype=float)
        self.scales_ = (1 / np.where(means > 1e-30, means, 1)).astype(np.float32)
        weights = (means + 1e-30) / (deviations + 0.01 * means + 1e-30)
        self.weights_ = (weights / weights.sum()).astype(np.float32)

    def __len__(self) -> int:
        first_gallery = next(iter(self.galleries_.values()))
        return first_gallery.shape[0]

    def metrics(self) -> dict[str, str]:
        """Return each feature's metric."""
        return {
            name: "precomputed" if gallery.metric == PRECOMPUTED_MARK else gallery.metric
            for name, gallery in self.galleries_.items()
        }

    def unscaled(self, features: Features) -> Array:
        """Return all distances before scaling, as (features, images, training images)."""
        distances = np.empty((len(self.galleries_), len(features), len(self)), np.float32)
        for number, (name, gallery) in enumerate(self.galleries_.items()):
            _distances(gallery, features.arrays[name], out=distances[number])
        return distances

    def nearest(self, features: Features, k: int, first_row: int | None = None) -> Neighbours:
        """Find each image's `k` nearest training images.

        With `first_row`, the images are the training images from that row on, and none is its own neighbour.
        """
        distances = self.unscaled(features)
        combined = np.einsum("f,fij->ij", self.weights_ * self.scales_, distances)
        rows = np.arange(len(features))[:, None]
        available = len(self)
        if first_row is not None and len(self) > 1:
            combined[rows, rows + first_row] = np.inf
            available -= 1
        k = min(k, available)
        # The rows are sorted first, so that equally distant neighbours keep the training set's order.
        index = np.sort(np.argpartition(combined, k - 1)[:, :k])
        index = index[rows, np.argsort(combined[rows, index], kind="stable")]
        scaled = distances[:, rows, index].transpose(1, 0, 2) * self.scales_[:, None]
        return Neighbours(index, combined[rows, index], scaled)

    def blocks(self, images: int) -> list[slice]:
        """Cut that many images into blocks whose distances one task can hold."""
        fitting = BLOCK_VALUES // (len(self) * len(self.galleries_))
        return row_blocks(images, max(min(fitting, 96), 1))

    def of_training_images(self, features: Features, k: int, workers: Workers) -> Neighbours:
        """Find the `k` nearest others of every training image."""
        if self._needs_index(features, k):
            return self._by_index(features, k, workers)
        search = partial(self._search_all, features, k)
        parts = workers.map(search, self.blocks(len(self)), "Finding neighbours")
        return _gather(parts, len(self))

    def _needs_index(self, features: Features, k: int) -> bool:
        if "precomputed" in features.metrics.values() or len(self) <= 20 * k:
            return False
        terms_of_a_pair = sum(gallery.shape[1] + SELECTING for gallery in self.galleries_.values())
        return len(self) ** 2 * terms_of_a_pair > EXACT_TERMS

    def _by_index(self, features: Features, k: int, workers: Workers) -> Neighbours:
        """Find the neighbours among an index's candidates, and measure on a sample how many are right."""
        parts = workers.map(partial(self._search_candidates, features, k), candidate_sets(features, k))
        neighbours = _gather(workers.track(parts, "Finding neighbours"), len(self))

        sample = [slice(row, row + 1) for row in np.linspace(0, len(self) - 1, 100).astype(int)]
        exact_parts = workers.map(partial(self._search_all, features, k), sample)
        recalled = [np.isin(exact.neighbours.index, neighbours.index[exact.rows]) for exact in exact_parts]
        self.recall_ = 100 * float(np.mean(recalled))
        return neighbours

    def _search_all(self, features: Features, k: int, rows: slice) -> _Part:
        return _Part(rows, self.nearest(features[rows], k, rows.start))

    def _search_candidates(self, features: Features, k: int, candidate_set: CandidateSet) -> _Part:
        rows = candidate_set.rows
        candidates = np.concatenate([rows, candidate_set.others])
        search = copy.copy(self)
        search.galleries_ = {name: _gallery(features, name, candidates) for name in self.galleries_}
        blocks = [search.nearest(features[rows[block]], k, block.start) for block in search.blocks(len(rows))]
        nearest = Neighbours.joined(blocks)
        return _Part(rows, Neighbours(candidates[nearest.index], nearest.combined, nearest.distances))


def _gallery(features: Features, name: str, rows: slice | Array = slice(None)) -> aia_core.Gallery:
    values = features.arrays[name][rows]
    metric = features.metrics.get(name, "l2")
    if metric == "precomputed":
        return aia_core.Gallery(np.empty((len(values), 0)), PRECOMPUTED_MARK)
    dtype = np.float16 if values.dtype == np.float16 else np.float32
    return aia_core.Gallery(_for_metric(values, metric), metric, eps=KL_EPS, dtype=dtype)


def _distances(gallery: aia_core.Gallery, values: Array, out: Array | None = None) -> Array:
    if gallery.metric != PRECOMPUTED_MARK:
        return gallery.pairwise(_for_metric(values, gallery.metric), out=out)
    if out is None:
        return values.astype(np.float32)
    out[:] = values
    return out


def _for_metric(values: Array, metric: str) -> Array:
    """Turn counts into shares where the metric is KL. Rows that sum to 1 but for rounding are kept."""
    if metric != "kl":
        return values
    sums = values.sum(1, dtype=np.float32, keepdims=True)
    return np.where(abs(sums - 1) < 0.005, values, sum_to_one(values.astype(np.float32)))


def _gather(parts: Iterable[_Part], images: int) -> Neighbours:
    """Put each part in its place as it comes, so that the parts are never all held beside the whole."""
    parts = iter(parts)
    first = next(parts)

    def for_all_images(array: Array) -> Array:
        return np.empty((images, *array.shape[1:]), array.dtype)

    whole = Neighbours(
        index=for_all_images(first.neighbours.index),
        combined=for_all_images(first.neighbours.combined),
        distances=for_all_images(first.neighbours.distances),
    )
    for part in chain([first], parts):
        whole.index[part.rows] = part.neighbours.index
        whole.combined[part.rows] = part.neighbours.combined
        whole.distances[part.rows] = part.neighbours.distances
    return whole
