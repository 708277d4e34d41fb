# The three kinds of local descriptor of the preset `fast`.

cdef enum Kind:
    SHAPE
    COLOUR
    CHROMA
    KINDS


cdef enum:
    LEAST_SIDE = 32
    LONG_SIDE = 192
    PIXELS = LONG_SIDE * LONG_SIDE
    CELL = 4
    MOST_POINTS = 1024


# All that one picture is worked on in. The last part is shared by steps that follow each other.
ctypedef struct Workspace:
    float[PIXELS] grey
    float[3 * PIXELS] planes
    float[6 * 48 * 48] cells
    float[2 * MOST_POINTS] points
    uint8_t[256 * MOST_POINTS] sift
    uint8_t[PIXELS] mask, labels
    float[256 * MOST_POINTS] floats


cdef list spare_workspaces = []  # as many as threads have worked at once


cdef cnp.ndarray borrow_workspace():
    return spare_workspaces.pop() if spare_workspaces else aligned_empty((sizeof(Workspace),), "u1")


cdef int read_picture(list held, rgb, Pixels* picture) except -1:
    cdef Py_ssize_t height = rgb.shape[0], width = rgb.shape[1]
    if min(height, width) < LEAST_SIDE or max(height, width) > LONG_SIDE:
        raise ValueError(f"a picture of {height} by {width} pixels is not at the working size")
    picture[0] = Pixels(<uint8_t*>values_of(held, rgb, cnp.NPY_UINT8, 3 * height * width), height, width, 3,
                        3 * width, 3, 1)
    return 0


cdef int prepare(const Pixels* picture, Workspace* space) noexcept nogil:
    """Leaves L*a*b* in `planes`."""
    color_floats(picture.data, picture.height * picture.width, GREY, space.grey)
    color_floats(picture.data, picture.height * picture.width, LAB, space.planes)
    return local_moments(space.planes, 3, picture.height, picture.width, CELL, space.cells)


cdef Py_ssize_t every_few_rows(const uint8_t* rows, Py_ssize_t height, Py_ssize_t size, Py_ssize_t step,
                               uint8_t* out) noexcept nogil:
    cdef Py_ssize_t y, count = (height + step - 1) // step
    for y in range(count):
        memcpy(out + y * size, rows + y * step * size, size)
    return count


cdef Py_ssize_t describe_shape(const Pixels* picture, Workspace* space) noexcept nogil:
    cdef Py_ssize_t count = sift_count(picture.height, picture.width, 6, 4, False)
    sift_points(picture.height, picture.width, 6, 4, False, space.points)
    if sift_float(space.grey, picture.height, picture.width, picture.width, 6, 4, False, space.sift) != DONE:
        return NO_MEMORY
    local_root_sift(space.sift, count, 128, space.floats)
    return count


cdef Py_ssize_t describe_colour(const Pixels* picture, Workspace* space) noexcept nogil:
    """Patches of 4 × 4 cells, compressed so that vivid or busy cells do not drown the rest."""
    cdef Py_ssize_t rows = picture.height // CELL, columns = picture.width // CELL, n = rows * columns
    cdef Py_ssize_t count = 0, i, y, x, first
    cdef float* compressed = space.planes
    cdef float* by_cell = space.planes + 6 * n
    for i in range(n, 3 * n):
        compressed[i] = copysignf(sqrtf(fabsf(space.cells[i]) + 4) - 2, space.cells[i])
    add_and_log(space.cells + 3 * n, 3 * n, 0.3, compressed + 3 * n)
    for i in range(n):
        by_cell[6 * i] = space.cells[i]
        for x in range(1, 6):
            by_cell[6 * i + x] = 12 * compressed[x * n + i]
    for first in range(2):  # every other patch: the rest add nothing but time
        for y from first <= y < rows - 3 by 2:
            for x from first <= x < columns - 3 by 2:
                for i in range(4):
                    memcpy(space.floats + 96 * count + 24 * i, by_cell + 6 * ((y + i) * columns + x),
                           24 * sizeof(float))
                space.points[2 * count], space.points[2 * count + 1] = (y + 2) * CELL, (x + 2) * CELL
                count += 1
    return count


cdef Py_ssize_t describe_chroma(const Pixels* picture, Workspace* space) noexcept nogil:
    """SIFT of the two chromaticities at half size, which is all that JPEG keeps of them."""
    cdef Py_ssize_t height = every_few_rows(picture.data, picture.height, picture.row_stride, 2, space.sift)
    cdef Py_ssize_t width = picture.width // 2, count = sift_count(height, width, 4, 2, False), plane, y, i
    cdef uint8_t* found = <uint8_t*>space.floats
    cdef const float* row
    cdef float* halved = space.planes + 2 * PIXELS
    color_floats(space.sift, height * picture.width, RG, space.planes)
    for plane in range(2):
        for y in range(height):
            row = space.planes + (plane * height + y) * picture.width
            for i in range(width):
                halved[y * width + i] = row[2 * i] + row[2 * i + 1]
        if sift_float(halved, height, width, width, 4, 2, False, found) != DONE:
            return NO_MEMORY
        for i in range(count):
            memcpy(space.sift + 256 * i + 128 * plane, found + 128 * i, 128)
    sift_points(height, width, 4, 2, False, space.points)
    for i in range(2 * count):
        space.points[i] *= 2
    local_root_sift(space.sift, count, 256, space.floats)
    return count


cdef inline Py_ssize_t length_of(int kind) noexcept nogil:
    return 128 if kind == SHAPE else 96 if kind == COLOUR else 256


cdef Py_ssize_t describe(int kind, const Pixels* picture, Workspace* space) noexcept nogil:
    """After `prepare`. Writes the centres to `points` and the descriptors to `floats`, and counts them."""
    if kind == SHAPE:
        return describe_shape(picture, space)
    return describe_colour(picture, space) if kind == COLOUR else describe_chroma(picture, space)


def descriptors(rgb):
    """For each kind its descriptors, each followed by its height in the picture."""
    cdef list held = [], found = []
    cdef cnp.ndarray memory = borrow_workspace(), rows
    cdef Workspace* space = <Workspace*>memory.data
    cdef Pixels picture
    cdef Py_ssize_t count, length, i
    cdef int kind
    read_picture(held, rgb, &picture)
    check(prepare(&picture, space))
    for kind in range(KINDS):
        with nogil:
            count, length = describe(kind, &picture, space), length_of(kind)
        check(<int>min(count, 0))
        rows = matrix(count, length + 1, cnp.NPY_FLOAT32)
        for i in range(count):
            memcpy(<float*>rows.data + i * (length + 1), space.floats + i * length, length * sizeof(float))
            (<float*>rows.data)[i * (length + 1) + length] = space.points[2 * i] / picture.height
        found.append(rows)
    spare_workspaces.append(memory)
    return found
