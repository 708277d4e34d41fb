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


class Probes(NamedTuple):
    """What a group is left out by: its rows' designs, and then the weights of its landmarks, all whitened."""

    vectors: Array
    rows: Array  # the left-out rows, whose probes come first
    stacks: list[Array]  # each is (groups, members), of the probes of groups of one size
    grams: list[Array]  # for each stack, the products within each group


class Correction(NamedTuple):
    """What some rows more or less do to a solution."""

    solved: Array
    left: Array  # like the next, a factor of what the probes' products lose
    right: Array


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
        self.kernel_of = kernel_of
        self.data = data
        self.workers = workers
        self.typical = among.mean(0)
        self.known = data.known or Known(np.ones(len(data), bool), csr_array(data.labels.shape))
        size = len(among) + 1
        normal = np.zeros((size, size))
        moments = np.zeros((data.labels.shape[1], size))
        for products, sums in workers.map(self.summarise, row_blocks(len(data), BLOCK), "Regressing"):
            normal += products
            moments += sums
        jitter = 1e-7 * np.trace(normal[:-1, :-1]) / size**0.5 + 1e-5 * penalty
        normal[:-1, :-1] += np.float32(penalty) * among
        normal[-1, -1] += INTERCEPT_PENALTY
        self.root = _steadied_inverse_root(normal, jitter).astype(np.float32)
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

    def probes(self, landmark_rows: Array, left_out_rows: Array) -> Probes:
        """A group is left out with its landmarks: their own bumps would flatter or spoil its scores."""
        count = len(left_out_rows)
        landmarks = np.flatnonzero(np.isin(landmark_rows, left_out_rows))
        owners = np.concatenate([left_out_rows, landmark_rows[landmarks]])
        vectors = np.empty((len(owners), len(self.root)), np.float32)

        def fill(part: slice) -> None:
            vectors[part] = self.whitened(left_out_rows[part])

        list(self.workers.map(fill, row_blocks(count, BLOCK // 4)))
        vectors[count:] = self.root.T[landmarks]
        vectors[count:] /= np.linalg.norm(vectors[count:], axis=1, keepdims=True)
        stacks = _stacks_of_equal_size(self.data.groups[owners])
        grams = [_grams(vectors, vectors, stack) for stack in stacks]
        return Probes(vectors, left_out_rows, stacks, grams)

    def solve(self, landmark_rows: Array, left_out_rows: Array) -> Solution:
        probes = self.probes(landmark_rows, left_out_rows)
        targets = np.zeros((len(probes.vectors), self.moments.shape[1]), np.float32)
        targets[: len(left_out_rows)] = self.data.labels[left_out_rows].toarray()
        solved = self.moments.copy()
        scores = np.empty_like(targets)

        def solve_words(task: tuple[Array, Array]) -> None:
            words, exceptions = task
            grams = probes.grams
            if len(exceptions):
                correction = self.with_exceptions(exceptions, solved[:, words], probes.vectors)
                solved[:, words] = correction.solved
                lost = [_grams(correction.left, correction.right, stack) for stack in probes.stacks]
                grams = [gram - loss for gram, loss in zip(grams, lost, strict=True)]
            known = self.known.usually[left_out_rows] != np.isin(left_out_rows, exceptions)
            scores[:, words] = _left_out(
                probes._replace(grams=grams), solved[:, words], targets[:, words], known
            )

        list(self.workers.map(solve_words, list(self.words_by_exceptions()), "Leaving out"))
        coefficients = self.root.T @ solved
        weights = coefficients[:-1]
        intercepts = coefficients[-1] - self.typical @ weights
        return Solution(weights, intercepts, scores[: len(left_out_rows)])

    def words_by_exceptions(self) -> Iterator[tuple[Array, Array]]:
        """Yield words that are known of the same images, which are solved together, with their exceptions."""
        by_word = self.known.exceptions.T.tocsr()
        alike: dict[bytes, list[int]] = {}
        for word, rows in enumerate(np.split(by_word.indices, by_word.indptr[1:-1])):
            alike.setdefault(rows.tobytes(), []).append(word)
        for exceptions, words in alike.items():
            yield np.array(words), np.frombuffer(exceptions, by_word.indices.dtype)

    def with_exceptions(self, rows: Array, moments: Array, probes: Array) -> Correction:
        """Take those of the rows out that are usually known, and put the others in."""
        signs = np.where(self.known.usually[rows], -1, 1).astype(np.float32)
        if len(rows) <= len(self.root):  # by Woodbury's identity
            whitened = self.whitened(rows)
            inverse = np.linalg.inv((whitened @ whitened.T).astype(float) + np.diag(signs * (1 + 1e-6)))
            solved = moments - whitened.T @ (inverse @ (whitened @ moments))
            left = (probes @ whitened.T).astype(float)
            return Correction(solved, left, left @ inverse)
        normal = (1 + 1e-6) * np.eye(len(self.root))
        for part in row_blocks(len(rows), BLOCK):
            whitened = self.whitened(rows[part])
            normal += (whitened.T * signs[part]) @ whitened
        inverse = np.linalg.inv(normal)
        return Correction(inverse @ moments, probes, probes - probes @ inverse.astype(np.float32))


def _left_out(probes: Probes, solved: Array, targets: Array, known: Array) -> Array:
    """Return what each probe would score without its group. `known` marks the rows that took part."""
    # The inverse of the weight that each probe gains: a known row loses its own, an unknown one has none to
    # lose, and an infinite weight holds a landmark at zero.
    inverse_weights = np.full(len(probes.vectors), 1e-9)
    inverse_weights[: len(probes.rows)] = np.where(known, -1 - 1e-6, 1e12)
    fitted = probes.vectors @ solved.astype(np.float32)
    errors = targets - fitted
    for gram, stack in zip(probes.grams, probes.stacks, strict=True):
        system = gram + inverse_weights[stack][:, None] * np.eye(stack.shape[1])
        fitted[stack] += gram @ np.linalg.solve(system, errors[stack])
    return fitted


def _stacks_of_equal_size(groups: Array) -> list[Array]:
    """Stack the places of groups that have one size, so that they are solved in one call."""
    by_size: dict[int, list[Array]] = {}
    for members in rows_by_value(groups):
        by_size.setdefault(len(members), []).append(members)
    stacks = []
    for size, alike in by_size.items():
        stacks += [np.array(alike[part]) for part in row_blocks(len(alike), BLOCK // size + 1)]
    return stacks


def _grams(left: Array, right: Array, stack: Array) -> Array:
    """Return, for each row of `stack`, the products among the rows that it names."""
    return left[stack].astype(float) @ right[stack].astype(float).transpose(0, 2, 1)


def _steadied_inverse_root(matrix: Array, jitter: float) -> Array:
    """With few dimensions, rounding outweighs the least eigenvalues, so the jitter may have to grow."""
    while True:
        try:
            return _inverse_root(matrix.copy(), jitter)
        except np.linalg.LinAlgError:
            jitter *= 10


def _inverse_root(matrix: Array, added_to_diagonal: float) -> Array:
    """Return R such that RᵀR is the inverse of the symmetric `matrix`, which is overwritten."""
    from scipy.linalg import cholesky, get_lapack_funcs

    matrix.flat[:: len(matrix) + 1] += added_to_diagonal
    lower = cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    invert_triangle = get_lapack_funcs("trtri", [lower])
    inverse, _ = invert_triangle(lower, lower=True, overwrite_c=True)
    return inverse
