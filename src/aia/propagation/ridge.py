"""Kernel ridge regression onto the word matrix, with exact leave-out scores."""

from functools import cached_property

import numpy as np

import aia_core
from aia._base.arrays import Array, row_blocks
from aia._base.keywords import DEFAULT_CONFIDENCE
from aia._base.options import check_range
from aia._base.stages import LEFT_OUT_MOST, ROOTED, Estimate, Features, LeftOut, Method, TrainingSet
from aia._base.workers import Workers
from aia._numerics.projection import Projection
from aia_core._pipeline import ridge as kernels

EXACT_UP_TO = 5000  # images; beyond, the regression is on landmarks
LARGEST_NARROW_WEIGHTS = 100  # their length for one word, up to which they are kept as float16
EXPLAINING_LANDMARKS = 256
EXPLAINING_OWNERS = 64


class Ridge(Method):
    """The kernel is exp(-sharpness · d² / mean d²), with d the Euclidean distance.

    Features with a metric of histograms enter by their square roots, and several features weigh the same.
    """

    calibrate_per_word = True
    ceiling_per_word = True
    takes_gains = True
    takes_text = True
    takes_unknown = True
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
    trait_columns_: list[int]  # where a picture's traits start and stop in a row; their length says nothing
    usual_square_: float  # of the length of a row without them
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
        "trait_columns": "trait_columns_",
        "usual_square": "usual_square_",
    }

    def __init__(
        self, *, penalty: float = 0.06, sharpness: float = 1.9, landmarks: int = EXACT_UP_TO, axes: int = 0
    ) -> None:
        check_range("penalty", penalty, 1e-4, 1e6)
        check_range("sharpness", sharpness, 1e-3, 1e3)
        check_range("landmarks", landmarks, 1, 16384)
        check_range("axes", axes, 0, 4096)
        self.penalty = penalty
        self.sharpness = sharpness
        self.landmarks = landmarks
        self.axes = axes
        self.reduction: Projection | None = Projection()

    def values(self, features: Features, name: str) -> Array:
        rows = np.asarray(features.arrays[name], np.float32).reshape(len(features), -1)
        return np.sqrt(np.maximum(rows, 0)) if name in self.rooted_ else rows

    def scaled(self, features: Features) -> Array:
        parts = [
            (self.values(features, name) - self.centres_[name]) * scale
            for name, scale in self.scales_.items()
        ]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def embed(self, features: Features) -> Array:
        """Return rows between which the kernel is exp(-d²)."""
        rows = self.scaled(features)
        return self.reduction(rows) if self.reduction else rows

    @cached_property
    def compiled(self) -> kernels.Landmarks:
        start, stop = self.trait_columns_
        return kernels.Landmarks(
            positions=self.landmarks_,
            squares=self.landmark_squares_,
            trait_start=start,
            trait_stop=stop,
            usual_square=self.usual_square_,
        )

    def fit(self, data: TrainingSet, workers: Workers, seed: int) -> LeftOut:
        from aia.propagation.ridge_solvers import LandmarkSolver, solve_exactly

        rng = np.random.default_rng(seed)
        all_are_landmarks = len(data) <= max(EXACT_UP_TO, self.landmarks)
        if all_are_landmarks:
            self.landmark_rows_ = np.arange(len(data))
            left_out_rows = self.landmark_rows_
        else:
            self.landmark_rows_ = _spread_over(data.groups, self.landmarks, rng)
            left_out_rows = data.some_groups(LEFT_OUT_MOST, rng)
        landmarks = self.place_landmarks(data.features[self.landmark_rows_], seed)
        owned = data.labels[self.landmark_rows_] >= DEFAULT_CONFIDENCE
        self.owners_ = np.array(owned.nonzero(), np.int32)
        among = self.landmark_kernel(landmarks, workers)

        def kernel_of(rows: slice | Array) -> Array:
            embedded = self.embed(data.features[rows])
            return self.compiled.kernel(embedded, products=embedded @ landmarks.T)

        def closeness_to_others(rows: Array) -> Array:
            others = data.groups[rows, None] != data.groups[self.landmark_rows_]
            similarities = kernel_of(rows) * others
            return self.compiled.closeness(self.embed(data.features[rows]), similarities=similarities)

        if all_are_landmarks and data.known is None:
            solution = solve_exactly(among, self.penalty, data)
        else:
            solver = LandmarkSolver(among, kernel_of, self.penalty, data, workers)
            solution = solver.solve(self.landmark_rows_, left_out_rows)
        self.keep_weights(solution.weights)
        self.base_rates_ = solution.intercepts.astype(np.float32)
        parts = [left_out_rows[part] for part in row_blocks(len(left_out_rows), 256)]
        closeness = np.concatenate(list(workers.map(closeness_to_others, parts)))
        return LeftOut(left_out_rows, solution.left_out, closeness)

    def keep_weights(self, weights: Array) -> None:
        """Rounding is harmless unless large weights cancel, as they do for features of few dimensions."""
        longest = np.sqrt(np.einsum("ij,ij->j", weights, weights).max())
        dtype = np.float16 if longest < LARGEST_NARROW_WEIGHTS else np.float32
        self.weight_scale_ = float(abs(weights).max()) / 1000 or 1.0
        self.weights_ = aia_core.Gallery(weights.T / self.weight_scale_, "dot", dtype=dtype)

    def fit_scales(self, features: Features) -> None:
        self.rooted_ = [name for name in features.arrays if features.metrics.get(name) in ROOTED]
        self.centres_ = {}
        self.scales_ = {}
        for name in features.arrays:
            rows = self.values(features, name)
            mean_square = 2 * rows.var(0, dtype=float).sum() * len(features.arrays)
            self.centres_[name] = rows.mean(0, dtype=float).astype(np.float32)
            self.scales_[name] = float(np.sqrt(self.sharpness / mean_square)) if mean_square > 1e-30 else 0.0

    def place_landmarks(self, features: Features, seed: int) -> Array:
        """Make these rows the landmarks, and return them as they are kept."""
        self.fit_scales(features)
        rows = self.scaled(features)
        # On fewer landmarks a PCA saves little, and would suit them better than unseen images.
        if self.reduction and 0 < self.axes < min(len(rows) / 4, rows.shape[1]):
            self.reduction.fit(rows, self.axes, seed, dtype=np.float16)
            traits = slice(self.axes, self.axes)
        else:
            self.reduction = None
            traits = self.traits_in_row(features)
        landmarks = self.embed(features).astype(np.float16).astype(np.float32)
        self.landmarks_ = aia_core.Gallery(landmarks, "dot", dtype=np.float16)
        self.landmark_squares_ = np.einsum("ij,ij->i", landmarks, landmarks)
        self.trait_columns_ = [traits.start, traits.stop]
        self.usual_square_ = float(np.square(np.delete(landmarks, traits, axis=1)).sum(1).mean())
        return landmarks

    def traits_in_row(self, features: Features) -> slice:
        """Return the columns of a picture's traits in the result of `scaled`, which may be none."""
        start = 0
        for name, centre in self.centres_.items():
            if columns := features.trait_columns.get(name):
                return slice(start + columns.start, start + columns.stop)
            start += len(centre)
        return slice(start, start)

    def landmark_kernel(self, landmarks: Array, workers: Workers) -> Array:
        kernel = np.empty((len(landmarks), len(landmarks)), np.float32)

        def fill(rows: slice) -> None:
            np.matmul(landmarks[rows], landmarks.T, out=kernel[rows])
            self.compiled.kernel(landmarks[rows], products=kernel[rows])

        list(workers.map(fill, row_blocks(len(landmarks), 512)))
        return kernel

    def metrics(self) -> dict[str, str]:
        return dict.fromkeys(self.rooted_, "chi2")

    def estimate(self, features: Features) -> Estimate:
        scores, closeness = self.compiled.regress(
            self.embed(features),
            weights=self.weights_,
            weight_scale=self.weight_scale_,
            base_rates=self.base_rates_,
        )
        return Estimate(scores, closeness)

    def scores(self, features: Features) -> Array:
        return self.estimate(features).scores

    def influence(self, features: Features, word: int) -> Array:
        """A score is also a weighted sum of the training images' labels, and these are the weights.

        They come from the same regression on the nearest landmarks alone, which carry nearly all of them.
        """
        row = self.embed(features)
        (similarities,) = self.compiled.kernel(row, products=self.landmarks_.pairwise(row))
        landmarks, words = self.owners_
        owners = landmarks[words == word]
        owners = owners[np.argsort(-similarities[owners], kind="stable")[:EXPLAINING_OWNERS]]
        near = np.union1d(np.argsort(-similarities, kind="stable")[:EXPLAINING_LANDMARKS], owners)
        positions = self.landmarks_.take(near)
        kernel = np.exp(-(aia_core.pairwise(positions, positions, "l2").astype(float) ** 2))
        shares = np.linalg.solve(kernel + self.penalty * np.eye(len(near)), similarities[near])
        terms = np.zeros(self.landmark_rows_[-1] + 1)
        terms[self.landmark_rows_[owners]] = shares[np.searchsorted(near, owners)]
        return terms


def _spread_over(groups: Array, count: int, rng: np.random.Generator) -> Array:
    """Draw rows: one of every group before a second of any, since near-duplicates add nothing."""
    shuffled = rng.permutation(len(groups))
    by_group = shuffled[np.argsort(groups[shuffled], kind="stable")]
    turn = np.empty(len(groups), int)
    turn[by_group] = np.arange(len(groups)) - np.searchsorted(groups[by_group], groups[by_group])
    return np.sort(shuffled[np.argsort(turn[shuffled], kind="stable")[:count]])
