# Histograms of `pixels` interleaved 8-bit pixels; see aia_core.histogram. Bins number from 1 to 256.
# `labels` is NULL, with `regions` 1, or holds a region below `regions` for each pixel.
# Both return 0, or -1 if memory ran out.

# Writes `counts`, (regions, channels, bins).
cdef int histogram_channels(const unsigned char* image, Py_ssize_t pixels, int channels, int bins,
                            const unsigned char* labels, int regions, long long* counts) noexcept nogil

# Writes `counts`, (regions, bins[0], ..., bins[channels - 1]), which must have fewer than 2^32 cells.
cdef int histogram_joint(const unsigned char* image, Py_ssize_t pixels, int channels, const int* bins,
                         const unsigned char* labels, int regions, long long* counts) noexcept nogil
