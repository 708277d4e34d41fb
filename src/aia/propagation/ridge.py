"""Kernel ridge regression onto the word matrix, with exact leave-out scores."""

import numpy as np

import aia_core
from aia._base.arrays import Array, row_blocks, rows_by_value
from aia._base.options import check_range
from aia._base.stages import LEFT_OUT_MOST, Features, LeftOut, Method, TrainingSet
from aia._base.workers import Workers

EXACT_UP_TO = 5000  # images; beyond, the regression is on landmarks
BLOCK = 4096


class Ridge(Method):
    """The kernel is exp(-sharpness · d² / mean d²), with d the Euclidean distance.

    Features with the metric χ² or KL enter by their square roots, and several features weigh the same.
    """

    calibrate_per_word = True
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
    saved = {
        "penalty": "penalty",
        "centres": "centres_",
        "scales": "scales_",
        "rooted": "rooted_",
        "landmarks": "landmarks_",
        "landmark_squares": "landmark_squares_",
        "landmark_rows": "landmark_rows_",
        "weights": "weights_",
        "weight_scale": "weight_scale_",
        "base_rates": "base_rates_",
        "owners": "owners_",
    }

    def __init__(self, *, penalty: float = 0.03, sharpness: float = 1.5, landmarks: int = 4096) -> None:
        check_range("penalty", penalty, 1e-4, 1e6)
        check_range("sharpness", sharpness, 1e-3, 1e3)
        check_range("landmarks", landmarks, 1, 16384)
        self.penalty, self.sharpness, self.landmarks = penalty, sharpness, landmarks

    def values(self, features: Features, name: str) -> Array:
        rows = np.asarray(features.arrays[name], np.float32).reshape(len(features), -1)
        return np.sqrt(np.maximum(rows, 0)) if name in self.rooted_ else rows

    def embed(self, features: Features) -> Array:
        """Rows between which the kernel is exp(-d²)."""
        parts = [
            (self.values(features, name) - self.centres_[name]) * scale
            for name, scale in self.scales_.items()
        ]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def kernel(self, rows: Array, products: Array) -> Array:
        """From the products of rows with the landmarks, in place."""
        products += products
        products -= self.landmark_squares_
        products -= np.einsum("ij,ij->i", rows, rows)[:, None]
        return np.exp(np.clip(products, -30, 0, out=products), out=products)

    def fit(self, data: TrainingSet, workers: Workers, seed: int) -> LeftOut:
        exact = len(data) <= max(EXACT_UP_TO, self.landmarks)
        rng = np.random.default_rng(seed)
        self.landmark_rows_ = np.sort(rng.permutation(len(data))[: None if exact else self.landmarks])
        landmarks = self.place_landmarks(data.features[self.landmark_rows_])
        self.owners_ = np.array(data.labels[self.landmark_rows_].nonzero(), np.int32)
        self.base_rates_ = (data.labels.sum(0) / len(data)).astype(np.float32)
        solve = self.solve_exactly if exact else self.solve_on_landmarks
        weights, left_out = solve(data, landmarks, workers, rng)
        self.weight_scale_ = float(abs(weights).max()) / 1000 or 1.0
        # Rounding is harmless unless large weights cancel, as they do for features of few dimensions.
        narrow = np.sqrt(np.einsum("ij,ij->j", weights, weights).max()) < 100
        self.weights_ = aia_core.Gallery(
            weights.T / self.weight_scale_, "dot", dtype=np.float16 if narrow else np.float32
        )
        return left_out

    def place_landmarks(self, features: Features) -> Array:
        self.rooted_ = [name for name in features.arrays if features.metrics.get(name) in ("chi2", "kl")]
        self.centres_, self.scales_ = {}, {}
        for name in features.arrays:
            rows = self.values(features, name)
            mean_square = 2 * rows.var(0, dtype=float).sum() * len(features.arrays)
            self.centres_[name] = rows.mean(0, dtype=float).astype(np.float32)
            self.scales_[name] = float(np.sqrt(self.sharpness / mean_square)) if mean_square > 1e-30 else 0.0
        landmarks = self.embed(features).astype(np.float16).astype(np.float32)
        self.landmarks_ = aia_core.Gallery(landmarks, "dot", dtype=np.float16)
        self.landmark_squares_ = np.einsum("ij,ij->i", landmarks, landmarks)
        return landmarks

    def landmark_kernel(self, landmarks: Array, workers: Workers) -> Array:
        kernel = np.empty((len(landmarks), len(landmarks)), np.float32)

        def fill(rows: slice) -> None:
            self.kernel(landmarks[rows], np.matmul(landmarks[rows], landmarks.T, out=kernel[rows]))

        list(workers.map(fill, row_blocks(len(landmarks), 512)))
        return kernel

    def solve_exactly(
        self, data: TrainingSet, landmarks: Array, workers: Workers, rng: np.random.Generator
    ) -> tuple[Array, LeftOut]:
        """With A the inverse of K + λI and α = A y, leaving out group g gives y[g] - A[g, g]⁻¹ α[g]."""
        kernel = self.landmark_kernel(landmarks, workers)
        # The second term outweighs float32's rounding, so the matrix is surely positive definite.
        root = _inverse_root(kernel, self.penalty + 1e-6 * kernel.sum(1).max())
        targets = data.labels.toarray()
        weights = root.T @ (root @ (targets - self.base_rates_))
        scores = targets - weights / np.einsum("ij,ij->j", root, root)[:, None]
        for group in rows_by_value(data.groups):
            if len(group) > 1:
                columns = root[:, group].astype(float)
                scores[group] = targets[group] - np.linalg.solve(columns.T @ columns, weights[group])
        return weights, LeftOut(np.arange(len(data)), scores)

    def solve_on_landmarks(
        self, data: TrainingSet, landmarks: Array, workers: Workers, rng: np.random.Generator
    ) -> tuple[Array, LeftOut]:
        """Nyström: one pass sums the normal equations, so time is linear in the images and memory is flat."""
        among = self.landmark_kernel(landmarks, workers)
        typical = among.mean(0)

        def kernel_of(rows: slice | Array) -> Array:
            embedded = self.embed(data.features[rows])
            return self.kernel(embedded, embedded @ landmarks.T)

        def summarise(rows: slice) -> tuple[Array, Array, Array]:
            kernel = kernel_of(rows)
            kernel -= typical  # float32 then keeps the small differences that matter
            return kernel.T @ kernel, data.labels[rows].T @ kernel, kernel.sum(0)

        size, words = len(landmarks), len(self.base_rates_)
        normal, moments, total = self.penalty * among.astype(float), np.zeros((words, size)), np.zeros(size)
        for parts in workers.map(summarise, row_blocks(len(data), BLOCK), "Regressing"):
            for whole, part in zip((normal, moments, total), parts, strict=True):
                whole += part
        jitter = 1e-7 * np.trace(normal) / size * size**0.5 + 1e-5 * self.penalty
        normal -= np.outer(total, total / len(data))
        while True:
            try:
                root = _inverse_root(normal.copy(), jitter)
                break
            except np.linalg.LinAlgError:  # with few dimensions, rounding outweighs the least eigenvalues
                jitter *= 10
        weights = root.T @ (root @ (moments - np.outer(self.base_rates_, total)).T)
        mean_kernel = typical + total / len(data)
        self.base_rates_ = (self.base_rates_ - mean_kernel @ weights).astype(np.float32)

        rows = data.some_groups(LEFT_OUT_MOST, rng)
        kernel, targets = kernel_of(rows), data.labels[rows].toarray()
        errors = targets - (kernel @ weights + self.base_rates_)
        whitened = (kernel - mean_kernel) @ root.T
        for group in rows_by_value(data.groups[rows]):
            leverage = whitened[group] @ whitened[group].T + 1 / len(data)
            errors[group] = np.linalg.solve((1 + 1e-6) * np.eye(len(group)) - leverage, errors[group])
        return weights, LeftOut(rows, (targets - errors).astype(np.float32))

    def similarities(self, features: Features) -> Array:
        rows = self.embed(features)
        return self.kernel(rows, self.landmarks_.pairwise(rows))

    def scores(self, features: Features) -> Array:
        return self.weights_.pairwise(self.similarities(features)) * self.weight_scale_ + self.base_rates_

    def influence(self, features: Features, word: int) -> Array:
        """A score is also a weighted sum of the training images' labels; these are the weights.

        They come from the same regression on the nearest landmarks alone, which carry nearly all of them.
        """
        similarities = self.similarities(features)[0]
        owners = self.owners_[0, self.owners_[1] == word]
        owners = owners[np.argsort(-similarities[owners], kind="stable")[:64]]
        near = np.union1d(np.argsort(-similarities, kind="stable")[:256], owners)
        rows = self.landmarks_.take(near)
        kernel = np.exp(-(aia_core.pairwise(rows, rows, "l2").astype(float) ** 2))
        shares = np.linalg.solve(kernel + self.penalty * np.eye(len(near)), similarities[near])
        terms = np.zeros(self.landmark_rows_[-1] + 1)
        terms[self.landmark_rows_[owners]] = shares[np.searchsorted(near, owners)]
        return terms


def _inverse_root(matrix: Array, added_to_diagonal: float) -> Array:
    """R such that RᵀR is the inverse of the symmetric `matrix`, which is overwritten."""
    from scipy.linalg import cholesky, get_lapack_funcs

    matrix.flat[:: len(matrix) + 1] += added_to_diagonal
    lower = cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    return get_lapack_funcs("trtri", [lower])(lower, lower=True, overwrite_c=True)[0]
