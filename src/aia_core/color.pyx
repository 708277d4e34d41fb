"""Colour conversion."""
cimport numpy as cnp

from aia_core._kernels.loops cimport ColorLoops

import numpy as np

from aia_core import _checks
from aia_core._dispatch import loops_address

cnp.import_array()

cdef ColorLoops* loops = <ColorLoops*><size_t>loops_address("color")
SPACES = ("grey", "rgb", "lab", "hsv", "opponent", "rg", "c")  # in the order of ColorSpace


cdef void color_floats(const unsigned char* rgb, Py_ssize_t pixels, int space, float* planes) noexcept nogil:
    loops.convert(rgb, pixels, space, planes, plane_stride=pixels, as_bytes=False)


cdef void color_bytes(const unsigned char* rgb, Py_ssize_t pixels, int space,
                      unsigned char* planes) noexcept nogil:
    loops.convert(rgb, pixels, space, planes, plane_stride=pixels, as_bytes=True)


def color_planes(image, space, *, dtype=np.float32, out=None):
    """Convert an sRGB image to the planes of a colour space.

    Parameters
    ----------
    image : array_like of uint8 or float, shape (height, width, 3)
        Floats lie from 0 to 1, and are cut to 256 levels. The planes have the same ranges either way.
    space : {"grey", "rgb", "lab", "hsv", "opponent", "rg", "c"}
        See Notes.
    dtype : {float32, uint8}
        uint8 cuts each plane's range into 256 equal parts. `histogram` takes them with their channels last, as
        ``planes.transpose(1, 2, 0)``.
    out : ndarray, optional
        Receives the planes.

    Returns
    -------
    ndarray, shape (3, height, width), or (1, height, width) for "grey"

    Notes
    -----
    With R, G and B from 0 to 255, and their sum S::

        space     planes                              ranges
        grey      S / 3                               0..255
        rgb       R, G, B                             0..255
        lab       CIE L*, a*, b* under D65            0..100, ±128, ±128
        hsv       hue in turns, saturation, value     0..1
        opponent  (R-G)/√2, (R+G-2B)/√6, S/√3         ±180.3, ±208.2, 0..441.7
        rg        R/S, G/S, B/S (black gives 1/3)     0..1
        c         O1/O3, O2/O3, O3 of "opponent"      ±1.22, -1.41..0.71, 0..441.7

    Examples
    --------
    >>> import numpy as np
    >>> from aia_core import color_planes
    >>> red = np.array([[[255, 0, 0]]], np.uint8)
    >>> color_planes(red, "lab").ravel().round().tolist()
    [53.0, 80.0, 67.0]
    """
    given = _checks.numbers(image, "image", 3, "(height, width, 3)")
    array = _checks.as_levels(given, "image")
    height, width, channels = array.shape
    if array.dtype != np.uint8 or channels != 3:
        raise ValueError("image must be uint8 or float with shape (height, width, 3), got "
                         f"{given.dtype} {given.shape}")
    cdef int code = _checks.choice(space, "space", SPACES)
    cdef bint as_bytes = np.dtype(dtype) == np.uint8
    if not as_bytes and np.dtype(dtype) != np.float32:
        raise ValueError(f"dtype must be float32 or uint8, got {np.dtype(dtype)}")
    plane_count = 1 if code == SPACE_GREY else 3
    cdef cnp.ndarray planes = _checks.output(out, (plane_count, height, width), dtype, given)

    cdef Py_ssize_t plane_size = planes.shape[1] * planes.shape[2]
    cdef Py_ssize_t row_bytes = planes.shape[2] * cnp.PyArray_ITEMSIZE(planes)
    cdef Py_ssize_t first_row
    cdef cnp.ndarray rows
    for first_row, rows in _checks.row_chunks(array, np.uint8):
        with nogil:
            loops.convert(<const unsigned char*>rows.data, rows.shape[0] * rows.shape[1], code,
                          planes.data + first_row * row_bytes, plane_size, as_bytes)
    return planes
