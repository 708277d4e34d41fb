# Rows that are rounded to bytes, and a lower bound on their distances that holds whatever the rounding did.
#
# If a and b round to â and b̂, then a · b is at most â · b̂ + |a - â| |b̂| + |a| |b - b̂|.
#
# A gallery's rows are the unsigned side of the byte product, so they need no transposing. Queries lie in its lanes.
from libc.math cimport sqrtf
from libc.stdint cimport int8_t, int32_t, uint8_t, uint64_t

from aia_core._kernels.byte_product cimport STEP, add_wide_products
from aia_core._kernels.limits cimport HUGE
from aia_core._kernels.simd cimport (GROUP, LANES, VECTOR_BYTES, vabs, vf, vfloat, vi, vleast, vload, vload_bits, vmax,
                                     vsplat, vstore_u8, vsum, vtruncate)
from aia_core._kernels.vmath cimport less_bits

cdef extern from *:
    const float SQUARES_KEPT "0.9996f"  # leaves room for float32's own errors, in rows of up to LONGEST_ROUGH


cdef enum:
    LONGEST_ROUGH = 8192
    ROUGH_HEIGHT = 5 + LANES // 16  # rows in a tile
    ROUGH_WIDTH = 2 + LANES // 16 * 2  # vectors of queries in a tile
    TILE_QUERIES = ROUGH_WIDTH * LANES
    ZERO_BYTE = 128
    LARGEST_ROW_CODE = 127
    LARGEST_QUERY_CODE = 63 + GROUP // 4 * 64  # without VNNI, two products must fit 16 bits


ctypedef struct Rounded:
    float step  # what one step of a code is worth
    float error  # the length of what rounding changed
    float length
    float half_square  # of the length, and a little less


# A tile's queries, lane by lane.
ctypedef struct RoughQueries:
    float[TILE_QUERIES] steps
    float[TILE_QUERIES] errors
    float[TILE_QUERIES] lengths
    float[TILE_QUERIES] half_squares
    float[TILE_QUERIES] half_limits  # of the squared distances that are still of interest
    int32_t[TILE_QUERIES] starts  # cancel the ZERO_BYTE in the rows
    int8_t* codes  # (steps, TILE_QUERIES, STEP)


cdef inline Rounded round_row(const float* values, Py_ssize_t padded, int largest_code, uint8_t* out) noexcept nogil:
    """Write each value's code plus ZERO_BYTE. `padded` is a multiple of LANES, and the values are finite."""
    cdef vf largest = vsplat(1e-18)
    cdef vf squares = vsplat(0)
    cdef vf value
    cdef Py_ssize_t i
    for i from 0 <= i < padded by LANES:
        value = vload(values + i)
        largest = vmax(largest, vabs(value))
        squares = squares + value * value
    cdef float step = -vleast(-largest) / largest_code
    cdef vf factor = vsplat(1 / step)
    cdef vf errors = vsplat(0)
    cdef vf level, error
    for i from 0 <= i < padded by LANES:
        value = vload(values + i)
        level = value * factor + vsplat(ZERO_BYTE + 0.5)
        vstore_u8(out + i, level)
        error = value - vfloat(vtruncate(level) - ZERO_BYTE) * vsplat(step)
        errors = errors + error * error
    cdef float square = vsum(squares)
    return Rounded(step=step, error=sqrtf(vsum(errors)), length=sqrtf(square), half_square=square * SQUARES_KEPT / 2)


cdef inline Rounded no_row() noexcept nogil:
    """Return what fills a tile, and is never near."""
    return Rounded(step=0, error=0, length=0, half_square=HUGE)


cdef inline void set_query(RoughQueries* tile, Py_ssize_t lane, Rounded rounded, const uint8_t* levels,
                           Py_ssize_t padded) noexcept nogil:
    """Put a query, as `round_row` gave it, into a lane. Every distance is of interest at first."""
    cdef int32_t total = 0
    cdef int8_t code
    cdef Py_ssize_t i
    for i in range(padded):
        code = <int8_t>(levels[i] - ZERO_BYTE)
        tile.codes[(i // STEP * TILE_QUERIES + lane) * STEP + i % STEP] = code
        total += code
    tile.starts[lane] = -ZERO_BYTE * total
    tile.steps[lane] = rounded.step
    tile.errors[lane] = rounded.error
    tile.lengths[lane] = rounded.length
    tile.half_squares[lane] = rounded.half_square
    tile.half_limits[lane] = HUGE / 2


cdef inline void may_be_near(const RoughQueries* tile, const uint8_t* levels, const Rounded* rows, Py_ssize_t padded,
                             uint64_t* out) noexcept nogil:
    """Write, for each of ROUGH_HEIGHT rows, a bit for every query within whose limit it may lie."""
    cdef vi[ROUGH_HEIGHT * ROUGH_WIDTH] sums
    cdef const int8_t* codes = tile.codes
    cdef Py_ssize_t i, r, v
    for r in range(ROUGH_HEIGHT):
        for v in range(ROUGH_WIDTH):
            sums[r * ROUGH_WIDTH + v] = vload_bits(&tile.starts[v * LANES])
    for i from 0 <= i < padded by STEP:
        add_wide_products(sums, ROUGH_HEIGHT, ROUGH_WIDTH, levels + i, padded, codes)
        codes += ROUGH_WIDTH * VECTOR_BYTES

    cdef vf product, least
    cdef Py_ssize_t lane
    for r in range(ROUGH_HEIGHT):
        out[r] = 0
        for v in range(ROUGH_WIDTH):
            lane = v * LANES
            product = vfloat(sums[r * ROUGH_WIDTH + v]) * vload(&tile.steps[lane]) * vsplat(rows[r].step)
            least = vload(&tile.half_squares[lane]) + vsplat(rows[r].half_square) - product
            least = least - vload(&tile.errors[lane]) * vsplat(rows[r].length + rows[r].error)
            least = least - vload(&tile.lengths[lane]) * vsplat(rows[r].error)
            out[r] |= less_bits(least, vload(&tile.half_limits[lane]), lane)
