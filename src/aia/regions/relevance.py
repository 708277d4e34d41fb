"""Relevance models: an image takes the words of the training images that would likeliest have produced it."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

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

    own_words_: csr_array  # P(word | j) is row j of this, plus `common_words_`.
    common_words_: Array
    saved = {"own_words": "own_words_", "common_words": "common_words_"}

    @abstractmethod
    def likelihoods(self, features: Features) -> Array:
        """Return ln P(image | j) as (images, training images), up to a constant for each image."""

    @abstractmethod
    def segment_likelihoods(self, features: Features) -> Array:
        """Return ln P(segment | j) for one image, as (segments, training images). Padding gets zeros."""

    def smooth_words(self, own: csr_array, common: Array, smoothing: float) -> None:
        """Mix each training image's `own` chances of words with those `common` to the collection."""
        self.own_words_ = csr_array(own * (1 - smoothing))
        self.common_words_ = common * smoothing

    def word_chances(self, likelihoods: Array, allowed: Array | None = None) -> Array:
        """Return the scores that the `allowed` training images give."""
        weights = softmax(likelihoods.astype(float), allowed)
        return np.minimum(weights @ self.own_words_ + self.common_words_, 1)

    def scores(self, features: Features) -> Array:
        return self.word_chances(self.likelihoods(features))

    def left_out(self, data: TrainingSet, rows: Array, workers: Workers) -> LeftOut:
        def score(part: list[int]) -> Array:
            likelihoods = self.likelihoods(data.features[np.array(part)])
            in_other_group = data.groups[part, None] != data.groups
            return self.word_chances(likelihoods, in_other_group)

        blocks = workers.map(score, list(batches(rows, 16)), "Scoring left-out images")
        return LeftOut(rows, np.vstack(list(blocks)))

    def influence(self, features: Features, word: int) -> Array:
        weights = softmax(self.likelihoods(features)[0].astype(float))
        return weights * self.own_words_[:, [word]].toarray()[:, 0]

    def locate(self, features: Features) -> Array:
        votes = [self.word_chances(self.segment_likelihoods(image)) for image in _one_by_one(features)]
        return np.array(votes)


def _one_by_one(features: Features) -> Iterator[Features]:
    for row in range(len(features)):
        yield features[row : row + 1]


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
        self.word_smoothing = word_smoothing
        self.blob_smoothing = blob_smoothing

    def fit(self, data: TrainingSet, workers: Workers, seed: int) -> LeftOut:
        blobs = self.blobs.fit(data.features, seed)
        words = data.labels.astype(float)
        # An image's words and tokens count as one text.
        lengths = np.maximum(blobs.sum(1) + words.sum(1), 1e-30)[:, None]
        self.smooth_words(words / lengths, words.sum(0) / lengths.sum(), self.word_smoothing)
        common_blobs = self.blob_smoothing * np.maximum(blobs.sum(0), 1e-30) / lengths.sum()
        own_to_common = blobs / lengths * ((1 - self.blob_smoothing) / common_blobs)
        self.lifts_ = csr_array(own_to_common.T).log1p()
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
    log_counts_: Array  # the logarithm of each training image's number of segments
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
        self.bandwidth = bandwidth
        self.word_smoothing = word_smoothing
        self.standardise = Standardiser()

    def fit_words(self, words: csr_array) -> None:
        """Fit a multinomial, in which the words of an image share its probability."""
        lengths = np.maximum(words.sum(1), 1)[:, None]
        self.smooth_words(words / lengths, words.sum(0) / lengths.sum(), self.word_smoothing)

    def fit(self, data: TrainingSet, workers: Workers, seed: int) -> LeftOut:
        bags = self.standardise.fit(data.features)
        length = bags.values.shape[2]
        # Padding is made too far from every segment to count.
        squared_lengths = np.where(bags.real, (bags.values**2).sum(2), 1e20)
        terms = np.dstack([2 * bags.values, -squared_lengths]) / length
        self.terms_ = aia_core.Gallery(terms.transpose(1, 0, 2).reshape(bags.real.size, -1), "dot")
        self.log_counts_ = np.log(bags.real.sum(1))
        self.fit_words(data.labels.astype(float))
        if self.bandwidth:
            self.bandwidth_ = max(self.bandwidth, 1e-6)
        else:
            self.bandwidth_ = self.best_bandwidth(data, workers, seed)
        return self.left_out(data, random_rows(len(data), LEFT_OUT_ROWS, seed), workers)

    def best_bandwidth(self, data: TrainingSet, workers: Workers, seed: int) -> float:
        """Return the bandwidth under which left-out images get the highest sum of F1 and MAP."""
        tagged = np.flatnonzero(data.labels.sum(1))
        rows = np.random.default_rng(seed).permutation(tagged)[:TRIAL_ROWS]
        # A product over more segments is sharper, so it wants a wider kernel.
        mean_segments = np.exp(self.log_counts_).mean()
        bandwidths = (mean_segments * 2.0 ** np.arange(-8, -2)).tolist()

        def score(row: int) -> Array:
            """Return one image's scores as (bandwidths, words)."""
            densities = self.log_densities(data.features[row : row + 1], bandwidths)
            in_other_group = data.groups != data.groups[row]
            return self.word_chances(densities.sum(1), in_other_group)

        scores = np.stack(list(workers.map(score, rows.tolist(), "Choosing a bandwidth")), axis=1)
        present = data.labels[rows].toarray()
        figures = [measure(each, present) for each in scores]
        best = np.argmax([each["f1"] + each["map"] for each in figures])
        return bandwidths[best]

    def log_densities(self, features: Features, bandwidths: Sequence[float]) -> Array:
        """Return one image's `segment_likelihoods` as (bandwidths, segments, training images)."""
        bags = self.standardise(features)
        places = bags.real.shape[1]
        real_places = np.flatnonzero(bags.real[0])
        logs = np.zeros((len(bandwidths), places, len(self.log_counts_)))
        # One segment is taken at a time, so that its values stay in the processor's cache.
        for place, closeness in zip(real_places, self.closeness(bags.real_segments()), strict=True):
            gaps = closeness.reshape(places, -1)
            closest = gaps.max(0)
            gaps -= closest
            for number, bandwidth in enumerate(bandwidths):
                # The floor keeps clear of denormal numbers, which are slow.
                exponents = np.maximum(gaps, np.float32(-30 * bandwidth))
                exponents *= np.float32(1 / bandwidth)
                kernel_sums = np.exp(exponents, out=exponents).sum(0)
                logs[number, place] = closest / bandwidth + np.log(kernel_sums) - self.log_counts_
        return logs

    def closeness(self, segments: Array) -> Iterator[Array]:
        """Yield, for each segment x, the mean of x² − (x − y)² with every training segment y."""
        with_ones = np.column_stack([segments, np.ones(len(segments))])
        for rows in row_blocks(len(with_ones), 32):
            yield from self.terms_.pairwise(with_ones[rows])

    def segment_likelihoods(self, features: Features) -> Array:
        return self.log_densities(features, [self.bandwidth_])[0]

    def likelihoods(self, features: Features) -> Array:
        return np.array([self.segment_likelihoods(image).sum(0) for image in _one_by_one(features)])


class Mbrm(Crm):
    """The multiple Bernoulli relevance model (Feng, Manmatha and Lavrenko, 2004), on tiles.

    P(word | j) = (μ · [j has the word] + N_word) / (μ + N), and `word_smoothing` is N / (μ + N).
    """

    def fit_words(self, words: csr_array) -> None:
        self.smooth_words(words, words.mean(0), self.word_smoothing)
