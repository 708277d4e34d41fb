"""Many queries' nearest rows by cosine or L2, where byte products rule most rows out."""

import numpy as np
import pytest
from arrays import generators
from hypothesis import given, settings
from hypothesis import strategies as st

from aia_core import Gallery, cpu_level, nearest, pairwise

pytestmark = pytest.mark.skipif(cpu_level() not in ("avx2", "avx512"), reason="this level screens nothing")


def embeddings(rng, kind, rows, bins):
    """Make rows that are easy to screen by their bytes, or hard in some way."""
    values = rng.standard_normal((rows, bins), np.float32)
    if kind == "clusters":
        return 3 + values[rng.integers(0, 50, rows)] + values * np.float32(0.1)
    if kind == "copies":
        return values[rng.integers(0, np.where(np.arange(rows) % 2, 60, rows))]
    if kind == "lengths":
        return values * 10 ** rng.uniform(-3, 3, (rows, 1)).astype(np.float32)
    if kind == "spikes":
        return values**5 / 100
    if kind == "whole numbers":
        return np.rint(values / 2)
    if kind == "zeros":
        values[[3, -3]] = 0
    return values


@pytest.mark.parametrize("metric", ["cosine", "l2"])
@pytest.mark.parametrize(
    "kind", ["plain", "clusters", "copies", "lengths", "spikes", "whole numbers", "zeros"]
)
@settings(max_examples=2)
@given(generators, st.integers(64, 90), st.integers(64, 99), st.sampled_from([3, 1]))
def test_screening_changes_no_result(metric, kind, rng, n, bins, k):
    rows = embeddings(rng, kind, 5250, bins)
    x = rows[:n]
    y = rows[n // 2 :]
    gallery = Gallery(y, metric, dtype=np.float16)
    for (index, found), everything in [
        (nearest(x, y, k, metric), pairwise(x, y, metric)),
        (gallery.nearest(x, k), gallery.pairwise(x)),
    ]:
        np.testing.assert_array_equal(index, np.argsort(everything, kind="stable")[:, :k])
        np.testing.assert_array_equal(found, np.take_along_axis(everything, index, 1))


@pytest.mark.parametrize("metric", ["cosine", "l2"])
def test_screening_in_batches_and_chunks(metric):
    y = embeddings(np.random.default_rng(0), "clusters", 40_000, 64)
    index, found = nearest(y[-600:], y.astype(">f4"), 2, metric)
    np.testing.assert_array_equal(index[:, 0], np.arange(39_400, 40_000))
    np.testing.assert_array_equal(found[::20], np.sort(pairwise(y[-600::20], y, metric))[:, :2])
    y[-1000, 5] = np.nan
    with pytest.raises(ValueError, match=r"^y"):
        nearest(y[:64], y, 2, metric)
