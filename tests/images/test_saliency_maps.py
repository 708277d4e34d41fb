import numpy as np
import pytest
from scipy import ndimage

from aia.images.saliency_maps import cut, spectral_residual


@pytest.mark.parametrize("shape", [(64, 64), (40, 64), (64, 8)])
def test_the_spectral_residual_follows_its_formula(shape):
    grey = np.random.default_rng(0).random(shape, np.float32) * 255
    spectrum = np.fft.fft2(grey.astype(float))
    smooth = ndimage.uniform_filter(np.log(abs(spectrum) + 1), 3, mode="wrap")
    power = abs(np.fft.ifft2(spectrum / np.exp(smooth))) ** 2
    blurred, weight = (
        ndimage.gaussian_filter(plane, 2.5, mode="constant", truncate=6) for plane in (power, np.ones(shape))
    )
    np.testing.assert_allclose(spectral_residual(grey), blurred / weight, rtol=2e-3)


def test_the_odd_one_out_is_salient():
    grey = np.tile(np.float32(100 + 80 * np.cos(np.arange(192) * np.pi / 6)), (128, 1))
    grey[60:72, 90:102] = 100
    row, column = np.unravel_index(spectral_residual(grey).argmax(), grey.shape)
    assert 54 <= row <= 78 and 78 <= column <= 114


def test_the_cut_lies_one_deviation_above_the_mean():
    values = np.random.default_rng(0).random((20, 30), np.float32)
    np.testing.assert_array_equal(cut(values), values > values.mean() + values.std())
