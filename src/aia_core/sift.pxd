# Dense SIFT on plain pointers; see aia_core.dense_sift. Needs step >= 1 and bin_size >= 1.

# The number of descriptors of a plane.
cdef Py_ssize_t sift_count(Py_ssize_t height, Py_ssize_t width, Py_ssize_t step, Py_ssize_t bin_size,
                           bint honeycomb) noexcept nogil

# Writes their centres to `points`, (count, 2) as (row, col).
cdef void sift_points(Py_ssize_t height, Py_ssize_t width, Py_ssize_t step, Py_ssize_t bin_size,
                      bint honeycomb, float* points) noexcept nogil

# Write `descriptors`, (count, 128). Rows of the plane are `row_stride` elements apart.
# They return 0, or 1 if a value is NaN or beyond ±1e12, or -1 if memory ran out.
cdef int sift_float(const float* plane, Py_ssize_t height, Py_ssize_t width, Py_ssize_t row_stride,
                    Py_ssize_t step, Py_ssize_t bin_size, bint honeycomb,
                    unsigned char* descriptors) noexcept nogil
cdef int sift_bytes(const unsigned char* plane, Py_ssize_t height, Py_ssize_t width, Py_ssize_t row_stride,
                    Py_ssize_t step, Py_ssize_t bin_size, bint honeycomb,
                    unsigned char* descriptors) noexcept nogil

# As sift_float. Also writes `norms`, (count,).
cdef int sift_with_norms(const float* plane, Py_ssize_t height, Py_ssize_t width, Py_ssize_t row_stride,
                         Py_ssize_t step, Py_ssize_t bin_size, bint honeycomb, unsigned char* descriptors,
                         float* norms) noexcept nogil

# PHOW, as aia_core.phow with its default window, has `scales` bin sizes. Counts, points and descriptors are as
# above, one scale after the other. `norms` may be NULL.
cdef Py_ssize_t phow_count(Py_ssize_t height, Py_ssize_t width, Py_ssize_t step, const int* bin_sizes,
                           int scales) noexcept nogil
cdef void phow_points(Py_ssize_t height, Py_ssize_t width, Py_ssize_t step, const int* bin_sizes, int scales,
                      float* points) noexcept nogil
cdef int phow_float(const float* plane, Py_ssize_t height, Py_ssize_t width, Py_ssize_t row_stride,
                    Py_ssize_t step, const int* bin_sizes, int scales, unsigned char* descriptors,
                    float* norms) noexcept nogil

# As aia_core.sift_at, for `points`, (count, 2) as (row, col). `norms` may be NULL. It also returns 1 if a point is
# off the plane, or a side is below 2.
cdef int sift_at_float(const float* plane, Py_ssize_t height, Py_ssize_t width, Py_ssize_t row_stride,
                       const float* points, Py_ssize_t count, Py_ssize_t bin_size, unsigned char* descriptors,
                       float* norms) noexcept nogil
