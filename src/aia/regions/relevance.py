"""Relevance models: an image takes the words of the training images that would likeliest have produced it."""

from abc import abstractmethod
from collections.abc import Iterable

import numpy as np
from scipy.sparse import csr_array

import aia_core
from aia._base.arrays import Array, random_rows, row_blocks, softmax
from aia._base.options import check_range
from aia._base.stages import Features, LeftOut, Method, TrainingSet
from aia._base.workers import Workers, batches
from aia.evaluation.metrics import measure
from aia.regions.bags import Standardiser
from aia.regions.tokens import BlobTokens

LEFT_OUT_ROWS = 600
TRIAL_ROWS = 300  # on which bandwidths are compared


class RelevanceModel(Method):
    """Scores are Σ_j P(word | j) · P(j | image) over the training images j."""

    own_words_: csr_array  # P(word | j) is row j of this, plus `common_words_`
    common_words_: Array
    saved = {"own_words": "own_words_", "common_words": "common_words_"}

    @abstractmethod
    def likelihoods(self, features: Features) -> Array:
        """(images, training images): ln P(image | j), up to a constant for each image."""

    @abstractmethod
    def segment_likelihoods(self, features: Features) -> Array:
        """(segments, training images): the same for each segment of one image; zeros for padding."""

    def smooth_words(self, own: csr_array, common: Array, smoothing: float) -> None:
        self.own_words_, self.common_words_ = csr_array(own * (1 - smoothing)), common * smoothing

    def words(self, likelihoods: Array, allowed: Array | None = None) -> Array:
        weights = softmax(likelihoods.astype(float), allowed)
        return np.minimum(weights @ self.own_words_ + self.common_words_, 1)

    def scores(self, features: Features) -> Array:
        return self.words(self.likelihoods(features))

    def left_out(self, data: TrainingSet, rows: Array, workers: Workers) -> LeftOut:
        def score(part: list[int]) -> Array:
            likelihoods = self.likelihoods(data.features[np.array(part)])
            return self.words(likelihoods, data.groups[part, None] != data.groups)

        return LeftOut(
            rows, np.vstack(list(workers.map(score, list(batches(rows, 16)), "Scoring left-out images")))
        )

    def influence(self, features: Features, word: int) -> Array:
        return (
            softmax(self.likelihoods(features)[0].astype(float)) * self.own_words_[:, [word]].toarray()[:, 0]
        )

    def locate(self, features: Features) -> Array:
        each = (self.segment_likelihoods(features[row : row + 1]) for row in range(len(features)))
        return np.array([self.words(likelihoods) for likelihoods in each])


class Cmrm(RelevanceModel):
    """The cross-media relevance model (Jeon, Lavrenko and Manmatha, 2003), on blob tokens."""

    lifts_: csr_array  # (tokens, training images): ln P(token | j), less that of an image without the token
    saved = {**RelevanceModel.saved, "blobs": "blobs", "lifts": "lifts_"}

    def __init__(
        self,
        *,
        tokens: int = 500,
        clustering: str = "kmeans",
        word_smoothing: float = 0.1,
        blob_smoothing: float = 0.9,
    ) -> None:
        check_range("word_smoothing", word_smoothing, 0, 0.999)
        check_range("blob_smoothing", blob_smoothing, 0.001, 0.999)
        self.blobs = BlobTokens(tokens, clustering)
        self.word_smoothing, self.blob_smoothing = word_smoothing, blob_smoothing

    def fit(self, data: TrainingSet, workers: Workers, seed: int) -> LeftOut:
        blobs, words = self.blobs.fit(data.features, seed), data.labels.astype(float)
        lengths = np.maximum(blobs.sum(1) + words.sum(1), 1e-30)[:, None]  # words and tokens are one text
        self.smooth_words(words / lengths, words.sum(0) / lengths.sum(), self.word_smoothing)
        common = self.blob_smoothing * np.maximum(blobs.sum(0), 1e-30) / lengths.sum()
        self.lifts_ = csr_array((blobs / lengths * ((1 - self.blob_smoothing) / common)).T).log1p()
        return self.left_out(data, random_rows(len(data), 4 * LEFT_OUT_ROWS, seed), workers)

    def likelihoods(self, features: Features) -> Array:
        return (self.blobs.counts(features) @ self.lifts_).toarray()

    def segment_likelihoods(self, features: Features) -> Array:
        tokens, real = self.blobs.of_segments(features)
        return self.lifts_[tokens[0]].toarray() * real.T


class Crm(RelevanceModel):
    """The continuous relevance model (Lavrenko, Manmatha and Jeon, 2003): a Gaussian kernel on each segment.

    The kernel is exp(−mean squared difference of the standardised values / `bandwidth`). With `bandwidth`
    0, the one that does best on left-out training images is taken.
    """

    terms_: aia_core.Gallery  # (2y, −|y|²) of each training segment, by place in the bag and then by image
    log_counts_: Array
    bandwidth_: float
    saved = {
        **RelevanceModel.saved,
        "standardise": "standardise",
        "terms": "terms_",
        "log_counts": "log_counts_",
        "bandwidth": "bandwidth_",
    }

    def __init__(self, *, bandwidth: float = 0.0, word_smoothing: float = 0.1) -> None:
        check_range("bandwidth", bandwidth, 0, 1000)
        check_range("word_smoothing", word_smoothing, 0, 0.999)
        self.bandwidth, self.word_smoothing, self.standardise = bandwidth, word_smoothing, Standardiser()

    def fit_words(self, words: csr_array) -> None:
        """Multinomial: the words of an image share its probability."""
        lengths = np.maximum(words.sum(1), 1)[:, None]
        self.smooth_words(words / lengths, words.sum(0) / lengths.sum(), self.word_smoothing)

    def fit(self, data: TrainingSet, workers: Workers, seed: int) -> LeftOut:
        bags, real = self.standardise.fit(data.features)
        terms = np.dstack([2 * bags, np.where(real, -(bags * bags).sum(2), -1e20)]) / bags.shape[2]
        self.terms_ = aia_core.Gallery(terms.transpose(1, 0, 2).reshape(real.size, -1), "dot")
        self.log_counts_ = np.log(real.sum(1))
        self.fit_words(data.labels.astype(float))
        self.bandwidth_ = (
            max(self.bandwidth, 1e-6) if self.bandwidth else self.best_bandwidth(data, workers, seed)
        )
        return self.left_out(data, random_rows(len(data), LEFT_OUT_ROWS, seed), workers)

    def best_bandwidth(self, data: TrainingSet, workers: Workers, seed: int) -> float:
        tagged = np.flatnonzero(data.labels.sum(1))
        rows = np.random.default_rng(seed).permutation(tagged)[:TRIAL_ROWS]
        # A product over more segments is sharper, so it wants a wider kernel.
        trials = (np.exp(self.log_counts_).mean() * 2.0 ** np.arange(-8, -2)).tolist()

        def score(row: int) -> list[Array]:
            densities = self.densities(data.features[row : row + 1], trials)
            return [self.words(each.sum(0)[None], data.groups != data.groups[row])[0] for each in densities]

        scores = np.array(list(workers.map(score, rows, "Choosing a bandwidth")))
        figures = [measure(each, data.labels[rows].toarray()) for each in scores.transpose(1, 0, 2)]
        return trials[int(np.argmax([each["f1"] + each["map"] for each in figures]))]

    def densities(self, features: Features, bandwidths: Iterable[float]) -> list[Array]:
        """For each bandwidth, `segment_likelihoods` of the one image."""
        (bag,), (real,) = self.standardise(features)
        points = np.column_stack([bag, np.ones(len(bag))])[real]
        closeness = (
            row for rows in row_blocks(len(points), 32) for row in self.terms_.pairwise(points[rows])
        )
        found = {bandwidth: np.zeros((len(bag), len(self.log_counts_))) for bandwidth in bandwidths}
        for segment, row in zip(np.flatnonzero(real), closeness, strict=True):
            gaps = row.reshape(len(bag), -1)  # one segment at a time, which stays in the cache
            closest = gaps.max(0)
            gaps -= closest
            for bandwidth, logs in found.items():
                kernels = np.maximum(gaps, np.float32(-30 * bandwidth))
                kernels *= np.float32(1 / bandwidth)
                sums = np.exp(kernels, out=kernels).sum(0)
                logs[segment] = closest / bandwidth + np.log(sums) - self.log_counts_
        return list(found.values())

    def segment_likelihoods(self, features: Features) -> Array:
        return self.densities(features, [self.bandwidth_])[0]

    def likelihoods(self, features: Features) -> Array:
        return np.array(
            [self.segment_likelihoods(features[row : row + 1]).sum(0) for row in range(len(features))]
        )


class Mbrm(Crm):
    """The multiple Bernoulli relevance model (Feng, Manmatha and Lavrenko, 2004), on tiles.

    P(word | j) = (μ · [j has the word] + N_word) / (μ + N), and `word_smoothing` is N / (μ + N).
    """

    def fit_words(self, words: csr_array) -> None:
        self.smooth_words(words, words.mean(0), self.word_smoothing)
