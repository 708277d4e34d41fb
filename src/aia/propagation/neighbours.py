"""The nearest training images under a weighted sum of per-feature distances."""

import copy
from abc import abstractmethod
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

import aia_core
from aia._base.arrays import Array, random_rows, row_blocks, sum_to_one
from aia._base.options import check_range
from aia._base.saved import Saved
from aia._base.stages import LEFT_OUT_MOST, Features, LeftOut, Method, TrainingSet
from aia._base.workers import Workers
from aia.errors import InputError
from aia.propagation.candidates import candidate_sets

KL_EPS = 1e-4  # about two pixels of a picture
EXACT_TERMS = 1.5e12  # about a minute of one core; beyond, an index proposes the neighbours
SELECTING = 50  # the cost of handling a distance, in terms
BLOCK_VALUES = 1 << 23  # distances that one task holds


class Neighbours(NamedTuple):
    index: Array  # type: ignore[assignment]  # (images, k), nearest first
    combined: Array  # (images, k)
    distances: Array  # (images, features, k), scaled


class NeighbourSearch(Saved):
    """Over training pairs, `scales_` give each distance mean 1, and `weights_` then equal deviations."""

    galleries_: dict[str, aia_core.Gallery]
    scales_: Array
    weights_: Array
    recall_: float | None = None  # per cent, if training took its neighbours from an index
    saved = {"galleries": "galleries_", "scales": "scales_", "weights": "weights_"}

    def fit(self, features: Features, workers: Workers, seed: int) -> None:
        for name, array in features.arrays.items():
            if array.ndim != 2:
                raise InputError(f"feature {name} must have shape (images, values), got {array.shape}")
        galleries = workers.map(partial(_gallery, features), list(features.arrays))
        self.galleries_ = dict(zip(features.arrays, galleries, strict=True))
        sample = features[random_rows(len(features), 96, seed)]
        distances = (_distances(gallery, sample.arrays[name]) for name, gallery in self.galleries_.items())
        means, deviations = np.array([(d.mean(dtype=float), d.std(dtype=float)) for d in distances]).T
        self.scales_ = (1 / np.where(means > 1e-30, means, 1)).astype(np.float32)
        steadiness = (means + 1e-30) / (deviations + 0.01 * means + 1e-30)
        self.weights_ = (steadiness / steadiness.sum()).astype(np.float32)

    def __len__(self) -> int:
        return next(iter(self.galleries_.values())).shape[0]

    def unscaled(self, features: Features) -> Array:
        """(features, images, training images)."""
        distances = np.empty((len(self.galleries_), len(features), len(self)), np.float32)
        for out, (name, gallery) in zip(distances, self.galleries_.items(), strict=True):
            _distances(gallery, features.arrays[name], out)
        return distances

    def nearest(self, features: Features, k: int, first_row: int | None = None) -> Neighbours:
        """With `first_row`, the images are training images from that row on, and not their own neighbours."""
        distances = self.unscaled(features)
        combined = np.einsum("f,fij->ij", self.weights_ * self.scales_, distances)
        rows = np.arange(len(features))[:, None]
        if first_row is not None and len(self) > 1:
            combined[rows, rows + first_row] = np.inf
        k = max(min(k, len(self) - (first_row is not None)), 1)
        index = np.sort(np.argpartition(combined, k - 1)[:, :k])
        index = index[rows, np.argsort(combined[rows, index], kind="stable")]
        chosen = distances[:, rows, index].transpose(1, 0, 2) * self.scales_[:, None]
        return Neighbours(index, combined[rows, index], chosen)

    def blocks(self, images: int) -> list[slice]:
        return row_blocks(images, max(min(BLOCK_VALUES // (len(self) * len(self.galleries_)), 96), 1))

    def among(self, features: Features, candidates: Array) -> "NeighbourSearch":
        """The same search over some of the training images."""
        search = copy.copy(self)
        search.galleries_ = {name: _gallery(features, name, candidates) for name in self.galleries_}
        return search

    def of_training_images(self, features: Features, k: int, workers: Workers) -> Neighbours:
        def exactly(rows: slice) -> tuple[slice | Array, Neighbours]:
            return rows, self.nearest(features[rows], k, rows.start)

        def by_index(task: tuple[Array, Array]) -> tuple[slice | Array, Neighbours]:
            rows, others = task
            candidates = np.concatenate([rows, others])
            search = self.among(features, candidates)
            parts = [search.nearest(features[rows[part]], k, part.start) for part in search.blocks(len(rows))]
            index, *rest = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
            return rows, Neighbours(candidates[index], *rest)

        terms = len(self) ** 2 * sum(gallery.shape[1] + SELECTING for gallery in self.galleries_.values())
        if terms <= EXACT_TERMS or len(self) <= 20 * k or "precomputed" in features.metrics.values():
            return _gather(workers.map(exactly, self.blocks(len(self)), "Finding neighbours"), len(self))
        tasks = candidate_sets(features, k)
        found = _gather(workers.track(workers.map(by_index, tasks), "Finding neighbours"), len(self))
        sample = np.linspace(0, len(self) - 1, 100).astype(int)
        exact = workers.map(exactly, [slice(row, row + 1) for row in sample])
        self.recall_ = 100 * float(np.mean([np.isin(true.index, found.index[rows]) for rows, true in exact]))
        return found


def _gallery(features: Features, name: str, rows: slice | Array = slice(None)) -> aia_core.Gallery:
    values = features.arrays[name][rows]
    dtype = np.float16 if values.dtype == np.float16 else np.float32
    metric = features.metrics.get(name, "l2")
    if metric == "precomputed":  # only the number of rows is kept; `_distances` knows it by its "dot"
        return aia_core.Gallery(np.empty((len(values), 0)), "dot")
    return aia_core.Gallery(_for_metric(values, metric), metric, eps=KL_EPS, dtype=dtype)


def _distances(gallery: aia_core.Gallery, values: Array, out: Array | None = None) -> Array:
    if gallery.metric == "dot":
        return np.multiply(values, 1, out=out, dtype=np.float32)
    return gallery.pairwise(_for_metric(values, gallery.metric), out=out)


def _for_metric(values: Array, metric: str) -> Array:
    """KL compares shares, where users may bring counts. What is a share but for rounding stays as it is."""
    if metric != "kl":
        return values
    sums = values.sum(1, dtype=np.float32, keepdims=True)
    return np.where(abs(sums - 1) < 0.005, values, sum_to_one(values.astype(np.float32)))


def _gather(parts: Iterable[tuple[slice | Array, Neighbours]], images: int) -> Neighbours:
    whole: list[Array] = []
    for rows, part in parts:
        whole = whole or [np.empty((images, *array.shape[1:]), array.dtype) for array in part]
        for target, array in zip(whole, part, strict=True):
            target[rows] = array
    return Neighbours(*whole)


class NeighbourMethod(Method):
    """Scores an image from its nearest training images."""

    takes_distances = True
    labels_: csr_array
    saved = {"neighbours": "neighbours", "search": "search", "labels": "labels_"}

    def __init__(self, neighbours: int) -> None:
        check_range("neighbours", neighbours, 1)
        self.neighbours, self.search = neighbours, NeighbourSearch()

    def prepare(self, data: TrainingSet, workers: Workers, seed: int) -> None:
        self.search.fit(data.features, workers, seed)
        self.labels_ = data.labels

    @abstractmethod
    def shares(self, found: Neighbours, allowed: Array | None = None) -> Array:
        """(images, k): the weight of each neighbour. Those not `allowed` get none."""

    @abstractmethod
    def transfer(self, found: Neighbours, allowed: Array | None = None) -> Array:
        """(images, words): the scores."""

    def votes(self, index: Array, shares: Array) -> Array:
        """(images, words): the summed shares of the neighbours that have each word."""
        images, k = index.shape
        spread = csr_array(
            (shares.ravel(), index.ravel(), np.arange(images + 1) * k), (images, len(self.search))
        )
        return (spread @ self.labels_).toarray()

    def left_out(self, found: Neighbours, groups: Array, seed: int) -> LeftOut:
        rows = random_rows(len(groups), LEFT_OUT_MOST, seed)
        if len(rows) < len(groups):
            found = Neighbours(*(array[rows] for array in found))
        return LeftOut(rows, self.transfer(found, groups[found.index] != groups[rows, None]))

    def metrics(self) -> dict[str, str]:
        return {
            name: gallery.metric.replace("dot", "precomputed")
            for name, gallery in self.search.galleries_.items()
        }

    def report(self) -> dict[str, float]:
        return {} if self.search.recall_ is None else {"neighbour_recall": self.search.recall_}

    def scores(self, features: Features) -> Array:
        parts = (
            self.search.nearest(features[rows], self.neighbours) for rows in self.search.blocks(len(features))
        )
        return np.vstack([self.transfer(found) for found in parts])

    def influence(self, features: Features, word: int) -> Array:
        found = self.search.nearest(features, self.neighbours)
        shares = np.bincount(found.index[0], self.shares(found)[0], len(self.search))
        return shares * self.labels_[:, [word]].toarray()[:, 0]
