"""The choice among a descriptor's forms, against its plain form."""

import numpy as np
import pytest
from arrays import generators, sizes
from hypothesis import given

from aia_core._pipeline import turning


@given(generators, sizes(40), sizes(48, 1), sizes(8, 1))
def test_each_descriptor_takes_its_best_form(rng, count, cells, forms):
    descriptors = rng.integers(0, 256, (count, 8 * cells), np.uint8)
    orders = np.array([rng.permutation(8 * cells) for _ in range(forms)])
    preferences = rng.integers(-3, 4, (forms, 8))  # Whole numbers leave no rounding to decide a tie.
    turned, sums = turning.best_forms(descriptors, orders=orders, preferences=preferences)
    np.testing.assert_array_equal(sums, descriptors.reshape(count, cells, 8).sum(1))
    best = (sums @ preferences.T).argmax(1)
    np.testing.assert_array_equal(turned, np.take_along_axis(descriptors, orders[best], 1))


@pytest.mark.parametrize("source", [-1, 8])
def test_an_order_stays_inside_the_descriptor(source):
    with pytest.raises(ValueError, match="from 0 to 7"):
        turning.best_forms(np.ones((1, 8)), orders=np.full((1, 8), source), preferences=np.ones((1, 8)))
