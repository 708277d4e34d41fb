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
    CELL = 4  # pixels along a side
    MOST_CELLS = (LONG_SIDE // CELL) * (LONG_SIDE // CELL)
    MOST_POINTS = 1024
    SIFT_LENGTH = 128
    PATCH_CELLS = 4  # along a side of a colour descriptor
    PATCH_ROW = PATCH_CELLS * CELL_PLANES
    COLOUR_LENGTH = PATCH_CELLS * PATCH_ROW
    CHROMA_LENGTH = 2 * SIFT_LENGTH
    SHAPE_STEP = 6
    SHAPE_BIN = 4
    CHROMA_STEP = 4  # like the next, in pixels of the halved planes
    CHROMA_BIN = 2

KIND_NAMES = ("shape", "colour", "chroma")


# All that one picture is worked on in. `floats` is shared by steps that follow each other.
ctypedef struct Workspace:
    float[PIXELS] grey
    float[3 * PIXELS] planes
    float[CELL_PLANES * MOST_CELLS] cells
    float[2 * MOST_POINTS] points
    uint8_t[CHROMA_LENGTH * MOST_POINTS] sift
    uint8_t[PIXELS] mask
    uint8_t[PIXELS] labels
    float[CHROMA_LENGTH * MOST_POINTS] floats


cdef list spare_workspaces = []  # as many as threads have worked at once


cdef cnp.ndarray borrow_workspace():
    try:
        return spare_workspaces.pop()
    except IndexError:
        return aligned_empty((sizeof(Workspace),), "u1")


cdef Pixels read_picture(list held, cnp.ndarray rgb) except *:
    if rgb is None or rgb.ndim != 3:
        raise ValueError("a picture must be an array of shape (height, width, 3)")
    cdef Py_ssize_t height = rgb.shape[0]
    cdef Py_ssize_t width = rgb.shape[1]
    if min(height, width) < LEAST_SIDE or max(height, width) > LONG_SIDE:
        raise ValueError(f"a picture of {height} by {width} pixels is not at the working size")
    cdef const uint8_t* data = <uint8_t*>values_of(held, rgb, cnp.NPY_UINT8, 3 * height * width)
    return Pixels(data=data, height=height, width=width, channels=3, row_stride=3 * width, column_stride=3,
                  channel_stride=1)


cdef int prepare(const Pixels* picture, Workspace* space) noexcept nogil:
    """Fill `grey` and `cells`, and leave L*a*b* in `planes`."""
    color_floats(picture.data, picture.height * picture.width, GREY, space.grey)
    color_floats(picture.data, picture.height * picture.width, LAB, space.planes)
    return local_moments(space.planes, 3, picture.height, picture.width, CELL, space.cells)


cdef Py_ssize_t every_few_rows(const uint8_t* rows, Py_ssize_t height, Py_ssize_t size, Py_ssize_t step,
                               uint8_t* out) noexcept nogil:
    """Copy every `step`th row, and return their number."""
    cdef Py_ssize_t count = (height + step - 1) // step
    cdef Py_ssize_t y
    for y in range(count):
        memcpy(out + y * size, rows + y * step * size, size)
    return count


cdef Py_ssize_t describe_shape(const Pixels* picture, Workspace* space) noexcept nogil:
    cdef Py_ssize_t height = picture.height
    cdef Py_ssize_t width = picture.width
    cdef Py_ssize_t count = sift_count(height, width, SHAPE_STEP, SHAPE_BIN, False)
    sift_points(height, width, SHAPE_STEP, SHAPE_BIN, False, space.points)
    if sift_float(space.grey, height, width, width, SHAPE_STEP, SHAPE_BIN, False, space.sift) != DONE:
        return NO_MEMORY
    local_root_sift(space.sift, count, SIFT_LENGTH, space.floats)
    return count


cdef void compress_cells(const float* cells, Py_ssize_t n, float* compressed, float* by_cell) noexcept nogil:
    """Compress all but the lightness, so that vivid or busy cells do not drown the rest."""
    cdef Py_ssize_t i, plane
    for i in range(n, 3 * n):
        compressed[i] = copysignf(sqrtf(fabsf(cells[i]) + 4) - 2, cells[i])
    add_and_log(cells + 3 * n, 3 * n, 0.3, compressed + 3 * n)
    for i in range(n):
        by_cell[CELL_PLANES * i] = cells[i]
        for plane in range(1, CELL_PLANES):
            by_cell[CELL_PLANES * i + plane] = 12 * compressed[plane * n + i]


cdef Py_ssize_t describe_colour(const Pixels* picture, Workspace* space) noexcept nogil:
    """A descriptor holds the moments of a patch of cells."""
    cdef Py_ssize_t rows = picture.height // CELL
    cdef Py_ssize_t columns = picture.width // CELL
    cdef float* by_cell = space.planes + CELL_PLANES * rows * columns
    cdef float* descriptor
    cdef Py_ssize_t count = 0
    cdef Py_ssize_t i, y, x, first
    compress_cells(space.cells, rows * columns, space.planes, by_cell)
    for first in range(2):  # every other patch: the rest add nothing but time
        for y from first <= y <= rows - PATCH_CELLS by 2:
            for x from first <= x <= columns - PATCH_CELLS by 2:
                descriptor = space.floats + COLOUR_LENGTH * count
                for i in range(PATCH_CELLS):
                    memcpy(descriptor + PATCH_ROW * i, by_cell + CELL_PLANES * ((y + i) * columns + x),
                           PATCH_ROW * sizeof(float))
                space.points[2 * count] = (y + PATCH_CELLS // 2) * CELL
                space.points[2 * count + 1] = (x + PATCH_CELLS // 2) * CELL
                count += 1
    return count


cdef Py_ssize_t describe_chroma(const Pixels* picture, Workspace* space) noexcept nogil:
    """A descriptor is the SIFT of the two chromaticities at half size, which is all that JPEG keeps of them."""
    cdef Py_ssize_t height = every_few_rows(picture.data, picture.height, picture.row_stride, 2, space.sift)
    cdef Py_ssize_t width = picture.width // 2
    cdef Py_ssize_t count = sift_count(height, width, CHROMA_STEP, CHROMA_BIN, False)
    cdef Py_ssize_t plane, y, i
    cdef uint8_t* of_plane = <uint8_t*>space.floats
    cdef float* halved = space.planes + 2 * PIXELS
    cdef const float* row
    color_floats(space.sift, height * picture.width, RG, space.planes)
    for plane in range(2):
        for y in range(height):
            row = space.planes + (plane * height + y) * picture.width
            for i in range(width):
                halved[y * width + i] = row[2 * i] + row[2 * i + 1]
        if sift_float(halved, height, width, width, CHROMA_STEP, CHROMA_BIN, False, of_plane) != DONE:
            return NO_MEMORY
        for i in range(count):
            memcpy(space.sift + CHROMA_LENGTH * i + SIFT_LENGTH * plane, of_plane + SIFT_LENGTH * i, SIFT_LENGTH)
    sift_points(height, width, CHROMA_STEP, CHROMA_BIN, False, space.points)
    for i in range(2 * count):
        space.points[i] *= 2
    local_root_sift(space.sift, count, CHROMA_LENGTH, space.floats)
    return count


cdef inline Py_ssize_t length_of(int kind) noexcept nogil:
    if kind == SHAPE:
        return SIFT_LENGTH
    if kind == COLOUR:
        return COLOUR_LENGTH
    return CHROMA_LENGTH


cdef Py_ssize_t describe(int kind, const Pixels* picture, Workspace* space) noexcept nogil:
    """After `prepare`, write the centres to `points` and the descriptors to `floats`, and return their number."""
    if kind == SHAPE:
        return describe_shape(picture, space)
    if kind == COLOUR:
        return describe_colour(picture, space)
    return describe_chroma(picture, space)


def descriptors(cnp.ndarray rgb not None):
    """Return each kind's descriptors by its name. Each is followed by its height in the picture."""
    cdef list held = []
    cdef dict found = {}
    cdef Pixels picture = read_picture(held, rgb)
    cdef cnp.ndarray memory = borrow_workspace()
    cdef Workspace* space = <Workspace*>memory.data
    cdef cnp.ndarray rows
    cdef float* row
    cdef Py_ssize_t count, length, i
    cdef int kind
    check(prepare(&picture, space))
    for kind in range(KINDS):
        with nogil:
            count = describe(kind, &picture, space)
        if count < 0:
            raise MemoryError
        length = length_of(kind)
        rows = matrix(count, length + 1, cnp.NPY_FLOAT32)
        for i in range(count):
            row = <float*>rows.data + i * (length + 1)
            memcpy(row, space.floats + i * length, length * sizeof(float))
            row[length] = space.points[2 * i] / picture.height
        found[KIND_NAMES[kind]] = rows
    spare_workspaces.append(memory)
    return found
