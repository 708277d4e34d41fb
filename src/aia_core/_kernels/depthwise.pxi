# The depthwise filters, in float32, on one slab of a wide map.
#
# Only the rows that a filter still needs are kept, in a ring. Each has zeros at both ends.

cdef enum:
    WIDEST_SIDE = 5
    MOST_COLUMNS = 9  # outputs that are summed at once
    RING_SLACK = 2 * MOST_COLUMNS + TILE  # pixels after the last row, which take what goes past the map's end


ctypedef struct Size:
    Py_ssize_t height, width


ctypedef struct Ring:
    Size size  # of the whole map
    float* values
    int32_t* places  # in `values`, for each pixel of the map and a tile more
    int columns  # outputs that its filter sums at once


cdef inline Py_ssize_t pixels_in(Size size) noexcept nogil:
    return size.height * size.width


cdef inline Size strided(Size size, int stride) noexcept nogil:
    return Size(height=divide_up(size.height, stride), width=divide_up(size.width, stride))


cdef inline Py_ssize_t ring_rows(Size size, int side) noexcept nogil:
    """Widening may run ahead of the filter by nearly a tile."""
    return side + divide_up(TILE - 1, size.width)


cdef inline Py_ssize_t ring_length(Size size, int side) noexcept nogil:
    return (ring_rows(size, side) * (size.width + side - 1) + RING_SLACK) * SLAB


cdef inline int least_wasteful_columns(Py_ssize_t width) noexcept nogil:
    cdef int columns = 9
    if round_up(width, 8) < round_up(width, columns):
        columns = 8
    if round_up(width, 6) < round_up(width, columns):
        columns = 6
    return columns


cdef void start_ring(Ring* ring, Size size, const Depthwise* layer) noexcept nogil:
    cdef Py_ssize_t rows = ring_rows(size, layer.side)
    cdef Py_ssize_t row_pixels = size.width + layer.side - 1
    cdef int32_t* places = ring.places
    cdef int32_t start, x
    cdef Py_ssize_t y
    ring.size = size
    ring.columns = least_wasteful_columns(strided(size, layer.stride).width)
    memset(ring.values, 0, ring_length(size, layer.side) * sizeof(float))
    for y in range(size.height):
        start = <int32_t>(y % rows * row_pixels + layer.side // 2)
        for x in range(<int32_t>size.width):
            places[x] = (start + x) * SLAB
        places += size.width
    for x in range(TILE):
        places[x] = <int32_t>(rows * row_pixels * SLAB)


cdef inline float* row_of(const Ring* ring, Py_ssize_t y) noexcept nogil:
    return ring.values + ring.places[y * ring.size.width]


cdef inline void add_taps(vf* sums, int columns, int side, int stride, const float* inputs,
                          const float* taps) noexcept nogil:
    """Add one row of a filter to neighbouring outputs. Each input is loaded once, for all that it reaches."""
    cdef vf[WIDEST_SIDE] weights
    cdef vf[2 * MOST_COLUMNS + WIDEST_SIDE] values
    cdef int column, tap
    for tap in range(side):
        weights[tap] = vload(taps + tap * SLAB)
    for tap in range(side - stride):
        values[tap] = vload(inputs + tap * SLAB)
    for column in range(columns):
        for tap in range(side - stride, side):
            values[column * stride + tap] = vload(inputs + (column * stride + tap) * SLAB)
        for tap in range(side):
            sums[column] = sums[column] + values[column * stride + tap] * weights[tap]


cdef inline vf store_and_add(const vf* values, int columns, Py_ssize_t left, float* out) noexcept nogil:
    """Store at most `left` of the values, and return their sum."""
    cdef vf[3] totals = [vsplat(-0.0), vsplat(-0.0), vsplat(-0.0)]  # three sums do not wait for each other
    cdef int column
    for column in range(columns):
        if column >= left:
            break
        vstore(out + column * SLAB, values[column])
        totals[column % 3] = totals[column % 3] + values[column]
    return totals[0] + totals[1] + totals[2]


cdef inline void filter_with(int columns, int side, int stride, const Depthwise* layer, Py_ssize_t slab,
                             const Ring* ring, Py_ssize_t y, float* out, float* totals) noexcept nogil:
    # Rows beyond the map are zero, so they are left out.
    cdef Py_ssize_t top = y * stride - side // 2
    cdef Py_ssize_t first_row = max(-top, 0)
    cdef Py_ssize_t row_count = min(ring.size.height - top, side) - first_row
    cdef const float* rows[WIDEST_SIDE]
    cdef Py_ssize_t row
    for row in range(row_count):
        rows[row] = row_of(ring, top + first_row + row) - side // 2 * SLAB

    cdef const float* taps = layer.taps + (slab * side + first_row) * side * SLAB
    cdef Py_ssize_t width = divide_up(ring.size.width, stride)
    cdef vf[MOST_COLUMNS] sums
    cdef vf bias
    cdef Py_ssize_t lane, x
    cdef int column
    for lane from 0 <= lane < SLAB by LANES:
        bias = vload(layer.biases + slab * SLAB + lane)
        x = 0
        while x < width:
            for column in range(columns):
                sums[column] = bias
            for row in range(row_count):
                add_taps(sums, columns, side, stride, rows[row] + x * stride * SLAB + lane,
                         taps + row * side * SLAB + lane)
            activate(sums, columns, layer.activation)
            vadd_to(totals + lane, store_and_add(sums, columns, width - x, out + x * SLAB + lane))
            x += columns


cdef inline void filter_in_columns(int columns, const Depthwise* layer, Py_ssize_t slab, const Ring* ring,
                                   Py_ssize_t y, float* out, float* totals) noexcept nogil:
    if layer.side == 3 and layer.stride == 1:
        filter_with(columns, 3, 1, layer, slab, ring, y, out, totals)
    elif layer.side == 3:
        filter_with(columns, 3, 2, layer, slab, ring, y, out, totals)
    elif layer.stride == 1:
        filter_with(columns, 5, 1, layer, slab, ring, y, out, totals)
    else:
        filter_with(columns, 5, 2, layer, slab, ring, y, out, totals)


cdef void filter_row(const Depthwise* layer, Py_ssize_t slab, const Ring* ring, Py_ssize_t y, float* out,
                     float* totals) noexcept nogil:
    """Write row `y` of a slab's outputs, and add them to the totals of its channels."""
    if ring.columns == 9:
        filter_in_columns(9, layer, slab, ring, y, out, totals)
    elif ring.columns == 8:
        filter_in_columns(8, layer, slab, ring, y, out, totals)
    else:
        filter_in_columns(6, layer, slab, ring, y, out, totals)
