"""Interleaved 8-bit sRGB to planes of other colour spaces.

A vector of pixels is split into three float channels, and transformed at once. For L*a*b* a block of them
passes through a table first, which is sRGB's curve. Branches become selections.
"""
from libc.math cimport pow
from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

from aia_core._kernels.loops cimport *
from aia_core._kernels.simd cimport *
from aia_core._kernels.vmath cimport *

cdef enum:
    BLOCK = 256


cdef float[256] LINEAR
cdef int level
for level in range(256):
    LINEAR[level] = level / 255.0 / 12.92 if level <= 10 else pow((level / 255.0 + 0.055) / 1.055, 2.4)

# The nominal range of each plane, which the 8-bit form cuts into 256 equal parts.
cdef float[7][3] LOW = [[0, 0, 0], [0, 0, 0], [0, -128, -128], [0, 0, 0], [-180.313, -208.207, 0], [0, 0, 0],
                        [-1.2248, -1.4143, 0]]
cdef float[7][3] HIGH = [[255, 255, 255], [255, 255, 255], [100, 128, 128], [1, 1, 1],
                         [180.313, 208.207, 441.673], [1, 1, 1], [1.2248, 0.7072, 441.673]]


cdef inline vf lab_curve(vf t) noexcept nogil:
    """The cube root, straightened near zero. Newton's steps on t^(-1/3) need no division."""
    cdef vf inverse = vfrom_bits(vtruncate(vsplat(0x54a21d2a) - vfloat(vbits(t)) * vsplat(1.0 / 3)))
    cdef vf error = vsplat(1) - (t * inverse) * (inverse * inverse)
    inverse = inverse + inverse * error * (vsplat(1.0 / 3) + error * vsplat(2.0 / 9))
    cdef vf root = t * inverse * inverse
    root = root + root * vsplat(2.0 / 3) * (vsplat(1) - root * inverse)
    return vif_less(t, vsplat(0.008856452), t * vsplat(7.787037) + vsplat(4.0 / 29), root)


cdef inline void transform(int space, vf r, vf g, vf b, vf* planes) noexcept nogil:
    cdef vf total = r + g + b, zero = vsplat(0), top, spread, x, y, z
    if space == GREY:
        planes[0] = total * vsplat(1.0 / 3)
    elif space == RGB:
        planes[0], planes[1], planes[2] = r, g, b
    elif space == LAB:
        # Written as differences from green, so that greys come out exactly neutral.
        r, b = r - g, b - g
        x = lab_curve(g + r * vsplat(0.4339499) + b * vsplat(0.1898403))
        y = lab_curve(g + r * vsplat(0.2126729) + b * vsplat(0.0721750))
        z = lab_curve(g + r * vsplat(0.0177566) + b * vsplat(0.8727755))
        planes[0] = vmax(y * vsplat(116) - vsplat(16), zero)
        planes[1], planes[2] = (x - y) * vsplat(500), (y - z) * vsplat(200)
    elif space == HSV:
        top = vmax(r, vmax(g, b))
        spread = top - vmin(r, vmin(g, b))
        x = vif_less(g, top, r - g + spread * vsplat(4), b - r + spread * vsplat(2))
        x = vif_less(r, top, x, g - b + vif_less(g, b, spread * vsplat(6), zero))
        planes[0] = x / vmax(spread * vsplat(6), vsplat(1))
        planes[1] = spread / vmax(top, vsplat(1))
        planes[2] = top * vsplat(1.0 / 255)
    elif space == RG:
        x = vif_less(total, vsplat(1), vsplat(1), zero)  # black is a grey
        y = vsplat(1) / (total + x * vsplat(3))
        planes[0], planes[1], planes[2] = (r + x) * y, (g + x) * y, (b + x) * y
    else:
        planes[0] = (r - g) * vsplat(0.70710678)
        planes[1] = (r + g - b - b) * vsplat(0.40824829)
        planes[2] = total * vsplat(0.57735027)
        if space == C_INVARIANT:
            x = vsplat(1) / vmax(planes[2], vsplat(0.5))
            planes[0], planes[1] = planes[0] * x, planes[1] * x


cdef inline void convert_to(int space, const uint8_t* rgb, Py_ssize_t n, void* out, Py_ssize_t plane_stride,
                            bint as_bytes) noexcept nogil:
    cdef float[3][BLOCK + LANES] channels
    cdef uint8_t[BLOCK] levels
    cdef vf[3] planes
    cdef uint8_t[3 * LANES] last
    cdef vf low, scale
    cdef vi pixels
    cdef Py_ssize_t count = 1 if space == GREY else 3, start, size, i, c
    for start from 0 <= start < n by BLOCK:
        size = min(n - start, BLOCK)
        if space == LAB:
            for i in range(size):
                for c in range(3):
                    channels[c][i] = LINEAR[rgb[3 * i + c]]
            for c in range(3):
                vstore(&channels[c][size], vsplat(0))
        elif size % LANES:  # the last vector must not read past the image
            memset(last, 0, sizeof(last))
            memcpy(last, rgb + 3 * (size - size % LANES), 3 * (size % LANES))
        for i from 0 <= i < size by LANES:
            if space == LAB:
                transform(space, vload(&channels[0][i]), vload(&channels[1][i]), vload(&channels[2][i]), planes)
            else:
                pixels = vload_pixels(rgb + 3 * i if i + LANES <= size else &last[0])
                transform(space, vfloat(pixels & 255), vfloat(pixels >> 8 & 255), vfloat(pixels >> 16 & 255), planes)
            for c in range(count):
                if as_bytes:
                    vstore(&channels[c][i], planes[c])
                else:
                    vstore_upto(<float*>out + c * plane_stride + start + i, planes[c], size - i)
        for c in range(count if as_bytes else 0):
            low, scale = vsplat(LOW[space][c]), vsplat(256 / (HIGH[space][c] - LOW[space][c]))
            for i from 0 <= i < size by LANES:
                # The nudge puts a value on a boundary in the upper part at every CPU level.
                vstore_u8(levels + i, (vload(&channels[c][i]) - low) * scale + vsplat(1e-4))
            memcpy(<uint8_t*>out + c * plane_stride + start, levels, size)
        rgb += 3 * size


cdef void convert(const uint8_t* rgb, Py_ssize_t n, int space, void* out, Py_ssize_t plane_stride,
                  bint as_bytes) noexcept nogil:
    if space == LAB:
        convert_to(LAB, rgb, n, out, plane_stride, as_bytes)
    elif space == GREY:
        convert_to(GREY, rgb, n, out, plane_stride, as_bytes)
    elif space == RG:
        convert_to(RG, rgb, n, out, plane_stride, as_bytes)
    elif space == HSV:
        convert_to(HSV, rgb, n, out, plane_stride, as_bytes)
    else:
        convert_to(space, rgb, n, out, plane_stride, as_bytes)


cdef ColorLoops loops = ColorLoops(convert)
address = <size_t>&loops
