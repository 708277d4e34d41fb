import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from aia._numerics.logistic import fit_logistic, fit_sigmoids, sigmoid


def test_fit_logistic_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(500, 3))
    weights = rng.random(500)
    targets = rng.random(500) < sigmoid(inputs @ [2, -1, 0] + 0.5)
    peer = LogisticRegression(alpha=3, fit_intercept=False, tol=1e-10).fit(
        np.c_[inputs, np.ones(500)], targets, weights
    )
    np.testing.assert_allclose(fit_logistic(inputs, targets, weights, penalty=3), peer.coef_[0], atol=1e-3)


def test_a_strong_penalty_keeps_the_prior_and_separable_data_stays_finite():
    inputs = np.array([[-1.0], [1.0]])
    targets = np.array([0, 1])
    prior = np.array([-3.0, 2.0])
    np.testing.assert_allclose(fit_logistic(inputs, targets, np.ones(2), prior, 1e6), prior, atol=1e-4)
    assert 3 < fit_logistic(inputs, targets, np.ones(2))[0] < 10


def test_fit_sigmoids_agrees_with_scikit_learn_and_never_falls():
    rng = np.random.default_rng(0)
    x = rng.random((2000, 3), np.float32)
    present = rng.random(x.shape) < sigmoid(x * [6, 2, -4] - [5, 2, 0])
    slope, offset = fit_sigmoids(x, present, share=0.2)
    for word in 0, 1:
        peer = LogisticRegression(alpha=1e-4, tol=1e-8).fit(
            x[:, [word]], present[:, word], np.where(present[:, word], 1, 0.25)
        )
        assert slope[word] == pytest.approx(peer.coef_.item(), abs=0.02)
        assert offset[word] == pytest.approx(peer.intercept_.item(), abs=0.02)
    assert slope[2] == 0
