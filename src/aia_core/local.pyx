"""Local colour statistics, colour contrast, and RootSIFT."""
cimport numpy as cnp

from aia_core._kernels.limits cimport LARGEST_BIN, LARGEST_PIXEL
from aia_core._kernels.loops cimport DONE, INVALID, LocalLoops
from aia_core._status cimport check_memory, invalid

import numpy as np

from aia_core import _checks
from aia_core._dispatch import loops_address

cnp.import_array()

cdef LocalLoops* loops = <LocalLoops*><size_t>loops_address("local")


cdef enum:
    LARGEST_CELL = 1024  # pixels along a side
    LONG_ROW = 1 << 24  # bytes whose sum may not fit 32 bits


cdef int local_moments(const float* planes, Py_ssize_t channels, Py_ssize_t height, Py_ssize_t width,
                       Py_ssize_t cell, float* out) noexcept nogil:
    return loops.moments(planes, channels, height, width, cell, out)


cdef int local_contrast(const float* planes, Py_ssize_t channels, Py_ssize_t height, Py_ssize_t width,
                        float* out) noexcept nogil:
    return loops.contrast(planes, channels, height, width, out)


cdef void local_root_sift(const unsigned char* descriptors, Py_ssize_t n, Py_ssize_t length,
                          float* out) noexcept nogil:
    loops.root_bytes(descriptors, n, length, out)


cdef int local_root_sift_float(const float* descriptors, Py_ssize_t n, Py_ssize_t length, float* out) noexcept nogil:
    return DONE if loops.root_floats(descriptors, n, length, out) else INVALID


cdef cnp.ndarray as_planes(planes):
    """Return the planes as packed float32, once it is known that their values are in range."""
    given = _checks.numbers(planes, "planes", 3, "(channels, height, width)")
    _checks.channels_first(given, "planes")
    cdef cnp.ndarray values = _checks.packed(given)
    cdef Py_ssize_t size = values.size
    cdef bint valid
    with nogil:
        valid = loops.within(<float*>values.data, size, LARGEST_PIXEL)
    if not valid:
        _checks.in_range(given, "planes", -LARGEST_PIXEL, LARGEST_PIXEL)
    return values


def cell_moments(planes, cell=4, *, out=None):
    """Compute the mean and standard deviation of each channel in a grid of square cells.

    Parameters
    ----------
    planes : array_like, shape (channels, height, width)
        Such as `color_planes` gives.
    cell : int
        The side of a cell in pixels. A partial last cell is left out.
    out : ndarray of float32, optional
        Receives the moments.

    Returns
    -------
    ndarray of float32, shape (2 * channels, height // cell, width // cell)
        The means m of all channels, then their deviations ``√mean((x - m)²)``.

    Examples
    --------
    >>> from aia_core import cell_moments
    >>> cell_moments([[[0, 2, 5, 5], [0, 2, 5, 5]]], cell=2).tolist()
    [[[1.0, 5.0]], [[1.0, 0.0]]]
    """
    cdef cnp.ndarray values = as_planes(planes)
    cdef Py_ssize_t channels = values.shape[0]
    cdef Py_ssize_t height = values.shape[1]
    cdef Py_ssize_t width = values.shape[2]
    cdef Py_ssize_t side = _checks.integer(cell, "cell", 1, LARGEST_CELL)
    cdef cnp.ndarray moments = _checks.output(out, (2 * channels, height // side, width // side), np.float32, values)
    cdef int status
    with nogil:
        status = local_moments(<float*>values.data, channels, height, width, side, <float*>moments.data)
    check_memory(status)
    return moments


def contrast_map(planes, *, out=None):
    """Measure how far each pixel, slightly blurred, lies from the image's mean colour.

    On L*a*b* planes this is the frequency-tuned saliency of Achanta et al. (CVPR 2009).

    Parameters
    ----------
    planes : array_like, shape (channels, height, width)
    out : ndarray of float32, optional
        Receives the map.

    Returns
    -------
    ndarray of float32, shape (height, width)
        ``√Σ_c (blur(planes[c]) - mean(planes[c]))²``, with a 5 × 5 binomial blur that repeats the edges.

    Examples
    --------
    >>> from aia_core import contrast_map
    >>> contrast_map([[[0, 0, 0, 8, 8, 8]]]).tolist()
    [[4.0, 3.5, 1.5, 1.5, 3.5, 4.0]]
    """
    cdef cnp.ndarray values = as_planes(planes)
    cdef Py_ssize_t channels = values.shape[0]
    cdef Py_ssize_t height = values.shape[1]
    cdef Py_ssize_t width = values.shape[2]
    cdef cnp.ndarray contrast = _checks.output(out, (height, width), np.float32, values)
    cdef int status
    with nogil:
        status = local_contrast(<float*>values.data, channels, height, width, <float*>contrast.data)
    check_memory(status)
    return contrast


def root_sift(descriptors, *, out=None):
    """Turn descriptors into RootSIFT (Arandjelović and Zisserman, CVPR 2012): ``√(d / Σ d)``.

    Parameters
    ----------
    descriptors : array_like, shape (n, length)
        From 0 to 1e18, of any real dtype.
    out : ndarray of float32, optional
        Receives the result.

    Returns
    -------
    ndarray of float32, shape (n, length)
        Rows of length 1; a row of zeros stays so.

    Examples
    --------
    >>> import numpy as np
    >>> from aia_core import root_sift
    >>> root_sift(np.array([[9, 9, 9, 9]], np.uint8)).tolist()
    [[0.5, 0.5, 0.5, 0.5]]
    """
    cdef cnp.ndarray rows = _checks.numbers(descriptors, "descriptors", 2, "(n, length)")
    cdef Py_ssize_t length = rows.shape[1]
    cdef bint as_bytes = rows.dtype == np.uint8 and length < LONG_ROW
    cdef cnp.ndarray roots = _checks.output(out, (rows.shape[0], length), np.float32, rows)

    cdef int status = DONE
    cdef cnp.ndarray part
    cdef Py_ssize_t start
    cdef float* target
    for start, part in _checks.row_chunks(rows, np.uint8 if as_bytes else np.float32):
        target = <float*>roots.data + start * length
        with nogil:
            if as_bytes:
                local_root_sift(<unsigned char*>part.data, part.shape[0], length, target)
            else:
                status = local_root_sift_float(<float*>part.data, part.shape[0], length, target)
        if invalid(status):
            _checks.in_range(rows, "descriptors", 0, LARGEST_BIN)
    return roots
