import pickle

import numpy as np
import pytest
import reference
from arrays import generators, layouts, sizes
from hypothesis import given
from hypothesis import strategies as st

from aia_core import Quantizer, centroid_sums, dense_sift, quantize


def share_nearest(descriptors, centroids, words):
    distances = reference.distances(descriptors, centroids, "l2")
    chosen = distances[np.arange(len(words)), words]
    return np.mean(chosen <= distances.min(1) * (1 + 1e-5))


KINDS = {
    "uniform": lambda rng, shape: rng.uniform(0, 255, shape),
    "extreme": lambda rng, shape: 255.0 * (rng.random(shape) < 0.5),
    "faint": lambda rng, shape: rng.uniform(0, 4, shape),
    "offset": lambda rng, shape: rng.uniform(240, 255, shape),
    "sparse": lambda rng, shape: rng.uniform(0, 255, shape) * (rng.random(shape) < 0.1),
}


@pytest.mark.parametrize("kind", KINDS)
@given(generators, sizes(130, 1), sizes(390, 1), layouts)
def test_bytes_find_the_nearest_centroid(kind, rng, size, length, layout):
    descriptors = KINDS[kind](rng, (203, length)).astype(np.uint8)
    centroids = KINDS[kind](rng, (size, length)).astype(np.float32)
    assert share_nearest(descriptors, centroids, quantize(layout(descriptors), layout(centroids))) >= 0.99


def test_flat_descriptors_find_the_nearest_centroid_on_average():
    """They all lie on one line, so one centroid's rounding misleads many of them or none."""
    rng = np.random.default_rng(0)
    shares = []
    for size, length in rng.integers(1, (130, 390), (60, 2)):
        descriptors = rng.integers(0, 255, (203, 1), np.uint8).repeat(length, 1)
        centroids = rng.uniform(0, 255, (size, 1)).astype(np.float32).repeat(length, 1)
        shares.append(share_nearest(descriptors, centroids, quantize(descriptors, centroids)))
    assert np.mean(shares) >= 0.995


def test_sift_descriptors_find_the_nearest_centroid():
    plane = np.random.default_rng(0).random((150, 150)).cumsum(0)
    _, descriptors = dense_sift(plane, 4)
    centroids = descriptors[:900].reshape(300, 3, 128).mean(1)
    assert share_nearest(descriptors, centroids, quantize(descriptors, centroids)) >= 0.998


@given(generators, sizes(70, 1), sizes(130, 1), sizes(70, 1), st.sampled_from(["f4", "f8", "u2"]))
def test_other_types_are_exact(rng, n, size, length, dtype):
    descriptors = (rng.random((n, length)) * 900).astype(dtype)
    centroids = rng.random((size, length)) * 900
    assert share_nearest(descriptors, centroids, quantize(descriptors, centroids)) == 1


@pytest.mark.parametrize(("length", "far"), [(5000, 255), (8, 1e9)])
def test_what_the_byte_kernel_cannot_hold_is_exact(length, far):
    centroids = np.repeat([[far], [0], [90]], length, 1)
    assert quantize(np.repeat([[80], [3]], length, 1).astype(np.uint8), centroids).tolist() == [2, 1]


def test_equal_centroids_give_the_first():
    quantizer = pickle.loads(pickle.dumps(Quantizer(np.full((70, 9), 3))))
    assert quantizer(np.full((7, 9), 200, np.uint8)).tolist() == [0] * 7


@given(generators, sizes(70), sizes(70), st.sampled_from(["u1", "f4"]), layouts)
def test_centroid_sums(rng, n, length, dtype, layout):
    descriptors = rng.integers(0, 256, (n, length)).astype(dtype)
    words = rng.integers(0, 5, n)
    expected = [descriptors[words == word].sum(0, float) for word in range(5)]
    np.testing.assert_array_equal(centroid_sums(layout(descriptors), words, 5), expected)


@pytest.mark.parametrize(
    "options",
    [
        {"descriptors": np.zeros((2, 4), np.uint8)},
        {"descriptors": np.full((2, 3), np.nan)},
        {"centroids": np.zeros((0, 3))},
        {"centroids": np.full((2, 3), np.nan)},
    ],
)
def test_bad_arguments_are_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))}"):
        quantize(**{"descriptors": np.zeros((2, 3), np.uint8), "centroids": np.zeros((2, 3)), **options})


def test_a_word_out_of_range_is_refused():
    with pytest.raises(ValueError, match=r"^words"):
        centroid_sums(np.zeros((1, 3)), [2], 2)
