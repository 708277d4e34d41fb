"""Kernel ridge regression onto the word matrix, with exact leave-out scores."""

import numpy as np

import aia_core
from aia._base.arrays import Array, row_blocks
from aia._base.keywords import DEFAULT_CONFIDENCE
from aia._base.options import check_range
from aia._base.stages import LEFT_OUT_MOST, ROOTED, Features, LeftOut, Method, TrainingSet
from aia._base.workers import Workers
from aia._numerics.projection import Projection
from aia_core._pipeline import ridge as compiled

EXACT_UP_TO = 5000  # images; beyond, the regression is on landmarks


class Ridge(Method):
    """The kernel is exp(-sharpness · d² / mean d²), with d the Euclidean distance.

    Features with a metric of histograms enter by their square roots, and several features weigh the same.
    """

    calibrate_per_word = takes_unknown = True
    centres_: dict[str, Array]
    scales_: dict[str, float]
    rooted_: list[str]
    landmarks_: aia_core.Gallery
    landmark_squares_: Array
    landmark_rows_: Array
    weights_: aia_core.Gallery  # (words, landmarks), over `weight_scale_`
    weight_scale_: float
    base_rates_: Array
    owners_: Array  # (2, pairs): the landmarks, and the words that they have
    front_: int  # values of a row before a picture's traits, whose own length says nothing
    front_square_: float  # their usual squared length
    saved = {
        "penalty": "penalty",
        "centres": "centres_",
        "scales": "scales_",
        "rooted": "rooted_",
        "reduction": "reduction",
        "landmarks": "landmarks_",
        "landmark_squares": "landmark_squares_",
        "landmark_rows": "landmark_rows_",
        "weights": "weights_",
        "weight_scale": "weight_scale_",
        "base_rates": "base_rates_",
        "owners": "owners_",
        "front": "front_",
        "front_square": "front_square_",
    }

    def __init__(
        self, *, penalty: float = 0.06, sharpness: float = 1.9, landmarks: int = EXACT_UP_TO, axes: int = 0
    ) -> None:
        check_range("penalty", penalty, 1e-4, 1e6)
        check_range("sharpness", sharpness, 1e-3, 1e3)
        check_range("landmarks", landmarks, 1, 16384)
        check_range("axes", axes, 0, 4096)
        self.penalty, self.sharpness, self.landmarks, self.axes = penalty, sharpness, landmarks, axes
        self.reduction: Projection | None = Projection()

    def values(self, features: Features, name: str) -> Array:
        rows = np.asarray(features.arrays[name], np.float32).reshape(len(features), -1)
        return np.sqrt(np.maximum(rows, 0)) if name in self.rooted_ else rows

    def embed(self, features: Features) -> Array:
        """Rows between which the kernel is exp(-d²)."""
        rows = self.scaled(features)
        return self.reduction(rows) if self.reduction else rows

    def scaled(self, features: Features) -> Array:
        parts = [
            (self.values(features, name) - self.centres_[name]) * scale
            for name, scale in self.scales_.items()
        ]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def kernel(self, rows: Array, products: Array) -> Array:
        """From the products of rows with the landmarks, in place."""
        return compiled.kernel(rows, products, self.landmark_squares_)

    def fit(self, data: TrainingSet, workers: Workers, seed: int) -> LeftOut:
        from aia.propagation.ridge_solvers import LandmarkSolver, solve_exactly

        rng, everyone = np.random.default_rng(seed), len(data) <= max(EXACT_UP_TO, self.landmarks)
        self.landmark_rows_ = (
            np.arange(len(data)) if everyone else _spread_over(data.groups, self.landmarks, rng)
        )
        landmarks = self.place_landmarks(data.features[self.landmark_rows_], seed)
        self.owners_ = np.array((data.labels[self.landmark_rows_] >= DEFAULT_CONFIDENCE).nonzero(), np.int32)
        among = self.landmark_kernel(landmarks, workers)

        def kernel_of(rows: slice | Array) -> Array:
            embedded = self.embed(data.features[rows])
            return self.kernel(embedded, embedded @ landmarks.T)

        def closeness_to_others(rows: Array) -> Array:
            others = data.groups[rows, None] != data.groups[self.landmark_rows_]
            return compiled.closeness(
                self.embed(data.features[rows]), kernel_of(rows) * others, *self.lengths()
            )

        rows = np.arange(len(data)) if everyone else data.some_groups(LEFT_OUT_MOST, rng)
        if everyone and data.known is None:
            weights, intercepts, scores = solve_exactly(among, self.penalty, data)
        else:
            solver = LandmarkSolver(among, kernel_of, self.penalty, data, workers)
            weights, intercepts, scores = solver.solve(self.landmark_rows_, rows)
        self.base_rates_ = intercepts.astype(np.float32)
        self.weight_scale_ = float(abs(weights).max()) / 1000 or 1.0
        # Rounding is harmless unless large weights cancel, as they do for features of few dimensions.
        narrow = np.sqrt(np.einsum("ij,ij->j", weights, weights).max()) < 100
        self.weights_ = aia_core.Gallery(
            weights.T / self.weight_scale_, "dot", dtype=np.float16 if narrow else np.float32
        )
        closeness = workers.map(closeness_to_others, [rows[part] for part in row_blocks(len(rows), 256)])
        return LeftOut(rows, scores, np.concatenate(list(closeness)))

    def place_landmarks(self, features: Features, seed: int) -> Array:
        self.rooted_ = [name for name in features.arrays if features.metrics.get(name) in ROOTED]
        self.centres_, self.scales_ = {}, {}
        for name in features.arrays:
            rows = self.values(features, name)
            mean_square = 2 * rows.var(0, dtype=float).sum() * len(features.arrays)
            self.centres_[name] = rows.mean(0, dtype=float).astype(np.float32)
            self.scales_[name] = float(np.sqrt(self.sharpness / mean_square)) if mean_square > 1e-30 else 0.0
        rows = self.scaled(features)
        # On fewer landmarks a PCA saves little, and would suit them better than unseen images.
        if self.reduction and 0 < self.axes < min(len(rows) / 4, rows.shape[1]):
            self.reduction.fit(rows, self.axes, seed, dtype=np.float16)
        else:
            self.reduction = None
        landmarks = self.embed(features).astype(np.float16).astype(np.float32)
        self.landmarks_ = aia_core.Gallery(landmarks, "dot", dtype=np.float16)
        self.landmark_squares_ = np.einsum("ij,ij->i", landmarks, landmarks)
        self.front_ = landmarks.shape[1] - (
            0 if features.traits is None or self.reduction else features.traits.shape[1]
        )
        self.front_square_ = float(np.square(landmarks[:, : self.front_]).sum(1).mean())
        return landmarks

    def landmark_kernel(self, landmarks: Array, workers: Workers) -> Array:
        kernel = np.empty((len(landmarks), len(landmarks)), np.float32)

        def fill(rows: slice) -> None:
            self.kernel(landmarks[rows], np.matmul(landmarks[rows], landmarks.T, out=kernel[rows]))

        list(workers.map(fill, row_blocks(len(landmarks), 512)))
        return kernel

    def lengths(self) -> tuple[Array, int, float]:
        return self.landmark_squares_, self.front_, self.front_square_

    def metrics(self) -> dict[str, str]:
        return dict.fromkeys(self.rooted_, "chi2")

    def similarities(self, rows: Array) -> Array:
        return self.kernel(rows, self.landmarks_.pairwise(rows))

    def scores_and_closeness(self, features: Features) -> tuple[Array, Array]:
        regression = self.landmarks_, self.weights_, self.weight_scale_, self.base_rates_
        return compiled.scores_and_closeness(self.embed(features), *regression, *self.lengths())

    def scores(self, features: Features) -> Array:
        return self.scores_and_closeness(features)[0]

    def influence(self, features: Features, word: int) -> Array:
        """A score is also a weighted sum of the training images' labels; these are the weights.

        They come from the same regression on the nearest landmarks alone, which carry nearly all of them.
        """
        similarities = self.similarities(self.embed(features))[0]
        owners = self.owners_[0, self.owners_[1] == word]
        owners = owners[np.argsort(-similarities[owners], kind="stable")[:64]]
        near = np.union1d(np.argsort(-similarities, kind="stable")[:256], owners)
        rows = self.landmarks_.take(near)
        kernel = np.exp(-(aia_core.pairwise(rows, rows, "l2").astype(float) ** 2))
        shares = np.linalg.solve(kernel + self.penalty * np.eye(len(near)), similarities[near])
        terms = np.zeros(self.landmark_rows_[-1] + 1)
        terms[self.landmark_rows_[owners]] = shares[np.searchsorted(near, owners)]
        return terms


def _spread_over(groups: Array, count: int, rng: np.random.Generator) -> Array:
    """Random rows, in order: one of every group before a second of any, since near-duplicates add nothing."""
    shuffled = rng.permutation(len(groups))
    by_group = shuffled[np.argsort(groups[shuffled], kind="stable")]
    turn = np.empty(len(groups), int)
    turn[by_group] = np.arange(len(groups)) - np.searchsorted(groups[by_group], groups[by_group])
    return np.sort(shuffled[np.argsort(turn[shuffled], kind="stable")[:count]])
