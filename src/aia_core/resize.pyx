"""Antialiased resizing."""
cimport numpy as cnp

from aia_core._kernels.loops cimport Pixels, ResizeLoops
from aia_core._status cimport check_memory

import numpy as np

from aia_core import _checks
from aia_core._dispatch import loops_address

cnp.import_array()

cdef ResizeLoops* loops = <ResizeLoops*><size_t>loops_address("resize")


cdef enum:
    MOST_CHANNELS = 4
    LONGEST_SIDE = 1 << 24  # pixels of the result


cdef int resize_bytes(const unsigned char* image, Py_ssize_t height, Py_ssize_t width, int channels,
                      Py_ssize_t row_stride, Py_ssize_t new_height, Py_ssize_t new_width,
                      unsigned char* out) noexcept nogil:
    cdef Pixels view = Pixels(data=image, height=height, width=width, channels=channels, row_stride=row_stride,
                              column_stride=channels, channel_stride=1)
    return loops.resize(&view, new_height, new_width, out)


cdef as_image(image):
    """Return the image as an array, once it is known to suit the kernel."""
    array = _checks.as_levels(image, "image")
    has_image_shape = array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= MOST_CHANNELS)
    if array.dtype != np.uint8 or not has_image_shape or array.size == 0:
        raise ValueError("image must be uint8 or float with shape (height, width) or (height, width, 1 to 4), and "
                         f"not empty; got {image.dtype} {image.shape}")
    return array


def resize(image, height, width, *, out=None):
    """Shrink an image without aliasing, or enlarge it.

    Parameters
    ----------
    image : array_like of uint8 or float, shape (rows, columns) or (rows, columns, channels)
        At most 4 channels, each filtered alone. Crops, and views with the channels reversed, are read in place.
        Floats lie from 0 to 1, and are cut to 256 levels.
    height, width : int
    out : ndarray, optional
        Receives the result.

    Returns
    -------
    ndarray, shape (height, width) or (height, width, channels)
        It is uint8, or float32 from 0 to 1 if the image holds floats.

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
    array = np.asarray(image)
    if array.dtype.kind != "f":
        return resized(as_image(array), height, width, out)
    levels = resized(as_image(array), height, width, None)
    result = _checks.output(out, levels.shape, np.float32, array)
    return np.divide(levels, np.float32(255), out=result)


cdef resized(given, height, width, out):
    cdef Py_ssize_t new_height = _checks.integer(height, "height", 1, LONGEST_SIDE)
    cdef Py_ssize_t new_width = _checks.integer(width, "width", 1, LONGEST_SIDE)
    cdef cnp.ndarray result = _checks.output(out, (new_height, new_width, *given.shape[2:]), np.uint8, given)

    cdef cnp.ndarray pixels = given if given.ndim == 3 else given[:, :, None]
    cdef int channels = <int>pixels.shape[2]
    cdef bint is_reversed = channels > 1 and pixels.strides[2] == -1
    if is_reversed:  # it is quicker to reverse the result than to copy the image
        pixels = pixels[:, :, ::-1]
    cdef bint is_interleaved = channels == 1 or pixels.strides[2] == 1
    if not is_interleaved or pixels.strides[1] != channels:
        pixels = np.ascontiguousarray(pixels)

    cdef int status
    with nogil:
        status = resize_bytes(<const unsigned char*>pixels.data, pixels.shape[0], pixels.shape[1], channels,
                              pixels.strides[0], new_height, new_width, <unsigned char*>result.data)
    check_memory(status)
    if is_reversed:
        result[...] = result[:, :, ::-1].copy()
    return result
