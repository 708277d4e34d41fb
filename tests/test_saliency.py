import numpy as np
import pytest

import aia


@pytest.mark.parametrize("name", ["spectral_residual", "frequency_tuned"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 700), (301, 3), (211, 333)])
def test_maps_have_the_size_of_the_image_and_reach_one(name, shape):
    compute = getattr(aia.saliency, name)
    found = compute(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8))
    assert (found.shape, found.dtype, found.min() >= 0, found.max()) == (
        shape,
        np.float32,
        True,
        shape != (1, 1),
    )
    assert not compute(np.full(shape, 77, np.uint8)).any()
