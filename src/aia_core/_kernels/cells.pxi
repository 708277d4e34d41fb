# The last steps of dense SIFT: from a strip's orientations to cells, and from rows of cells to descriptors.
from libc.stdint cimport uint8_t

from aia_core._kernels.loops cimport CELLS, ORIENTATIONS, SIFT_LENGTH
from aia_core._kernels.simd cimport LANES, vf, vload, vmin, vsplat, vsqrt, vstore, vstore_u8, vsum
from aia_core._kernels.strips cimport EPSILON, Grid, Strip

cdef extern from *:
    const float CLIP "0.2f"  # the most that a value of a descriptor of length 1 may be
    const float BYTE_SCALE "512.0f"


cdef enum:
    USUAL_REACH = 9  # rows on each side, at the largest bin size that has loops of its own


cdef enum Direction:
    ACROSS
    DOWN


# A whole row of descriptors goes through each stage in turn, so that none waits for its square root.
cdef enum Stage:
    FIND_SUMS  # puts each descriptor's plain sum in `gains`
    FIND_CLIPS  # puts CLIP times its norm in `clips`
    FIND_GAINS  # puts BYTE_SCALE over its norm, once it is clipped, in `gains`
    STORE


cdef inline float triangle_weight(Py_ssize_t distance, Py_ssize_t size) noexcept nogil:
    return 1 - <float>distance / size


cdef inline vf tap(const float* triangle, Py_ssize_t distance, Py_ssize_t size) noexcept nogil:
    """Return a pixel's weight in a cell. Without `triangle`, `size` must be a constant, and so is the weight."""
    if triangle == NULL:
        return vsplat(triangle_weight(distance, size))
    return vsplat(triangle[distance])


cdef inline void smooth_across(const float* oriented, const int* cell_x, Py_ssize_t n, Py_ssize_t size,
                               const float* triangle, float* out) noexcept nogil:
    """Smooth a row of orientations at each of n cell columns."""
    cdef const float* centre
    cdef vf total, pair
    cdef Py_ssize_t i, part, t
    for i in range(n):
        for part from 0 <= part < ORIENTATIONS by LANES:
            centre = oriented + ORIENTATIONS * cell_x[i] + part
            total = vload(centre)
            for t in range(1, size):
                pair = vload(centre - ORIENTATIONS * t) + vload(centre + ORIENTATIONS * t)
                total = total + tap(triangle, t, size) * pair
            vstore(out + ORIENTATIONS * i + part, total)


cdef inline void smooth_down(const float** rows, Py_ssize_t n, Py_ssize_t size, const float* triangle,
                             float* out) noexcept nogil:
    """Smooth 2 * size - 1 rows of n floats into one. `rows` points at the middle one."""
    cdef const float* copies[2 * USUAL_REACH + 1]  # `out` cannot alias these, so they stay in registers
    cdef vf total, pair
    cdef Py_ssize_t i, t
    if triangle == NULL:
        for t in range(1 - size, size):
            copies[USUAL_REACH + t] = rows[t]
        rows = &copies[USUAL_REACH]
    for i from 0 <= i < n by LANES:
        total = vload(rows[0] + i)
        for t in range(1, size):
            pair = vload(rows[-t] + i) + vload(rows[t] + i)
            total = total + tap(triangle, t, size) * pair
        vstore(out + i, total)


cdef inline void smooth_at_size(Direction direction, Strip* strip, Grid* grid, Py_ssize_t size, const float* triangle,
                                float* out) noexcept nogil:
    if direction == DOWN:
        smooth_down(strip.taps + size - 1, ORIENTATIONS * grid.cell_columns, size, triangle, out)
    else:
        smooth_across(strip.oriented, grid.cell_x, grid.cell_columns, size, triangle, out)


cdef void smooth_cells(Direction direction, Strip* strip, Grid* grid, float* out) noexcept nogil:
    """Smooth `strip.oriented` across, or `strip.taps` down. The usual sizes have loops of their own."""
    if strip.bin_size == 4:
        smooth_at_size(direction, strip, grid, 4, NULL, out)
    elif strip.bin_size == 6:
        smooth_at_size(direction, strip, grid, 6, NULL, out)
    elif strip.bin_size == 8:
        smooth_at_size(direction, strip, grid, 8, NULL, out)
    elif strip.bin_size == 10:
        smooth_at_size(direction, strip, grid, 10, NULL, out)
    else:
        smooth_at_size(direction, strip, grid, strip.bin_size, strip.triangle, out)


cdef inline float* across_row(Strip* strip, Grid* grid, Py_ssize_t y) noexcept nogil:
    """Return where row y, smoothed across, lies in its ring."""
    cdef Py_ssize_t place = y % (2 * strip.bin_size - 1)
    return grid.across + place * ORIENTATIONS * grid.cell_columns


cdef inline float* cell_row(Strip* strip, Grid* grid, Py_ssize_t y) noexcept nogil:
    """Return where the cells that are centred on row y lie in their ring."""
    cdef Py_ssize_t place = (y - grid.offset) // strip.spacing % strip.cell_ring
    return grid.cells + place * ORIENTATIONS * grid.cell_columns


cdef inline int is_inner(Py_ssize_t cell) noexcept nogil:
    return 0 < cell < CELLS - 1


cdef inline void descriptor_pass(Stage stage, Strip* strip, Grid* grid, const float** rows,
                                 uint8_t* out) noexcept nogil:
    """Take a row of descriptors, whose cells lie in `rows`, through one stage."""
    cdef float* clips = strip.clips
    cdef float* gains = strip.gains
    cdef const int* cells_of = grid.cells_of
    cdef vf[3] weights = [vsplat(strip.window.corner), vsplat(strip.window.edge), vsplat(strip.window.inner)]
    cdef vf[CELLS] sums
    cdef vf clip, gain, value, norm
    cdef float total
    cdef Py_ssize_t i, cy, cx, part
    for i in range(grid.count):
        clip = vsplat(clips[i])
        gain = vsplat(gains[i])
        for cx in range(CELLS):
            sums[cx] = vsplat(0)
            for cy in range(CELLS):
                for part from 0 <= part < ORIENTATIONS by LANES:
                    value = vload(rows[cy] + cells_of[CELLS * i + cx] + part)
                    value = value * weights[is_inner(cx) + is_inner(cy)]
                    if stage in (FIND_GAINS, STORE):
                        value = vmin(value, clip)
                    if stage == FIND_SUMS:
                        sums[cx] = sums[cx] + value
                    elif stage == STORE:
                        vstore_u8(out + SIFT_LENGTH * i + ORIENTATIONS * (CELLS * cy + cx) + part, value * gain)
                    else:
                        sums[cx] = sums[cx] + value * value
        total = vsum((sums[0] + sums[1]) + (sums[2] + sums[3]))
        if stage == FIND_CLIPS:
            clips[i] = total
        elif stage != STORE:
            gains[i] = total

    for i from 0 <= i < grid.count by LANES:
        if stage == FIND_CLIPS:
            norm = vsqrt(vload(clips + i)) + vsplat(EPSILON)
            vstore(clips + i, vsplat(CLIP) * norm)
        elif stage == FIND_GAINS:
            # VLFeat adds EPSILON after it has divided by the first norm, which is 5 times the clip.
            norm = vsqrt(vload(gains + i)) + vload(clips + i) * vsplat(5 * EPSILON)
            vstore(gains + i, vsplat(BYTE_SCALE) / norm)


cdef inline void write_descriptors(Strip* strip, Grid* grid, Py_ssize_t top, Py_ssize_t first) noexcept nogil:
    """Write the descriptors whose first cells lie on row `top`, from place `first`, and their norms if wanted."""
    cdef Py_ssize_t side = (CELLS - 1) * strip.bin_size + 1
    cdef uint8_t* out = grid.out + SIFT_LENGTH * first
    cdef const float* rows[CELLS]
    cdef Py_ssize_t i
    for i in range(CELLS):
        rows[i] = cell_row(strip, grid, top + i * strip.bin_size)
    if grid.norms != NULL:
        descriptor_pass(FIND_SUMS, strip, grid, rows, out)
        for i in range(grid.count):
            grid.norms[first + i] = strip.gains[i] / side ** 2
    descriptor_pass(FIND_CLIPS, strip, grid, rows, out)
    descriptor_pass(FIND_GAINS, strip, grid, rows, out)
    descriptor_pass(STORE, strip, grid, rows, out)


cdef inline Py_ssize_t descriptor_row(Strip* strip, Grid* grid, Py_ssize_t y, Py_ssize_t cell) noexcept nogil:
    """Return the row of descriptors whose cell row number `cell` is centred on row y, or -1 if there is none."""
    cdef Py_ssize_t top = y - grid.offset - cell * strip.bin_size
    if top < 0 or top % strip.step != 0 or top // strip.step >= grid.rows:
        return -1
    return top // strip.step


cdef inline bint has_upper_cells(Strip* strip, Grid* grid, Py_ssize_t y) noexcept nogil:
    """Tell whether any cell row but the last of some descriptors is centred on row y."""
    cdef Py_ssize_t cell
    for cell in range(CELLS - 1):
        if descriptor_row(strip, grid, y, cell) >= 0:
            return True
    return False


cdef inline Py_ssize_t nearest_row(Strip* strip, Py_ssize_t y) noexcept nogil:
    return min(max(y, 0), strip.plane.height - 1)


cdef inline void smooth_cell_row(Strip* strip, Grid* grid, Py_ssize_t y) noexcept nogil:
    """Smooth down at row y. Past the plane, the edge row is repeated."""
    cdef Py_ssize_t size = strip.bin_size
    cdef Py_ssize_t t
    for t in range(2 * size - 1):
        strip.taps[t] = across_row(strip, grid, nearest_row(strip, y + t + 1 - size))
    smooth_cells(DOWN, strip, grid, cell_row(strip, grid, y))


cdef void finish_cell_row(Strip* strip, Grid* grid, Py_ssize_t y) noexcept nogil:
    """Smooth down at row y if cells lie there, and write the descriptors that end there."""
    cdef Py_ssize_t finished = descriptor_row(strip, grid, y, CELLS - 1)
    if finished < 0 and not has_upper_cells(strip, grid, y):
        return
    smooth_cell_row(strip, grid, y)
    if finished >= 0:
        write_descriptors(strip, grid, grid.offset + finished * strip.step, finished * grid.columns + grid.first)
