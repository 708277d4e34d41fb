"""Probability tables that link blob tokens to words: by co-occurrence, or by EM."""

from abc import abstractmethod

import numpy as np
from scipy.sparse import csr_array, hstack

from aia._base.arrays import Array, sum_to_one
from aia._base.options import check_choice, check_range
from aia._base.stages import Features, Method, TrainingSet
from aia._base.workers import Workers
from aia.errors import InputError
from aia.regions.bags import are_bags
from aia.regions.tokens import BlobTokens

MOST_SVD_COLUMNS = 10_000


class TableMethod(Method):
    """`votes` is "sum" for the mean of the segments' rows, or "best" for each segment's best word first."""

    table_: Array  # (tokens, words): P(word | token)
    saved = {"blobs": "blobs", "votes": "votes", "table": "table_"}

    def __init__(self, tokens: int, clustering: str, votes: str) -> None:
        check_choice("votes", votes, ("sum", "best"))
        self.blobs, self.votes = BlobTokens(tokens, clustering), votes

    @abstractmethod
    def link(self, blobs: csr_array, words: csr_array) -> Array:
        """(tokens, words), from the image × token and image × word matrices."""

    def fit(self, data: TrainingSet, workers: Workers, seed: int) -> None:
        self.table_ = sum_to_one(self.link(self.blobs.fit(data.features, seed), data.labels)).astype(
            np.float32
        )

    def scores(self, features: Features) -> Array:
        counts = self.blobs.counts(features)
        summed = sum_to_one(counts @ self.table_)
        if self.votes == "sum":
            return summed
        if are_bags(features):
            tokens, real = self.blobs.of_segments(features)
            images, places = np.nonzero(real)
            tokens, standing = tokens[real], 1 / (1 + places)  # the largest segment comes first
        else:
            images, tokens = counts.nonzero()
            standing = self.table_.max(1)[tokens]  # no sizes are known
        named = np.zeros_like(summed)
        np.maximum.at(
            named, (images, self.table_.argmax(1)[tokens]), standing * (self.table_.sum(1)[tokens] > 0)
        )
        return np.where(named > 0, 1 + named, summed) / 2

    def locate(self, features: Features) -> Array:
        tokens, real = self.blobs.of_segments(features)
        return self.table_[tokens] * real[:, :, None]


class Blobs(TableMethod):
    """The correlation or cosine of word and token columns (Wang, Liu and Khan, 2004)."""

    def __init__(
        self,
        *,
        tokens: int = 500,
        clustering: str = "subspace",
        weighted: bool = True,
        rank: int = 100,
        table: str = "cosine",
        votes: str = "sum",
    ) -> None:
        super().__init__(tokens, clustering, votes)
        check_choice("table", table, ("correlation", "cosine"))
        check_range("rank", rank, 0, MOST_SVD_COLUMNS)
        self.weighted, self.rank, self.table = weighted, rank, table

    def link(self, blobs: csr_array, words: csr_array) -> Array:
        joined, split = csr_array(hstack([blobs, words]), dtype=float), blobs.shape[1]
        if self.weighted:
            joined = csr_array(joined * np.log((joined.shape[0] + 1) / np.maximum((joined > 0).sum(0), 1)))
        if 0 < self.rank < joined.shape[1]:
            columns = low_rank_columns(joined, self.rank)
            products, squares = columns[:split] @ columns[split:].T, (columns**2).sum(1)
        else:
            products, squares = (joined[:, :split].T @ joined[:, split:]).toarray(), (joined**2).sum(0)
        # What is left of an unrelated pair after the SVD is rounding noise, or negative.
        products[products < 1e-9 * products.max()] = 0
        # A token's own length falls out when its row is scaled to sum 1.
        return products / np.sqrt(np.maximum(squares[split:], 1e-30)) if self.table == "cosine" else products


def low_rank_columns(matrix: csr_array, rank: int) -> Array:
    """(columns, rank): vectors with the same products as the columns of the matrix cut to `rank` by SVD."""
    from scipy.linalg import eigh

    size = matrix.shape[1]
    if size > MOST_SVD_COLUMNS:
        raise InputError(f"rank needs at most {MOST_SVD_COLUMNS} tokens and keywords in all, got {size}")
    values, vectors = eigh((matrix.T @ matrix).toarray(), driver="evd")
    return vectors[:, -rank:] * np.sqrt(np.maximum(values[-rank:], 0))


class Translation(TableMethod):
    """IBM model 1 (Duygulu et al., 2002): EM finds which token each word of an image translates."""

    def __init__(
        self, *, tokens: int = 500, clustering: str = "kmeans", iterations: int = 20, votes: str = "sum"
    ) -> None:
        super().__init__(tokens, clustering, votes)
        check_range("iterations", iterations, 1, 1000)
        self.iterations = iterations

    def link(self, blobs: csr_array, words: csr_array) -> Array:
        images, columns = words.nonzero()
        pairs = blobs[images].tocoo()  # a row for each word of each image
        shape = blobs.shape[1], words.shape[1]
        cells = np.ravel_multi_index((pairs.col, columns[pairs.row]), shape)
        table = np.ones(shape)
        for _ in range(self.iterations):
            claims = pairs.data * table.ravel()[cells]
            claims /= np.maximum(np.bincount(pairs.row, claims), 1e-300)[pairs.row]
            table = sum_to_one(np.bincount(cells, claims, table.size).reshape(shape))
        return table
