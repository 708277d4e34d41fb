# Local statistics on plain pointers; see aia_core.cell_moments, aia_core.contrast_map and aia_core.root_sift.
# `planes` is (channels, height, width), and is not checked. Functions that return int give 0, or -1 if memory
# ran out.

# Writes `out`, (2 * channels, height // cell, width // cell).
cdef int local_moments(const float* planes, Py_ssize_t channels, Py_ssize_t height, Py_ssize_t width,
                       Py_ssize_t cell, float* out) noexcept nogil

# Writes `out`, (height, width).
cdef int local_contrast(const float* planes, Py_ssize_t channels, Py_ssize_t height, Py_ssize_t width,
                        float* out) noexcept nogil

# Writes `out`, (n, length), with length below 2^24.
cdef void local_root_sift(const unsigned char* descriptors, Py_ssize_t n, Py_ssize_t length,
                          float* out) noexcept nogil

# The same for floats. Gives 0, or 1 if one is negative, NaN or above 1e18.
cdef int local_root_sift_float(const float* descriptors, Py_ssize_t n, Py_ssize_t length, float* out) noexcept nogil
