import numpy as np
import pytest

import aia
import aia_core


def test_two_gaussians_are_recovered():
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.normal([0, 0], [1, 2], (6000, 2)), rng.normal([5, 3], [1, 0.5], (2000, 2))])
    found = aia.Mixture(2).fit(rows)
    means = found.means
    variances = found.variances
    weights = found.weights
    order = np.argsort(means[:, 0])
    np.testing.assert_allclose(means[order], [[0, 0], [5, 3]], atol=0.1)
    np.testing.assert_allclose(variances[order], [[1, 4], [1, 0.25]], rtol=0.1)
    np.testing.assert_allclose(weights[order], [0.75, 0.25], atol=0.01)


def test_equal_rows_do_not_draw_a_gaussian_into_a_point():
    rows = np.vstack([np.zeros((500, 2)), np.random.default_rng(0).normal(5, 1, (500, 2))]).astype(np.float32)
    assert aia.Mixture(4).fit(rows).variances.min() >= 0.01 * rows.var(0).min()


@pytest.mark.parametrize(
    "rows", [np.ones((1, 3), "u1"), np.zeros((50, 2)), np.eye(3) * 1e9, np.eye(3, dtype=bool)]
)
def test_any_rows_give_a_mixture_that_encodes(rows):
    found = aia.Mixture(5).fit(rows)
    assert np.isfinite(aia_core.FisherEncoder(found.means, found.variances, found.weights)(rows)).all()


@pytest.mark.parametrize("rows", [np.ones((0, 3)), np.ones(3), [[np.nan]], [[1e20]], [["a"]]])
def test_bad_descriptors_are_named(rows):
    with pytest.raises(aia.InputError, match=r"^descriptors must"):
        aia.Mixture(2).fit(rows)
