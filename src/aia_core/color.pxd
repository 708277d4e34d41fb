# Colour conversion of `pixels` interleaved sRGB pixels; see aia_core.color_planes.

cdef enum ColorSpace:
    SPACE_GREY = 0
    SPACE_RGB = 1
    SPACE_LAB = 2
    SPACE_HSV = 3
    SPACE_OPPONENT = 4
    SPACE_RG = 5
    SPACE_C = 6

# Write `planes`: (1, pixels) for SPACE_GREY, else (3, pixels).
cdef void color_floats(const unsigned char* rgb, Py_ssize_t pixels, int space, float* planes) noexcept nogil
cdef void color_bytes(const unsigned char* rgb, Py_ssize_t pixels, int space,
                      unsigned char* planes) noexcept nogil
