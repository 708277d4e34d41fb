"""Two ways to solve kernel ridge regression. Both also give scores as if each group had never been seen."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from aia._base.arrays import Array, row_blocks, rows_by_value
from aia._base.stages import TrainingSet
from aia._base.tagging import Known
from aia._base.workers import Workers

BLOCK = 2048
INTERCEPT_PENALTY = 1e-3  # just enough to define it for a word that few images decide


class Solution(NamedTuple):
    weights: Array  # (landmarks, words)
    intercepts: Array
    left_out: Array  # (rows, words)


def solve_exactly(kernel: Array, penalty: float, data: TrainingSet) -> Solution:
    """With A the inverse of K + λI and α = A y, leaving out group g gives y[g] - A[g, g]⁻¹ α[g].

    `kernel` is overwritten.
    """
    # The second term outweighs float32's rounding, so the matrix is surely positive definite.
    root = _inverse_root(kernel, penalty + 1e-6 * kernel.sum(1).max())
    targets = data.labels.toarray()
    base_rates = targets.mean(0)
    weights = root.T @ (root @ (targets - base_rates))
    scores = targets - weights / np.einsum("ij,ij->j", root, root)[:, None]
    for group in rows_by_value(data.groups):
        if len(group) > 1:
            columns = root[:, group].astype(float)
            scores[group] = targets[group] - np.linalg.solve(columns.T @ columns, weights[group])
    return Solution(weights, base_rates, scores)


class LandmarkSolver:
    """Nyström: one pass sums the normal equations, so time is linear in the images and memory is flat.

    The rest happens where those equations are the identity. There a word's own known and unknown labels are
    a few rows more or less, and so is leaving a group out.
    """

    def __init__(
        self,
        among: Array,
        kernel_of: Callable[[slice | Array], Array],
        penalty: float,
        data: TrainingSet,
        workers: Workers,
    ) -> None:
        """`among` is the kernel between the landmarks; `kernel_of` gives that of training rows to them."""
        self.kernel_of, self.data, self.workers, self.typical = kernel_of, data, workers, among.mean(0)
        self.known = data.known or Known(np.ones(len(data), bool), csr_array(data.labels.shape))
        size = len(among) + 1
        normal, moments = np.zeros((size, size)), np.zeros((data.labels.shape[1], size))
        for products, sums in workers.map(self.summarise, row_blocks(len(data), BLOCK), "Regressing"):
            normal += products
            moments += sums
        jitter = 1e-7 * np.trace(normal[:-1, :-1]) / size**0.5 + 1e-5 * penalty
        normal[:-1, :-1] += np.float32(penalty) * among
        normal[-1, -1] += INTERCEPT_PENALTY
        while True:
            try:
                self.root = _inverse_root(normal.copy(), jitter).astype(np.float32)
                break
            except np.linalg.LinAlgError:  # with few dimensions, rounding outweighs the least eigenvalues
                jitter *= 10
        self.moments = self.root @ moments.T

    def design(self, rows: slice | Array) -> Array:
        kernel = self.kernel_of(rows)
        design = np.ones((len(kernel), len(self.typical) + 1), np.float32)
        np.subtract(kernel, self.typical, out=design[:, :-1])  # float32 then keeps the small differences
        return design

    def summarise(self, rows: slice) -> tuple[Array, Array]:
        design = self.design(rows)
        moments = self.data.labels[rows].T @ design
        design[~self.known.usually[rows]] = 0
        return design.T @ design, moments

    def whitened(self, rows: Array) -> Array:
        return self.design(rows) @ self.root.T

    def solve(self, landmark_rows: Array, left_out_rows: Array) -> Solution:
        """A group is left out with its landmarks: their own bumps would flatter or spoil its scores.

        So the probes are the left-out rows, and then the weights of the landmarks among them.
        """
        columns = np.flatnonzero(np.isin(landmark_rows, left_out_rows))
        count, owners = len(left_out_rows), np.concatenate([left_out_rows, landmark_rows[columns]])
        probes = np.empty((len(owners), len(self.root)), np.float32)
        probes[count:] = self.root.T[columns]
        probes[count:] /= np.linalg.norm(probes[count:], axis=1, keepdims=True)
        blocks = row_blocks(count, BLOCK // 4)
        for part, rows in zip(
            blocks, self.workers.map(lambda part: self.whitened(owners[part]), blocks), strict=True
        ):
            probes[part] = rows
        by_size: dict[int, list[Array]] = {}
        for members in rows_by_value(self.data.groups[owners]):
            by_size.setdefault(len(members), []).append(members)
        stacks = [
            np.array(groups)[part]
            for size, groups in by_size.items()
            for part in row_blocks(len(groups), BLOCK // size + 1)
        ]
        grams = [_grams(probes, probes, stack) for stack in stacks]
        targets = np.zeros((len(owners), self.moments.shape[1]), np.float32)
        targets[:count] = self.data.labels[left_out_rows].toarray()
        solved, scores = self.moments.copy(), np.empty_like(targets)

        def solve_words(task: tuple[Array, Array]) -> None:
            words, exceptions = task
            own_grams = grams
            if len(exceptions):
                solved[:, words], left, right = self.with_exceptions(exceptions, solved[:, words], probes)
                own_grams = [
                    gram - _grams(left, right, stack) for gram, stack in zip(grams, stacks, strict=True)
                ]
            known = self.known.usually[left_out_rows] != np.isin(left_out_rows, exceptions)
            # The inverse of the weight that each probe gains: a known row loses its own, an unknown one has
            # none to lose, and an infinite weight holds a landmark at zero.
            inverse_weights = np.concatenate([np.where(known, -1 - 1e-6, 1e12), np.full(len(columns), 1e-9)])
            fitted = probes @ solved[:, words].astype(np.float32)
            errors = targets[:, words] - fitted
            for gram, stack in zip(own_grams, stacks, strict=True):
                system = gram + inverse_weights[stack][:, None] * np.eye(stack.shape[1])
                fitted[stack] += gram @ np.linalg.solve(system, errors[stack])
            scores[:, words] = fitted

        list(self.workers.map(solve_words, list(self.words_by_exceptions()), "Leaving out"))
        weights = self.root.T @ solved
        return Solution(weights[:-1], weights[-1] - self.typical @ weights[:-1], scores[:count])

    def words_by_exceptions(self) -> Iterator[tuple[Array, Array]]:
        """Words that are known of the same images are solved together."""
        by_word = self.known.exceptions.T.tocsr()
        alike: dict[bytes, list[int]] = {}
        for word, rows in enumerate(np.split(by_word.indices, by_word.indptr[1:-1])):
            alike.setdefault(rows.tobytes(), []).append(word)
        return (
            (np.array(words), np.frombuffer(rows, by_word.indices.dtype)) for rows, words in alike.items()
        )

    def with_exceptions(self, rows: Array, moments: Array, probes: Array) -> tuple[Array, Array, Array]:
        """The solution with those rows taken out or put in, and factors of what the probes' products lose."""
        signs = np.where(self.known.usually[rows], -1, 1).astype(np.float32)
        if len(rows) <= len(self.root):  # by Woodbury's identity
            whitened = self.whitened(rows)
            inverse = np.linalg.inv((whitened @ whitened.T).astype(float) + np.diag(signs * (1 + 1e-6)))
            left = (probes @ whitened.T).astype(float)
            return moments - whitened.T @ (inverse @ (whitened @ moments)), left, left @ inverse
        normal = (1 + 1e-6) * np.eye(len(self.root))
        for part in row_blocks(len(rows), BLOCK):
            whitened = self.whitened(rows[part])
            normal += (whitened.T * signs[part]) @ whitened
        inverse = np.linalg.inv(normal)
        return inverse @ moments, probes, probes - probes @ inverse.astype(np.float32)


def _grams(left: Array, right: Array, stack: Array) -> Array:
    """For each row of `stack`, the products among the rows that it names."""
    return left[stack].astype(float) @ right[stack].astype(float).transpose(0, 2, 1)


def _inverse_root(matrix: Array, added_to_diagonal: float) -> Array:
    """R such that RᵀR is the inverse of the symmetric `matrix`, which is overwritten."""
    from scipy.linalg import cholesky, get_lapack_funcs

    matrix.flat[:: len(matrix) + 1] += added_to_diagonal
    lower = cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    return get_lapack_funcs("trtri", [lower])(lower, lower=True, overwrite_c=True)[0]
