# SIFT at given points. Points whose patches overlap form a run, and share one pass down a narrow strip.
from libc.math cimport floor
from libc.stdint cimport uint8_t
from libc.stdlib cimport qsort
from libc.string cimport memset

from aia_core._kernels.loops cimport CELLS, DONE, INVALID, NO_MEMORY, Plane, Sampling
from aia_core._kernels.memory cimport Scratch, area, empty_scratch, leave
from aia_core._kernels.strips cimport Grid, Strip


cdef enum:
    RUN_CELLS = 12  # across; wider runs waste more on sparse points, and narrower ones overlap more


ctypedef struct Patch:
    Py_ssize_t strip_number
    Py_ssize_t top, left  # the centre of its first cell
    Py_ssize_t number  # among the caller's points
    int[CELLS] cells_of  # as in Grid


cdef int compare_patches(const void* first, const void* second) noexcept nogil:
    cdef const Patch* a = <const Patch*>first
    cdef const Patch* b = <const Patch*>second
    if a.strip_number != b.strip_number:
        return -1 if a.strip_number < b.strip_number else 1
    return (a.top > b.top) - (a.top < b.top)


cdef bint list_patches(const Plane* plane, Py_ssize_t size, const float* points, Py_ssize_t count,
                       Patch* patches) noexcept nogil:
    """Sort the points' patches by strip, and from the top. Return False if a point is off the plane."""
    cdef double row, column
    cdef Py_ssize_t i
    for i in range(count):
        row = points[2 * i]
        column = points[2 * i + 1]
        if not (-0.5 <= row <= plane.height - 0.5 and -0.5 <= column <= plane.width - 0.5):
            return False
        patches[i].top = <Py_ssize_t>floor(row + 0.5 - 1.5 * size)
        patches[i].left = <Py_ssize_t>floor(column + 0.5 - 1.5 * size)
        patches[i].strip_number = (patches[i].left + 2 * size) // (RUN_CELLS * size)
        patches[i].number = i
    qsort(patches, count, sizeof(Patch), compare_patches)
    return True


cdef Py_ssize_t run_length(const Patch* patches, Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(1, count):
        if patches[i].strip_number != patches[0].strip_number:
            return i
        if patches[i].top - patches[i - 1].top > CELLS * size:
            return i
    return count


cdef void place_run(Strip* strip, Grid* grid, Patch* patches, Py_ssize_t count) noexcept nogil:
    """Fit the strip around a run, and list its distinct cell columns."""
    cdef Py_ssize_t size = strip.bin_size
    cdef Py_ssize_t leftmost = patches[0].left
    cdef Py_ssize_t rightmost = leftmost
    cdef int* by_pixel = <int*>strip.oriented
    cdef Py_ssize_t i, cell
    for i in range(count):
        leftmost = min(leftmost, patches[i].left)
        rightmost = max(rightmost, patches[i].left)
    strip.left = leftmost + 1 - size
    strip.width = rightmost - leftmost + patch_side(size)
    grid.offset = patches[0].top

    memset(by_pixel, 0, strip.width * sizeof(int))
    for i in range(count):
        for cell in range(CELLS):
            by_pixel[patches[i].left + cell * size - strip.left] = True
    list_cell_columns(strip, grid, by_pixel)
    for i in range(count):
        for cell in range(CELLS):
            patches[i].cells_of[cell] = by_pixel[patches[i].left + cell * size - strip.left]


cdef inline bint has_cells_on(Py_ssize_t y, const Patch* patches, Py_ssize_t count, Py_ssize_t size,
                              Py_ssize_t* waiting) noexcept nogil:
    """Move each of `waiting` to the first patch whose cell row of that number is not above row y."""
    cdef bint found = False
    cdef Py_ssize_t cell, top
    for cell in range(CELLS):
        top = y - cell * size
        while waiting[cell] < count and patches[waiting[cell]].top < top:
            waiting[cell] += 1
        found |= waiting[cell] < count and patches[waiting[cell]].top == top
    return found


cdef bint describe_run(Strip* strip, Grid* grid, Patch* patches, Py_ssize_t count) noexcept nogil:
    """Run down the strip, one cell row at a time. Return False if a value is out of range."""
    cdef Py_ssize_t size = strip.bin_size
    cdef Py_ssize_t span = (CELLS - 1) * size
    cdef Py_ssize_t next_row = nearest_row(strip, patches[0].top + 1 - size)
    cdef Py_ssize_t[CELLS] waiting = [0, 0, 0, 0]
    cdef Py_ssize_t y, i
    if not read_row(strip, nearest_row(strip, next_row - 1)) or not read_row(strip, next_row):
        return False
    for y in range(patches[0].top, patches[count - 1].top + span + 1):
        if not has_cells_on(y, patches, count, size, waiting):
            continue
        while next_row <= nearest_row(strip, y + size - 1):
            if not smooth_row(strip, grid, 1, next_row):
                return False
            next_row += 1
        smooth_cell_row(strip, grid, y)
        for i in range(waiting[CELLS - 1], count):
            if patches[i].top != y - span:
                break
            grid.cells_of = patches[i].cells_of
            write_descriptors(strip, grid, patches[i].top, patches[i].number)
    return True


cdef int describe_at(const Plane* plane, Sampling sampling, const float* points, Py_ssize_t count, uint8_t* out,
                     float* norms) noexcept nogil:
    """Write the descriptors at (row, col) points, and their norms unless `norms` is NULL."""
    if count == 0:
        return DONE
    if min(plane.height, plane.width) < 2:
        return INVALID
    cdef Py_ssize_t size = sampling.bin_size
    cdef Grid grid
    grid.count = 1
    grid.out = out
    grid.norms = norms
    cdef Strip strip
    start_strip(&strip, plane, sampling, width=RUN_CELLS * size + patch_side(size))
    cdef Scratch scratch = empty_scratch()
    cdef Patch* patches = <Patch*>area(&scratch, count * sizeof(Patch))
    if not take_areas(&scratch, &strip, &grid, 1, min(count, RUN_CELLS * size)):
        return leave(&scratch, NO_MEMORY)
    if not list_patches(plane, size, points, count, patches):
        return leave(&scratch, INVALID)

    cdef Py_ssize_t first = 0
    cdef Py_ssize_t length
    while first < count:
        length = run_length(patches + first, count - first, size)
        place_run(&strip, &grid, patches + first, length)
        if not describe_run(&strip, &grid, patches + first, length):
            return leave(&scratch, INVALID)
        first += length
    return leave(&scratch, DONE)
