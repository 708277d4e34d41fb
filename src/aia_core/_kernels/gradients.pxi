# The first steps of dense SIFT: from a strip's rows of pixels to a vector of orientations for each pixel.
from aia_core._kernels.loops cimport ORIENTATIONS, Plane
from aia_core._kernels.simd cimport LANES, vabs, vf, vif_less, vload, vmax, vsplat, vsqrt, vstore
from aia_core._kernels.strips cimport EPSILON, Strip

cdef extern from *:
    const double EIGHTHS_PER_RADIAN "1.27323954"
    # VLFeat takes the angle of (x, y) as π/4 + (CUBIC r² - LINEAR) r, with r = (x - y) / (x + y).
    const double ARCTAN_CUBIC "0.1821"
    const double ARCTAN_LINEAR "0.9675"
    const float LEAST_SQUARED_GRADIENT "1e-8f"  # a smaller one counts as zero


cdef enum:
    PIXEL_ROWS = 3  # that a gradient needs
    PARTS = ORIENTATIONS // LANES  # vectors for each pixel


cdef float[ORIENTATIONS] EIGHTHS = [0, 1, 2, 3, 4, 5, 6, 7]  # the angle of each orientation


cdef inline float* pixel_row(Strip* strip, Py_ssize_t y) noexcept nogil:
    """Return where row y lies in the ring. There is room for a vector before it."""
    return strip.pixels + y % PIXEL_ROWS * strip.pitch + LANES


cdef bint read_row(Strip* strip, Py_ssize_t y) noexcept nogil:
    """Bring row y into the ring, with one more pixel on each side. Return False if a value is out of range."""
    cdef const Plane* plane = strip.plane
    cdef Py_ssize_t start = max(strip.left - 1, 0)
    cdef Py_ssize_t stop = min(strip.left + strip.width + 1, plane.width)
    cdef Py_ssize_t n = stop - start
    cdef const char* source = plane.data + y * plane.row_stride + start * plane.column_stride
    cdef float* row = pixel_row(strip, y) + start - strip.left
    cdef bint valid = read_samples(plane.sample, source, plane.column_stride, n, row)
    # Extrapolating makes the central difference at an edge equal to the one-sided one.
    cdef float* before = row - 1
    if start == 0:
        before[0] = 2 * row[0] - row[1]
    if stop == plane.width:
        row[n] = 2 * row[n - 1] - row[n - 2]
    return valid


cdef inline vf angle_of(vf gx, vf gy) noexcept nogil:
    """Return the gradient's angle in eighths of a turn, from 0 to 8."""
    cdef vf rise = vabs(gy) + vsplat(EPSILON)
    cdef vf run = vabs(gx)
    cdef vf r = (run - rise) / (run + rise)
    cdef vf cubic = vsplat(ARCTAN_CUBIC * EIGHTHS_PER_RADIAN)
    cdef vf linear = vsplat(ARCTAN_LINEAR * EIGHTHS_PER_RADIAN)
    cdef vf angle = vsplat(1) + (cubic * r * r - linear) * r  # in the first quadrant
    angle = vif_less(gx, vsplat(0), vsplat(4) - angle, angle)
    return vif_less(gy, vsplat(0), vsplat(8) - angle, angle)


cdef void gradients(Strip* strip, Py_ssize_t y) noexcept nogil:
    """Fill in the magnitudes and the angles of row y."""
    cdef Py_ssize_t last = strip.plane.height - 1
    cdef const float* row = pixel_row(strip, y)
    cdef const float* above = pixel_row(strip, max(y - 1, 0))
    cdef const float* below = pixel_row(strip, min(y + 1, last))
    cdef float* magnitudes = strip.magnitudes
    cdef float* angles = strip.angles
    cdef vf y_scale = vsplat(0.5 if 0 < y < last else 1)
    cdef vf gx, gy, square
    cdef Py_ssize_t x
    for x from 0 <= x < strip.width by LANES:
        gx = vsplat(0.5) * (vload(row + x + 1) - vload(row + x - 1))
        gy = y_scale * (vload(below + x) - vload(above + x))
        square = gx * gx + gy * gy
        vstore(magnitudes + x, vif_less(square, vsplat(LEAST_SQUARED_GRADIENT), vsplat(0), vsqrt(square)))
        vstore(angles + x, angle_of(gx, gy))


cdef void orient(Strip* strip) noexcept nogil:
    """Share each magnitude between its two nearest orientations. Past the plane, the edge pixel is repeated."""
    cdef Py_ssize_t start = max(-strip.left, 0)
    cdef Py_ssize_t stop = min(strip.width, strip.plane.width - strip.left)
    cdef const float* magnitudes = strip.magnitudes
    cdef const float* angles = strip.angles
    cdef float* out = strip.oriented
    cdef vf[PARTS] eighths
    cdef vf from_opposite, share
    cdef Py_ssize_t part, x
    for part in range(PARTS):
        eighths[part] = vload(EIGHTHS + part * LANES)
    for x in range(start, stop):
        for part in range(PARTS):
            # An angle is 4 from an orientation's opposite if it is on the orientation, and 3 if it is on the next.
            from_opposite = vabs(vabs(vsplat(angles[x]) - eighths[part]) - vsplat(4))
            share = vmax(from_opposite - vsplat(3), vsplat(0))
            vstore(out + ORIENTATIONS * x + part * LANES, share * vsplat(magnitudes[x]))
    for part from 0 <= part < ORIENTATIONS by LANES:
        for x in range(start):
            vstore(out + ORIENTATIONS * x + part, vload(out + ORIENTATIONS * start + part))
        for x in range(stop, strip.width):
            vstore(out + ORIENTATIONS * x + part, vload(out + ORIENTATIONS * (stop - 1) + part))
