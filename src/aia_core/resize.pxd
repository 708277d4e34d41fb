# Antialiased resizing; see aia_core.resize.

# `image` has 1 to 4 interleaved channels, and rows that lie `row_stride` bytes apart. Writes `out`,
# (new_height, new_width, channels). All sizes are at least 1. Returns 0, or -1 if memory ran out.
cdef int resize_bytes(const unsigned char* image, Py_ssize_t height, Py_ssize_t width, int channels,
                      Py_ssize_t row_stride, Py_ssize_t new_height, Py_ssize_t new_width,
                      unsigned char* out) noexcept nogil
