# Fisher vectors on plain pointers; see aia_core.FisherEncoder.

# Prepares `means` and `variances`, (size, length), and `weights`, (size,), with size and length at least 1.
# Returns NULL if a value is out of range, or if memory ran out. Any number of threads may use the result.
cdef void* fisher_new(const float* means, const float* variances, const float* weights, Py_ssize_t size,
                      Py_ssize_t length, float least_posterior) noexcept nogil
cdef void fisher_free(void* encoder) noexcept nogil

# Writes `sums`, (regions, 2, size, length), and `mass`, (regions, size), for `descriptors`, (n, length).
# `labels` is NULL, with `regions` 1, or holds a region below `regions` for each descriptor.
# Returns 0, or 1 if a descriptor is not finite or too far from every Gaussian, or -1 if memory ran out.
cdef int fisher_sums(const void* encoder, const float* descriptors, Py_ssize_t n, const unsigned char* labels,
                     int regions, float* sums, float* mass) noexcept nogil

# Writes the Fisher vector of one region's sums, 2 * size * length values. `out` may be `sums`.
cdef void fisher_normalize(const void* encoder, const float* sums, float* out) noexcept nogil
