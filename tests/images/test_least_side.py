"""A smaller size is taken only where it is much quicker to read, in every format that has one."""

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from pictures import difference, dng, saved
from systems import needs_jpeg_xl

from aia.images.reading import read_image
from aia_core import jpeg_eighth, resize


def read(content):
    return read_image(content, 64, least_side=48)


@pytest.mark.parametrize(("width", "expected"), [(376, 64), (384, 48), (500, 62), (800, 64)])
@pytest.mark.parametrize(
    "encoded",
    [
        pytest.param(lambda picture: saved(picture, "JPEG"), id="JPEG"),
        pytest.param(lambda picture: saved(picture, "JPEG", progressive=True), id="progressive"),
        pytest.param(
            lambda picture: imagecodecs.jpegxl_encode_jpeg(saved(picture, "JPEG")),
            id="JXL",
            marks=needs_jpeg_xl,
        ),
    ],
)
def test_a_jpeg_is_read_at_an_eighth_where_that_will_do(picture, encoded, width, expected):
    rgb = read(encoded(picture.resize((width, 256))))
    assert rgb.shape[1] == expected
    assert difference(rgb, resize(np.asarray(picture), *rgb.shape[:2])) < 6


@pytest.mark.parametrize("height", range(256, 264))
def test_no_height_misses_the_block_means(picture, height):
    content = saved(picture.resize((384, height)), "JPEG")
    np.testing.assert_array_equal(read(content), resize(jpeg_eighth(content), 32, 48))


def test_the_preview_of_a_raw_file_is_read_at_an_eighth(picture):
    rgb = read_image(dng(picture, "jpeg"), 128, least_side=96)
    assert difference(rgb, read_image(picture, 96)) < 6


@pytest.mark.parametrize(("thumbnails", "expected"), [([36], 64), ([54], 54), ([54, 96], 64)])
def test_a_heic_is_read_from_a_smaller_thumbnail_if_it_has_no_better(picture, tmp_path, thumbnails, expected):
    pillow_heif.from_pillow(picture).save(tmp_path / "a.heic", quality=90, thumbnails=thumbnails)
    rgb = read(tmp_path / "a.heic")
    assert rgb.shape[1] == expected
    assert difference(rgb, resize(np.asarray(picture), *rgb.shape[:2])) < 6


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "TIFF", "AVIF"])
def test_other_formats_keep_the_full_side(picture, kind):
    assert read(saved(picture, kind)).shape[1] == 64
