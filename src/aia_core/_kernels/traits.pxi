# A picture's overall light, contrast and colour, from the cells' means and deviations of L*a*b*.
#
# Features are normalised, so to them a blank frame is a clear sky, and sensor noise is grass. Traits are not.

# Lightness is scaled to vary about as much as the logarithms do. Detail is a cell's deviation of lightness.
ctypedef struct Traits:
    float lightness
    float darkest
    float lightest
    float contrast
    float lighter_above
    float detail
    float uneven_detail
    float more_detail_above
    float chroma
    float colour_contrast
    float colour_detail


cdef enum:
    TRAITS = 11
    CELL_PLANES = 6  # the means of L*, a* and b*, and then their deviations

TRAIT_NAMES = tuple(dict(Traits(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)))


cdef inline float upper_less_lower(const float* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t half = n // 2
    return mean(values, half) - mean(values + half, n - half)


cdef void find_traits(const float* cells, Py_ssize_t n, float* work, Traits* out) noexcept nogil:
    cdef const float* light = cells
    cdef const float* a = cells + n
    cdef const float* b = cells + 2 * n
    cdef const float* light_detail = cells + 3 * n
    cdef const float* a_detail = cells + 4 * n
    cdef const float* b_detail = cells + 5 * n
    cdef Py_ssize_t i
    out.lightness = mean(light, n) / 20
    out.darkest = least(light, n) / 20
    out.lightest = greatest(light, n) / 20
    out.contrast = <float>log(deviation(light, n) / 20 + 0.025)
    out.lighter_above = upper_less_lower(light, n) / 20

    add_and_log(light_detail, n, 0.3, work)
    out.detail = mean(work, n)
    out.uneven_detail = deviation(work, n)
    out.more_detail_above = upper_less_lower(work, n)

    for i in range(n):
        work[i] = sqrtf(a[i] * a[i] + b[i] * b[i])
    out.chroma = <float>log(mean(work, n) + 1)
    out.colour_contrast = <float>log(deviation(a, n) + deviation(b, n) + 0.5)

    for i in range(n):
        work[i] = a_detail[i] + b_detail[i]
    add_and_log(work, n, 0.3, work)
    out.colour_detail = mean(work, n)


def traits(cnp.ndarray cells not None):
    """Return the traits of a picture, in the order of `TRAIT_NAMES`, from the moments of its cells."""
    cdef list held = []
    cdef Py_ssize_t n = max(cells.size // CELL_PLANES, 2)
    cdef const float* values = floats_of(held, cells, CELL_PLANES * n)
    cdef cnp.ndarray work = vector(n, cnp.NPY_FLOAT32)
    cdef cnp.ndarray out = vector(TRAITS, cnp.NPY_FLOAT32)
    find_traits(values, n, <float*>work.data, <Traits*>out.data)
    return out
