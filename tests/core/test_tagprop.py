import pickle

import numpy as np
import pytest
import reference
import scipy.sparse
from arrays import generators, layouts, sizes
from hypothesis import given
from hypothesis import strategies as st

from aia_core import TagPropObjective


@given(generators, sizes(12, 1), sizes(40, 1), sizes(6, 1), sizes(40, 1), st.booleans(), layouts)
def test_loss_matches_and_gradient_is_its_finite_difference(rng, n, k, features, words, sigmoids, layout):
    distances = rng.random((n, k, features), np.float32)
    index = rng.integers(0, n, (n, k))
    labels = rng.random((n, words)) < rng.random()
    weights = rng.random(features) * 2
    extra = (rng.uniform(0, 9, words), rng.uniform(-4, 1, words)) if sigmoids else ()
    objective = TagPropObjective(layout(distances), layout(index), labels, eps=1e-3)

    def expected(weights):
        return reference.tagprop(distances, index, labels, weights, *extra, eps=1e-3)

    loss, gradient = objective(weights, *extra)
    steps = np.eye(features) * 1e-5
    slopes = [(expected(weights + step).loss - expected(weights - step).loss) / 2e-5 for step in steps]
    assert loss == pytest.approx(expected(weights).loss, rel=1e-4, abs=1e-6)
    np.testing.assert_allclose(gradient, slopes, rtol=1e-3, atol=2e-5)
    np.testing.assert_allclose(objective.predict(weights), expected(weights).votes, atol=1e-5)


def test_sparse_labels_and_extreme_parameters():
    rng = np.random.default_rng(0)
    distances = rng.random((9, 5, 2))
    index = rng.integers(0, 9, (9, 5))
    labels = rng.random((9, 4)) < 0.4
    parameters = {"weights": [1e9, 0], "slope": [1e6] * 4, "offset": [-1e5] * 4}
    loss, gradient = TagPropObjective(distances, index, scipy.sparse.coo_array(labels))(**parameters)
    dense_loss, _ = TagPropObjective(distances, index, labels)(**parameters)
    assert loss == dense_loss
    assert loss < np.inf
    assert abs(gradient).max() < np.inf


@pytest.mark.parametrize(
    "options",
    [
        {"distances": np.full((2, 1, 1), np.nan)},
        {"index": [[0], [2]]},
        {"index": [[0, 1], [0, 1]]},
        {"labels": [[1]]},
        {"eps": 0},
    ],
)
def test_bad_arguments_are_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))}"):
        TagPropObjective(
            **{"distances": np.ones((2, 1, 1)), "index": [[1], [0]], "labels": [[1], [0]], **options}
        )


@pytest.mark.parametrize(("k", "outlier", "weight"), [(61, 1, 1), (64, 1e9, 1), (61, 1, 300)])
def test_large_sets_keep_their_digits_and_pickle(k, outlier, weight):
    rng = np.random.default_rng(0)
    distances = rng.random((820, k, 21), "f4")
    index = rng.integers(0, 820, (820, k))
    labels = rng.random((820, 9)) < 0.3
    distances[::2, 3, 5] = outlier
    weights = rng.random(21) * weight
    direction = rng.normal(size=21)
    objective = pickle.loads(pickle.dumps(TagPropObjective(distances, index, labels, eps=1e-3)))

    loss, gradient = objective(weights)
    here = reference.tagprop(distances, index, labels, weights, eps=1e-3)
    further = reference.tagprop(distances, index, labels, weights + 1e-6 * direction, eps=1e-3)
    assert loss == pytest.approx(here.loss, rel=1e-5)
    assert gradient @ direction == pytest.approx((further.loss - here.loss) * 1e6, rel=2e-3, abs=1e-6)
    np.testing.assert_allclose(objective.predict(weights), here.votes, atol=1e-4)
