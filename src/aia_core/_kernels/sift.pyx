"""Dense SIFT with a flat window.

One pass runs down a strip of the plane. Each row becomes gradients, then a vector of eight orientations
per pixel, which is smoothed across at only the columns where a cell lies. Rings hold the last few such
rows; where a cell row lies they are smoothed down, and four cell rows make a row of descriptors.
"""
from libc.math cimport ceil, exp
from libc.stdint cimport uint8_t, uint16_t
from libc.string cimport memset

from aia_core._kernels.loops cimport *
from aia_core._kernels.memory cimport *
from aia_core._kernels.simd cimport *
from aia_core._kernels.vmath cimport *

cdef enum:
    PARTS = 8 // LANES  # vectors per pixel
    STRIP = 224  # pixels across, so that the rings stay in cache


cdef float[8] ORIENTATIONS = [0, 1, 2, 3, 4, 5, 6, 7]
cdef float EPSILON = 1.1920929e-7


ctypedef struct Grid:
    Py_ssize_t offset, rows, columns
    uint8_t* out
    float* norms  # or NULL
    # The part that lies in the current strip:
    Py_ssize_t first, count, cell_columns
    int* cell_x  # pixel of each cell column, from the strip's left edge
    int* cells_of  # the four cell columns of each descriptor
    float* across  # ring of 2 * bin_size - 1 rows, smoothed across
    float* cells  # ring of cell rows


ctypedef struct Work:
    const Plane* plane
    Py_ssize_t step, bin_size
    Py_ssize_t left, width  # of the strip; it may reach past the plane's edges
    Py_ssize_t pitch  # floats in a row of pixels
    Py_ssize_t spacing, cell_ring  # cell rows lie a multiple of `spacing` apart
    float* pixels  # ring of three rows
    float* magnitude
    float* angle
    float* oriented
    float* clips  # of a row of descriptors, like the next
    float* gains
    const float** taps
    float* triangle  # the weights of pixels 0 to bin_size - 1 away
    float[3] window  # weights of corner, edge and inner cells


ctypedef fused sample_t:
    uint8_t
    uint16_t
    float
    double


cdef inline void widen(const sample_t* row, Py_ssize_t stride, Py_ssize_t n, float* out) noexcept nogil:
    cdef Py_ssize_t x
    if stride == sizeof(sample_t):
        for x in range(n):
            out[x] = <float>row[x]
    else:
        for x in range(n):
            out[x] = <float>(<const sample_t*>(<const char*>row + x * stride))[0]


cdef bint read_samples(Sample sample, const char* source, Py_ssize_t stride, Py_ssize_t n, float* out) noexcept nogil:
    """False if a value is out of range."""
    if sample == UINT8:
        widen(<const uint8_t*>source, stride, n, out)
    elif sample == UINT16:
        widen(<const uint16_t*>source, stride, n, out)
    elif sample == FLOAT32:
        widen(<const float*>source, stride, n, out)
    else:
        widen(<const double*>source, stride, n, out)
    return sample == UINT8 or sample == UINT16 or all_within(out, n, -1e12, 1e12)


cdef inline float* pixel_row(Work* work, Py_ssize_t y) noexcept nogil:
    return work.pixels + y % 3 * work.pitch + LANES


cdef bint read_row(Work* work, Py_ssize_t y) noexcept nogil:
    """Bring row y into the ring, with one more pixel on each side. False if a value is out of range."""
    cdef const Plane* plane = work.plane
    cdef Py_ssize_t start = max(work.left - 1, 0), stop = min(work.left + work.width + 1, plane.width)
    cdef Py_ssize_t n = stop - start, stride = plane.column_stride
    cdef const char* source = plane.data + y * plane.row_stride + start * stride
    cdef float* row = pixel_row(work, y) + start - work.left
    cdef bint valid = read_samples(plane.sample, source, stride, n, row)
    # Extrapolating makes the central difference at an edge equal to the one-sided one.
    if start == 0:
        (row - 1)[0] = 2 * row[0] - row[1]
    if stop == plane.width:
        row[n] = 2 * row[n - 1] - row[n - 2]
    return valid


cdef void gradients(Work* work, Py_ssize_t y) noexcept nogil:
    """Magnitude, and angle in eighths of a turn, by VLFeat's polynomial."""
    cdef Py_ssize_t last = work.plane.height - 1, x
    cdef const float* row = pixel_row(work, y)
    cdef const float* above = pixel_row(work, max(y - 1, 0))
    cdef const float* below = pixel_row(work, min(y + 1, last))
    cdef float* magnitude = work.magnitude
    cdef float* angles = work.angle
    cdef vf y_scale = vsplat(0.5 if 0 < y < last else 1), zero = vsplat(0)
    cdef vf gx, gy, rise, run, r, angle, square
    for x from 0 <= x < work.width by LANES:
        gx = vsplat(0.5) * (vload(row + x + 1) - vload(row + x - 1))
        gy = y_scale * (vload(below + x) - vload(above + x))
        square = gx * gx + gy * gy
        vstore(magnitude + x, vif_less(square, vsplat(1e-8), zero, vsqrt(square)))
        rise = vabs(gy) + vsplat(EPSILON)
        run = vabs(gx)
        r = (run - rise) / (run + rise)
        angle = vsplat(1) + (vsplat(0.1821 * 1.27323954) * r * r - vsplat(0.9675 * 1.27323954)) * r
        angle = vif_less(gx, zero, vsplat(4) - angle, angle)
        vstore(angles + x, vif_less(gy, zero, vsplat(8) - angle, angle))


cdef void orient(Work* work) noexcept nogil:
    """Share each magnitude between its two nearest orientations; repeat the edge pixel past the plane."""
    cdef Py_ssize_t start = max(-work.left, 0), stop = min(work.width, work.plane.width - work.left), x, part
    cdef const float* magnitude = work.magnitude
    cdef const float* angle = work.angle
    cdef float* out = work.oriented
    cdef vf[PARTS] orientations
    cdef vf opposite
    for part in range(PARTS):
        orientations[part] = vload(ORIENTATIONS + part * LANES)
    for x in range(start, stop):
        for part in range(PARTS):
            opposite = vabs(vabs(vsplat(angle[x]) - orientations[part]) - vsplat(4))
            vstore(out + 8 * x + part * LANES, vmax(opposite - vsplat(3), vsplat(0)) * vsplat(magnitude[x]))
    for part from 0 <= part < 8 by LANES:
        for x in range(start):
            vstore(out + 8 * x + part, vload(out + 8 * start + part))
        for x in range(stop, work.width):
            vstore(out + 8 * x + part, vload(out + 8 * (stop - 1) + part))


cdef inline void smooth_across(const float* oriented, const int* cell_x, Py_ssize_t n, Py_ssize_t size,
                               const float* triangle, float* out) noexcept nogil:
    """Without `triangle`, `size` must be a constant."""
    cdef Py_ssize_t i, part, t
    cdef const float* centre
    cdef vf total
    for i in range(n):
        for part from 0 <= part < 8 by LANES:
            centre = oriented + 8 * cell_x[i] + part
            total = vload(centre)
            for t in range(1, size):
                total = total + tap(triangle, t, size) * (vload(centre - 8 * t) + vload(centre + 8 * t))
            vstore(out + 8 * i + part, total)


cdef inline vf tap(const float* triangle, Py_ssize_t t, Py_ssize_t size) noexcept nogil:
    return vsplat(triangle[t] if triangle else 1 - <float>t / size)


cdef inline void smooth_down(const float** rows, Py_ssize_t n, Py_ssize_t size, const float* triangle,
                             float* out) noexcept nogil:
    """`rows` points at the middle one of 2 * size - 1 rows."""
    cdef const float* near[19]  # a copy that `out` cannot alias stays in registers
    cdef Py_ssize_t i, t
    cdef vf total
    if not triangle:
        for t in range(1 - size, size):
            near[9 + t] = rows[t]
        rows = &near[9]
    for i from 0 <= i < n by LANES:
        total = vload(rows[0] + i)
        for t in range(1, size):
            total = total + tap(triangle, t, size) * (vload(rows[-t] + i) + vload(rows[t] + i))
        vstore(out + i, total)


cdef inline void smooth_either(bint down, Work* work, Grid* grid, Py_ssize_t size, const float* triangle,
                               float* out) noexcept nogil:
    if down:
        smooth_down(work.taps + size - 1, 8 * grid.cell_columns, size, triangle, out)
    else:
        smooth_across(work.oriented, grid.cell_x, grid.cell_columns, size, triangle, out)


cdef void smooth_cells(bint down, Work* work, Grid* grid, float* out) noexcept nogil:
    """The usual sizes have loops of their own."""
    if work.bin_size == 4:
        smooth_either(down, work, grid, 4, NULL, out)
    elif work.bin_size == 6:
        smooth_either(down, work, grid, 6, NULL, out)
    elif work.bin_size == 8:
        smooth_either(down, work, grid, 8, NULL, out)
    elif work.bin_size == 10:
        smooth_either(down, work, grid, 10, NULL, out)
    else:
        smooth_either(down, work, grid, work.bin_size, work.triangle, out)


cdef inline float* cell_row(Work* work, Grid* grid, Py_ssize_t y) noexcept nogil:
    return grid.cells + (y - grid.offset) // work.spacing % work.cell_ring * 8 * grid.cell_columns


cdef inline void descriptor_pass(int stage, Work* work, Grid* grid, const float** rows,
                                 uint8_t* out) noexcept nogil:
    """Stage 0 finds each descriptor's norm, stage 1 its norm once clipped, and stage 2 stores it. Stage -1
    finds its plain sum.

    A whole row goes through each stage, so that no descriptor waits for its square root.
    """
    cdef float* clips = work.clips
    cdef float* gains = work.gains
    cdef const int* cells_of = grid.cells_of
    cdef vf outer = vsplat(work.window[0]), edge = vsplat(work.window[1]), inner = vsplat(work.window[2])
    cdef Py_ssize_t i, cy, cx, part, middle
    cdef vf[4] squares
    cdef vf value, clip, gain
    for i in range(grid.count):
        clip, gain = vsplat(clips[i]), vsplat(gains[i])
        for cx in range(4):
            squares[cx] = vsplat(0)
            for cy in range(4):
                middle = (0 < cx < 3) + (0 < cy < 3)
                for part from 0 <= part < 8 by LANES:
                    value = vload(rows[cy] + cells_of[4 * i + cx] + part)
                    value = value * (outer if middle == 0 else edge if middle == 1 else inner)
                    if stage > 0:
                        value = vmin(value, clip)
                    if stage < 0:
                        squares[cx] = squares[cx] + value
                    elif stage < 2:
                        squares[cx] = squares[cx] + value * value
                    else:
                        vstore_u8(out + 128 * i + 32 * cy + 8 * cx + part, value * gain)
        if stage < 2:
            (gains if stage else clips)[i] = vsum((squares[0] + squares[1]) + (squares[2] + squares[3]))
    for i from 0 <= i < grid.count by LANES:
        if stage == 0:
            vstore(clips + i, vsplat(0.2) * (vsqrt(vload(clips + i)) + vsplat(EPSILON)))
        elif stage == 1:
            value = vsqrt(vload(gains + i)) + vload(clips + i) * vsplat(5 * EPSILON)
            vstore(gains + i, vsplat(512) / value)


cdef void finish_cell_row(Work* work, Grid* grid, Py_ssize_t y) noexcept nogil:
    """Smooth down at row y if cells lie there, and write the descriptors that end there."""
    cdef Py_ssize_t size = work.bin_size, step = work.step, floats = 8 * grid.cell_columns, top, t
    cdef const float* rows[4]
    cdef uint8_t* out
    for t in range(3, -1, -1):
        top = y - grid.offset - t * size
        if top >= 0 and top % step == 0 and top // step < grid.rows:
            break
    else:
        return
    cdef bint last_cell = t == 3
    for t in range(2 * size - 1):
        work.taps[t] = grid.across + min(max(y + t + 1 - size, 0), work.plane.height - 1) % (2 * size - 1) * floats
    smooth_cells(True, work, grid, cell_row(work, grid, y))
    if last_cell:
        for t in range(4):
            rows[t] = cell_row(work, grid, y - (3 - t) * size)
        out = grid.out + 128 * (top // step * grid.columns + grid.first)
        if grid.norms:
            descriptor_pass(-1, work, grid, rows, out)
            for t in range(grid.count):
                grid.norms[top // step * grid.columns + grid.first + t] = work.gains[t] / (3 * size + 1) ** 2
        descriptor_pass(0, work, grid, rows, out)
        descriptor_pass(1, work, grid, rows, out)
        descriptor_pass(2, work, grid, rows, out)


cdef void place_cells(Work* work, Grid* grid, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    """List the distinct cell columns of the grid's descriptors in this strip."""
    cdef int* column_at = <int*>work.oriented
    cdef Py_ssize_t origin = grid.offset + work.bin_size - 1, i, x
    grid.first, grid.count, grid.cell_columns = first, max(min(count, grid.columns - first), 0), 0
    memset(column_at, 0, work.width * sizeof(int))
    for i in range(4 * grid.count):
        column_at[origin + i // 4 * work.step + i % 4 * work.bin_size] = 1
    for x in range(work.width):
        if column_at[x]:
            grid.cell_x[grid.cell_columns] = <int>x
            column_at[x] = <int>(8 * grid.cell_columns)
            grid.cell_columns += 1
    for i in range(4 * grid.count):
        grid.cells_of[i] = column_at[origin + i // 4 * work.step + i % 4 * work.bin_size]


cdef bint describe_strip(Work* work, Grid* grids, int grid_count) noexcept nogil:
    cdef Py_ssize_t height = work.plane.height, size = work.bin_size, y, g
    cdef Grid* grid
    cdef float* across
    if not read_row(work, 0):
        return False
    for y in range(height + size - 1):
        if y + 1 < height and not read_row(work, y + 1):
            return False
        if y < height:
            gradients(work, y)
            orient(work)
        for g in range(grid_count):
            grid = grids + g
            if y < height:
                across = grid.across + y % (2 * size - 1) * 8 * grid.cell_columns
                smooth_cells(False, work, grid, across)
            finish_cell_row(work, grid, y + 1 - size)
    return True


cdef double window_mean(Py_ssize_t size, int cell, double window) noexcept nogil:
    """The mean over a cell's support of a Gaussian that is `window` cells wide."""
    cdef double total = 0, z
    cdef Py_ssize_t x
    for x in range(1 - size, size):
        z = (x - size * (cell - 1.5)) / (window * size)
        total += exp(-0.5 * z * z)
    return total / (2 * size - 1)


cdef int describe(const Plane* plane, Sampling sampling, uint8_t* out, float* norms) noexcept nogil:
    cdef Grid[2] grids
    cdef Work work
    cdef int grid_count = 2 if sampling.honeycomb else 1, g
    cdef Py_ssize_t step = sampling.step, size = sampling.bin_size, t
    cdef Py_ssize_t first = 0, rest = size, spacing = step
    for g in range(grid_count):
        grids[g].offset = sampling.offset + g * (step // 2)
        grids[g].rows = grid_points(plane.height, step, size, grids[g].offset)
        grids[g].columns = grid_points(plane.width, step, size, grids[g].offset)
        grids[g].out = out + g * 128 * grids[0].rows * grids[0].columns
        grids[g].norms = norms + g * grids[0].rows * grids[0].columns if norms else NULL
    if grids[0].rows == 0 or grids[0].columns == 0:
        return DONE
    while rest:
        spacing, rest = rest, spacing % rest

    cdef Py_ssize_t per_strip = min(max(STRIP, 24 * size) // step + 1, grids[0].columns)
    cdef Py_ssize_t overhang = min(grids[grid_count - 1].offset, plane.width) + 5 * size - 1
    cdef Py_ssize_t pitch = round_up((per_strip - 1) * step + overhang, 16) + 32
    cdef Py_ssize_t cell_floats = 8 * min(pitch, 4 * per_strip)
    work.plane, work.step, work.bin_size, work.pitch = plane, step, size, pitch
    work.spacing, work.cell_ring = spacing, 3 * size // spacing + 1
    cdef Scratch scratch = Scratch(NULL, False)
    work.pixels = zeros(&scratch, 3 * pitch)
    work.magnitude, work.angle = zeros(&scratch, pitch), zeros(&scratch, pitch)
    work.clips, work.gains = zeros(&scratch, pitch), zeros(&scratch, pitch)
    work.oriented = floats(&scratch, 8 * pitch)
    work.triangle = floats(&scratch, size)
    work.taps = <const float**>area(&scratch, 2 * size * sizeof(float*))
    for g in range(grid_count):
        grids[g].cell_x = <int*>area(&scratch, pitch * sizeof(int))
        grids[g].cells_of = <int*>area(&scratch, 4 * per_strip * sizeof(int))
        grids[g].across = floats(&scratch, (2 * size - 1) * cell_floats)
        grids[g].cells = floats(&scratch, work.cell_ring * cell_floats)
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)
    for t in range(size):
        work.triangle[t] = 1 - <float>t / size
    cdef double outer = window_mean(size, 0, sampling.window), inner = window_mean(size, 1, sampling.window)
    work.window = [outer * outer, outer * inner, inner * inner]

    cdef bint valid = True
    while valid and first < grids[0].columns:
        work.left = first * step + 1 - size
        work.width = (min(per_strip, grids[0].columns - first) - 1) * step + overhang
        for g in range(grid_count):
            place_cells(&work, grids + g, first, per_strip)
        valid = describe_strip(&work, grids, grid_count)
        first += per_strip
    return leave(&scratch, DONE if valid else INVALID)


include "smoothing.pxi"

cdef SiftLoops loops = SiftLoops(describe, smooth)
address = <size_t>&loops
