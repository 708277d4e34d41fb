# Finds where a scan's blocks begin, and reads their means.
#
# Each step of the machine waits for the one before, so several walkers go through different stretches in turns.
# Restart markers say where such stretches begin. Without them a walker starts at a guess, and soon falls into
# step. Its notes count from the first block that it has in common with the walker behind it; if there is none,
# that one goes on alone.

cdef enum:
    WALKERS = 6
    STRIDE = 256  # steps between two looks at the walkers
    NOTES = 16384  # that a walker can hold
    STRETCH = 8 * 16384  # bits for each walker in a round
    OVERLAP = 2048  # bits that a walker goes on into the next one's stretch
    PADDING = STRIDE * LONGEST_STEP // 8 + 16  # bytes that a walker may read past the data


ctypedef struct Walker:
    size_t position, node
    uint32_t* starts  # of the blocks that it has met
    Py_ssize_t count, used  # of those; and how many have been read or passed over


ctypedef struct Scan:
    Machine* machine
    const uint8_t* data  # without stuffed bytes and markers
    size_t bits
    int blocks  # in an MCU
    int[MOST_BLOCKS] slots, components
    const Code* codes[MOST_BLOCKS]
    Walker[WALKERS] walkers
    # Of the restart interval that is being read:
    int16_t* means  # the next, in the order of the scan
    Py_ssize_t left  # blocks, and one more, whose start is the interval's end
    int block
    int16_t[3] last_means
    size_t end


cdef inline void walk(int count, const Scan* scan, Walker* walkers, int steps) noexcept nogil:
    cdef size_t[WALKERS] positions, nodes
    cdef uint32_t* notes[WALKERS]
    cdef const Machine* machine = scan.machine
    cdef const uint8_t* data = scan.data
    cdef const Step* step
    cdef int w, _
    for w in range(count):
        # Past the end nothing counts, and the padding is enough for one stride.
        positions[w], nodes[w] = min(walkers[w].position, scan.bits + 1), walkers[w].node
        notes[w] = walkers[w].starts + walkers[w].count
    for _ in range(steps):
        for w in range(count):
            notes[w][0] = <uint32_t>positions[w]
            notes[w] += machine.begins_block[nodes[w]]
            step = machine.steps + machine.nodes[nodes[w]].table + (bits_at(data, positions[w]) >> (64 - INDEX))
            positions[w] += step.bits
            nodes[w] = <size_t>machine.nodes[nodes[w]].base + step.nodes
    for w in range(count):
        walkers[w].position, walkers[w].node = positions[w], nodes[w]
        walkers[w].count = notes[w] - walkers[w].starts


cdef void walk_alone(const Scan* scan, Walker* walker) noexcept nogil:
    """Forget the notes, and take a few more."""
    walker.count = walker.used = 0
    walk(1, scan, walker, 32)


cdef void walk_together(Scan* scan, const size_t* goals) noexcept nogil:
    """Until every walker is past its goal, or one has no more room for notes."""
    cdef Py_ssize_t farthest, fullest
    cdef int w
    while True:
        farthest, fullest = -1, 0
        for w in range(WALKERS):
            farthest = max(farthest, <Py_ssize_t>min(goals[w], scan.bits) - <Py_ssize_t>scan.walkers[w].position)
            fullest = max(fullest, scan.walkers[w].count)
        if farthest < 0 or fullest + STRIDE >= NOTES:
            return
        walk(WALKERS, scan, scan.walkers, <int>min(farthest // 12 + 4, STRIDE))


cdef inline void place(const Scan* scan, Walker* walker, size_t position) noexcept nogil:
    """As if an MCU began there."""
    walker.position, walker.node = position, (scan.blocks - 1) * NODES + ENDED
    walker.count = walker.used = 0


cdef void begin_interval(Scan* scan, Py_ssize_t blocks) noexcept nogil:
    scan.left, scan.block = blocks + 1, 0
    scan.last_means = [0, 0, 0]


cdef void read_means(Scan* scan, Walker* walker, Py_ssize_t stop) noexcept nogil:
    """Of the blocks that the walker has noted before `stop`."""
    cdef const uint32_t* starts = walker.starts + walker.used
    cdef Py_ssize_t count = min(stop - walker.used, scan.left), i
    cdef int16_t[3] last = scan.last_means
    cdef int16_t* means = scan.means
    cdef const uint8_t* data = scan.data
    cdef int block = scan.block, blocks = scan.blocks, component
    walker.used, scan.left = stop, scan.left - count
    if count and not scan.left:
        count -= 1
        scan.end = starts[count]
    for i in range(count):
        component = scan.components[block]
        last[component] += difference_at(data, starts[i], scan.machine.quick[scan.slots[block]], scan.codes[block])
        means[i] = last[component]
        block = block + 1 if block + 1 < blocks else 0
    scan.means, scan.block, scan.last_means = means + count, block, last


cdef bint finish_interval(Scan* scan, Walker* walker, size_t end) noexcept nogil:
    """False if its blocks do not fit before `end`."""
    read_means(scan, walker, walker.count)
    while scan.left and walker.position <= end:
        walk_alone(scan, walker)
        read_means(scan, walker, walker.count)
    return not scan.left and scan.end <= end


cdef bint hand_over(Scan* scan, Walker* behind, Walker* ahead) noexcept nogil:
    """Read on until both stand at the same bit and the same block of an MCU. False if they never do."""
    cdef Py_ssize_t mine = behind.count, theirs = 0
    while mine > behind.used and behind.starts[mine - 1] >= ahead.starts[0]:
        mine -= 1
    while theirs < ahead.count and scan.left and ahead.starts[theirs] <= scan.bits:
        if mine == behind.count:
            read_means(scan, behind, mine)
            walk_alone(scan, behind)
            mine = 0
        elif behind.starts[mine] < ahead.starts[theirs]:
            mine += 1
        elif behind.starts[mine] > ahead.starts[theirs] or (scan.block + mine - behind.used - theirs) % scan.blocks:
            theirs += 1
        else:
            read_means(scan, behind, mine)
            ahead.used = theirs
            return True
    return False


cdef bint read_long_interval(Scan* scan, size_t start, size_t end, Py_ssize_t blocks) noexcept nogil:
    cdef Walker* walkers = scan.walkers
    cdef size_t[WALKERS] goals
    cdef size_t stretch, usual = min((end - start) * (NOTES // 8) // blocks + 1, <size_t>STRETCH)
    cdef int right, w
    begin_interval(scan, blocks)
    place(scan, walkers, start)
    while scan.left and walkers[0].position + WALKERS * OVERLAP < end:
        start = walkers[0].position
        stretch = min(usual, (end - start) // WALKERS)
        for w in range(WALKERS):
            goals[w] = start + (w + 1) * stretch + OVERLAP
            if w:
                place(scan, walkers + w, start + w * stretch)
        walk_together(scan, goals)
        right = 0
        for w in range(1, WALKERS):
            if hand_over(scan, walkers + right, walkers + w):
                right = w
        read_means(scan, walkers + right, walkers[right].count)
        walkers[0] = Walker(walkers[right].position, walkers[right].node, walkers[0].starts, 0, 0)
    return finish_interval(scan, walkers, end)


cdef bint read_intervals(Scan* scan, const uint32_t* edges, Py_ssize_t intervals, Py_ssize_t each,
                         Py_ssize_t blocks) noexcept nogil:
    """Interval i lies between bits `edges[i]` and `edges[i + 1]`. All but the last have `each` blocks."""
    cdef size_t[WALKERS] goals
    cdef Py_ssize_t first, i
    cdef int w
    if scan.bits > 2 * STRETCH * <size_t>intervals or intervals < WALKERS or each > NOTES // 2:
        for i in range(intervals):
            if not read_long_interval(scan, edges[i], edges[i + 1], min(each, blocks - i * each)):
                return False
        return True
    for first from 0 <= first < intervals by WALKERS:
        for w in range(WALKERS):
            i = min(first + w, intervals - 1)
            place(scan, scan.walkers + w, edges[i])
            goals[w] = edges[i + 1]
        walk_together(scan, goals)
        for i in range(first, min(first + WALKERS, intervals)):
            begin_interval(scan, min(each, blocks - i * each))
            if not finish_interval(scan, scan.walkers + (i - first), edges[i + 1]):
                return False
    return True


cdef bint read_refinements(Scan* scan, const uint32_t* edges, Py_ssize_t intervals, Py_ssize_t each,
                           Py_ssize_t blocks) noexcept nogil:
    """A progressive file's later scans of the means hold one more bit of each."""
    cdef Py_ssize_t i, count, block
    cdef const uint8_t* data
    cdef int16_t* means = scan.means
    for i in range(intervals):
        count, data = min(each, blocks - i * each), scan.data + edges[i] // 8
        if count > edges[i + 1] - edges[i]:
            return False
        for block in range(count):
            means[i * each + block] = data[block >> 3] >> (7 - (block & 7)) & 1
    return True
