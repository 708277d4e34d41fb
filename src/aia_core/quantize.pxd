# The nearest centroid of 8-bit descriptors; see aia_core.quantize. For float descriptors, call
# distance_nearest with METRIC_L2 and k = 1.

# Prepares `centroids`, (size, length), with size >= 1, 1 <= length <= 4096 and values within ±1e6.
# Returns NULL if they are not so, or if memory ran out. Any number of threads may use the result.
cdef void* quantizer_new(const float* centroids, Py_ssize_t size, Py_ssize_t length) noexcept nogil
cdef void quantizer_free(void* quantizer) noexcept nogil

# Writes `words`, (n,), for `descriptors`, (n, length). Returns 0, or -1 if memory ran out.
cdef int quantizer_assign(const void* quantizer, const unsigned char* descriptors, Py_ssize_t n,
                          long long* words) noexcept nogil
