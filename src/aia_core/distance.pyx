"""χ², KL, L1, L2 and other distances between rows, with a fused search for the nearest."""
cimport numpy as cnp
from libc.stdint cimport UINT32_MAX, int64_t

from aia_core._kernels.loops cimport DONE, DOT, INVALID, PANEL, DistanceLoops, Rows
from aia_core._kernels.memory cimport round_up

from aia_core import _checks
from aia_core._dispatch import loops_address

cnp.import_array()

cdef DistanceLoops* loops = <DistanceLoops*><size_t>loops_address("distance")
# These are in the order of DistanceMetric.
METRICS = ("chi2", "kl", "l1", "l2", "dot", "cosine", "hellinger", "js", "intersection")
SCIPY_NAMES = {"cityblock": "l1", "euclidean": "l2", "jensenshannon": "js"}

include "_distance_arrays.pxi"
include "_gallery.pxi"


cdef inline Rows plain_rows(const float* y, Py_ssize_t m, Py_ssize_t bins, int metric, float eps) noexcept nogil:
    return Rows(data=y, sums=NULL, count=m, bins=bins, narrow=False, metric=metric, eps=eps)


cdef inline Py_ssize_t panel_floats(Py_ssize_t m, Py_ssize_t bins) noexcept nogil:
    """Return the size of a prepared gallery's panels. The summaries of its rows follow them."""
    return round_up(m, PANEL) * bins


cdef inline Rows prepared_rows(const float* gallery, Py_ssize_t m, Py_ssize_t bins, int metric,
                               float eps) noexcept nogil:
    cdef const float* sums = gallery + panel_floats(m, bins)
    return Rows(data=gallery, sums=sums, count=m, bins=bins, narrow=False, metric=metric, eps=eps)


cdef int nearest_rows(const float* x, Py_ssize_t n, Rows rows, Py_ssize_t k, long long* index,
                      float* out) noexcept nogil:
    if rows.metric == DOT or not 1 <= k <= rows.count <= <int64_t>UINT32_MAX:
        return INVALID
    cdef int status = loops.nearest(x, n, &rows, 0, k, <int64_t*>index)
    if status == DONE:
        loops.finish(<int64_t*>index, n, k, out)
    return status


cdef int distance_pairwise(const float* x, Py_ssize_t n, const float* y, Py_ssize_t m, Py_ssize_t bins,
                           int metric, float eps, float* out) noexcept nogil:
    cdef Rows rows = plain_rows(y, m, bins, metric, eps)
    return loops.pairwise(x, n, &rows, out, m)


cdef int distance_among(const float* x, Py_ssize_t n, Py_ssize_t bins, int metric, float eps,
                        float* out) noexcept nogil:
    cdef Rows rows = plain_rows(x, n, bins, metric, eps)
    return loops.among(&rows, out)


cdef int distance_nearest(const float* x, Py_ssize_t n, const float* y, Py_ssize_t m, Py_ssize_t bins,
                          int metric, float eps, Py_ssize_t k, long long* index, float* out) noexcept nogil:
    cdef Rows rows = plain_rows(y, m, bins, metric, eps)
    return nearest_rows(x, n, rows, k, index, out)


cdef Py_ssize_t gallery_floats(Py_ssize_t m, Py_ssize_t bins) noexcept nogil:
    return panel_floats(m, bins) + round_up(m, PANEL)


cdef int gallery_prepare(const float* y, Py_ssize_t m, Py_ssize_t bins, int metric, float eps,
                         float* gallery) noexcept nogil:
    cdef Rows rows = plain_rows(y, m, bins, metric, eps)
    return loops.pack(&rows, gallery, gallery + panel_floats(m, bins))


cdef int gallery_pairwise(const float* x, Py_ssize_t n, const float* gallery, Py_ssize_t m, Py_ssize_t bins,
                          int metric, float eps, float* out) noexcept nogil:
    cdef Rows rows = prepared_rows(gallery, m, bins, metric, eps)
    return loops.pairwise(x, n, &rows, out, m)


cdef int gallery_nearest(const float* x, Py_ssize_t n, const float* gallery, Py_ssize_t m, Py_ssize_t bins,
                         int metric, float eps, Py_ssize_t k, long long* index, float* out) noexcept nogil:
    cdef Rows rows = prepared_rows(gallery, m, bins, metric, eps)
    return nearest_rows(x, n, rows, k, index, out)


def pairwise(x, y=None, metric="chi2", *, eps=1e-10, out=None):
    """Compute the distance from every row of `x` to every row of `y`.

    Parameters
    ----------
    x : array_like, shape (n, bins)
    y : array_like, shape (m, bins), optional
        Any real dtype and layout. C-ordered float32 is read in place, the rest in chunks. Without `y`, the
        rows of `x` are compared with each other, for half the work unless the metric is "kl".
    metric : {"chi2", "kl", "l1", "l2", "cosine", "hellinger", "js", "intersection", "dot"}
        SciPy's names "cityblock", "euclidean" and "jensenshannon" work too. Under the last, as in SciPy, each
        row is first scaled to sum to 1.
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
        If the shapes do not match or a value is not finite. Metrics other than "l1", "l2", "cosine" and "dot"
        also refuse a value that is negative or above 1e18. "kl" also refuses a row that neither sums to 1,
        within 1%, nor is all zero.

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
        array = as_rows(x, "x", "(n, bins)", metric)
        return distances_among(array, describe_rows(array, metric, eps), out)
    queries = as_rows(x, "x", "(n, bins)", metric)
    array = as_rows(y, "y", "(m, bins)", metric)
    return all_distances(queries, array, describe_rows(array, metric, eps), out)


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
    queries = as_rows(x, "x", "(n, bins)", metric)
    array = as_rows(y, "y", "(m, bins)", metric)
    return least_distances(queries, array, describe_rows(array, metric, eps), k, out)
