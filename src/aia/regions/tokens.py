"""Blob tokens: clusters of segments, by k-means (PTK) or with feature weights for each cluster (PTS)."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

import aia_core
from aia._base.arrays import Array, row_blocks, sum_to_one
from aia._base.options import check_choice, check_range
from aia._base.saved import Saved
from aia._base.stages import Features
from aia.codebook import Codebook
from aia.errors import InputError
from aia.regions.bags import Standardiser, are_bags, powers_of

BARS = 20  # of the histogram of a value within a cluster
ROUNDS = 15  # of subspace clustering, at most
SEGMENTS_PER_TOKEN = 5  # A small training set gets fewer tokens, so that images share them.


class SegmentTokens(NamedTuple):
    tokens: Array  # (images, segments)
    real: Array  # (images, segments), false for padding


def density_weights(segments: Array, tokens: Array, count: int) -> Array:
    """Weigh each value of each cluster by how closely the cluster's segments agree on it.

    The weight is 1 − the histogram's area / (its tallest bar × its range). Each cluster's weights sum to 1.
    """
    values = segments.shape[1]
    lowest = segments.min(0)
    span = np.maximum(np.ptp(segments, axis=0), 1e-9)
    bars = np.minimum(((segments - lowest) / span * BARS).astype(np.intp), BARS - 1)
    histograms = tokens[:, None] * values + np.arange(values)
    cells = histograms * BARS + bars
    heights = np.bincount(cells.ravel(), minlength=count * values * BARS).reshape(count, values, BARS)
    filled_share = heights.sum(2) / (BARS * np.maximum(heights.max(2), 1))
    return sum_to_one(1 - filled_share + 1e-9)


class BlobTokens(Saved):
    """Counts the tokens of each image. Features of shape (images, values) are taken to be such counts."""

    # Its product with `powers_of` a segment is each cluster's weighted squared distance.
    # Models of counts have no clusters, and keep it empty.
    terms_ = aia_core.Gallery(np.zeros((0, 1)), "dot")
    saved = {"standardise": "standardise", "terms": "terms_"}

    def __init__(self, tokens: int, clustering: str) -> None:
        check_range("tokens", tokens, 1, 10_000)
        check_choice("clustering", clustering, ("kmeans", "subspace"))
        self.tokens = tokens
        self.clustering = clustering
        self.standardise = Standardiser()

    def fit(self, features: Features, seed: int) -> csr_array:
        """Cluster the segments, if the features have any, and return the training images' `counts`."""
        if are_bags(features):
            self.cluster(self.standardise.fit(features).real_segments(), seed)
        return self.counts(features)

    def cluster(self, segments: Array, seed: int) -> None:
        count = max(min(self.tokens, len(segments) // SEGMENTS_PER_TOKEN), 1)
        centres = Codebook(count, seed=seed).fit(segments).centroids
        self.set_clusters(centres, np.ones_like(centres))
        if self.clustering == "subspace":
            self.weigh_clusters(segments, centres)

    def weigh_clusters(self, segments: Array, centres: Array) -> None:
        """Go on with k-means, while each cluster weighs the values in its own way."""
        count = len(centres)
        previous_tokens = np.full(len(segments), -1)
        for _ in range(ROUNDS):
            tokens = self.nearest(segments)
            moved_share = (tokens != previous_tokens).mean()
            if moved_share < 1e-3:
                break
            sizes = np.bincount(tokens, minlength=count)[:, None]
            means = aia_core.centroid_sums(segments, tokens, count) / np.maximum(sizes, 1)
            centres = np.where(sizes > 0, means, centres)
            self.set_clusters(centres, density_weights(segments, tokens, count))
            previous_tokens = tokens

    def set_clusters(self, centres: Array, weights: Array) -> None:
        linear_terms = -2 * weights * centres
        constants = (weights * centres**2).sum(1, keepdims=True)
        self.terms_ = aia_core.Gallery(np.hstack([weights, linear_terms, constants]), "dot")

    def nearest(self, segments: Array) -> Array:
        """Return the token of each of (segments, values)."""
        powers = powers_of(segments)
        blocks = [self.terms_.pairwise(powers[rows]).argmin(1) for rows in row_blocks(len(powers), 512)]
        return np.concatenate(blocks)

    def of_segments(self, features: Features) -> SegmentTokens:
        if not are_bags(features):
            raise InputError("counts of tokens have no segments, so they cannot say where a keyword is")
        bags = self.standardise(features)
        tokens = self.nearest(bags.values.reshape(bags.real.size, -1))
        return SegmentTokens(tokens.reshape(bags.real.shape), bags.real)

    def counts(self, features: Features) -> csr_array:
        """Return how often each image has each token, as (images, tokens)."""
        if not are_bags(features):
            return _given_counts(features)
        tokens, real = self.of_segments(features)
        images, _ = np.nonzero(real)
        shape = len(features), self.terms_.shape[0]
        return csr_array((np.ones(len(images)), (images, tokens[real])), shape)


def _given_counts(features: Features) -> csr_array:
    for name, array in features.arrays.items():
        if array.min() < 0:
            raise InputError(
                f"feature {name} has negative values, but this method needs counts of tokens, "
                "(images, tokens), or segments to cluster, (images, segments, values)"
            )
    joined = np.hstack(list(features.arrays.values()), dtype=np.float32)
    return csr_array(joined, dtype=float)
