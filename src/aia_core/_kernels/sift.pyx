"""Dense SIFT with a flat window.

One pass runs down a strip of the plane. Each row becomes gradients, then a vector of eight orientations
per pixel (gradients.pxi), which is smoothed across at only the columns where a cell lies. Rings hold the last few
such rows; where a cell row lies they are smoothed down, and four cell rows make a row of descriptors (cells.pxi).
"""
from libc.math cimport exp
from libc.stdint cimport uint8_t
from libc.string cimport memset

from aia_core._kernels.limits cimport MOST_LANES
from aia_core._kernels.loops cimport (CELLS, DONE, INVALID, NO_MEMORY, ORIENTATIONS, SIFT_LENGTH, Plane, Sampling,
                                      SiftLoops, grid_points)
from aia_core._kernels.memory cimport Scratch, area, empty_scratch, floats, leave, round_up, zeros
from aia_core._kernels.strips cimport Grid, Strip, Window

include "samples.pxi"
include "gradients.pxi"
include "cells.pxi"
include "smoothing.pxi"
include "points.pxi"

cdef enum:
    STRIP_PIXELS = 224  # across, so that the rings stay in the cache
    STRIP_CELLS = 24  # across at least, so that strips do not overlap too much


cdef inline Py_ssize_t patch_side(Py_ssize_t size) noexcept nogil:
    """Return the side of the square of pixels that a descriptor's cells reach."""
    return (CELLS + 1) * size - 1


cdef inline Py_ssize_t cell_pixel(const Strip* strip, const Grid* grid, Py_ssize_t i) noexcept nogil:
    """Return how far from the strip's left edge cell column i % CELLS of descriptor i // CELLS lies."""
    cdef Py_ssize_t origin = grid.offset + strip.bin_size - 1
    return origin + i // CELLS * strip.step + i % CELLS * strip.bin_size


cdef void list_cell_columns(Strip* strip, Grid* grid, int* by_pixel) noexcept nogil:
    """`by_pixel` first tells whether a cell column lies there, and afterwards where it starts in a cell row."""
    cdef Py_ssize_t x
    grid.cell_columns = 0
    for x in range(strip.width):
        if by_pixel[x]:
            grid.cell_x[grid.cell_columns] = <int>x
            by_pixel[x] = <int>(ORIENTATIONS * grid.cell_columns)
            grid.cell_columns += 1


cdef void place_cells(Strip* strip, Grid* grid, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    """List the distinct cell columns of up to `count` columns of descriptors, from column `first`."""
    cdef int* by_pixel = <int*>strip.oriented
    cdef Py_ssize_t i
    grid.first = first
    grid.count = max(min(count, grid.columns - first), 0)
    memset(by_pixel, 0, strip.width * sizeof(int))
    for i in range(CELLS * grid.count):
        by_pixel[cell_pixel(strip, grid, i)] = True
    list_cell_columns(strip, grid, by_pixel)
    for i in range(CELLS * grid.count):
        grid.cells_of[i] = by_pixel[cell_pixel(strip, grid, i)]


cdef inline bint smooth_row(Strip* strip, Grid* grids, int grid_count, Py_ssize_t y) noexcept nogil:
    """Bring row y, which has been read, into each grid's ring. Return False if a value is out of range."""
    cdef int g
    if y + 1 < strip.plane.height and not read_row(strip, y + 1):
        return False
    gradients(strip, y)
    orient(strip)
    for g in range(grid_count):
        smooth_cells(ACROSS, strip, grids + g, across_row(strip, grids + g, y))
    return True


cdef bint describe_strip(Strip* strip, Grid* grids, int grid_count) noexcept nogil:
    """Run down the strip. Return False if a value is out of range."""
    cdef Py_ssize_t height = strip.plane.height
    cdef Py_ssize_t reach = strip.bin_size - 1  # a cell row is finished this many rows after its centre
    cdef Py_ssize_t y, g
    if not read_row(strip, 0):
        return False
    for y in range(height + reach):
        if y < height and not smooth_row(strip, grids, grid_count, y):
            return False
        for g in range(grid_count):
            finish_cell_row(strip, grids + g, y - reach)
    return True


cdef double window_mean(Py_ssize_t size, int cell, double deviation) noexcept nogil:
    """Return the mean, over a cell's pixels, of a Gaussian on the descriptor's centre. Its deviation is in cells."""
    cdef double total = 0
    cdef double z
    cdef Py_ssize_t x
    for x in range(1 - size, size):
        z = (x - size * (cell - 1.5)) / (deviation * size)
        total += exp(-0.5 * z * z)
    return total / (2 * size - 1)


cdef inline Window window_of(Sampling sampling) noexcept nogil:
    cdef double outer = window_mean(sampling.bin_size, 0, sampling.window)
    cdef double inner = window_mean(sampling.bin_size, 1, sampling.window)
    return Window(corner=outer * outer, edge=outer * inner, inner=inner * inner)


cdef inline Py_ssize_t greatest_common_divisor(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    cdef Py_ssize_t remainder
    while b:
        remainder = a % b
        a = b
        b = remainder
    return a


cdef inline void lay_out_grids(const Plane* plane, Sampling sampling, uint8_t* out, float* norms, Grid* grids,
                               int grid_count) noexcept nogil:
    """Give each grid its place on the plane, and its part of the results."""
    cdef Py_ssize_t before = 0  # descriptors
    cdef Grid* grid
    cdef int g
    for g in range(grid_count):
        grid = grids + g
        grid.offset = sampling.offset + g * (sampling.step // 2)
        grid.rows = grid_points(plane.height, sampling.step, sampling.bin_size, grid.offset)
        grid.columns = grid_points(plane.width, sampling.step, sampling.bin_size, grid.offset)
        grid.out = out + SIFT_LENGTH * before
        grid.norms = NULL if norms == NULL else norms + before
        before += grid.rows * grid.columns


cdef inline void start_strip(Strip* strip, const Plane* plane, Sampling sampling, Py_ssize_t width) noexcept nogil:
    """Set what all strips of up to that width share."""
    strip.plane = plane
    strip.step = sampling.step
    strip.bin_size = sampling.bin_size
    strip.pitch = round_up(width, MOST_LANES) + 2 * MOST_LANES
    strip.spacing = greatest_common_divisor(sampling.step, sampling.bin_size)
    strip.cell_ring = (CELLS - 1) * sampling.bin_size // strip.spacing + 1
    strip.window = window_of(sampling)


cdef inline bint take_areas(Scratch* scratch, Strip* strip, Grid* grids, int grid_count,
                            Py_ssize_t per_strip) noexcept nogil:
    """Take the memory for strips of `per_strip` columns of descriptors. Return False if there is none."""
    cdef Py_ssize_t pitch = strip.pitch
    cdef Py_ssize_t size = strip.bin_size
    cdef Py_ssize_t cell_floats = ORIENTATIONS * min(pitch, CELLS * per_strip)
    cdef Py_ssize_t distance
    cdef int g
    strip.pixels = zeros(scratch, PIXEL_ROWS * pitch)
    strip.magnitudes = zeros(scratch, pitch)
    strip.angles = zeros(scratch, pitch)
    strip.clips = zeros(scratch, pitch)
    strip.gains = zeros(scratch, pitch)
    strip.oriented = floats(scratch, ORIENTATIONS * pitch)
    strip.triangle = floats(scratch, size)
    strip.taps = <const float**>area(scratch, 2 * size * sizeof(float*))
    for g in range(grid_count):
        grids[g].cell_x = <int*>area(scratch, pitch * sizeof(int))
        grids[g].cells_of = <int*>area(scratch, CELLS * per_strip * sizeof(int))
        grids[g].across = floats(scratch, (2 * size - 1) * cell_floats)
        grids[g].cells = floats(scratch, strip.cell_ring * cell_floats)
    if scratch.failed:
        return False
    for distance in range(size):
        strip.triangle[distance] = triangle_weight(distance, size)
    return True


cdef int describe(const Plane* plane, Sampling sampling, uint8_t* out, float* norms) noexcept nogil:
    """Write a plane's descriptors, and their norms unless `norms` is NULL."""
    cdef int grid_count = 2 if sampling.honeycomb else 1
    cdef Grid[2] grids
    lay_out_grids(plane, sampling, out, norms, grids, grid_count)
    cdef Py_ssize_t columns = grids[0].columns
    if grids[0].rows == 0 or columns == 0:
        return DONE

    cdef Py_ssize_t step = sampling.step
    cdef Py_ssize_t size = sampling.bin_size
    cdef Py_ssize_t per_strip = min(max(STRIP_PIXELS, STRIP_CELLS * size) // step + 1, columns)
    # A strip is this much wider than the steps between its descriptors.
    cdef Py_ssize_t overhang = min(grids[grid_count - 1].offset, plane.width) + patch_side(size)
    cdef Strip strip
    start_strip(&strip, plane, sampling, width=(per_strip - 1) * step + overhang)
    cdef Scratch scratch = empty_scratch()
    if not take_areas(&scratch, &strip, grids, grid_count, per_strip):
        return leave(&scratch, NO_MEMORY)

    cdef Py_ssize_t first, count
    cdef int g
    for first from 0 <= first < columns by per_strip:
        count = min(per_strip, columns - first)
        strip.left = first * step + 1 - size
        strip.width = (count - 1) * step + overhang
        for g in range(grid_count):
            place_cells(&strip, grids + g, first, count)
        if not describe_strip(&strip, grids, grid_count):
            return leave(&scratch, INVALID)
    return leave(&scratch, DONE)


cdef SiftLoops loops = SiftLoops(describe=describe, describe_at=describe_at, smooth=smooth)
address = <size_t>&loops
