"""Visual words by k-means."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

import aia_core
from aia._base.options import check_range
from aia.errors import InputError


class Codebook:
    """Cluster descriptors with Lloyd's k-means. uint8 descriptors are several times faster than floats.

    Parameters
    ----------
    size : int
        The number of words. With fewer distinct descriptors than that, some centroids repeat.
    iterations : int
        The most rounds of assigning and centring.
    seed : int

    Attributes
    ----------
    centroids : ndarray of float32, shape (size, length)
        Set by `fit`.

    Examples
    --------
    >>> from aia import Codebook
    >>> codebook = Codebook(size=2).fit([[0], [2], [10], [12]])
    >>> codebook.centroids[codebook.transform([[9], [3]])].tolist()
    [[11.0], [1.0]]
    """

    centroids: NDArray[np.float32]

    def __init__(self, size: int = 512, *, iterations: int = 15, seed: int = 0) -> None:
        self.size, self.iterations, self.seed = size, iterations, seed

    def fit(self, descriptors: ArrayLike) -> Self:
        """Learn the centroids from (n, length) descriptors. Without any, they are zero."""
        rows = checked_descriptors(descriptors)
        check_range("size", self.size, 1, whole=True)
        check_range("iterations", self.iterations, 1, whole=True)
        if not len(rows):
            rows = np.zeros((1, rows.shape[1]), np.uint8)
        rng = np.random.default_rng(self.seed)
        centroids = rows[np.resize(rng.permutation(len(rows)), self.size)].astype(np.float32)
        words = aia_core.quantize(rows, centroids)
        sums = aia_core.centroid_sums(rows, words, self.size)
        for remaining in reversed(range(self.iterations)):
            counts = np.bincount(words, minlength=self.size)
            centroids = (sums / np.maximum(counts, 1)[:, None]).astype(np.float32)
            empty = counts == 0
            centroids[empty] = rows[rng.integers(len(rows), size=empty.sum())]
            if not remaining:
                break
            previous, words = words, aia_core.quantize(rows, centroids)
            moved = np.flatnonzero(words != previous)
            if not len(moved):
                break
            movers = rows[moved]
            sums += aia_core.centroid_sums(movers, words[moved], self.size)
            sums -= aia_core.centroid_sums(movers, previous[moved], self.size)
        self.centroids = centroids
        return self

    def transform(self, descriptors: ArrayLike) -> NDArray[np.int64]:
        """The word of each of (n, length) descriptors, as `aia_core.quantize` finds it."""
        if not hasattr(self, "centroids"):
            raise InputError("the codebook is not fitted yet; call fit first")
        return aia_core.quantize(checked_descriptors(descriptors), self.centroids)


def checked_descriptors(descriptors: ArrayLike) -> NDArray[Any]:
    rows = np.asarray(descriptors)
    if rows.ndim != 2:
        raise InputError(f"descriptors must have shape (n, length), got {rows.shape}")
    if not np.isfinite(rows).all() if rows.dtype.kind == "f" else rows.dtype.kind not in "biu":
        raise InputError("descriptors must be finite numbers")
    return rows
