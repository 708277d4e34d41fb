import numpy as np
import pytest

from aia.features import texture

EVERYWHERE = np.ones((texture.WINDOW, texture.WINDOW), np.float32)


def grating(cycles, angle):
    y, x = np.indices((texture.SIDE, texture.SIDE)) / texture.SIDE
    down = round(cycles * np.sin(angle))
    across = round(cycles * np.cos(angle))
    return (100 + 50 * np.cos(2 * np.pi * (down * y + across * x))).astype(np.float32)


def test_haar_equals_its_filters_applied_pixel_by_pixel():
    rng = np.random.default_rng(0)
    square = rng.random((128, 128), np.float32)
    share = rng.random((32, 32), np.float32)
    filters = np.array([[[1, 1], [-1, -1]], [[1, -1], [1, -1]], [[1, -1], [-1, 1]]])
    expected = np.zeros((2, 2, 3, 4, 4))
    for scale, side in enumerate((64, 32)):
        plane = square.reshape(side, 128 // side, side, -1).mean((1, 3))
        inside = share.reshape(side // 2, 64 // side, side // 2, -1).mean((1, 3))
        for y, x in np.ndindex(inside.shape):
            response = abs((filters * plane[2 * y : 2 * y + 2, 2 * x : 2 * x + 2]).sum((1, 2))) / inside.size
            expected[:, scale, :, 8 * y // side, 8 * x // side] += np.outer(
                [1 - inside[y, x], inside[y, x]], response
            )
    np.testing.assert_allclose(texture.haar(square, share), expected.reshape(2, 96), rtol=1e-3)


def test_gabor_answers_where_the_texture_is_and_in_proportion():
    square = grating(21, 0)
    square[:, 64:] = 100
    background, roi = texture.gabor(square, EVERYWHERE)
    assert not background.any()
    assert roi[:, 1:3].min() > 10 * roi[:, 5:7].max()
    np.testing.assert_allclose(
        texture.gabor(3 * square + 7, EVERYWHERE)[1], 3 * roi, rtol=1e-3, atol=1e-3 * roi.max()
    )


@pytest.mark.parametrize("scale", range(4))
@pytest.mark.parametrize("orientation", range(8))
def test_gist_names_a_gratings_scale_and_orientation(scale, orientation):
    responses = texture.gist(grating(0.3 * 128 / 1.85**scale, np.pi * orientation / 8))
    assert responses.shape == (32, 4, 4)
    assert responses.sum((1, 2)).argmax() == 8 * scale + orientation


def test_gist_evens_out_the_light():
    bright = grating(21, 0)
    np.testing.assert_allclose(texture.gist(bright / 2).sum(), texture.gist(bright).sum(), rtol=0.02)
