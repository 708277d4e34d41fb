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
    sums = np.einsum("ik,mikd->mkd", posterior, [z, z**2 - 1])
    return sums, posterior.sum(0)


@given(generators, sizes(70), sizes(70, 1), sizes(40, 1), layouts)
def test_matches_the_formula(rng, n, size, length, layout):
    means = rng.normal(0, 0.5, (size, length))
    variances = rng.uniform(0.5, 2, (size, length))
    weights = rng.uniform(0.1, 1, size)
    x = rng.normal(size=(n, length)).astype(np.float32)
    labels = rng.integers(0, 3, n)
    encoder = FisherEncoder(np.asfortranarray(means), np.asfortranarray(variances), weights, 1e-9)
    encoder = pickle.loads(pickle.dumps(encoder))

    sums, mass = encoder.sums(layout(x), labels=labels, regions=3)
    for region in range(3):
        expected_sums, expected_mass = reference_sums(x[labels == region], means, variances, weights)
        np.testing.assert_allclose(sums[region], expected_sums, rtol=1e-3, atol=5e-4)
        np.testing.assert_allclose(mass[region], expected_mass, rtol=1e-3, atol=5e-4)

    all_sums, _ = reference_sums(x, means, variances, weights)
    vector = (all_sums / np.sqrt([weights, 2 * weights])[..., None]).ravel()
    found = encoder(layout(x))
    # The squares are compared, since the root magnifies rounding near zero.
    np.testing.assert_allclose(found * abs(found), vector / max(abs(vector).sum(), 1e-30), atol=1e-4)


def test_long_inputs_are_summed_in_runs():
    x = np.random.default_rng(0).normal(1, 2, (40_000, 2))
    mixture = {"means": np.eye(2), "variances": np.ones((2, 2)), "weights": np.ones(2)}
    labels = np.arange(len(x)) >= 20_000
    sums, mass = FisherEncoder(**mixture).sums(x, labels=labels, regions=2)
    expected_sums, expected_mass = reference_sums(x[labels], **mixture)
    np.testing.assert_allclose(sums[1], expected_sums, rtol=1e-4)
    np.testing.assert_allclose(mass[1], expected_mass, rtol=1e-4)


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
