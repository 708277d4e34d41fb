"""SIFT descriptors on a grid, at one scale or several, or at given points."""
cimport numpy as cnp

from aia_core._kernels.limits cimport LARGEST_PIXEL
from aia_core._kernels.loops cimport (FLOAT32, FLOAT64, SIFT_LENGTH, UINT8, UINT16, Plane, Sample, Sampling, SiftLoops,
                                      grid_points)
from aia_core._status cimport invalid

import numpy as np

from aia_core import _checks
from aia_core._dispatch import loops_address

cnp.import_array()

cdef SiftLoops* loops = <SiftLoops*><size_t>loops_address("sift")
cdef double SIFT_WINDOW = 2  # as in vl_dsift
# The dtypes that the kernel reads in place.
cdef dict SAMPLES = {
    np.dtype(np.uint8): UINT8,
    np.dtype(np.uint16): UINT16,
    np.dtype(np.float32): FLOAT32,
    np.dtype(np.float64): FLOAT64,
}


cdef enum:
    LARGEST_STEP = 1 << 30
    LARGEST_BIN_SIZE = 1024


cdef inline Sampling one_scale(Py_ssize_t step, Py_ssize_t bin_size, bint honeycomb) noexcept nogil:
    return Sampling(step=step, bin_size=bin_size, offset=0, honeycomb=honeycomb, window=SIFT_WINDOW)


cdef inline Plane float_plane(const float* data, Py_ssize_t height, Py_ssize_t width,
                              Py_ssize_t row_stride) noexcept nogil:
    """Describe a plane whose rows lie `row_stride` floats apart."""
    cdef Py_ssize_t size = sizeof(float)
    return Plane(data=<const char*>data, sample=FLOAT32, height=height, width=width, row_stride=row_stride * size,
                 column_stride=size)


cdef Py_ssize_t list_grid(Py_ssize_t height, Py_ssize_t width, Sampling sampling, Py_ssize_t offset,
                          float* points) noexcept nogil:
    """Count the descriptors of one grid, and write their centres unless `points` is NULL."""
    cdef Py_ssize_t step = sampling.step
    cdef Py_ssize_t rows = grid_points(height, step, sampling.bin_size, offset)
    cdef Py_ssize_t columns = grid_points(width, step, sampling.bin_size, offset)
    cdef float centre = <float>(offset + 1.5 * sampling.bin_size)
    cdef Py_ssize_t row, column
    if points != NULL:
        for row in range(rows):
            for column in range(columns):
                points[0] = centre + row * step
                points[1] = centre + column * step
                points += 2
    return rows * columns


cdef Py_ssize_t list_points(Py_ssize_t height, Py_ssize_t width, Sampling sampling, float* points) noexcept nogil:
    """Count a plane's descriptors, and write their centres unless `points` is NULL."""
    cdef Py_ssize_t count = list_grid(height, width, sampling, sampling.offset, points)
    if not sampling.honeycomb:
        return count
    if points != NULL:
        points += 2 * count
    return count + list_grid(height, width, sampling, sampling.offset + sampling.step // 2, points)


cdef Py_ssize_t sift_count(Py_ssize_t height, Py_ssize_t width, Py_ssize_t step, Py_ssize_t bin_size,
                           bint honeycomb) noexcept nogil:
    return list_points(height, width, one_scale(step, bin_size, honeycomb), NULL)


cdef void sift_points(Py_ssize_t height, Py_ssize_t width, Py_ssize_t step, Py_ssize_t bin_size,
                      bint honeycomb, float* points) noexcept nogil:
    list_points(height, width, one_scale(step, bin_size, honeycomb), points)


cdef int sift_with_norms(const float* plane, Py_ssize_t height, Py_ssize_t width, Py_ssize_t row_stride,
                         Py_ssize_t step, Py_ssize_t bin_size, bint honeycomb, unsigned char* descriptors,
                         float* norms) noexcept nogil:
    cdef Plane view = float_plane(plane, height, width, row_stride)
    return loops.describe(&view, one_scale(step, bin_size, honeycomb), descriptors, norms)


cdef int sift_float(const float* plane, Py_ssize_t height, Py_ssize_t width, Py_ssize_t row_stride,
                    Py_ssize_t step, Py_ssize_t bin_size, bint honeycomb,
                    unsigned char* descriptors) noexcept nogil:
    return sift_with_norms(plane, height, width, row_stride, step, bin_size, honeycomb, descriptors, NULL)


cdef int sift_bytes(const unsigned char* plane, Py_ssize_t height, Py_ssize_t width, Py_ssize_t row_stride,
                    Py_ssize_t step, Py_ssize_t bin_size, bint honeycomb,
                    unsigned char* descriptors) noexcept nogil:
    cdef Plane view = Plane(data=<const char*>plane, sample=UINT8, height=height, width=width, row_stride=row_stride,
                            column_stride=1)
    return loops.describe(&view, one_scale(step, bin_size, honeycomb), descriptors, NULL)


cdef cnp.ndarray readable(cnp.ndarray plane):
    """Return the plane itself if the kernel can read it, and otherwise a float32 copy."""
    if plane.dtype in SAMPLES and cnp.PyArray_ISALIGNED(plane):
        return plane
    return _checks.packed(plane)


cdef Plane view_of(cnp.ndarray plane) except *:
    """Describe a plane that `readable` has given."""
    return Plane(data=<const char*>plane.data, sample=<Sample>SAMPLES[plane.dtype], height=plane.shape[0],
                 width=plane.shape[1], row_stride=plane.strides[0], column_stride=plane.strides[1])


cdef inline float* floats_or_null(cnp.ndarray array) noexcept nogil:
    return NULL if array is None else <float*>array.data


cdef int check(int status, values, str name) except -1:
    """If the kernel met a bad value, find out which, and raise it."""
    if invalid(status):
        _checks.in_range(np.asarray(values), name, -LARGEST_PIXEL, LARGEST_PIXEL)
        raise ValueError(f"{name} changed during the call, or has values too near ±1e12")
    return 0


def dense_sift(plane, step=6, bin_size=4, honeycomb=False, *, norms=False, out=None):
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
    norms : bool
        Also return each descriptor's contrast.
    out : ndarray of uint8, shape (n, 128), optional
        Receives the descriptors.

    Returns
    -------
    points : ndarray of float32, shape (n, 2)
        The centres as (row, col), row by row. n is 0 if a side is not above ``3 * bin_size``.
    descriptors : ndarray of uint8, shape (n, 128)
        Element ``32 * cell_row + 8 * cell_col + orientation``. A flat patch gives zeros.
    norms : ndarray of float32, shape (n,)
        If asked for: VLFeat's ``Σ h / (3 * bin_size + 1)²``, about the mean gradient in the plane's units.
        Normalising makes a faint patch look like any other, and this tells them apart.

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
    cdef cnp.ndarray values = readable(_checks.numbers(plane, "plane", 2, "(height, width)"))
    cdef Plane view = view_of(values)
    step = _checks.integer(step, "step", 1, LARGEST_STEP)
    bin_size = _checks.integer(bin_size, "bin_size", 1, LARGEST_BIN_SIZE)
    cdef Sampling sampling = one_scale(step, bin_size, bool(honeycomb))

    count = list_points(view.height, view.width, sampling, NULL)
    cdef cnp.ndarray points = np.empty((count, 2), np.float32)
    cdef cnp.ndarray descriptors = _checks.output(out, (count, SIFT_LENGTH), np.uint8, values)
    cdef cnp.ndarray contrasts = np.empty(count, np.float32) if norms else None
    cdef int status
    with nogil:
        list_points(view.height, view.width, sampling, <float*>points.data)
        status = loops.describe(&view, sampling, <unsigned char*>descriptors.data, floats_or_null(contrasts))
    check(status, plane, "plane")
    if norms:
        return points, descriptors, contrasts
    return points, descriptors


include "_phow.pxi"
include "_sift_at.pxi"
