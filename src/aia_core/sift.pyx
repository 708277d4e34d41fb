"""Dense SIFT descriptors."""
cimport numpy as cnp

from aia_core._kernels.loops cimport FLOAT32, FLOAT64, UINT8, UINT16, Plane, Sample, SiftLoops, grid_points
from aia_core._status cimport invalid

import numpy as np

from aia_core import _checks
from aia_core._dispatch import loops_address

cnp.import_array()

cdef SiftLoops* loops = <SiftLoops*><size_t>loops_address("sift")
cdef dict SAMPLES = {
    np.dtype("u1"): UINT8, np.dtype("u2"): UINT16, np.dtype("f4"): FLOAT32, np.dtype("f8"): FLOAT64
}


cdef Py_ssize_t sift_count(Py_ssize_t height, Py_ssize_t width, Py_ssize_t step, Py_ssize_t bin_size,
                           bint honeycomb) noexcept nogil:
    cdef Py_ssize_t count = 0, grid, offset
    for grid in range(2 if honeycomb else 1):
        offset = grid * (step // 2)
        count += grid_points(height, step, bin_size, offset) * grid_points(width, step, bin_size, offset)
    return count


cdef void sift_points(Py_ssize_t height, Py_ssize_t width, Py_ssize_t step, Py_ssize_t bin_size,
                      bint honeycomb, float* points) noexcept nogil:
    cdef Py_ssize_t grid, offset, row, column, columns
    cdef float centre
    for grid in range(2 if honeycomb else 1):
        offset = grid * (step // 2)
        centre = <float>(offset + 1.5 * bin_size)
        columns = grid_points(width, step, bin_size, offset)
        for row in range(grid_points(height, step, bin_size, offset)):
            for column in range(columns):
                points[0], points[1] = centre + row * step, centre + column * step
                points += 2


cdef int sift_float(const float* plane, Py_ssize_t height, Py_ssize_t width, Py_ssize_t row_stride,
                    Py_ssize_t step, Py_ssize_t bin_size, bint honeycomb,
                    unsigned char* descriptors) noexcept nogil:
    cdef Plane view = Plane(<const char*>plane, FLOAT32, height, width, 4 * row_stride, 4)
    return loops.describe(&view, step, bin_size, honeycomb, descriptors)


cdef int sift_bytes(const unsigned char* plane, Py_ssize_t height, Py_ssize_t width, Py_ssize_t row_stride,
                    Py_ssize_t step, Py_ssize_t bin_size, bint honeycomb,
                    unsigned char* descriptors) noexcept nogil:
    cdef Plane view = Plane(<const char*>plane, UINT8, height, width, row_stride, 1)
    return loops.describe(&view, step, bin_size, honeycomb, descriptors)


def dense_sift(plane, step=6, bin_size=4, honeycomb=False, *, out=None):
    """Compute SIFT descriptors on a regular grid, as VLFeat's flat-window ``vl_dsift`` does.

    Parameters
    ----------
    plane : array_like, shape (height, width)
        One channel of an image. uint8, uint16, float32 and float64 are read in place, in any layout.
    step : int
        Pixels between descriptors.
    bin_size : int
        Side of each of a descriptor's 4 × 4 cells, in pixels; at most 1,024.
    honeycomb : bool
        Append a second grid, shifted ``step // 2`` down and across.
    out : ndarray of uint8, shape (n, 128), optional
        Receives the descriptors.

    Returns
    -------
    points : ndarray of float32, shape (n, 2)
        The centres as (row, col), row by row. n is 0 if a side is not above ``3 * bin_size``.
    descriptors : ndarray of uint8, shape (n, 128)
        Element ``32 * cell_row + 8 * cell_col + orientation``. A flat patch gives zeros.

    Raises
    ------
    ValueError
        If `plane` is not 2-D, or a descriptor meets NaN or a value beyond ±1e12.

    Notes
    -----
    Each pixel's gradient magnitude is shared linearly between the two nearest of eight orientations.
    A cell sums these under a triangular filter of half-width `bin_size`, times the mean of a Gaussian
    window over the cell. With h the 128 sums::

        u = min(h / |h|, 0.2),    descriptor = min(floor(512 * u / |u|), 255)

    As in VLFeat, gradients below 1e-4 count as zero.

    Examples
    --------
    >>> import numpy as np
    >>> from aia_core import dense_sift
    >>> ramp = np.tile(np.arange(25, dtype=np.uint8), (13, 1))
    >>> points, descriptors = dense_sift(ramp)
    >>> points.tolist()
    [[6.0, 6.0], [6.0, 12.0], [6.0, 18.0]]
    >>> descriptors[0, :8].tolist()
    [124, 0, 0, 0, 0, 0, 0, 0]
    """
    cdef cnp.ndarray values = _checks.numbers(plane, "plane", 2, "(height, width)")
    cdef Py_ssize_t spacing = _checks.integer(step, "step", 1, 1 << 30)
    cdef Py_ssize_t size = _checks.integer(bin_size, "bin_size", 1, 1024)
    cdef bint shifted = bool(honeycomb)
    if values.dtype not in SAMPLES or not cnp.PyArray_ISALIGNED(values):
        values = _checks.packed(values)
    cdef Plane view = Plane(<const char*>values.data, <Sample>SAMPLES[values.dtype], values.shape[0],
                            values.shape[1], values.strides[0], values.strides[1])
    count = sift_count(view.height, view.width, spacing, size, shifted)
    cdef cnp.ndarray points = np.empty((count, 2), np.float32)
    cdef cnp.ndarray descriptors = _checks.output(out, (count, 128), np.uint8, values)
    cdef int status
    with nogil:
        sift_points(view.height, view.width, spacing, size, shifted, <float*>points.data)
        status = loops.describe(&view, spacing, size, shifted, <unsigned char*>descriptors.data)
    if invalid(status):
        _checks.in_range(np.asarray(plane), "plane", -1e12, 1e12)
        raise ValueError("plane changed during the call")
    return points, descriptors
