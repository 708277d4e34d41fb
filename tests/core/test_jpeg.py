import io
from contextlib import suppress

import numpy as np
import pytest
from arrays import generators, sizes
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from aia_core import jpeg_eighth, resize
from aia_core.jpeg import Header, header

settings = st.fixed_dictionaries(
    {
        "quality": st.integers(1, 100),
        "subsampling": st.integers(0, 2),
        "progressive": st.booleans(),
        "optimize": st.booleans(),
        "restart_marker_blocks": st.sampled_from([0, 0, 1, 7, 900]),
    }
)


def encoded(pixels, mode="RGB", **options):
    file = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(file, "JPEG", **options)
    return file.getvalue()


def photo(rng, height, width):
    """Draw a grey picture with flat and noisy stretches, since the walkers must meet in both."""
    noise = rng.integers(0, 2 ** rng.integers(1, 8), (height, width), np.uint8)
    noise[: rng.integers(height)] = 0
    return resize(rng.integers(0, 100, (5, 5), np.uint8), height, width) + noise


def by_pillow(data, mode):
    image = Image.open(io.BytesIO(data))
    image.draft(mode, (image.width // 8, image.height // 8))
    return np.asarray(image)


@given(generators, sizes(700, 8), sizes(700, 8), st.sampled_from(["L", "RGB"]), settings)
def test_luma_equals_libjpegs(rng, height, width, mode, options):
    data = encoded(photo(rng, height, width), mode, **options)
    np.testing.assert_array_equal(jpeg_eighth(data), np.dstack([by_pillow(data, "L")] * 3))


@given(generators, st.integers(320, 600), st.integers(320, 600), settings)
def test_colours_are_libjpegs_but_for_interpolation(rng, height, width, options):
    pixels = resize(rng.integers(60, 200, (3, 3, 3), np.uint8), height, width)
    data = encoded(pixels, **options | {"quality": 50 + options["quality"] // 2})
    errors = abs(jpeg_eighth(data) - by_pillow(data, "RGB").astype(int))
    if options["subsampling"]:
        assert errors.mean() < 2.5
    else:
        assert errors.max() <= 1


@given(generators, sizes(200, 8), settings, st.floats(0, 1))
def test_a_file_that_is_cut_short_is_refused(rng, side, options, share):
    data = encoded(photo(rng, side, side), **options)
    with pytest.raises(ValueError, match=r"cut short|not an 8-bit"):
        jpeg_eighth(data[: int(share * (len(data) - 3))])


@given(generators, settings)
def test_damage_gives_an_error_or_a_picture_no_larger_than_the_file_could_hold(rng, options):
    data = np.frombuffer(encoded(photo(rng, 200, 200), **options), np.uint8)
    for _ in range(20):
        damaged = data.copy()
        damaged[rng.integers(0, len(data), 3)] = rng.integers(0, 256, 3)
        with suppress(ValueError):
            assert jpeg_eighth(damaged).size <= 3 * 128 * len(data)


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\x89PNG",
        encoded(np.zeros((8, 8), "u1"), "CMYK"),
        encoded(np.zeros((8, 8), "u1"), keep_rgb=True),
    ],
    ids=["empty", "png", "cmyk", "rgb"],
)
def test_other_kinds_are_refused(data):
    with pytest.raises(ValueError, match="not an 8-bit grey or YCbCr JPEG"):
        jpeg_eighth(data)


def test_the_header_names_what_it_holds():
    data = encoded(np.zeros((9, 20), "u1"), icc_profile=b"any")
    assert header(data) == Header(width=20, height=9, components=3, has_metadata=True)
    assert header(b"\x89PNG") is None


def test_a_size_that_the_file_cannot_fill_is_refused():
    data = encoded(np.zeros((8, 8), "u1"))
    with pytest.raises(ValueError, match="cut short"):
        jpeg_eighth(data.replace(b"\x08\x00\x08\x00\x08\x03", b"\x08\xff\x00\xff\x00\x03"))
