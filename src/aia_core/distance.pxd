# Distances between the rows of C-ordered x, (n, bins), and y, (m, bins); see aia_core.pairwise.
# `eps` is used by METRIC_KL alone. Functions that return int give 0, or 1 if a value is out of the
# metric's domain (the output is then undefined), or -1 if memory ran out.

cdef enum DistanceMetric:
    METRIC_CHI2 = 0
    METRIC_KL = 1
    METRIC_L1 = 2
    METRIC_L2 = 3
    METRIC_DOT = 4
    METRIC_COSINE = 5
    METRIC_HELLINGER = 6
    METRIC_JS = 7
    METRIC_INTERSECTION = 8

# Writes `out`, (n, m).
cdef int distance_pairwise(const float* x, Py_ssize_t n, const float* y, Py_ssize_t m, Py_ssize_t bins,
                           int metric, float eps, float* out) noexcept nogil

# As distance_pairwise with y = x, for half the work. Writes `out`, (n, n).
cdef int distance_among(const float* x, Py_ssize_t n, Py_ssize_t bins, int metric, float eps,
                        float* out) noexcept nogil

# Writes `index` and `out`, both (n, k), nearest first. Gives 1 for METRIC_DOT, or unless 1 <= k <= m < 2^32.
cdef int distance_nearest(const float* x, Py_ssize_t n, const float* y, Py_ssize_t m, Py_ssize_t bins,
                          int metric, float eps, Py_ssize_t k, long long* index, float* out) noexcept nogil

# A prepared gallery is a buffer of gallery_floats(m, bins) floats, best aligned to 64 bytes, which the caller
# owns. Query it with the m, bins, metric and eps that it was prepared with.
cdef Py_ssize_t gallery_floats(Py_ssize_t m, Py_ssize_t bins) noexcept nogil
cdef int gallery_prepare(const float* y, Py_ssize_t m, Py_ssize_t bins, int metric, float eps,
                         float* gallery) noexcept nogil
cdef int gallery_pairwise(const float* x, Py_ssize_t n, const float* gallery, Py_ssize_t m, Py_ssize_t bins,
                          int metric, float eps, float* out) noexcept nogil
cdef int gallery_nearest(const float* x, Py_ssize_t n, const float* gallery, Py_ssize_t m, Py_ssize_t bins,
                         int metric, float eps, Py_ssize_t k, long long* index, float* out) noexcept nogil
