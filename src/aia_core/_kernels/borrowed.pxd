# Pointers into a model's arrays. A model file is not trusted, so sizes are checked.
cimport numpy as cnp

from aia_core._kernels.loops cimport Rows
from aia_core._status cimport invalid


cdef inline void* values_of(list held, array, int kind, Py_ssize_t count) except NULL:
    """The values of an array, as that kind of number. `held` keeps the array, or its converted copy, alive."""
    cdef int flags = cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST
    cdef cnp.ndarray packed = cnp.PyArray_FROM_OTF(array, kind, flags)
    cdef Py_ssize_t size = cnp.PyArray_SIZE(packed)
    if size != count:
        raise ValueError(f"the model's parts do not fit: an array has {size} values, not {count}")
    held.append(packed)
    return packed.data


cdef inline const float* floats_of(list held, array, Py_ssize_t count) except NULL:
    return <const float*>values_of(held, array, cnp.NPY_FLOAT32, count)


cdef inline const double* doubles_of(list held, array, Py_ssize_t count) except NULL:
    return <const double*>values_of(held, array, cnp.NPY_FLOAT64, count)


cdef inline const Rows* rows_of(list held, gallery, Py_ssize_t bins) except NULL:
    cdef const Rows* rows = <const Rows*><size_t>gallery._address
    if rows.bins != bins or rows.count < 1:
        raise ValueError(f"the model's parts do not fit: a gallery has {rows.count} rows of {rows.bins}, not of {bins}")
    held.append(gallery)
    return rows


cdef inline Py_ssize_t columns_of(cnp.ndarray rows) except -1:
    if rows.ndim != 2:
        raise ValueError(f"a matrix is needed, got an array of {rows.ndim} dimensions")
    return rows.shape[1]


cdef inline cnp.ndarray vector(Py_ssize_t length, int kind):
    cdef cnp.npy_intp shape = length
    return cnp.PyArray_EMPTY(1, &shape, kind, 0)


cdef inline cnp.ndarray matrix(Py_ssize_t rows, Py_ssize_t columns, int kind):
    cdef cnp.npy_intp[2] shape = [rows, columns]
    return cnp.PyArray_EMPTY(2, shape, kind, 0)


cdef inline int check(int status) except -1:
    if invalid(status):
        raise ValueError("a value of the features or the model is not finite, or too large for float32")
    return 0
