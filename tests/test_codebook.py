import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

import aia


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_centroids_are_the_means_of_their_descriptors_and_as_good_as_scikit_learns(dtype):
    rows = np.random.default_rng(0).integers(0, 256, (3000, 8)).astype(dtype)
    centroids = aia.Codebook(20, iterations=300).fit(rows).centroids
    distances = cdist(rows, centroids, "sqeuclidean")
    means = [rows[distances.argmin(1) == word].mean(0) for word in range(20)]
    np.testing.assert_allclose(centroids, means, atol=0.5)
    assert distances.min(1).sum() < 1.02 * KMeans(20, n_init=1, random_state=0).fit(rows).inertia_


def test_the_seed_decides():
    rows = np.random.default_rng(0).random((200, 3))
    first, again, other = (aia.Codebook(9, seed=seed).fit(rows).centroids for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_fewer_descriptors_than_words():
    assert set(aia.Codebook(5).fit([[1], [4]]).centroids.ravel()) == {1, 4}
    assert aia.Codebook(2).fit(np.zeros((0, 3))).centroids.tolist() == [[0, 0, 0]] * 2


@pytest.mark.parametrize(
    ("size", "rows", "cause"),
    [(0, [[1]], "size"), (2.5, [[1]], "size"), (2, [1], "shape"), (2, [[np.nan]], "finite")],
)
def test_misuse_is_named(size, rows, cause):
    with pytest.raises(aia.InputError, match=cause):
        aia.Codebook(size).fit(rows)
