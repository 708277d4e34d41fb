import numpy as np
import pytest
from PIL import Image, ImageOps

import aia
from aia.saliency import spectral_residual


@pytest.mark.parametrize("name", ["spectral_residual", "frequency_tuned"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 700), (301, 3), (211, 333)])
def test_maps_have_the_size_of_the_image_and_reach_one(name, shape):
    compute = getattr(aia.saliency, name)
    found = compute(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8))
    assert found.shape == shape
    assert found.dtype == np.float32
    assert found.min() >= 0
    assert found.max() == (0 if shape == (1, 1) else 1)
    assert not compute(np.full(shape, 77, np.uint8)).any()


@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
def test_a_large_jpeg_gets_the_maps_of_its_upright_pixels(tmp_path, scenes, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / "a.jpg"
    scenes[0][0].resize((1601, 1203)).save(path, exif=exif, quality=95)
    pixels = np.asarray(ImageOps.exif_transpose(Image.open(path)))
    for source in path, path.read_bytes():
        assert (aia.salient_mask(source) == aia.salient_mask(pixels)).mean() > 0.97
        assert abs(spectral_residual(source) - spectral_residual(pixels)).mean() < 0.03
