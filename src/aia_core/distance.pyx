"""χ², KL, L1, L2 and other distances between rows, with a fused search for the nearest."""
cimport numpy as cnp
from libc.stdint cimport int64_t

from aia_core._kernels.loops cimport DONE, DOT, HELLINGER, INVALID, KL, L1, L2, PANEL, DistanceLoops, Rows
from aia_core._status cimport invalid

import numpy as np

from aia_core import _checks
from aia_core._dispatch import loops_address

cnp.import_array()

cdef DistanceLoops* loops = <DistanceLoops*><size_t>loops_address("distance")
METRICS = ("chi2", "kl", "l1", "l2", "dot", "cosine", "hellinger", "js", "intersection")
FOR_SHARES = ("chi2", "kl", "hellinger", "js", "intersection")


cdef inline Py_ssize_t whole_panels(Py_ssize_t m) noexcept nogil:
    return (m + PANEL - 1) // PANEL * PANEL


cdef int nearest_rows(const float* x, Py_ssize_t n, Rows rows, Py_ssize_t k, long long* index,
                      float* out) noexcept nogil:
    if rows.metric == DOT or not 1 <= k <= rows.count < 1LL << 32:
        return INVALID
    cdef int status = loops.nearest(x, n, &rows, 0, k, <int64_t*>index)
    if status == DONE:
        loops.finish(<int64_t*>index, n, k, out)
    return status


cdef int distance_pairwise(const float* x, Py_ssize_t n, const float* y, Py_ssize_t m, Py_ssize_t bins,
                           int metric, float eps, float* out) noexcept nogil:
    cdef Rows rows = Rows(y, NULL, m, bins, False, metric, eps)
    return loops.pairwise(x, n, &rows, out, m)


cdef int distance_among(const float* x, Py_ssize_t n, Py_ssize_t bins, int metric, float eps,
                        float* out) noexcept nogil:
    cdef Rows rows = Rows(x, NULL, n, bins, False, metric, eps)
    return loops.among(&rows, out)


cdef int distance_nearest(const float* x, Py_ssize_t n, const float* y, Py_ssize_t m, Py_ssize_t bins,
                          int metric, float eps, Py_ssize_t k, long long* index, float* out) noexcept nogil:
    return nearest_rows(x, n, Rows(y, NULL, m, bins, False, metric, eps), k, index, out)


cdef Py_ssize_t gallery_floats(Py_ssize_t m, Py_ssize_t bins) noexcept nogil:
    return whole_panels(m) * (bins + 1)


cdef int gallery_prepare(const float* y, Py_ssize_t m, Py_ssize_t bins, int metric, float eps,
                         float* gallery) noexcept nogil:
    cdef Rows rows = Rows(y, NULL, m, bins, False, metric, eps)
    return loops.pack(&rows, gallery, gallery + whole_panels(m) * bins)


cdef int gallery_pairwise(const float* x, Py_ssize_t n, const float* gallery, Py_ssize_t m, Py_ssize_t bins,
                          int metric, float eps, float* out) noexcept nogil:
    cdef Rows rows = Rows(gallery, gallery + whole_panels(m) * bins, m, bins, False, metric, eps)
    return loops.pairwise(x, n, &rows, out, m)


cdef int gallery_nearest(const float* x, Py_ssize_t n, const float* gallery, Py_ssize_t m, Py_ssize_t bins,
                         int metric, float eps, Py_ssize_t k, long long* index, float* out) noexcept nogil:
    cdef Rows rows = Rows(gallery, gallery + whole_panels(m) * bins, m, bins, False, metric, eps)
    return nearest_rows(x, n, rows, k, index, out)


cdef Rows describe(cnp.ndarray y, metric, eps) except *:
    cdef int code = _checks.choice(metric, "metric", METRICS)
    if not 1e-30 <= eps <= 1:
        raise ValueError(f"eps must be from 1e-30 to 1, got {eps!r}")
    return Rows(NULL, NULL, y.shape[0], y.shape[1], False, code, eps)


cdef refuse(int metric, dict arrays):
    """Find out what a kernel objected to, and raise it."""
    low, high = (0.0, 1e18) if METRICS[metric] in FOR_SHARES else (-3.4028234e38, 3.4028234e38)
    for name, array in arrays.items():
        if array is not None:
            _checks.in_range(array, name, low, high)
    raise ValueError("a distance between x and y is too large for float32; scale them down")


cdef int scan_part(cnp.ndarray x, Rows rows, Py_ssize_t first, Py_ssize_t k, cnp.ndarray out) noexcept:
    with nogil:
        if k:
            return loops.nearest(<const float*>x.data, x.shape[0], &rows, first, k, <int64_t*>out.data)
        return loops.pairwise(<const float*>x.data, x.shape[0], &rows, <float*>out.data + first, out.shape[1])


cdef inline bint is_packed(cnp.ndarray array):
    return cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT32 and cnp.PyArray_ISCARRAY_RO(array)


cdef chunks(cnp.ndarray array):
    return ((0, array),) if array is None or is_packed(array) else _checks.row_chunks(array)


cdef scan(cnp.ndarray x, cnp.ndarray y, Rows rows, Py_ssize_t k, cnp.ndarray out):
    """Fill `out` with distances, or with the k least keys if k > 0. Without y, `rows` is a prepared gallery."""
    cdef cnp.ndarray part
    for start, queries in chunks(x):
        for first, part in chunks(y):
            if part is not None:
                rows.data, rows.count = part.data, part.shape[0]
            if invalid(scan_part(queries, rows, first, k, out[start:] if start else out)):
                refuse(rows.metric, {"x": x, "y": y})


cdef bint redo_close_pairs(cnp.ndarray x, cnp.ndarray y, int metric, cnp.ndarray index,
                           cnp.ndarray distances) except -1:
    """Recompute the distances so small that rounding wide inputs to float32 may have changed them."""
    if y is None or metric == KL or metric >= DOT or (is_packed(x) and is_packed(y)):
        return False
    if np.result_type(x, y, np.float32) == np.float32:
        return False
    cdef cnp.ndarray query, row
    cdef bint changed = False
    for start, queries in _checks.row_chunks(x, np.float64):
        for i, query in enumerate(queries, start):
            size = np.sqrt(query @ query) if metric == L2 else abs(query).sum()
            for j in np.flatnonzero(distances[i] <= size * (4e-3 if metric == L1 or metric == L2 else 4e-5)):
                row = _checks.packed(y[j if index is None else index[i, j]], np.float64)
                distances[i, j] = loops.exact(metric, <double*>query.data, <double*>row.data, row.shape[0])
                changed = True
    return changed


cdef check_shares(cnp.ndarray array, name):
    """KL is floored at zero, which would hide the negative values of rows that are not shares."""
    cdef cnp.ndarray part
    cdef Py_ssize_t row
    for start, part in chunks(array) if array is not None else ():
        with nogil:
            row = loops.first_not_shares(<const float*>part.data, part.shape[0], part.shape[1])
        if row >= 0:
            _checks.in_range(array, name, 0, 1e18)
            raise ValueError(f"for 'kl', rows must sum to 1 or be all zero; row {start + row} of {name} sums to "
                             f"{part[row].sum():g}")


cdef cnp.ndarray as_queries(x, y, Rows rows):
    cdef cnp.ndarray queries = _checks.numbers(x, "x", 2, "(n, bins)")
    if queries.shape[1] != rows.bins:
        raise ValueError(f"x has {queries.shape[1]} columns but y has {rows.bins}")
    if rows.metric == KL:
        check_shares(queries, "x")
        check_shares(y, "y")
    return queries


cdef all_distances(x, y, Rows rows, out):
    cdef cnp.ndarray queries = as_queries(x, y, rows)
    distances = _checks.output(out, (queries.shape[0], rows.count), np.float32, queries, y)
    scan(queries, y, rows, 0, distances)
    redo_close_pairs(queries, y, rows.metric, None, distances)
    return distances


cdef distances_among(cnp.ndarray x, Rows rows, out):
    cdef cnp.ndarray packed = _checks.packed(x)
    cdef cnp.ndarray distances = _checks.output(out, (rows.count, rows.count), np.float32, x)
    cdef int status
    if rows.metric == KL:
        check_shares(x, "x")
    with nogil:
        status = distance_among(<float*>packed.data, rows.count, rows.bins, rows.metric, rows.eps,
                                <float*>distances.data)
    if invalid(status):
        refuse(rows.metric, {"x": x})
    redo_close_pairs(x, x, rows.metric, None, distances)
    return distances


cdef least_distances(x, y, Rows rows, k, out):
    cdef cnp.ndarray queries = as_queries(x, y, rows)
    cdef Py_ssize_t n = queries.shape[0], kept = min(_checks.integer(k, "k", 1), rows.count)
    if rows.metric == DOT:
        raise ValueError("metric 'dot' is not a distance, so it has no nearest rows")
    _checks.integer(rows.count, "y's number of rows", 0, 0xffffffff)
    if out is not None and not (isinstance(out, tuple) and len(out) == 2):
        raise ValueError("out must be a tuple of two arrays, (index, distances)")
    cdef cnp.ndarray index = _checks.output(out and out[0], (n, kept), np.int64, queries, y)
    cdef cnp.ndarray distances = _checks.output(out and out[1], (n, kept), np.float32, queries, y, index)
    if kept:
        scan(queries, y, rows, kept, index)
        with nogil:
            loops.finish(<int64_t*>index.data, n, kept, <float*>distances.data)
        if redo_close_pairs(queries, y, rows.metric, index, distances):
            order = np.lexsort((index, distances))
            for array in index, distances:
                array[:] = np.take_along_axis(array, order, 1)
    return index, distances


def pairwise(x, y=None, metric="chi2", *, eps=1e-10, out=None):
    """Compute the distance from every row of `x` to every row of `y`.

    Parameters
    ----------
    x : array_like, shape (n, bins)
    y : array_like, shape (m, bins), optional
        Any real dtype and layout. C-ordered float32 is read in place, the rest in chunks. Without `y`, the
        rows of `x` are compared with each other, for half the work unless the metric is "kl".
    metric : {"chi2", "kl", "l1", "l2", "cosine", "hellinger", "js", "intersection", "dot"}
    eps : float
        The smoothing of "kl".
    out : ndarray of float32, shape (n, m), optional
        Receives the distances.

    Returns
    -------
    ndarray of float32, shape (n, m)

    Raises
    ------
    ValueError
        If the shapes do not match or a value is not finite; except for "l1", "l2", "cosine" and "dot" also
        if one is negative or above 1e18;
        for "kl" also if a row neither sums to 1, within 1%, nor is all zero.

    Notes
    -----
    ::

        chi2          Σ (x - y)² / (x + y), with 0/0 = 0 and no factor ½
        kl            max(0, Σ x ln((x + eps) / (y + eps))), in nats, for rows that sum to 1
        l1            Σ |x - y|
        l2            √Σ (x - y)²
        cosine        1 - Σ x y / √(Σ x² Σ y²), and 1 between a row of zeros and any other
        hellinger     √(½ Σ (√x - √y)²)
        js            √(½ Σ x ln(x / m) + y ln(y / m)), with m = (x + y) / 2: SciPy's Jensen-Shannon distance
        intersection  1 - Σ min(x, y) / max(Σ x, Σ y)
        dot           Σ x y

    "chi2", "l1" and "l2" are within 1e-4 of their float64 value, relative to it, and zero for equal rows.
    "kl" is within 1e-4 absolute. So are the other distances, "hellinger" and "js" on rows that sum to 1; they
    too are zero for equal rows.

    Examples
    --------
    >>> from aia_core import pairwise
    >>> pairwise([[1, 0]], [[1, 0], [0, 1], [3, 0]]).tolist()
    [[0.0, 2.0, 1.0]]
    >>> pairwise([[1, 0], [0.5, 0.5]], metric="intersection").tolist()
    [[0.0, 0.5], [0.5, 0.0]]
    """
    if y is None:
        rows = _checks.numbers(x, "x", 2, "(n, bins)")
        return distances_among(rows, describe(rows, metric, eps), out)
    rows = _checks.numbers(y, "y", 2, "(m, bins)")
    return all_distances(x, rows, describe(rows, metric, eps), out)


def nearest(x, y, k=10, metric="chi2", *, eps=1e-10, out=None):
    """Find the `k` rows of `y` nearest to each row of `x`, without holding all distances.

    Parameters
    ----------
    x, y, eps
        As in `pairwise`.
    k : int
        Clamped to the number of rows of `y`.
    metric : str
        Any of `pairwise` but "dot".
    out : tuple of two ndarrays, optional
        Receives (index, distances).

    Returns
    -------
    index : ndarray of int64, shape (n, min(k, m))
        Nearest first; of equal distances, the lower row first.
    distances : ndarray of float32, same shape

    Examples
    --------
    >>> from aia_core import nearest
    >>> index, distances = nearest([[4]], [[0], [9], [5]], k=2, metric="l1")
    >>> index.tolist(), distances.tolist()
    ([[2, 0]], [[1.0, 4.0]])
    """
    rows = _checks.numbers(y, "y", 2, "(m, bins)")
    return least_distances(x, rows, describe(rows, metric, eps), k, out)


cdef class Gallery:
    """Rows checked and laid out once, for repeated queries.

    A query gives the same result, bit for bit, alone or in a batch. χ² reads only the bins where the query
    is not zero. Any number of threads may query one gallery.

    Parameters
    ----------
    y, metric, eps
        As in `pairwise`. The gallery keeps its own copy of `y`, and rounds it and the queries to float32.
    dtype : {float32, float16}
        float16 rounds `y` further, to halve the memory and the time that a single query waits for it.
        "kl" stores logarithms and "hellinger" roots, always as float32.

    Examples
    --------
    >>> from aia_core import Gallery
    >>> gallery = Gallery([[1, 0], [0, 1], [3, 0]], "chi2")
    >>> gallery.pairwise([[1, 0]]).tolist()
    [[0.0, 2.0, 1.0]]
    >>> gallery.nearest([[0, 1]], k=1)[0].tolist()
    [[1]]
    """

    cdef Rows rows
    cdef cnp.ndarray panels, sums

    def __init__(self, y, metric="chi2", *, eps=1e-10, dtype=np.float32):
        cdef cnp.ndarray source = _checks.numbers(y, "y", 2, "(m, bins)"), part, wide, sums
        cdef Rows rows = describe(source, metric, eps)
        cdef Py_ssize_t m = rows.count, start, step = whole_panels(_checks.CHUNK_VALUES // (rows.bins + 1) + 1)
        cdef int status
        if np.dtype(dtype) not in (np.float32, np.float16):
            raise ValueError(f"dtype must be float32 or float16, got {np.dtype(dtype)}")
        if rows.metric == KL:
            check_shares(source, "y")
        narrow = np.dtype(dtype) == np.float16 and rows.metric != KL and rows.metric != HELLINGER
        if narrow:
            _checks.in_range(source, "y", 0 if metric in FOR_SHARES else -65504, 65504)
        panels = _checks.aligned_empty((whole_panels(m) // PANEL, rows.bins, PANEL), "f2" if narrow else "f4")
        sums = np.empty(whole_panels(m), np.float32)
        for start from 0 <= start < m by step:
            part = source[start : start + step]
            part = _checks.packed(part.astype(np.float16) if narrow else part)
            target = panels[start // PANEL : (start + step) // PANEL]
            wide = np.empty(target.shape, np.float32) if narrow else target
            rows.data, rows.count = part.data, part.shape[0]
            with nogil:
                status = loops.pack(&rows, <float*>wide.data, <float*>sums.data + start)
            if invalid(status):
                refuse(rows.metric, {"y": source})
            if narrow:
                target[...] = wide
        self.adopt(panels, sums, m, metric, eps)

    cdef adopt(self, panels, sums, m, metric, eps):
        if self.panels is not None:
            raise ValueError("a Gallery cannot be changed")
        padded = whole_panels(_checks.integer(m, "the gallery's number of rows", 0))
        if panels.ndim != 3 or panels.shape[::2] != (padded // PANEL, PANEL) or sums.shape != (padded,):
            raise ValueError(f"panels {panels.shape} and sums {sums.shape} do not hold {m} rows")
        self.rows = describe(panels, metric, eps)
        self.panels = _checks.packed(panels, np.float16 if panels.dtype == np.float16 else np.float32)
        self.sums = _checks.packed(sums)
        self.rows.data, self.rows.sums = self.panels.data, <const float*>self.sums.data
        self.rows.count, self.rows.narrow = m, panels.dtype == np.float16

    @property
    def shape(self):
        """(m, bins), the shape of `y`."""
        return self.rows.count, self.rows.bins

    @property
    def _address(self):
        return <size_t>&self.rows

    @property
    def metric(self):
        """The name of the metric."""
        return METRICS[self.rows.metric]

    def pairwise(self, x, *, out=None):
        """The distances from every row of `x`, as `aia_core.pairwise` gives them."""
        return all_distances(x, None, self.rows, out)

    def nearest(self, x, k=10, *, out=None):
        """The `k` nearest rows to each row of `x`, as `aia_core.nearest` gives them."""
        return least_distances(x, None, self.rows, k, out)

    def take(self, rows):
        """Those stored rows, as float32. For "kl" they are ``ln(y + eps)``, for "hellinger" ``√y``."""
        index = _checks.indices(rows, "rows", np.shape(rows), self.rows.count)
        return self.panels[index // <int>PANEL, :, index % <int>PANEL].astype(np.float32)

    def state(self):
        """Arrays and plain values for `from_state`, the same at every CPU level."""
        return {"panels": self.panels, "sums": self.sums, "rows": self.rows.count, "metric": self.metric,
                "eps": self.rows.eps}

    @classmethod
    def from_state(cls, state):
        """Rebuild a gallery around the arrays of `state`, which may be memory-mapped, without copying."""
        cdef Gallery gallery = Gallery.__new__(cls)
        gallery.adopt(state["panels"], state["sums"], state["rows"], state["metric"], state["eps"])
        return gallery

    def __reduce__(self):
        return type(self).from_state, (self.state(),)
