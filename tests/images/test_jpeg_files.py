"""JPEGs of the rarer kinds, and those that are cut short."""

import io
import struct

import numpy as np
import pytest
from pictures import saved
from PIL import Image

from aia.errors import ImageError
from aia.images.formats import MAX_PIXELS, open_image
from aia.images.reading import read_image

BASELINE = b"\xff\xc0\0\x11\x08"  # the start of the frame header of a picture in colour
# Four flat blocks with the levels 40, 120, 200 and 80, as `cjpeg -arithmetic -quality 100` writes them.
ARITHMETIC = bytes.fromhex(
    "ffd8ffdb004300" + "01" * 64 + "ffc9000b080010001001011100ffcc000600101005"
    "ffda0008010100003f00ff00f78208353f9510ffd9"
)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("size", [(384, 256), (1600, 1200)])
@pytest.mark.parametrize("side", [None, 40])
def test_a_jpeg_that_lacks_only_its_end_marker_is_read(picture, options, size, side):
    content = saved(picture.resize(size), "JPEG", **options)
    np.testing.assert_array_equal(read_image(content[:-2], side), read_image(content, side))


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("side", [None, 40])
def test_a_jpeg_that_lacks_more_is_refused(picture, options, side):
    with pytest.raises(ImageError, match="cut short"):
        read_image(saved(picture, "JPEG", **options)[:-300], side)


@pytest.mark.parametrize(
    ("options", "marker"), [({"restart_marker_rows": 1}, b"\xff\xd3"), ({"progressive": True}, b"\xff\xc4")]
)
@pytest.mark.parametrize("size", [(384, 256), (1600, 1200)])
@pytest.mark.parametrize("side", [None, 40])
def test_a_jpeg_that_is_cut_just_before_a_marker_is_refused(picture, options, marker, size, side):
    content = saved(picture.resize(size), "JPEG", **options)
    with pytest.raises(ImageError, match="cut short"):
        read_image(content[: content.rfind(marker)], side)


def test_a_large_jpeg_that_is_cut_short_is_refused(picture):
    with pytest.raises(ImageError, match="truncated"):
        read_image(saved(picture.resize((1600, 1600)), "JPEG")[:-3000], 192)


def test_a_size_that_the_data_cannot_fill_is_not_read_as_grey(picture):
    content = saved(picture, "JPEG")
    lying = content.replace(
        BASELINE + struct.pack(">HH", 256, 384), BASELINE + struct.pack(">HH", 6000, 6000)
    )
    with pytest.raises(ImageError, match="cannot hold 6000 x 6000"):
        read_image(lying, 192)


def test_arithmetic_coding_is_read_past_pillows_first_block():
    # A comment puts the end of Pillow's first 64 kB in the middle of the coded data.
    length = 65536 - len(ARITHMETIC) + 4
    comment = b"\xff\xfe" + struct.pack(">H", length) + bytes(length - 2)
    rgb = read_image(ARITHMETIC[:2] + comment + ARITHMETIC[2:])
    assert rgb[::8, ::8, 0].tolist() == [[40, 120], [200, 80]]


@pytest.mark.parametrize("side", [None, 96, 40])
def test_a_height_in_a_dnl_marker_is_read(picture, side):
    content = saved(picture, "JPEG", comment="kept")
    height = struct.pack(">H", picture.height)
    without_height = content.replace(BASELINE + height, BASELINE + b"\0\0")
    late = without_height[:-2] + b"\xff\xdc\0\4" + height + without_height[-2:]
    np.testing.assert_array_equal(read_image(late, side), read_image(content, side))
    assert open_image(io.BytesIO(late), MAX_PIXELS).info["comment"] == b"kept"


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        (b"\xff\xc1\0\x11\x0c", "12-bit"),
        (b"\xff\xc5\0\x11\x08", "hierarchical"),
        (b"\xff\xcd\0\x11\x08", "hierarchical"),
        (b"\xff\xcb\0\x11\x08", "lossless arithmetic"),
    ],
)
def test_other_codings_are_called_unsupported(picture, start, cause):
    with pytest.raises(ImageError, match=f"unsupported kind of JPEG: .*{cause}"):
        read_image(saved(picture, "JPEG").replace(BASELINE, start), 96)


def test_subsampling_by_a_fraction_is_called_unsupported():
    content = saved(Image.new("RGB", (64, 64)), "JPEG")
    with pytest.raises(ImageError, match="unsupported kind of JPEG"):
        read_image(content.replace(b"\x01\x22\x00\x02\x11\x01", b"\x01\x32\x00\x02\x21\x01"))
