"""Interleaved 8-bit sRGB to planes of other colour spaces.

A vector of pixels is split into three float channels, and transformed at once. For L*a*b* a block of them
passes through a table first, which is sRGB's curve. Branches become selections.
"""
from libc.math cimport pow
from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

from aia_core._kernels.loops cimport C_INVARIANT, GREY, HSV, LAB, OPPONENT, RG, RGB, ColorLoops
from aia_core._kernels.simd cimport (LANES, vbits, vf, vfloat, vfrom_bits, vi, vif_less, vload, vload_pixels, vmax,
                                     vmin, vsplat, vstore, vstore_u8, vtruncate)
from aia_core._kernels.vmath cimport vstore_upto

cdef extern from *:
    const float LAB_KNEE "0.008856452f"  # (6/29)³, below which the curve of L*a*b* is straight
    const float LAB_SLOPE "7.787037f"  # (29/6)² / 3, its slope there
    const float INVERSE_ROOT_2 "0.70710678f"
    const float INVERSE_ROOT_3 "0.57735027f"
    const float INVERSE_ROOT_6 "0.40824829f"
    const float NUDGE "1e-4f"  # puts a value that is on a boundary in the upper part, at every CPU level


cdef enum:
    BLOCK = 256  # pixels
    LEVELS = 256
    INVERSE_CUBE_ROOT_BITS = 0x54a21d2a  # less a third of t's bits, these are roughly the bits of t^(-1/3)


ctypedef struct Colours:
    vf red, green, blue


# The nominal range of each plane, which the 8-bit form cuts into equal parts.
cdef float[7][3] LOW = [
    [0, 0, 0],  # GREY
    [0, 0, 0],  # RGB
    [0, -128, -128],  # LAB
    [0, 0, 0],  # HSV
    [-180.313, -208.207, 0],  # OPPONENT
    [0, 0, 0],  # RG
    [-1.2248, -1.4143, 0],  # C_INVARIANT
]
cdef float[7][3] HIGH = [
    [255, 255, 255],  # GREY
    [255, 255, 255],  # RGB
    [100, 128, 128],  # LAB
    [1, 1, 1],  # HSV
    [180.313, 208.207, 441.673],  # OPPONENT
    [1, 1, 1],  # RG
    [1.2248, 0.7072, 441.673],  # C_INVARIANT
]
cdef float[LEVELS] LINEAR  # the light that each sRGB level stands for, from 0 to 1


cdef void tabulate_srgb_curve() noexcept:
    cdef int level
    cdef double value
    for level in range(LEVELS):
        value = level / 255.0
        if value <= 0.04045:
            LINEAR[level] = value / 12.92
        else:
            LINEAR[level] = pow((value + 0.055) / 1.055, 2.4)


tabulate_srgb_curve()


cdef inline vf lab_curve(vf t) noexcept nogil:
    """Return the cube root, straightened near zero. Newton's steps on t^(-1/3) need no division."""
    cdef vf guess_bits = vsplat(<float>INVERSE_CUBE_ROOT_BITS) - vfloat(vbits(t)) * vsplat(1.0 / 3)
    cdef vf inverse = vfrom_bits(vtruncate(guess_bits))
    cdef vf error = vsplat(1) - (t * inverse) * (inverse * inverse)
    inverse = inverse + inverse * error * (vsplat(1.0 / 3) + error * vsplat(2.0 / 9))
    cdef vf root = t * inverse * inverse
    root = root + root * vsplat(2.0 / 3) * (vsplat(1) - root * inverse)
    cdef vf straight = t * vsplat(LAB_SLOPE) + vsplat(4.0 / 29)
    return vif_less(t, vsplat(LAB_KNEE), straight, root)


cdef inline void to_lab(Colours linear, vf* planes) noexcept nogil:
    # These are the rows of the matrix from sRGB to XYZ, each divided by the white of D65. They are written as
    # differences from green, so that greys come out exactly neutral.
    cdef vf redder = linear.red - linear.green
    cdef vf bluer = linear.blue - linear.green
    cdef vf x = lab_curve(linear.green + redder * vsplat(0.4339499) + bluer * vsplat(0.1898403))
    cdef vf y = lab_curve(linear.green + redder * vsplat(0.2126729) + bluer * vsplat(0.0721750))
    cdef vf z = lab_curve(linear.green + redder * vsplat(0.0177566) + bluer * vsplat(0.8727755))
    planes[0] = vmax(y * vsplat(116) - vsplat(16), vsplat(0))
    planes[1] = (x - y) * vsplat(500)
    planes[2] = (y - z) * vsplat(200)


cdef inline void to_hsv(Colours c, vf* planes) noexcept nogil:
    cdef vf top = vmax(c.red, vmax(c.green, c.blue))
    cdef vf spread = top - vmin(c.red, vmin(c.green, c.blue))
    # The hue is counted in sixths of a turn, times the spread. Its formula depends on the strongest channel.
    cdef vf turn = spread * vsplat(6)
    cdef vf near_red = c.green - c.blue + vif_less(c.green, c.blue, turn, vsplat(0))
    cdef vf near_green = c.blue - c.red + spread * vsplat(2)
    cdef vf near_blue = c.red - c.green + spread * vsplat(4)
    cdef vf hue = vif_less(c.green, top, near_blue, near_green)
    hue = vif_less(c.red, top, hue, near_red)
    planes[0] = hue / vmax(turn, vsplat(1))
    planes[1] = spread / vmax(top, vsplat(1))
    planes[2] = top * vsplat(1.0 / 255)


cdef inline void to_chromaticity(Colours c, vf* planes) noexcept nogil:
    cdef vf total = c.red + c.green + c.blue
    cdef vf lift = vif_less(total, vsplat(1), vsplat(1), vsplat(0))  # turns black into a grey
    cdef vf scale = vsplat(1) / (total + lift * vsplat(3))
    planes[0] = (c.red + lift) * scale
    planes[1] = (c.green + lift) * scale
    planes[2] = (c.blue + lift) * scale


cdef inline void to_opponent(Colours c, vf* planes) noexcept nogil:
    planes[0] = (c.red - c.green) * vsplat(INVERSE_ROOT_2)
    planes[1] = (c.red + c.green - c.blue - c.blue) * vsplat(INVERSE_ROOT_6)
    planes[2] = (c.red + c.green + c.blue) * vsplat(INVERSE_ROOT_3)


cdef inline void divide_by_intensity(vf* opponent) noexcept nogil:
    cdef vf scale = vsplat(1) / vmax(opponent[2], vsplat(0.5))  # only black is below the bound
    opponent[0] = opponent[0] * scale
    opponent[1] = opponent[1] * scale


cdef inline void transform(int space, Colours c, vf* planes) noexcept nogil:
    if space == GREY:
        planes[0] = (c.red + c.green + c.blue) * vsplat(1.0 / 3)
    elif space == RGB:
        planes[0] = c.red
        planes[1] = c.green
        planes[2] = c.blue
    elif space == LAB:
        to_lab(c, planes)
    elif space == HSV:
        to_hsv(c, planes)
    elif space == RG:
        to_chromaticity(c, planes)
    else:
        to_opponent(c, planes)
        if space == C_INVARIANT:
            divide_by_intensity(planes)


cdef inline Colours split_pixels(const uint8_t* rgb) noexcept nogil:
    cdef vi pixels = vload_pixels(rgb)
    cdef Colours colours
    colours.red = vfloat(pixels & 255)
    colours.green = vfloat((pixels >> 8) & 255)
    colours.blue = vfloat((pixels >> 16) & 255)
    return colours


cdef inline void to_levels(const float* values, Py_ssize_t n, float low, float high, uint8_t* out) noexcept nogil:
    """Cut the range into equal parts, and write the part of each of up to BLOCK values."""
    cdef vf scale = vsplat(<double>LEVELS / (high - low))
    cdef uint8_t[BLOCK] levels
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        vstore_u8(levels + i, (vload(values + i) - vsplat(low)) * scale + vsplat(NUDGE))
    memcpy(out, levels, n)


cdef inline void convert_to(int space, const uint8_t* rgb, Py_ssize_t n, void* out, Py_ssize_t plane_stride,
                            bint as_bytes) noexcept nogil:
    cdef Py_ssize_t plane_count = 1 if space == GREY else 3
    cdef float[3][BLOCK + LANES] block  # linear light on its way in, and results on their way to bytes
    cdef uint8_t[3 * LANES] last_pixels
    cdef Colours colours
    cdef vf[3] planes
    cdef Py_ssize_t start, size, spare, i, c
    for start from 0 <= start < n by BLOCK:
        size = min(n - start, BLOCK)
        spare = size % LANES
        if space == LAB:
            for i in range(size):
                for c in range(3):
                    block[c][i] = LINEAR[rgb[3 * i + c]]
            for c in range(3):
                vstore(&block[c][size], vsplat(0))
        elif spare:  # the last vector must not read past the image
            memset(last_pixels, 0, sizeof(last_pixels))
            memcpy(last_pixels, rgb + 3 * (size - spare), 3 * spare)

        for i from 0 <= i < size by LANES:
            if space == LAB:
                colours.red = vload(&block[0][i])
                colours.green = vload(&block[1][i])
                colours.blue = vload(&block[2][i])
            else:
                colours = split_pixels(rgb + 3 * i if i + LANES <= size else &last_pixels[0])
            transform(space, colours, planes)
            for c in range(plane_count):
                if as_bytes:
                    vstore(&block[c][i], planes[c])
                else:
                    vstore_upto(<float*>out + c * plane_stride + start + i, planes[c], size - i)

        if as_bytes:
            for c in range(plane_count):
                to_levels(block[c], size, LOW[space][c], HIGH[space][c], <uint8_t*>out + c * plane_stride + start)
        rgb += 3 * size


cdef void convert(const uint8_t* rgb, Py_ssize_t n, int space, void* out, Py_ssize_t plane_stride,
                  bint as_bytes) noexcept nogil:
    """Convert n pixels into planes that lie `plane_stride` values apart. Each space has a loop of its own."""
    if space == LAB:
        convert_to(LAB, rgb, n, out, plane_stride, as_bytes)
    elif space == GREY:
        convert_to(GREY, rgb, n, out, plane_stride, as_bytes)
    elif space == RG:
        convert_to(RG, rgb, n, out, plane_stride, as_bytes)
    elif space == HSV:
        convert_to(HSV, rgb, n, out, plane_stride, as_bytes)
    elif space == OPPONENT:
        convert_to(OPPONENT, rgb, n, out, plane_stride, as_bytes)
    elif space == C_INVARIANT:
        convert_to(C_INVARIANT, rgb, n, out, plane_stride, as_bytes)
    else:
        convert_to(RGB, rgb, n, out, plane_stride, as_bytes)


cdef ColorLoops loops = ColorLoops(convert=convert)
address = <size_t>&loops
