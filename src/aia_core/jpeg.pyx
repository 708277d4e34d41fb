"""A JPEG at an eighth of its size."""
cimport numpy as cnp

from aia_core._kernels.loops cimport CUT_SHORT, DONE, INVALID, JpegHeader, JpegLoops
from aia_core._status cimport invalid

import numpy as np

from aia_core._dispatch import loops_address

cnp.import_array()

cdef JpegLoops* loops = <JpegLoops*><size_t>loops_address("jpeg")


cdef int jpeg_eighth_size(const unsigned char* data, Py_ssize_t size, Py_ssize_t* height,
                          Py_ssize_t* width) noexcept nogil:
    cdef JpegHeader found
    cdef int status = loops.read_header(data, size, &found)
    height[0], width[0] = (found.height + 7) // 8, (found.width + 7) // 8
    return status


cdef int jpeg_eighth_decode(const unsigned char* data, Py_ssize_t size, unsigned char* rgb) noexcept nogil:
    return loops.eighth(data, size, rgb)


cdef check(int status):
    if invalid(status) or status == CUT_SHORT:
        raise ValueError(f"data is a JPEG that is {'damaged' if status == INVALID else 'cut short'}")
    if status != DONE:
        raise ValueError("data is not an 8-bit grey or YCbCr JPEG of up to 500 MB with its own Huffman tables")


def header(bytes data):
    """The width, height and components, and whether it has EXIF, XMP or a profile; None for another kind of file."""
    cdef JpegHeader found
    if loops.read_header(data, len(data), &found) != DONE:
        return None
    return found.width, found.height, found.components, found.has_metadata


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
    try:
        # A private copy, unless it is immutable: another thread must not change the size once it is read.
        content = data if type(data) is bytes else bytes(memoryview(data))
    except TypeError:
        raise ValueError(f"data must be the bytes of a file, got {type(data).__name__}") from None
    cdef const unsigned char* start = <bytes>content
    cdef Py_ssize_t size = len(content), height, width
    cdef int status
    check(jpeg_eighth_size(start, size, &height, &width))
    cdef cnp.ndarray rgb = np.empty((height, width, 3), np.uint8)
    with nogil:
        status = jpeg_eighth_decode(start, size, <unsigned char*>rgb.data)
    check(status)
    return rgb
