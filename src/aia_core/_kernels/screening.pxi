# The part of distance.pyx that finds many queries' nearest rows by cosine or L2, without computing most distances.
#
# Both metrics order rows like the squared distance between *points*: the rows less a common centre, and for the
# cosine scaled to length 1 first. Byte products rule out most rows (rough_rows.pxd). The others are compared in
# float32, and all that come close to the k-th are then passed to the ordinary loops. So the results are those of
# the ordinary loops, bit for bit. A query that this cannot settle, or not quickly, is left to them altogether.
from libc.math cimport sqrtf
from libc.stdint cimport int8_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from aia_core._kernels.limits cimport HUGE, MOST_LANES
from aia_core._kernels.loops cimport COSINE, DONE, L2, NO_MEMORY, PANEL, Rows
from aia_core._kernels.memory cimport (Scratch, area, divide_up, empty_scratch, floats, leave, round_up, zeroed_area,
                                       zeros)
from aia_core._kernels.panels cimport take_row, take_rows, value_at
from aia_core._kernels.rough_rows cimport (LARGEST_QUERY_CODE, LARGEST_ROW_CODE, LONGEST_ROUGH, ROUGH_HEIGHT,
                                           TILE_QUERIES, RoughQueries, Rounded, may_be_near, no_row, round_row,
                                           set_query)
from aia_core._kernels.selection cimport Shortlist, cut, distance_of, key_of, resume, row_of, suspend
from aia_core._kernels.simd cimport LANES, MASK_BITS, lowest_bit, vf, vload, vsplat, vstore
from aia_core._kernels.vmath cimport dot, squared_distance, vadd_to, vload_upto

cdef extern from *:
    const float LEAST_SQUARE "1e-20f"  # of a row that is scaled to length 1
    const float LARGEST_SQUARE "1e30f"
    const float CLOSE_FACTOR "1.002f"  # on a squared distance; it is well above the errors of either loop


cdef enum:
    SCREENED_QUERIES = 512  # in a batch
    BLOCK_ROWS = (PANEL + ROUGH_HEIGHT - 1) // ROUGH_HEIGHT * ROUGH_HEIGHT
    MOST_TIES = 16  # rows beyond the k-th that are as good as it
    # Screening is given up when a query has had more comparisons than this many for each of its k rows, and one
    # for each so many rows of the gallery.
    COMPARISONS_FOR_EACH = 100
    ROWS_FOR_COMPARISON = 12


# The rows that may be among a query's nearest.
ctypedef struct Candidates:
    Shortlist list  # its threshold is the greatest squared distance that is close to the k-th
    Py_ssize_t cut_at  # the count at which the list is cut next
    float least_gap  # squared distances that differ by less are close, however small they are
    bint is_sure


ctypedef struct Screen:
    const Rows* rows
    Py_ssize_t k, padded
    float* centre
    float* queries  # their points, (batch, padded)
    RoughQueries* tiles
    Candidates* candidates
    float* block  # the points of one panel's rows
    uint8_t* levels  # (BLOCK_ROWS, padded)
    Rounded* rounded
    float* copies  # of some rows of the gallery, as they are
    Py_ssize_t comparisons


cdef inline bint repays_screening(Py_ssize_t n, const Rows* rows, Py_ssize_t k) noexcept nogil:
    """Below AVX2, products of bytes are no quicker than those of floats."""
    if LANES < 8 or rows.metric not in (COSINE, L2):
        return False
    return n >= 64 and 64 <= rows.bins <= LONGEST_ROUGH and rows.count >= 4000 + 400 * k


cdef inline Py_ssize_t most_candidates(Py_ssize_t k) noexcept nogil:
    return 2 * k + MOST_TIES


cdef inline void copy_row(const Rows* rows, Py_ssize_t row, float* out) noexcept nogil:
    cdef Py_ssize_t place = row % PANEL
    if rows.sums == NULL:
        memcpy(out, <const float*>rows.data + row * rows.bins, rows.bins * sizeof(float))
    else:
        take_row(rows.narrow, value_at(rows.narrow, rows.data, (row - place) * rows.bins), rows.bins, place, out)


cdef inline bint to_point(const Screen* screen, const float* row, float* out) noexcept nogil:
    """Write a row's point. Return False if the row is too short or too long for that, or not finite."""
    cdef Py_ssize_t bins = screen.rows.bins
    cdef float square = dot(row, row, bins)
    cdef vf factor = vsplat(1)
    cdef Py_ssize_t i
    if not square < LARGEST_SQUARE:
        return False
    if screen.rows.metric == COSINE:
        if square < LEAST_SQUARE:
            return False
        factor = vsplat(1 / sqrtf(square))
    for i from 0 <= i < screen.padded by LANES:
        vstore(out + i, vload_upto(row + i, bins - i) * factor - vload(screen.centre + i))
    return True


cdef void find_centre(Screen* screen) noexcept nogil:
    """Take the mean of some rows. Any centre gives the same results, but a good one leaves less to round."""
    cdef float* total = screen.block + screen.padded
    cdef Py_ssize_t number, i
    for number in range(PANEL):
        copy_row(screen.rows, screen.rows.count // PANEL * number, screen.copies)
        if to_point(screen, screen.copies, screen.block):
            for i from 0 <= i < screen.padded by LANES:
                vadd_to(total + i, vload(screen.block + i) * vsplat(1.0 / PANEL))
    memcpy(screen.centre, total, screen.padded * sizeof(float))


cdef inline void set_limit(Screen* screen, Py_ssize_t q, float limit) noexcept nogil:
    screen.candidates[q].list.threshold = limit
    screen.tiles[q // TILE_QUERIES].half_limits[q % TILE_QUERIES] = limit / 2


cdef inline void give_up_query(Screen* screen, Py_ssize_t q) noexcept nogil:
    screen.candidates[q].is_sure = False
    set_limit(screen, q, -HUGE)


cdef void start_batch(Screen* screen, const float* x, Py_ssize_t n) noexcept nogil:
    cdef Candidates* candidates
    cdef float* point
    cdef Rounded rounded
    cdef Py_ssize_t q
    screen.comparisons = 0
    for q in range(round_up(n, TILE_QUERIES)):
        point = screen.queries + q * screen.padded
        if q >= n or not to_point(screen, x + q * screen.rows.bins, point):
            give_up_query(screen, q)
            continue
        rounded = round_row(point, screen.padded, LARGEST_QUERY_CODE, screen.levels)
        set_query(screen.tiles + q // TILE_QUERIES, q % TILE_QUERIES, rounded, screen.levels, screen.padded)
        candidates = screen.candidates + q
        candidates.list.count = 0
        candidates.list.threshold = HUGE
        candidates.cut_at = screen.k
        candidates.least_gap = 2e-4 if screen.rows.metric == COSINE else 1e-7 * rounded.half_square + 1e-28
        candidates.is_sure = True


cdef void keep_close(Screen* screen, Py_ssize_t q) noexcept nogil:
    """Drop a query's candidates that are plainly beyond its k-th."""
    cdef Candidates* candidates = screen.candidates + q
    cdef Shortlist* shortlist = &candidates.list
    cdef Py_ssize_t count = shortlist.count
    cdef Py_ssize_t i
    cut(shortlist, screen.k)
    set_limit(screen, q, shortlist.threshold * CLOSE_FACTOR + candidates.least_gap)
    for i in range(screen.k, count):
        shortlist.keys[shortlist.count] = shortlist.keys[i]
        shortlist.count += distance_of(shortlist.keys[i]) < shortlist.threshold
    candidates.cut_at = shortlist.count + divide_up(screen.k, 4)
    if shortlist.count > screen.k + MOST_TIES:
        give_up_query(screen, q)


cdef void compare(Screen* screen, Py_ssize_t q, Py_ssize_t place, Py_ssize_t row) noexcept nogil:
    """Compare a query with the row at that place in the block, in float32."""
    cdef Shortlist* shortlist = &screen.candidates[q].list
    cdef Py_ssize_t padded = screen.padded
    cdef float square = squared_distance(screen.queries + q * padded, screen.block + place * padded, padded)
    screen.comparisons += 1
    if square < shortlist.threshold:
        shortlist.keys[shortlist.count] = key_of(square, row)
        shortlist.count += 1
        if shortlist.count == screen.candidates[q].cut_at:
            keep_close(screen, q)


cdef bint load_block(Screen* screen, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    """Round the rows of the panel that begins at row `first`. Return False if one has no point."""
    cdef const Rows* rows = screen.rows
    cdef const void* panel = value_at(rows.narrow, rows.data, first * rows.bins)
    cdef const float* values = <const float*>panel
    cdef float* point
    cdef Py_ssize_t place
    if rows.sums != NULL:
        take_rows(rows.narrow, panel, rows.bins, screen.copies)
        values = screen.copies
    for place in range(count):
        point = screen.block + place * screen.padded
        if not to_point(screen, values + place * rows.bins, point):
            return False
        screen.rounded[place] = round_row(point, screen.padded, LARGEST_ROW_CODE, screen.levels + place * screen.padded)
    for place in range(count, BLOCK_ROWS):
        screen.rounded[place] = no_row()
    return True


cdef void screen_block(Screen* screen, Py_ssize_t n, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    cdef uint64_t[ROUGH_HEIGHT] near
    cdef Py_ssize_t tile, top, r
    for tile in range(divide_up(n, TILE_QUERIES)):
        for top from 0 <= top < count by ROUGH_HEIGHT:
            may_be_near(screen.tiles + tile, screen.levels + top * screen.padded, screen.rounded + top, screen.padded,
                        near)
            for r in range(ROUGH_HEIGHT):
                while near[r]:
                    compare(screen, tile * TILE_QUERIES + lowest_bit(near[r]), top + r, first + top + r)
                    near[r] &= near[r] - 1


cdef bint screen_batch(Screen* screen, Py_ssize_t n) noexcept nogil:
    """Gather the candidates of n queries. Return False if the rows do not suit screening."""
    cdef Py_ssize_t first, count, allowed, q
    for first from 0 <= first < screen.rows.count by PANEL:
        count = min(screen.rows.count - first, PANEL)
        allowed = COMPARISONS_FOR_EACH * screen.k + (first + 1000) // ROWS_FOR_COMPARISON
        if screen.comparisons > n * allowed or not load_block(screen, first, count):
            return False
        screen_block(screen, n, first, count)
    for q in range(n):
        if screen.candidates[q].is_sure:
            keep_close(screen, q)
    return True


cdef int settle(Screen* screen, const float* query, Shortlist candidates, int64_t* keys, Sink sink,
                float* distances) noexcept nogil:
    """Update a query's keys with the true distances of its candidates, which are plain rows."""
    cdef Rows chosen = screen.rows[0]
    cdef Py_ssize_t i
    for i in range(candidates.count):
        copy_row(screen.rows, row_of(candidates.keys[i]), screen.copies + i * chosen.bins)
    chosen.data = screen.copies
    chosen.count = candidates.count
    cdef int status = pack_and_scan(query, 1, &chosen, matrix_sink(distances, 0, mirrored=False))
    if status != DONE:
        return status
    cdef Shortlist best = resume(sink.room, keys, sink.k)
    for i in range(candidates.count):
        best.keys[sink.k + i] = key_of(distances[i], sink.first_row + row_of(candidates.keys[i]))
    best.count += candidates.count
    suspend(&best, keys, sink.k)
    return DONE


cdef int scan_chosen(const float* x, const uint8_t* chosen, Py_ssize_t n, const Rows* rows, Sink sink) noexcept nogil:
    """Pass the chosen ones of n queries over all rows, side by side."""
    cdef Py_ssize_t[SCREENED_QUERIES] numbers
    cdef Py_ssize_t count = 0
    cdef Py_ssize_t i
    for i in range(n):
        numbers[count] = i
        count += chosen[i]
    if count == 0:
        return DONE

    cdef Py_ssize_t query_bytes = rows.bins * sizeof(float)
    cdef Py_ssize_t key_bytes = sink.k * sizeof(int64_t)
    cdef Scratch scratch = empty_scratch()
    cdef float* queries = <float*>area(&scratch, count * query_bytes)
    cdef Sink gathered = sink
    gathered.keys = <int64_t*>area(&scratch, count * key_bytes)
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)
    for i in range(count):
        memcpy(queries + i * rows.bins, x + numbers[i] * rows.bins, query_bytes)
        memcpy(gathered.keys + i * sink.k, sink.keys + numbers[i] * sink.k, key_bytes)
    cdef int status = scan_in_panels(queries, count, rows, gathered)
    for i in range(count):
        memcpy(sink.keys + numbers[i] * sink.k, gathered.keys + i * sink.k, key_bytes)
    return leave(&scratch, status)


cdef int settle_plain(Screen* screen, const float* x, Py_ssize_t n, Sink sink, float* distances) noexcept nogil:
    cdef int status = DONE
    cdef Py_ssize_t q
    for q in range(n):
        if screen.candidates[q].is_sure and status == DONE:
            status = settle(screen, x + q * screen.rows.bins, screen.candidates[q].list, sink.keys + q * sink.k, sink,
                            distances)
    return status


cdef int settle_panel(const float* x, const uint8_t* chosen, Py_ssize_t n, const Rows* rows, Py_ssize_t first,
                      Sink sink) noexcept nogil:
    """Pass the chosen queries over the panel that begins at row `first`."""
    cdef Rows panel = rows[0]
    panel.data = value_at(rows.narrow, rows.data, first * rows.bins)
    panel.sums = rows.sums + first
    panel.count = min(rows.count - first, PANEL)
    sink.first_row += first
    return scan_chosen(x, chosen, n, &panel, sink)


cdef int settle_packed(Screen* screen, const float* x, Py_ssize_t n, Sink sink) noexcept nogil:
    """Pass each query over the panels of its candidates. To copy a row out would read a cache line for each value."""
    cdef Py_ssize_t panels = divide_up(screen.rows.count, PANEL)
    cdef Scratch scratch = empty_scratch()
    cdef uint8_t* chosen = <uint8_t*>zeroed_area(&scratch, panels * n)
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)
    cdef Shortlist* shortlist
    cdef Py_ssize_t q, i, panel
    for q in range(n):
        shortlist = &screen.candidates[q].list
        if screen.candidates[q].is_sure:
            for i in range(shortlist.count):
                panel = row_of(shortlist.keys[i]) // PANEL
                chosen[panel * n + q] = True
    cdef int status = DONE
    for panel in range(panels):
        if status == DONE:
            status = settle_panel(x, chosen + panel * n, n, screen.rows, panel * PANEL, sink)
    return leave(&scratch, status)


cdef int settle_batch(Screen* screen, const float* x, Py_ssize_t n, Sink sink, float* distances) noexcept nogil:
    cdef int status
    if screen.rows.sums == NULL:
        status = settle_plain(screen, x, n, sink, distances)
    else:
        status = settle_packed(screen, x, n, sink)
    if status != DONE:
        return status

    cdef uint8_t[SCREENED_QUERIES] unsure
    cdef Py_ssize_t q
    for q in range(n):
        unsure[q] = not screen.candidates[q].is_sure
    return scan_chosen(x, unsure, n, screen.rows, sink)


cdef Screen new_screen(Scratch* scratch, Py_ssize_t batch, const Rows* rows, Py_ssize_t k) noexcept nogil:
    """Take the memory for a batch of queries, which is a multiple of TILE_QUERIES."""
    cdef Py_ssize_t padded = round_up(rows.bins, MOST_LANES)
    cdef Screen screen
    screen.rows = rows
    screen.k = k
    screen.padded = padded
    screen.comparisons = 0
    screen.centre = zeros(scratch, padded)
    screen.queries = floats(scratch, batch * padded)
    screen.tiles = <RoughQueries*>zeroed_area(scratch, batch // TILE_QUERIES * sizeof(RoughQueries))
    screen.candidates = <Candidates*>area(scratch, batch * sizeof(Candidates))
    screen.block = zeros(scratch, PANEL * padded)
    screen.levels = <uint8_t*>zeroed_area(scratch, BLOCK_ROWS * padded)
    screen.rounded = <Rounded*>area(scratch, BLOCK_ROWS * sizeof(Rounded))
    screen.copies = floats(scratch, max(k + MOST_TIES, PANEL) * rows.bins)
    cdef int8_t* codes = <int8_t*>zeroed_area(scratch, batch * padded)
    cdef int64_t* keys = <int64_t*>area(scratch, batch * most_candidates(k) * sizeof(int64_t))
    if scratch.failed:
        return screen
    cdef Py_ssize_t q
    for q in range(batch):
        screen.candidates[q].list.keys = keys + q * most_candidates(k)
    for q from 0 <= q < batch by TILE_QUERIES:
        screen.tiles[q // TILE_QUERIES].codes = codes + q * padded
    return screen


cdef int scan_screened(const float* x, Py_ssize_t n, const Rows* rows, Sink sink) noexcept nogil:
    """Update the keys of n queries, as `scan_in_panels` would."""
    cdef Py_ssize_t batches = divide_up(n, SCREENED_QUERIES)
    cdef Py_ssize_t batch = round_up(divide_up(n, batches), TILE_QUERIES)
    cdef Scratch scratch = empty_scratch()
    cdef Screen screen = new_screen(&scratch, batch, rows, sink.k)
    cdef float* distances = floats(&scratch, sink.k + MOST_TIES + MASK_BITS)
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)
    find_centre(&screen)

    cdef Py_ssize_t count
    cdef int status = DONE
    while n > 0 and status == DONE:
        count = min(n, batch)
        start_batch(&screen, x, count)
        if not screen_batch(&screen, count):
            return leave(&scratch, scan_in_panels(x, n, rows, sink))
        status = settle_batch(&screen, x, count, sink, distances)
        x += count * rows.bins
        sink.keys += count * sink.k
        n -= count
    return leave(&scratch, status)
