"""Antialiased resizing."""
cimport numpy as cnp

from aia_core._kernels.loops cimport Pixels, ResizeLoops
from aia_core._status cimport invalid

import numpy as np

from aia_core import _checks
from aia_core._dispatch import loops_address

cnp.import_array()

cdef ResizeLoops* loops = <ResizeLoops*><size_t>loops_address("resize")


cdef int resize_bytes(const unsigned char* image, Py_ssize_t height, Py_ssize_t width, int channels,
                      Py_ssize_t row_stride, Py_ssize_t new_height, Py_ssize_t new_width,
                      unsigned char* out) noexcept nogil:
    cdef Pixels view = Pixels(image, height, width, channels, row_stride, channels, 1)
    return loops.resize(&view, new_height, new_width, out)


def resize(image, height, width, *, out=None):
    """Shrink an image without aliasing, or enlarge it.

    Parameters
    ----------
    image : array_like of uint8, shape (rows, columns) or (rows, columns, channels)
        At most 4 channels, each filtered alone. Crops, and views with the channels reversed, are read in place.
    height, width : int
    out : ndarray of uint8, optional
        Receives the result.

    Returns
    -------
    ndarray of uint8, shape (height, width) or (height, width, channels)

    Notes
    -----
    Along each axis, with s the old size over the new, result i is the mean of the pixels j under the weights
    ``cubic((j + ½ - (i + ½) s) / max(s, 1))``, where cubic is Catmull and Rom's. From s = 6 up, runs of
    ``floor(s / 3)`` pixels share the weight at their middle. That is Pillow's ``BICUBIC`` with ``reducing_gap=3``,
    but for rounding.

    Examples
    --------
    >>> import numpy as np
    >>> from aia_core import resize
    >>> stripes = np.tile(np.uint8([0, 200]), (40, 20))
    >>> resize(stripes, 1, 5)[:, 1:4].tolist()
    [[100, 100, 100]]
    """
    given = np.asarray(image)
    if given.dtype != np.uint8 or given.ndim not in (2, 3) or not given.size or given[0, 0].size > 4:
        raise ValueError("image must be uint8 with shape (height, width) or (height, width, 1 to 4), and not empty; "
                         f"got {given.dtype} {given.shape}")
    cdef Py_ssize_t new_height = _checks.integer(height, "height", 1, 1 << 24)
    cdef Py_ssize_t new_width = _checks.integer(width, "width", 1, 1 << 24)
    cdef cnp.ndarray result = _checks.output(out, (new_height, new_width, *given.shape[2:]), np.uint8, given)
    cdef cnp.ndarray pixels = given if given.ndim == 3 else given[:, :, None]
    cdef int channels = <int>pixels.shape[2], status
    cdef bint reversed_channels = channels > 1 and pixels.strides[2] == -1
    if reversed_channels:
        pixels = pixels[:, :, ::-1]
    if pixels.strides[1] != channels or (channels > 1 and pixels.strides[2] != 1):
        pixels = np.ascontiguousarray(pixels)
    with nogil:
        status = resize_bytes(<const unsigned char*>pixels.data, pixels.shape[0], pixels.shape[1], channels,
                              pixels.strides[0], new_height, new_width, <unsigned char*>result.data)
    invalid(status)
    if reversed_channels:
        result[...] = result[:, :, ::-1].copy()
    return result
