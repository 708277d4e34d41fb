# cython: boundscheck=False, wraparound=False, cdivision=True
"""Compares photos by their colours, through the C interface of aia_core."""
from aia_core.distance cimport METRIC_CHI2, distance_nearest
from aia_core.histogram cimport histogram_joint

import numpy as np

cdef enum:
    BINS = 6  # for each of red, green and blue
    COLOURS = BINS * BINS * BINS


def colour_shares(const unsigned char[:, :, ::1] rgb):
    """Return the share of the pixels that each colour has."""
    cdef Py_ssize_t pixels = rgb.shape[0] * rgb.shape[1]
    if rgb.shape[2] != 3 or pixels == 0:
        raise ValueError("rgb must have three channels, and at least one pixel")
    cdef int[3] bins = [BINS, BINS, BINS]
    cdef long long[COLOURS] counts
    cdef float[::1] shares = np.empty(COLOURS, np.float32)
    cdef int status, colour
    with nogil:
        status = histogram_joint(&rgb[0, 0, 0], pixels, 3, bins, NULL, 1, counts)
        for colour in range(COLOURS):
            shares[colour] = <float>counts[colour] / pixels
    if status != 0:
        raise MemoryError
    return np.asarray(shares)


def nearest_row(const float[::1] query, const float[:, ::1] stored):
    """Return the number of the stored row that is nearest to the query by χ²."""
    if stored.shape[0] == 0 or stored.shape[1] != query.shape[0]:
        raise ValueError("stored must have at least one row, as long as the query")
    cdef long long row
    cdef float distance
    cdef int status
    with nogil:
        status = distance_nearest(&query[0], 1, &stored[0, 0], stored.shape[0], stored.shape[1], METRIC_CHI2, 0, 1,
                                  &row, &distance)
    if status < 0:
        raise MemoryError
    if status > 0:
        raise ValueError("shares must be finite, and not negative")
    return row
