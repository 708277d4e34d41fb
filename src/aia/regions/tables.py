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
    """Scores an image from its tokens' rows in a table.

    With `votes` "sum", the scores are the mean of those rows. With "best", each token's best word comes
    first, and the mean ranks the other words.
    """

    table_: Array  # (tokens, words): P(word | token)
    saved = {"blobs": "blobs", "votes": "votes", "table": "table_"}

    def __init__(self, tokens: int, clustering: str, votes: str) -> None:
        check_choice("votes", votes, ("sum", "best"))
        self.blobs = BlobTokens(tokens, clustering)
        self.votes = votes

    @abstractmethod
    def link(self, blobs: csr_array, words: csr_array) -> Array:
        """Return how strongly each token goes with each word, from (images, tokens) and (images, words)."""

    def fit(self, data: TrainingSet, workers: Workers, seed: int) -> None:
        counts = self.blobs.fit(data.features, seed)
        self.table_ = sum_to_one(self.link(counts, data.labels)).astype(np.float32)

    def scores(self, features: Features) -> Array:
        counts = self.blobs.counts(features)
        mean_votes = sum_to_one(counts @ self.table_)
        if self.votes == "sum":
            return mean_votes
        priorities = self.best_word_priorities(features, counts)
        return np.where(priorities > 0, 1 + priorities, mean_votes) / 2

    def best_word_priorities(self, features: Features, counts: csr_array) -> Array:
        """Return (images, words): up to 1 for the best word of each of an image's tokens, and else 0."""
        if are_bags(features):
            # The segments are in order of size, so the largest one's word comes first.
            segments = self.blobs.of_segments(features)
            images, places = np.nonzero(segments.real)
            tokens = segments.tokens[segments.real]
            token_priorities = 1 / (1 + places)
        else:
            # No sizes are known, so the surest token's word comes first.
            images, tokens = counts.nonzero()
            token_priorities = self.table_.max(1)[tokens]
        best_words = self.table_.argmax(1)[tokens]
        has_a_word = self.table_.sum(1)[tokens] > 0
        priorities = np.zeros((len(features), self.table_.shape[1]))
        np.maximum.at(priorities, (images, best_words), token_priorities * has_a_word)
        return priorities

    def locate(self, features: Features) -> Array:
        tokens, real = self.blobs.of_segments(features)
        return self.table_[tokens] * real[:, :, None]


class Blobs(TableMethod):
    """Links by the correlation or cosine of word and token columns (Wang, Liu and Khan, 2004)."""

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
        self.weighted = weighted
        self.rank = rank
        self.table = table

    def link(self, blobs: csr_array, words: csr_array) -> Array:
        images, tokens = blobs.shape
        joined = csr_array(hstack([blobs, words]), dtype=float)
        if self.weighted:
            document_frequencies = np.maximum((joined > 0).sum(0), 1)
            joined = csr_array(joined * np.log((images + 1) / document_frequencies))
        if 0 < self.rank < joined.shape[1]:
            columns = low_rank_columns(joined, self.rank)
            products = columns[:tokens] @ columns[tokens:].T
            squared_lengths = (columns**2).sum(1)
        else:
            products = (joined[:, :tokens].T @ joined[:, tokens:]).toarray()
            squared_lengths = (joined**2).sum(0)
        # What is left of an unrelated pair after the SVD is rounding noise, or negative.
        products[products < 1e-9 * products.max()] = 0
        if self.table == "correlation":
            return products
        # A token's own length falls out when its row is scaled to sum 1.
        word_lengths = np.sqrt(np.maximum(squared_lengths[tokens:], 1e-30))
        return products / word_lengths


def low_rank_columns(matrix: csr_array, rank: int) -> Array:
    """Return (columns, rank) vectors that have the products of the columns after an SVD cut to `rank`."""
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
        images, word_columns = words.nonzero()
        # For each word of each image, a row holds the image's tokens. One of them produced that word.
        pairs = blobs[images].tocoo()
        shape = blobs.shape[1], words.shape[1]
        cells = np.ravel_multi_index((pairs.col, word_columns[pairs.row]), shape)
        table = np.ones(shape)
        for _ in range(self.iterations):
            posteriors = pairs.data * table.ravel()[cells]
            row_sums = np.bincount(pairs.row, posteriors)
            posteriors /= np.maximum(row_sums, 1e-300)[pairs.row]
            expected_counts = np.bincount(cells, posteriors, table.size)
            table = sum_to_one(expected_counts.reshape(shape))
        return table
