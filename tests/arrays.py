"""Inputs shared by the kernel tests."""

import numpy as np
from hypothesis import strategies as st

WIDTHS = (0, 4, 8, 16, 24, 32, 48, 64, 128, 256, 1024, 2048)
generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def sizes(most, least=0):
    """Draw sizes that crowd around the widths of vectors, tiles and panels."""
    near = [width + shift for width in WIDTHS for shift in (-1, 0, 1)]
    return st.sampled_from([n for n in near if least <= n <= most]) | st.integers(least, most)


def histograms(rng, rows, bins, zeros=0.5):
    """Draw float32 rows that sum to 1, and in which about the share `zeros` of the bins is zero."""
    values = rng.random((rows, bins)) ** 3
    values *= rng.random((rows, bins)) >= zeros
    values[:, :1] += 1e-3
    totals = np.maximum(values.sum(1, keepdims=True), 1e-30)
    return (values / totals).astype(np.float32)


def _read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def _unaligned(array):
    memory = np.empty(array.nbytes + 1, np.uint8)
    moved = memory[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


LAYOUTS = {
    "plain": np.ascontiguousarray,
    "fortran": np.asfortranarray,
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "strided": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "cropped": lambda a: np.concatenate([a, a], axis=1)[:, : a.shape[1]],
    "swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "read-only": _read_only,
    "unaligned": _unaligned,
}
layouts = st.sampled_from(list(LAYOUTS)).map(LAYOUTS.get)
