import io
import sys

import brotli
import imagecodecs
import numpy as np
import pytest
from pictures import difference, saved
from PIL import Image
from systems import needs_jpeg_xl

from aia.errors import ImageError
from aia.images import jxl
from aia.images.colours import BT2020, PQ, CodePoints
from aia.images.finishing import Size
from aia.images.jxl_header import read_header
from aia.images.reading import ImageTooLarge, read_image

pytestmark = needs_jpeg_xl

MODES = "L", "LA", "RGB", "RGBA"
# cjxl made these two from PNGs with a gamma of 2.2, which only a profile can describe.
# The first has the 16-bit greys 0, 20,000 and 40,000, and then a transparent pixel.
GREY_WITH_PROFILE = bytes.fromhex(
    "ff0a000006e04751b9b78a200808100054004b12c58285241ad080110f68088807c4ffc3f5c11e"
)
# The second has a red frame, and then a blue one.
ANIMATION_WITH_PROFILE = bytes.fromhex(
    "ff0a0810c100022af75611090802920900005c004b12c5828524d640e60d000044c2f10330c7fbb81ed6"
    "00080292050064004b12c5828524d640dc0d00009c4a4207601cdf372e733d2c03"
)


def levels_of(picture, mode):
    """Return (height, width, channels) bytes. Alpha rises from left to right."""
    image = picture.convert(mode)
    if "A" in mode:
        image.putalpha(Image.linear_gradient("L").rotate(90).resize(image.size))
    return np.atleast_3d(np.asarray(image))


def linear_light(levels):
    """imagecodecs marks floats as linear, and integers on request."""
    signal = levels / 255
    light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    if levels.shape[2] in (2, 4):
        light[..., -1] = signal[..., -1]
    return light


def encoded(samples, **options):
    return bytes(imagecodecs.jpegxl_encode(samples, lossless=True, effort=1, **options))


def bits(*fields):
    """Pack pairs of a value and its number of bits into the start of a codestream."""
    digits = "".join(f"{value:0{count}b}" for value, count in reversed(fields))
    return jxl.BARE_SIGNATURE + int(digits, 2).to_bytes(40, "little")


def box(kind, content):
    return (8 + len(content)).to_bytes(4) + kind + content


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("in_container", [False, True])
def test_eight_bits(picture, mode, in_container):
    levels = levels_of(picture, mode)
    np.testing.assert_array_equal(read_image(encoded(levels, usecontainer=in_container)), read_image(levels))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("depth", [10, 12, 16])
def test_deeper_integers(picture, mode, depth):
    levels = levels_of(picture, mode)
    samples = (linear_light(levels) * (2**depth - 1)).round().astype(np.uint16)
    linear = encoded(samples, bitspersample=depth, transfer=imagecodecs.JPEGXL.TRANSFER_FUNCTION.LINEAR)
    assert difference(read_image(linear), read_image(levels)) < 0.5
    samples = (levels / 255 * (2**depth - 1)).round().astype(np.uint16)
    assert difference(read_image(encoded(samples, bitspersample=depth)), read_image(levels)) < 0.5


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("more", [1, 3])
def test_other_channels_are_passed_over(picture, mode, more):
    levels = levels_of(picture, mode)
    samples = np.dstack([levels, np.full((*levels.shape[:2], more), 99, np.uint8)])
    spaces = imagecodecs.JPEGXL.COLOR_SPACE
    kinds = imagecodecs.JPEGXL.EXTRA
    space = spaces.RGB if "RGB" in mode else spaces.GRAY
    content = encoded(
        samples, photometric=space, extrasample=kinds.UNASSALPHA if "A" in mode else kinds.UNSPECIFIED
    )
    np.testing.assert_array_equal(read_image(content), read_image(levels))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_floats(picture, mode, dtype):
    levels = levels_of(picture, mode)
    assert difference(read_image(encoded(linear_light(levels).astype(dtype))), read_image(levels)) < 0.1


@pytest.mark.parametrize("mode", MODES)
def test_an_animation_gives_its_first_frame(picture, mode):
    first = levels_of(picture, mode)
    content = encoded(np.stack([first, 255 - first, first // 2]))
    np.testing.assert_array_equal(read_image(content), read_image(first))


def test_deep_grey_with_alpha_and_a_profile():
    np.testing.assert_allclose(read_image(GREY_WITH_PROFILE)[0, :, 0], [0, 77, 157, 255], atol=1)


def test_an_animation_with_a_profile_gives_its_first_frame():
    assert read_image(ANIMATION_WITH_PROFILE)[0, 0].tolist() == [255, 0, 0]


def test_premultiplied_alpha():
    content = bytearray(encoded(np.tile(np.float32([0.2, 0.4]), (8, 8, 1))))
    start = content.index(jxl.BARE_SIGNATURE)
    content[start + 6] |= 0b1000
    assert read_header(bytes(content[start:])).alpha.is_premultiplied
    # The light is 0.2 / 0.4, which is the level 188. It covers 0.4 of the white.
    assert read_image(content)[0, 0, 0] == round(0.4 * 188 + 0.6 * 255)


def test_the_header_names_hdr():
    size = (1, 1), (0, 5), (7, 3)
    ten_bits = (0, 1), (0, 1), (0, 1), (1, 2), (1, 1), (0, 2), (1, 1)
    rgb_at_d65 = (0, 1), (0, 1), (0, 2), (1, 2)
    bt2020_with_pq = (2, 2), (9 - 2, 4), (0, 1), (2, 2), (16 - 2, 4)
    header = read_header(bits(*size, *ten_bits, *rgb_at_d65, *bt2020_with_pq))
    assert header.size == Size(width=16, height=8)
    assert header.bits_per_sample == 10
    assert header.code_points == CodePoints(BT2020, PQ)


def test_cmyk_is_called_unsupported():
    size = (1, 1), (0, 5), (1, 3)
    one_extra_channel = (0, 1), (0, 1), (0, 1), (0, 2), (1, 1), (1, 2)
    black = (0, 1), (2, 2), (4 - 2, 4)
    with pytest.raises(ImageError, match=r"unsupported kind of JXL.*CMYK"):
        read_image(bits(*size, *one_extra_channel, *black))


def test_a_jpeg_packed_as_jpeg_xl_is_read_as_that_jpeg(picture):
    exif = Image.Exif()
    exif[0x0112] = 6
    jpeg = saved(picture, "JPEG", exif=exif)
    np.testing.assert_array_equal(read_image(imagecodecs.jpegxl_encode_jpeg(jpeg)), read_image(jpeg))


@pytest.mark.parametrize("in_container", [False, True])
def test_the_size_is_checked_before_decoding(picture, in_container):
    with pytest.raises(ImageTooLarge, match="384 x 256"):
        read_image(encoded(np.asarray(picture), usecontainer=in_container), max_pixels=1000)


@pytest.mark.parametrize("content", [GREY_WITH_PROFILE, encoded(np.eye(9, dtype=np.uint8))])
def test_every_start_of_a_file_is_called_cut_short(content):
    for length in range(2, len(content)):
        with pytest.raises(ImageError, match="cut short"):
            read_image(content[:length])


def test_only_the_boxes_of_metadata_are_unpacked():
    packed_xmp = box(b"brob", b"xml " + brotli.compress(b"<x/>"))
    not_brotli = box(b"brob", b"jumb" + b"\xff" * 9)
    content = box(b"JXL ", b"\r\n\x87\n") + not_brotli + packed_xmp + box(b"Exif", b"abcd")
    assert jxl.boxes(io.BytesIO(content)) == {b"xml ": b"<x/>", b"Exif": b"abcd"}


@pytest.mark.parametrize("module", ["pillow_jxl", "imagecodecs"])
def test_the_extra_is_named(picture, monkeypatch, module):
    content = encoded(np.asarray(picture))
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImageError, match=r"\[jxl\]"):
        read_image(content)
