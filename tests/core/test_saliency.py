import numpy as np
from arrays import generators, sizes
from hypothesis import given
from scipy import ndimage

from aia._numerics.resample import resampling_weights
from aia.images.saliency_maps import spectral_residual, union
from aia_core import contrast_map


@given(generators, sizes(192, 32), sizes(192, 32))
def test_the_spectral_residual_follows_its_formula(rng, height, width):
    grey = rng.random((height, width), np.float32) * 255
    rows, columns = (8 * max(round(8 * side / max(grey.shape)), 1) for side in grey.shape)
    spectrum = np.fft.fft2(
        resampling_weights(height, rows, 0) @ grey @ resampling_weights(width, columns, 0).T
    )
    smooth = ndimage.uniform_filter(np.log(abs(spectrum) + 1), 3, mode="wrap")
    power = abs(np.fft.ifft2(spectrum / np.exp(smooth))) ** 2
    blurred, weight = (
        ndimage.gaussian_filter(plane, 2.5, mode="constant", truncate=6)
        for plane in (power, np.ones(power.shape))
    )
    expected = (
        resampling_weights(rows, height, 0) @ (blurred / weight) @ resampling_weights(columns, width, 0).T
    )
    np.testing.assert_allclose(spectral_residual(grey), expected, rtol=2e-3)


def test_the_odd_one_out_is_salient():
    grey = np.tile(np.float32(100 + 80 * np.cos(np.arange(192) * np.pi / 6)), (128, 1))
    grey[60:72, 90:102] = 100
    row, column = np.unravel_index(spectral_residual(grey).argmax(), grey.shape)
    assert 54 <= row <= 78
    assert 78 <= column <= 114


@given(generators, sizes(192, 32), sizes(192, 32))
def test_both_maps_are_cut_one_deviation_above_their_mean(rng, height, width):
    planes = rng.random((4, height, width), np.float32) * 100
    maps = spectral_residual(planes[0]), contrast_map(planes[1:])
    beyond = np.max([values / (values.mean() + values.std()) for values in maps], 0)
    clear = abs(beyond - 1) > 1e-4
    np.testing.assert_array_equal(union(planes[0], planes[1:])[clear], beyond[clear] > 1)
