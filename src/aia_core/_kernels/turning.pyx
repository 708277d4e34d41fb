"""Mirrors and turns SIFT descriptors. aia.features.symmetry holds the forms, and says which one is best."""
cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint32_t

from aia_core._kernels.borrowed cimport columns_of, floats_of, matrix, values_of

cnp.import_array()

cdef enum:
    DIRECTIONS = 8


cdef inline void sum_cells(const uint8_t* descriptor, Py_ssize_t length, float* out) noexcept nogil:
    cdef uint32_t[DIRECTIONS] sums = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Py_ssize_t cell, direction
    for cell in range(length // DIRECTIONS):
        for direction in range(DIRECTIONS):
            sums[direction] += descriptor[cell * DIRECTIONS + direction]
    for direction in range(DIRECTIONS):
        out[direction] = sums[direction]


cdef inline Py_ssize_t best_form(const float* sums, const float* preferences, Py_ssize_t forms) noexcept nogil:
    cdef Py_ssize_t form, direction
    cdef Py_ssize_t best = 0
    cdef float best_fit = 0
    cdef float fit
    for form in range(forms):
        fit = 0
        for direction in range(DIRECTIONS):
            fit += sums[direction] * preferences[form * DIRECTIONS + direction]
        if form == 0 or fit > best_fit:
            best = form
            best_fit = fit
    return best


def best_forms(cnp.ndarray descriptors not None, *, cnp.ndarray orders not None, cnp.ndarray preferences not None):
    """Return each descriptor in its best form, and the sum of each of its directions before that.

    A row of `orders` says where a form takes its values from. The form's fit is the product of the sums with its
    row of `preferences`.
    """
    cdef list held = []
    cdef Py_ssize_t count = len(descriptors)
    cdef Py_ssize_t length = columns_of(descriptors)
    cdef Py_ssize_t forms = len(orders)
    cdef const uint8_t* values = <uint8_t*>values_of(held, descriptors, cnp.NPY_UINT8, count * length)
    cdef const int64_t* sources = <int64_t*>values_of(held, orders, cnp.NPY_INT64, forms * length)
    cdef const float* weights = floats_of(held, preferences, forms * DIRECTIONS)
    if orders.min() < 0 or orders.max() >= length:
        raise ValueError(f"orders must lie from 0 to {length - 1}")

    cdef cnp.ndarray turned = matrix(count, length, cnp.NPY_UINT8)
    cdef cnp.ndarray sums = matrix(count, DIRECTIONS, cnp.NPY_FLOAT32)
    cdef uint8_t* out = <uint8_t*>turned.data
    cdef float* row_sums = <float*>sums.data
    cdef const int64_t* order
    cdef Py_ssize_t _, i
    with nogil:
        for _ in range(count):
            sum_cells(values, length, row_sums)
            order = sources + best_form(row_sums, weights, forms) * length
            for i in range(length):
                out[i] = values[order[i]]
            values += length
            out += length
            row_sums += DIRECTIONS
    return turned, sums
