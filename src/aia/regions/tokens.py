"""Blob tokens: clusters of segments, by k-means (PTK) or with feature weights for each cluster (PTS)."""

import numpy as np
from scipy.sparse import csr_array

import aia_core
from aia._base.arrays import Array, row_blocks, sum_to_one
from aia._base.options import check_choice, check_range
from aia._base.saved import Saved
from aia._base.stages import Features
from aia.codebook import Codebook
from aia.errors import InputError
from aia.regions.bags import Standardiser, are_bags

BARS = 20
ROUNDS = 15
SEGMENTS_PER_TOKEN = 5  # a small training set gets fewer tokens, so that images share them


def density_weights(segments: Array, tokens: Array, count: int) -> Array:
    """For each cluster and value, 1 − its histogram's area / (tallest bar × range); rows sum to 1."""
    low, span = segments.min(0), np.maximum(np.ptp(segments, axis=0), 1e-9)
    bars = np.minimum(((segments - low) / span * BARS).astype(np.intp), BARS - 1)
    cells = (tokens[:, None] * segments.shape[1] + np.arange(segments.shape[1])) * BARS + bars
    heights = np.bincount(cells.ravel(), minlength=count * segments.shape[1] * BARS).reshape(count, -1, BARS)
    return sum_to_one(1 - heights.sum(2) / (BARS * np.maximum(heights.max(2), 1)) + 1e-9)


class BlobTokens(Saved):
    """Counts the tokens of each image. Features of shape (images, values) are taken to be such counts."""

    # Its product with (x², x, 1) is each cluster's weighted squared distance. Counts of tokens need none.
    terms_ = aia_core.Gallery(np.zeros((0, 1)), "dot")
    saved = {"standardise": "standardise", "terms": "terms_"}

    def __init__(self, tokens: int, clustering: str) -> None:
        check_range("tokens", tokens, 1, 10_000)
        check_choice("clustering", clustering, ("kmeans", "subspace"))
        self.tokens, self.clustering, self.standardise = tokens, clustering, Standardiser()

    def fit(self, features: Features, seed: int) -> csr_array:
        if are_bags(features):
            bags, real = self.standardise.fit(features)
            self.cluster(bags[real], seed)
        return self.counts(features)

    def cluster(self, segments: Array, seed: int) -> None:
        count = max(min(self.tokens, len(segments) // SEGMENTS_PER_TOKEN), 1)
        centres = Codebook(count, seed=seed).fit(segments).centroids
        self.place(centres, np.ones_like(centres))
        previous = None
        for _ in range(ROUNDS if self.clustering == "subspace" else 0):
            tokens = self.nearest(segments)
            if previous is not None and (tokens != previous).mean() < 1e-3:
                break
            sizes, previous = np.bincount(tokens, minlength=count)[:, None], tokens
            means = aia_core.centroid_sums(segments, tokens, count) / np.maximum(sizes, 1)
            centres = np.where(sizes > 0, means, centres)
            self.place(centres, density_weights(segments, tokens, count))

    def place(self, centres: Array, weights: Array) -> None:
        terms = [weights, -2 * weights * centres, (weights * centres**2).sum(1, keepdims=True)]
        self.terms_ = aia_core.Gallery(np.hstack(terms), "dot")

    def nearest(self, segments: Array) -> Array:
        powers = np.hstack([segments**2, segments, np.ones((len(segments), 1), np.float32)])
        return np.concatenate(
            [self.terms_.pairwise(powers[rows]).argmin(1) for rows in row_blocks(len(powers), 512)]
        )

    def of_segments(self, features: Features) -> tuple[Array, Array]:
        """(images, segments): each segment's token, and whether the segment is real."""
        if not are_bags(features):
            raise InputError("counts of tokens have no segments, so they cannot say where a keyword is")
        bags, real = self.standardise(features)
        return self.nearest(bags.reshape(-1, bags.shape[2])).reshape(real.shape), real

    def counts(self, features: Features) -> csr_array:
        """(images, tokens)."""
        if are_bags(features):
            tokens, real = self.of_segments(features)
            shape = len(tokens), self.terms_.shape[0]
            return csr_array((np.ones(real.sum()), (np.nonzero(real)[0], tokens[real])), shape)
        for name, array in features.arrays.items():
            if array.min() < 0:
                raise InputError(
                    f"feature {name} has negative values, but this method needs counts of tokens, "
                    "(images, tokens), or segments to cluster, (images, segments, values)"
                )
        return csr_array(np.hstack(list(features.arrays.values()), dtype=np.float32), dtype=float)
