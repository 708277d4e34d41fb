import pickle

import numpy as np
import pytest
import scipy.special
from arrays import generators, layouts, sizes
from hypothesis import given

from aia_core import FisherEncoder


def reference_sums(x, means, variances, weights):
    z = (x[:, None].astype(float) - means) / np.sqrt(variances)
    posterior = scipy.special.softmax(np.log(weights) - 0.5 * (z**2 + np.log(variances)).sum(2), axis=1)
    return np.einsum("ik,mikd->mkd", posterior, [z, z**2 - 1]), posterior.sum(0)


@given(generators, sizes(70), sizes(70, 1), sizes(40, 1), layouts)
def test_matches_the_formula(rng, n, size, length, layout):
    mixture = (
        rng.normal(0, 0.5, (size, length)),
        rng.uniform(0.5, 2, (size, length)),
        rng.uniform(0.1, 1, size),
    )
    x, labels = rng.normal(size=(n, length)).astype(np.float32), rng.integers(0, 3, n)
    encoder = pickle.loads(pickle.dumps(FisherEncoder(*map(np.asfortranarray, mixture), 1e-9)))
    by_region = encoder.sums(layout(x), labels=labels, regions=3)
    for region in range(3):
        for found, expected in zip(by_region, reference_sums(x[labels == region], *mixture), strict=True):
            np.testing.assert_allclose(found[region], expected, rtol=1e-3, atol=5e-4)
    vector = (reference_sums(x, *mixture)[0] / np.sqrt([mixture[2], 2 * mixture[2]])[..., None]).ravel()
    found = encoder(layout(x))
    # Squared, since the root magnifies rounding near zero.
    np.testing.assert_allclose(found * abs(found), vector / max(abs(vector).sum(), 1e-30), atol=1e-4)


def test_long_inputs_are_summed_in_runs():
    x, mixture = np.random.default_rng(0).normal(1, 2, (40_000, 2)), (np.eye(2), np.ones((2, 2)), np.ones(2))
    labels = np.arange(len(x)) >= 20_000
    sums, _ = FisherEncoder(*mixture).sums(x, labels=labels, regions=2)
    np.testing.assert_allclose(sums[1], reference_sums(x[labels], *mixture)[0], rtol=1e-4)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
@pytest.mark.parametrize("size", [1, 16, 17])
def test_bad_descriptors_are_named(value, size):
    with pytest.raises(ValueError, match=r"^descriptors"):
        FisherEncoder(np.zeros((size, 2)), np.ones((size, 2)), np.ones(size))([[0, 0], [0, value]])


@pytest.mark.parametrize(
    "options", [{"means": [[np.nan]]}, {"variances": [[0]]}, {"weights": [-1]}, {"means": [[0, 0]]}]
)
def test_bad_mixtures_are_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))}"):
        FisherEncoder(**{"means": [[0]], "variances": [[1]], "weights": [1], **options})
