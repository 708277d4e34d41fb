# Turns the means of a JPEG's components into RGB pixels.
from libc.stdint cimport INT16_MAX, int16_t, uint8_t

cdef enum:
    # JFIF's factors from YCbCr to RGB, times 2¹². The levels that they multiply are enlarged 2⁴ times.
    FROM_LUMA = 4096
    RED_FROM_CR = 5743
    GREEN_FROM_CB = 1410
    GREEN_FROM_CR = 2925
    BLUE_FROM_CB = 7258
    FRACTION_BITS = 16
    MIDDLE = 257 << (FRACTION_BITS - 1)  # 128 is the middle of the levels, and ½ rounds them


cdef void to_levels(Component* component) noexcept nogil:
    """Turn a component's means into levels from -128 to 127, rounded as libjpeg rounds them."""
    cdef int16_t* means = component.means
    cdef int quantizer = min(component.quantizer, INT16_MAX)  # so that no product overflows
    cdef int level
    cdef Py_ssize_t i
    for i in range(component.height * component.pitch):
        level = (means[i] * quantizer + 4) >> 3  # the coefficient is eight times the block's level
        means[i] = min(max(level, -128), 127)


cdef void enlarge_row(const Component* component, int down, int across, Py_ssize_t y, int16_t* blend,
                      int16_t* out) noexcept nogil:
    """Write sixteen times the levels of the picture's row y, from a component `down` and `across` times smaller.

    Along a side that is halved, a pixel takes three quarters of the nearer level and one of the farther. Along any
    other, levels are repeated. `blend` is a line to work in.
    """
    cdef Py_ssize_t width = component.width
    cdef Py_ssize_t near_row = y // down
    cdef Py_ssize_t far_row = near_row
    if down == 2:
        far_row += 1 if y % 2 else -1
        far_row = min(max(far_row, 0), component.height - 1)
    cdef const int16_t* near = component.means + near_row * component.pitch
    cdef const int16_t* far = component.means + far_row * component.pitch
    cdef Py_ssize_t x, i
    for x in range(width):
        blend[x + 1] = 3 * near[x] + far[x]
    blend[0] = blend[1]
    blend[width + 1] = blend[width]

    cdef int16_t left, middle, right
    if across == 1:
        for x in range(width):
            out[x] = 4 * blend[x + 1]
    elif across == 2:
        for x in range(width):
            left = blend[x]
            middle = blend[x + 1]
            right = blend[x + 2]
            out[2 * x] = 3 * middle + left
            out[2 * x + 1] = 3 * middle + right
    else:
        for x in range(width):
            for i in range(across):
                out[across * x + i] = 4 * blend[x + 1]


cdef inline uint8_t to_byte(int scaled) noexcept nogil:
    cdef int level = (scaled + MIDDLE) >> FRACTION_BITS
    return min(max(level, 0), 255)


cdef void to_rgb(const int16_t* luma, const int16_t* cb, const int16_t* cr, Py_ssize_t width,
                 uint8_t* out) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(width):
        out[3 * x] = to_byte(FROM_LUMA * luma[x] + RED_FROM_CR * cr[x])
        out[3 * x + 1] = to_byte(FROM_LUMA * luma[x] - GREEN_FROM_CB * cb[x] - GREEN_FROM_CR * cr[x])
        out[3 * x + 2] = to_byte(FROM_LUMA * luma[x] + BLUE_FROM_CB * cb[x])
