"""A JPEG at an eighth of its size."""
cimport numpy as cnp

from aia_core._kernels.loops cimport BLOCK_SIDE, CUT_SHORT, DONE, JpegHeader, JpegLoops
from aia_core._kernels.memory cimport divide_up
from aia_core._status cimport invalid

from collections import namedtuple

import numpy as np

from aia_core._dispatch import loops_address

cnp.import_array()

cdef JpegLoops* loops = <JpegLoops*><size_t>loops_address("jpeg")
# The metadata that counts is EXIF, XMP or a colour profile.
Header = namedtuple("Header", ["width", "height", "components", "has_metadata"], module=__name__)


cdef int jpeg_eighth_size(const unsigned char* data, Py_ssize_t size, Py_ssize_t* height,
                          Py_ssize_t* width) noexcept nogil:
    cdef JpegHeader frame
    cdef int status = loops.read_header(data, size, &frame)
    height[0] = divide_up(frame.height, BLOCK_SIDE)
    width[0] = divide_up(frame.width, BLOCK_SIDE)
    return status


cdef int jpeg_eighth_decode(const unsigned char* data, Py_ssize_t size, unsigned char* rgb) noexcept nogil:
    return loops.eighth(data, size, rgb)


cdef int check(int status) except -1:
    """Raise unless the kernel could read the file."""
    if invalid(status):
        raise ValueError("data is a JPEG that is damaged")
    if status == CUT_SHORT:
        raise ValueError("data is a JPEG that is cut short")
    if status != DONE:
        raise ValueError("data is not an 8-bit grey or YCbCr JPEG of up to 500 MB with its own Huffman tables")
    return 0


cdef bytes as_bytes(data):
    """Copy the data unless it is immutable. Another thread must not change the picture's size once that is read."""
    if type(data) is bytes:
        return data
    try:
        return bytes(memoryview(data))
    except TypeError:
        raise ValueError(f"data must be the bytes of a file, got {type(data).__name__}") from None


def header(bytes data):
    """Return the Header of a file that `jpeg_eighth` takes, or None for any other."""
    cdef JpegHeader frame
    if loops.read_header(data, len(data), &frame) != DONE:
        return None
    return Header(frame.width, frame.height, frame.components, frame.has_metadata)


def jpeg_eighth(data):
    """Decode a JPEG at an eighth of its width and height, from the means of its blocks alone.

    Parameters
    ----------
    data : bytes-like
        An 8-bit grey or YCbCr file with Huffman codes, baseline or progressive. It need not be trusted: time
        and memory are linear in its size and the result's.

    Returns
    -------
    ndarray of uint8, shape (ceil(height / 8), ceil(width / 8), 3)
        RGB as stored: neither the orientation nor a colour profile is applied.

    Raises
    ------
    ValueError
        If the file is of another kind, cut short, or so damaged that blocks are missing.

    Notes
    -----
    With c a block's first coefficient and q its quantizer, its level is ``128 + floor((c q + 4) / 8)``. That
    is libjpeg's luma at this scale. Subsampled chroma is interpolated, where libjpeg takes more coefficients.

    Examples
    --------
    >>> import io
    >>> from PIL import Image
    >>> from aia_core import jpeg_eighth
    >>> file = io.BytesIO()
    >>> Image.new("L", (20, 8), 200).save(file, "JPEG")
    >>> jpeg_eighth(file.getvalue())[..., 0].tolist()
    [[200, 200, 200]]
    """
    cdef bytes content = as_bytes(data)
    cdef const unsigned char* start = content
    cdef Py_ssize_t size = len(content)
    cdef Py_ssize_t height, width
    cdef int status = jpeg_eighth_size(start, size, &height, &width)
    check(status)
    cdef cnp.ndarray rgb = np.empty((height, width, 3), np.uint8)
    with nogil:
        status = jpeg_eighth_decode(start, size, <unsigned char*>rgb.data)
    check(status)
    return rgb
