import numpy as np
import pytest

import aia
from aia.propagation.lasso import sparse_weights

RNG = np.random.default_rng(0)
KINDS = np.arange(200) % 5
FEATURES = {"noise": RNG.random((200, 4)), "signal": np.eye(5)[KINDS] + 0.4 * RNG.random((200, 5))}
KEYWORDS = [["abcde"[kind]] for kind in KINDS]


def test_lasso_drops_a_useless_feature():
    model = aia.Annotator(method="lasso").fit(FEATURES, KEYWORDS)
    assert model.trained.scorer.method.search.weights_ == pytest.approx([0, 1], abs=0.02)


def test_lasso_without_weights_is_jec():
    lasso = aia.Annotator(method="lasso", penalty=100)
    jec = aia.Annotator(method="jec")
    np.testing.assert_array_equal(*(model.fit(FEATURES, KEYWORDS).scores(FEATURES) for model in (lasso, jec)))


def test_lasso_reaches_the_optimum():
    distances = RNG.random((500, 3))
    alike = RNG.random(500) > distances @ [0.7, 0.3, 0]
    weights = sparse_weights(distances, alike, 0.01)
    assert weights[0] > weights[1] > weights[2] == 0


def shares(method):
    learner = aia.Annotator(method=method, neighbours=80).fit(FEATURES, KEYWORDS).trained.scorer.method
    found = learner.search.nearest(
        aia.Features({name: rows + 0.1 for name, rows in FEATURES.items()})[:2], 80
    )
    return learner, found, learner.shares(found)


def test_sd_has_one_weight():
    learner, found, weights = shares("tagprop-sd")
    (weight,) = learner.weights_
    gaps = found.combined[:, :3] - found.combined[:, :1]
    assert np.log(weights[:, :3] / weights[:, :1]) == pytest.approx(-weight * gaps, abs=1e-3)


def test_rk_looks_only_at_ranks():
    *_, weights = shares("tagprop-rk")
    assert weights[0] == pytest.approx(weights[1])
    assert (np.diff(weights[0]) <= 1e-12).all()
    assert weights[0, 0] > 10 * weights[0, -1]
