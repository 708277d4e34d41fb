import numpy as np

from aia._numerics.mixture import fit_mixture


def test_two_gaussians_are_recovered():
    rng = np.random.default_rng(0)
    rows = rng.permutation(
        np.vstack([rng.normal([0, 0], [1, 2], (6000, 2)), rng.normal([5, 3], [1, 0.5], (2000, 2))])
    )
    means, variances, weights = fit_mixture(rows.astype(np.float32), 2, 0)
    order = np.argsort(means[:, 0])
    np.testing.assert_allclose(means[order], [[0, 0], [5, 3]], atol=0.1)
    np.testing.assert_allclose(variances[order], [[1, 4], [1, 0.25]], rtol=0.1)
    np.testing.assert_allclose(weights[order], [0.75, 0.25], atol=0.01)


def test_equal_rows_do_not_draw_a_gaussian_into_a_point():
    rows = np.vstack([np.zeros((500, 2)), np.random.default_rng(0).normal(5, 1, (500, 2))]).astype(np.float32)
    assert fit_mixture(rows, 4, 0)[1].min() >= 0.01 * rows.var(0).min()
