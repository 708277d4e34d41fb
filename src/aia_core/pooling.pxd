# From descriptors and their words to one vector; see aia_core.vlad and aia_core.spatial_pyramid.
# `words` is (n,), each below `size`, as quantizer_assign or distance_nearest gives them. It is not checked.

# Write `out`, (size * length,), for `descriptors`, (n, length), and `centroids`, (size, length).
# They return 0, or -1 if memory ran out.
cdef int vlad_bytes(const unsigned char* descriptors, const long long* words, Py_ssize_t n, const float* centroids,
                    Py_ssize_t size, Py_ssize_t length, bint root, bint intra, float* out) noexcept nogil
cdef int vlad_float(const float* descriptors, const long long* words, Py_ssize_t n, const float* centroids,
                    Py_ssize_t size, Py_ssize_t length, bint root, bint intra, float* out) noexcept nogil

# `points` is (n, 2), and `grids` (levels, 2) as (rows, columns). Writes `out`: `size` values for each cell.
# Returns 0, or 1 if a point lies outside the image.
cdef int pyramid_of_words(const float* points, const long long* words, Py_ssize_t n, Py_ssize_t size,
                          Py_ssize_t height, Py_ssize_t width, const int* grids, int levels,
                          float* out) noexcept nogil
