# The part of sift.pyx that describes a plane at the caller's points.
cimport numpy as cnp

from aia_core._kernels.loops cimport DONE, SIFT_LENGTH, Plane, Sampling

import numpy as np

from aia_core import _checks


cdef int sift_at_float(const float* plane, Py_ssize_t height, Py_ssize_t width, Py_ssize_t row_stride,
                       const float* points, Py_ssize_t count, Py_ssize_t bin_size, unsigned char* descriptors,
                       float* norms) noexcept nogil:
    cdef Plane view = float_plane(plane, height, width, row_stride)
    return loops.describe_at(&view, one_scale(1, bin_size, False), points, count, descriptors, norms)


def sift_at(plane, points, bin_size=4, *, norms=False, out=None):
    """Compute the descriptors of `dense_sift` at the given points.

    Parameters
    ----------
    plane : array_like, shape (height, width)
        One channel of an image, as in `dense_sift`, of at least 2 × 2 pixels.
    points : array_like, shape (n, 2)
        The centres as (row, col), in any order, anywhere on the plane. Each is moved by up to half a pixel, so
        that its cells are centred on pixels. Past the plane's edge, the gradients at the edge are repeated.
    bin_size : int
        Side of each of a descriptor's 4 × 4 cells, in pixels; at most 1,024.
    norms : bool
        Also return each descriptor's contrast.
    out : ndarray of uint8, shape (n, 128), optional
        Receives the descriptors.

    Returns
    -------
    descriptors : ndarray of uint8, shape (n, 128)
        They are upright: none is turned to its patch's main orientation.
    norms : ndarray of float32, shape (n,)
        If asked for.

    Raises
    ------
    ValueError
        If a point is off the plane, or a pixel near one is NaN or beyond ±1e12.

    Examples
    --------
    >>> import numpy as np
    >>> from aia_core import sift_at
    >>> ramp = np.tile(np.arange(25, dtype=np.uint8), (13, 1))
    >>> sift_at(ramp, [[6, 6], [0, 24]])[:, :8].tolist()
    [[124, 0, 0, 0, 0, 0, 0, 0], [124, 0, 0, 0, 0, 0, 0, 0]]
    """
    cdef cnp.ndarray values = readable(_checks.numbers(plane, "plane", 2, "(height, width)"))
    cdef Plane view = view_of(values)
    if min(view.height, view.width) < 2:
        raise ValueError(f"plane must have at least 2 rows and 2 columns, got {np.shape(values)}")
    cdef cnp.ndarray centres = _checks.packed(_checks.numbers(points, "points", 2, "(n, 2)"))
    if centres.shape[1] != 2:
        raise ValueError(f"points must have shape (n, 2), got {np.shape(centres)}")
    cdef Sampling sampling = one_scale(1, _checks.integer(bin_size, "bin_size", 1, LARGEST_BIN_SIZE), False)

    cdef Py_ssize_t count = centres.shape[0]
    cdef cnp.ndarray descriptors = _checks.output(out, (count, SIFT_LENGTH), np.uint8, values, centres)
    cdef cnp.ndarray contrasts = np.empty(count, np.float32) if norms else None
    cdef int status
    with nogil:
        status = loops.describe_at(&view, sampling, <const float*>centres.data, count,
                                   <unsigned char*>descriptors.data, floats_or_null(contrasts))
    if status != DONE:
        _checks.in_range(centres[:, 0], "points[:, 0], the row,", -0.5, view.height - 0.5)
        _checks.in_range(centres[:, 1], "points[:, 1], the column,", -0.5, view.width - 0.5)
    check(status, plane, "plane")
    if norms:
        return descriptors, contrasts
    return descriptors
