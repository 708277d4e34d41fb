"""Visual words by k-means."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

import aia_core
from aia._base.arrays import Array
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
        It decides which descriptors the centroids start from.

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
        self.size = size
        self.iterations = iterations
        self.seed = seed

    def fit(self, descriptors: ArrayLike) -> Self:
        """Learn the centroids.

        Parameters
        ----------
        descriptors : array_like, shape (n, length)
            If there are none, the centroids are zero.

        Returns
        -------
        Codebook
            This codebook, fitted.
        """
        rows = checked_descriptors(descriptors)
        check_range("size", self.size, 1, whole=True)
        check_range("iterations", self.iterations, 1, whole=True)
        if not len(rows):
            rows = np.zeros((1, rows.shape[1]), np.uint8)
        rng = np.random.default_rng(self.seed)
        starting_rows = np.resize(rng.permutation(len(rows)), self.size)
        words = aia_core.quantize(rows, rows[starting_rows].astype(np.float32))
        sums = aia_core.centroid_sums(rows, words, self.size)
        centroids = _centroids(rows, words, sums, rng)
        for _ in range(self.iterations - 1):
            previous_words = words
            words = aia_core.quantize(rows, centroids)
            moved = np.flatnonzero(words != previous_words)
            if not len(moved):
                break
            # Few descriptors move in the later rounds, so the sums are updated and not made again.
            moved_rows = rows[moved]
            sums += aia_core.centroid_sums(moved_rows, words[moved], self.size)
            sums -= aia_core.centroid_sums(moved_rows, previous_words[moved], self.size)
            centroids = _centroids(rows, words, sums, rng)
        self.centroids = centroids
        return self

    def transform(self, descriptors: ArrayLike) -> NDArray[np.int64]:
        """Find each descriptor's word, as `aia_core.quantize` does.

        Parameters
        ----------
        descriptors : array_like, shape (n, length)

        Returns
        -------
        ndarray of int64, shape (n,)
            The number of each descriptor's nearest centroid.
        """
        if not hasattr(self, "centroids"):
            raise InputError("the codebook is not fitted yet; call fit first")
        return aia_core.quantize(checked_descriptors(descriptors), self.centroids)


def _centroids(rows: Array, words: Array, sums: Array, rng: np.random.Generator) -> Array:
    """Return the mean of each word's rows. A word without any starts again from a random row."""
    counts = np.bincount(words, minlength=len(sums))
    centroids = (sums / np.maximum(counts, 1)[:, None]).astype(np.float32)
    empty = counts == 0
    centroids[empty] = rows[rng.integers(len(rows), size=empty.sum())]
    return centroids


def checked_descriptors(descriptors: ArrayLike) -> Array:
    """Return the descriptors as a matrix of finite numbers, or refuse them."""
    rows = np.asarray(descriptors)
    if rows.ndim != 2:
        raise InputError(f"descriptors must have shape (n, length), got {rows.shape}")
    are_whole = rows.dtype.kind in "biu"
    are_finite_floats = rows.dtype.kind == "f" and np.isfinite(rows).all()
    if not (are_whole or are_finite_floats):
        raise InputError("descriptors must be finite numbers")
    return rows
