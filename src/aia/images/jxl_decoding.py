"""Reads a JPEG XL image.

Two bindings of libjxl are used, since neither does everything. imagecodecs gives the first frame's samples
at their full depth, but no colour profile. pillow-jxl-plugin gives the profile, and the JPEG that a file was
made from, but only the last frame. Its Pillow plugin is passed by, because that cannot load under Pillow 13.
"""

import math
from typing import IO, Any

import numpy as np
from PIL import Image

from aia._base.arrays import Array, row_blocks
from aia._base.extras import require
from aia.images import jxl
from aia.images.colours import LINEAR, SRGB_CURVE, srgb_signal
from aia.images.finishing import Appearance, finished
from aia.images.jpeg import read_jpeg
from aia.images.jxl_header import BLACK, LONGEST_HEADER, Header, read_header
from aia.images.refusals import check_size, damaged, unsupported
from aia.images.request import Request

# The plugin gives colour in bytes, but grey at its own depth. So the size of a sample tells its type.
_SAMPLE_TYPES = {1: np.uint8, 2: np.uint16, 4: np.float32}


def read_jxl(file: IO[bytes], request: Request) -> Array:
    header = read_header(jxl.codestream_start(file, LONGEST_HEADER))
    check_size(header.size.width, header.size.height, request.max_pixels)
    # Channels beyond the first four count as that many more pixels.
    layers = math.ceil((3 + len(header.extra_channels)) / 4)
    check_size(header.size.width, header.size.height * layers, request.max_pixels)
    if any(channel.kind == BLACK for channel in header.extra_channels):
        raise unsupported("JXL", "its colours are CMYK")
    holds_a_jpeg = any(box.kind == jxl.JPEG_BOX for box in jxl.each_box(file))
    decoder = require("pillow_jxl", "jxl").Decoder(num_threads=0)
    file.seek(0)
    content = file.read()

    if header.code_points and not holds_a_jpeg:
        image = _first_frame(content, header)
        code_points = header.code_points
        if code_points.curve == LINEAR:
            # The frame has been given sRGB's curve.
            code_points = code_points._replace(curve=SRGB_CURVE)
        return finished(image, request.size_for(image.size), Appearance(code_points=code_points))

    try:
        is_jpeg, info, data, profile, *_ = decoder(content)
    except NotImplementedError as error:
        raise unsupported("JXL", str(error)) from None
    except Exception:
        raise _undecodable() from None
    if is_jpeg:
        return read_jpeg(bytes(data), request)
    image = _first_frame(content, header) if header.is_animated else _plugins_frame(info, data, header)
    return finished(image, request.size_for(image.size), Appearance(profile=profile or None))


def _undecodable() -> Exception:
    """Return the error for any failure of libjxl, which never gives a reason."""
    return damaged("JXL", "its pixels cannot be decoded")


def _first_frame(content: bytes, header: Header) -> Image.Image:
    imagecodecs = require("imagecodecs", "jxl")
    try:
        samples = imagecodecs.jpegxl_decode(content, index=0, numthreads=1)
    except imagecodecs.JpegxlError:
        raise _undecodable() from None
    samples = np.atleast_3d(samples)
    colours = 1 if header.is_grey else 3
    wanted = list(range(colours))
    if header.alpha:
        wanted.append(colours + header.extra_channels.index(header.alpha))
    if len(wanted) < samples.shape[2]:  # The others hold such things as depth.
        samples = samples[..., wanted]
    white = 1 if samples.dtype.kind == "f" else 2**header.bits_per_sample - 1
    return _image(samples, white, header)


def _plugins_frame(info: Any, data: bytes, header: Header) -> Image.Image:
    channels = info.num_channels + info.has_alpha_channel
    sample_size = len(data) // (info.height * info.width * channels)
    samples: Array = np.frombuffer(data, _SAMPLE_TYPES[sample_size]).reshape(
        info.height, info.width, channels
    )
    white = 1 if samples.dtype.kind == "f" else np.iinfo(samples.dtype).max
    return _image(samples, white, header)


def _image(samples: Array, white: int, header: Header) -> Image.Image:
    """Make an 8-bit image of (height, width, channels) samples, with straight alpha.

    Linear light is given sRGB's curve before it is rounded, or the shadows would be left with few levels.
    """
    is_premultiplied = header.alpha is not None and header.alpha.is_premultiplied
    is_linear = header.code_points is not None and header.code_points.curve == LINEAR
    levels = samples
    if white != 255 or is_premultiplied or is_linear:
        levels = np.empty(samples.shape, np.uint8)
        for rows in row_blocks(len(samples), 64):
            # Unlike `clip`, `fmax` also turns NaN into 0.
            shares = np.fmax(samples[rows] * np.float32(1 / white), 0)
            colours = shares[..., :-1] if header.alpha else shares
            if is_premultiplied:
                colours /= np.clip(shares[..., -1:], 1e-6, 1)
            if is_linear:
                colours[:] = srgb_signal(colours)
            levels[rows] = np.minimum(shares, 1) * 255 + 0.5
    return Image.fromarray(levels[..., 0] if levels.shape[2] == 1 else levels)
