# The part of distance.pyx that checks NumPy arrays, and passes them to the kernel in chunks.
#
# In all of these functions, `rows` describes the gallery. If `y` is None, it points at a prepared one. Otherwise it
# is pointed at each chunk of `y` in turn.
cimport numpy as cnp
from libc.stdint cimport UINT32_MAX, int64_t

from aia_core._kernels.limits cimport LARGEST_BIN, LARGEST_FLOAT
from aia_core._kernels.loops cimport CHI2, DONE, DOT, KL, L1, L2, Rows, is_for_shares
from aia_core._status cimport invalid

import numpy as np

from aia_core import _checks

# Rounding the rows to float32 may show in a distance that is below this share of the query's size.
cdef double CLOSE_SHARE = 4e-3
cdef double CLOSE_CHI2_SHARE = 4e-5


cdef int check_bins(cnp.ndarray array, str name, double largest) except -1:
    """Refuse values that no histogram holds."""
    if array.size and array.min() < 0:
        raise ValueError(f"{name} contains a negative value, {float(array.min()):g}, but this metric is for "
                         "histograms; for signed rows, such as embeddings, use metric='cosine' or 'l2'")
    _checks.in_range(array, name, 0, largest)
    return 0


cdef cnp.ndarray as_rows(value, str name, str shape, metric):
    """Return `value` as the matrix that the metric compares."""
    cdef cnp.ndarray array = _checks.numbers(value, name, 2, shape)
    if not isinstance(metric, str) or metric != "jensenshannon":
        return array
    check_bins(array, name, LARGEST_BIN)
    totals = array.sum(axis=1, keepdims=True, dtype=np.float64)
    shares = np.zeros(np.shape(array), np.float32)
    return np.divide(array, totals, out=shares, where=totals > 0)


cdef Rows describe_rows(cnp.ndarray y, metric, eps) except *:
    """Check the options, and describe plain rows of the shape of `y`. They point at no data yet."""
    if isinstance(metric, str):
        metric = SCIPY_NAMES.get(metric, metric)
    cdef int code = _checks.choice(metric, "metric", METRICS)
    if not 1e-30 <= eps <= 1:
        raise ValueError(f"eps must be from 1e-30 to 1, got {eps!r}")
    return Rows(data=NULL, sums=NULL, count=y.shape[0], bins=y.shape[1], narrow=False, metric=code, eps=eps)


cdef int refuse(int metric, dict arrays) except -1:
    """Find out what a kernel objected to in these arguments, and raise it. An array may be None."""
    for name, array in arrays.items():
        if array is None:
            continue
        if is_for_shares(metric):
            check_bins(array, name, LARGEST_BIN)
        else:
            _checks.in_range(array, name, -LARGEST_FLOAT, LARGEST_FLOAT)
    raise ValueError("a distance between x and y is too large for float32; scale them down")


cdef inline bint is_packed(cnp.ndarray array):
    return cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT32 and cnp.PyArray_ISCARRAY_RO(array)


cdef chunks(cnp.ndarray array):
    """Do what `_checks.row_chunks` does, but sooner if the array needs no conversion."""
    if is_packed(array):
        return ((0, array),)
    return _checks.row_chunks(array)


cdef int check_shares(cnp.ndarray array, str name) except -1:
    """Refuse rows that are not shares. KL is floored at zero, which would hide the negative values that they give."""
    cdef cnp.ndarray part
    cdef Py_ssize_t row
    for start, part in chunks(array):
        with nogil:
            row = loops.first_not_shares(<const float*>part.data, part.shape[0], part.shape[1])
        if row >= 0:
            check_bins(array, name, LARGEST_BIN)
            raise ValueError(f"for 'kl', rows must sum to 1 or be all zero; row {start + row} of {name} sums to "
                             f"{part[row].sum():g}")
    return 0


cdef int check_queries(cnp.ndarray queries, cnp.ndarray y, Rows rows) except -1:
    """Refuse queries that do not suit the gallery."""
    if queries.shape[1] != rows.bins:
        raise ValueError(f"x has {queries.shape[1]} columns but y has {rows.bins}")
    if rows.metric == KL:
        check_shares(queries, "x")
        if y is not None:
            check_shares(y, "y")
    return 0


cdef int scan_rows(cnp.ndarray queries, Rows rows, Py_ssize_t first_row, Py_ssize_t k, cnp.ndarray out) noexcept:
    """Run the kernel on packed queries and one stretch of the gallery, and return its status."""
    cdef const float* x = <const float*>queries.data
    with nogil:
        if k == 0:
            return loops.pairwise(x, queries.shape[0], &rows, <float*>out.data + first_row, out.shape[1])
        return loops.nearest(x, queries.shape[0], &rows, first_row, k, <int64_t*>out.data)


cdef int scan_gallery(cnp.ndarray queries, cnp.ndarray y, Rows rows, Py_ssize_t k, cnp.ndarray out) except? -1:
    """Run the kernel on packed queries and the whole gallery, and return its status."""
    if y is None:
        return scan_rows(queries, rows, 0, k, out)
    cdef cnp.ndarray part
    cdef int status
    for first_row, part in chunks(y):
        rows.data = part.data
        rows.count = part.shape[0]
        status = scan_rows(queries, rows, first_row, k, out)
        if status != DONE:
            return status
    return DONE


cdef int scan(cnp.ndarray x, cnp.ndarray y, Rows rows, Py_ssize_t k, cnp.ndarray out) except -1:
    """Fill `out` with all distances if k is 0, and otherwise with each query's k least keys."""
    cdef int status
    for start, queries in chunks(x):
        status = scan_gallery(queries, y, rows, k, out[start:] if start else out)
        if invalid(status):
            refuse(rows.metric, {"x": x, "y": y})
    return 0


cdef bint was_rounded(cnp.ndarray x, cnp.ndarray y) except -1:
    """Tell whether either array has more digits than float32."""
    if is_packed(x) and is_packed(y):
        return False
    return np.result_type(x, y, np.float32) != np.float32


cdef close_distance(cnp.ndarray query, int metric):
    """Return the distance from a query below which rounding to float32 may show."""
    if metric == L2:
        return np.sqrt(query @ query) * CLOSE_SHARE
    if metric == L1:
        return abs(query).sum() * CLOSE_SHARE
    return abs(query).sum() * CLOSE_CHI2_SHARE


cdef bint redo_close_pairs(cnp.ndarray x, cnp.ndarray y, int metric, cnp.ndarray index,
                           cnp.ndarray distances) except -1:
    """Compute again the distances that rounding wide inputs may have changed. Return whether there were any.

    `index` names the row of `y` behind each distance, or is None if the distances are to all rows in order.
    """
    if y is None or metric not in (CHI2, L1, L2) or not was_rounded(x, y):
        return False
    cdef bint changed = False
    cdef cnp.ndarray query, row
    for start, queries in _checks.row_chunks(x, np.float64):
        for i, query in enumerate(queries, start):
            is_close = distances[i] <= close_distance(query, metric)
            for j in np.flatnonzero(is_close):
                row_number = j if index is None else index[i, j]
                row = _checks.packed(y[row_number], np.float64)
                distances[i, j] = loops.exact(metric, <double*>query.data, <double*>row.data, row.shape[0])
                changed = True
    return changed


cdef cnp.ndarray all_distances(cnp.ndarray queries, cnp.ndarray y, Rows rows, out):
    check_queries(queries, y, rows)
    cdef cnp.ndarray distances = _checks.output(out, (queries.shape[0], rows.count), np.float32, queries, y)
    scan(queries, y, rows, 0, distances)
    redo_close_pairs(queries, y, rows.metric, None, distances)
    return distances


cdef cnp.ndarray distances_among(cnp.ndarray x, Rows rows, out):
    cdef cnp.ndarray packed = _checks.packed(x)
    cdef cnp.ndarray distances = _checks.output(out, (rows.count, rows.count), np.float32, x)
    cdef int status
    if rows.metric == KL:
        check_shares(x, "x")
    rows.data = packed.data
    with nogil:
        status = loops.among(&rows, <float*>distances.data)
    if invalid(status):
        refuse(rows.metric, {"x": x})
    redo_close_pairs(x, x, rows.metric, None, distances)
    return distances


cdef int sort_again(cnp.ndarray index, cnp.ndarray distances) except -1:
    """Put each query's neighbours back in order, in place."""
    order = np.lexsort((index, distances))
    index[:] = np.take_along_axis(index, order, axis=1)
    distances[:] = np.take_along_axis(distances, order, axis=1)
    return 0


cdef tuple least_distances(cnp.ndarray queries, cnp.ndarray y, Rows rows, k, out):
    check_queries(queries, y, rows)
    cdef Py_ssize_t n = queries.shape[0]
    cdef Py_ssize_t kept = min(_checks.integer(k, "k", 1), rows.count)
    if rows.metric == DOT:
        raise ValueError("metric 'dot' is not a distance, so it has no nearest rows")
    _checks.integer(rows.count, "y's number of rows", 0, UINT32_MAX)
    if out is None:
        out = (None, None)
    elif not isinstance(out, tuple) or len(out) != 2:
        raise ValueError("out must be a tuple of two arrays, (index, distances)")
    index_out, distances_out = out
    cdef cnp.ndarray index = _checks.output(index_out, (n, kept), np.int64, queries, y)
    cdef cnp.ndarray distances = _checks.output(distances_out, (n, kept), np.float32, queries, y, index)
    if kept == 0:
        return index, distances

    scan(queries, y, rows, kept, index)
    with nogil:
        loops.finish(<int64_t*>index.data, n, kept, <float*>distances.data)
    if redo_close_pairs(queries, y, rows.metric, index, distances):
        sort_again(index, distances)
    return index, distances
