# Finds where a scan's blocks begin, and reads their means.
#
# Each step of the machine (huffman.pxi) waits for the one before, so several walkers go through different stretches
# in turns, and note where blocks begin. Restart markers say where such stretches begin. Without them a walker starts
# at a guess, and soon falls into step. Its notes count from the first block that it has in common with the walker
# behind it; if there is none, that one goes on alone.
from libc.stdint cimport int16_t, uint8_t, uint32_t

cdef enum:
    WALKERS = 6
    STRIDE = 256  # steps between two looks at the walkers
    LONE_STRIDE = 32  # the same for a walker that goes on alone
    LEAST_STRIDE = 4
    USUAL_STEP = 12  # bits
    NOTES = 16384  # that a walker can hold
    USUAL_NOTES = NOTES // 8  # that a stretch is meant to give
    STRETCH = 8 * 16384  # the most bits for each walker in a round
    OVERLAP = 2048  # bits that a walker goes on into the next one's stretch
    PADDING = STRIDE * LONGEST_STEP // 8 + 16  # bytes that a walker may read past the data


ctypedef struct Walker:
    size_t position  # in bits
    size_t node
    uint32_t* starts  # its notes: the positions of the blocks that it has met
    Py_ssize_t count  # of those notes
    Py_ssize_t used  # how many of them have been read or passed over


# The restart intervals of a scan. Without restart markers there is one.
ctypedef struct Intervals:
    uint32_t* edges  # interval i lies between bits edges[i] and edges[i + 1]
    Py_ssize_t count
    Py_ssize_t blocks_each  # in all but the last
    Py_ssize_t blocks  # in all together


ctypedef struct Scan:
    Machine* machine
    const uint8_t* data  # without stuffed bytes and markers
    size_t bits
    int blocks  # in an MCU; the next three have an entry for each
    int[MOST_BLOCKS] slots, components
    const Code* codes[MOST_BLOCKS]
    Walker[WALKERS] walkers
    # The rest describes the restart interval that is being read.
    int16_t* means  # where the next goes, in the order of the scan
    Py_ssize_t left  # blocks to be read, and one more, whose start is the interval's end
    int block  # the next one's place in its MCU
    int16_t[MOST_COMPONENTS] last_means
    size_t end


cdef inline Py_ssize_t blocks_in(const Intervals* intervals, Py_ssize_t i) noexcept nogil:
    return min(intervals.blocks_each, intervals.blocks - i * intervals.blocks_each)


cdef inline void walk(int count, const Scan* scan, Walker* walkers, int steps) noexcept nogil:
    """Let `count` walkers take their steps in turns."""
    cdef const Machine* machine = scan.machine
    cdef const uint8_t* data = scan.data
    cdef size_t[WALKERS] positions, nodes
    cdef uint32_t* notes[WALKERS]
    cdef const Node* node
    cdef const Step* step
    cdef size_t index
    cdef int w, _
    for w in range(count):
        # Past the end nothing counts, and the padding is enough for one stride.
        positions[w] = min(walkers[w].position, scan.bits + 1)
        nodes[w] = walkers[w].node
        notes[w] = walkers[w].starts + walkers[w].count
    for _ in range(steps):
        for w in range(count):
            # Every position is noted, and the note is kept only if a block begins there. That needs no branch.
            notes[w][0] = <uint32_t>positions[w]
            notes[w] += machine.begins_block[nodes[w]]
            node = &machine.nodes[nodes[w]]
            index = bits_at(data, positions[w]) >> (64 - INDEX)
            step = machine.steps + node.table + index
            positions[w] += step.bits
            nodes[w] = <size_t>node.base + step.nodes
    for w in range(count):
        walkers[w].position = positions[w]
        walkers[w].node = nodes[w]
        walkers[w].count = notes[w] - walkers[w].starts


cdef inline void forget_notes(Walker* walker) noexcept nogil:
    walker.count = 0
    walker.used = 0


cdef void walk_alone(const Scan* scan, Walker* walker) noexcept nogil:
    """Forget a walker's notes, and let it take a few more."""
    forget_notes(walker)
    walk(1, scan, walker, LONE_STRIDE)


cdef void walk_together(Scan* scan, const size_t* goals) noexcept nogil:
    """Walk until every walker is past its goal, or one has no more room for notes."""
    cdef Py_ssize_t to_go, farthest, fullest
    cdef int w
    while True:
        farthest = -1
        fullest = 0
        for w in range(WALKERS):
            to_go = <Py_ssize_t>min(goals[w], scan.bits) - <Py_ssize_t>scan.walkers[w].position
            farthest = max(farthest, to_go)
            fullest = max(fullest, scan.walkers[w].count)
        if farthest < 0 or fullest + STRIDE >= NOTES:
            return
        walk(WALKERS, scan, scan.walkers, <int>min(farthest // USUAL_STEP + LEAST_STRIDE, STRIDE))


cdef inline void place(const Scan* scan, Walker* walker, size_t position) noexcept nogil:
    """Put a walker at a position, as if an MCU began there."""
    walker.position = position
    walker.node = (scan.blocks - 1) * NODES + ENDED
    forget_notes(walker)


cdef void begin_interval(Scan* scan, Py_ssize_t blocks) noexcept nogil:
    scan.left = blocks + 1
    scan.block = 0
    scan.last_means = [0, 0, 0]


cdef void read_means(Scan* scan, Walker* walker, Py_ssize_t stop) noexcept nogil:
    """Read the means of the blocks that a walker has noted, up to note number `stop`."""
    cdef const uint32_t* starts = walker.starts + walker.used
    cdef Py_ssize_t count = min(stop - walker.used, scan.left)
    walker.used = stop
    scan.left -= count
    if count > 0 and scan.left == 0:  # the last note is no block, but the interval's end
        count -= 1
        scan.end = starts[count]

    # These copies stay in registers.
    cdef int16_t[MOST_COMPONENTS] last = scan.last_means
    cdef int16_t* means = scan.means
    cdef const Machine* machine = scan.machine
    cdef const uint8_t* data = scan.data
    cdef int block = scan.block
    cdef int blocks = scan.blocks
    cdef int component
    cdef Py_ssize_t i
    for i in range(count):
        component = scan.components[block]
        last[component] += difference_at(data, starts[i], machine.quick[scan.slots[block]], scan.codes[block])
        means[i] = last[component]
        block = block + 1 if block + 1 < blocks else 0
    scan.means = means + count
    scan.block = block
    scan.last_means = last


cdef bint finish_interval(Scan* scan, Walker* walker, size_t end) noexcept nogil:
    """Read the rest of an interval with one walker. Return False if its blocks do not fit before `end`."""
    read_means(scan, walker, walker.count)
    while scan.left > 0 and walker.position <= end:
        walk_alone(scan, walker)
        read_means(scan, walker, walker.count)
    return scan.left == 0 and scan.end <= end


cdef bint hand_over(Scan* scan, Walker* behind, Walker* ahead) noexcept nogil:
    """Read on until both walkers stand at the same bit and the same block of an MCU. Return False if they never do."""
    cdef Py_ssize_t behind_note = behind.count
    cdef Py_ssize_t ahead_note = 0
    cdef Py_ssize_t behind_block
    while behind_note > behind.used and behind.starts[behind_note - 1] >= ahead.starts[0]:
        behind_note -= 1
    while ahead_note < ahead.count and scan.left > 0 and ahead.starts[ahead_note] <= scan.bits:
        behind_block = scan.block + behind_note - behind.used  # the walker ahead has counted its blocks from 0
        if behind_note == behind.count:
            read_means(scan, behind, behind_note)
            walk_alone(scan, behind)
            behind_note = 0
        elif behind.starts[behind_note] < ahead.starts[ahead_note]:
            behind_note += 1
        elif behind.starts[behind_note] > ahead.starts[ahead_note]:
            ahead_note += 1
        elif (behind_block - ahead_note) % scan.blocks != 0:
            ahead_note += 1
        else:
            read_means(scan, behind, behind_note)
            ahead.used = ahead_note
            return True
    return False


cdef bint read_long_interval(Scan* scan, size_t start, size_t end, Py_ssize_t blocks) noexcept nogil:
    """Read one interval in rounds. In each, the first walker starts where it is right, and the others at guesses."""
    cdef Walker* walkers = scan.walkers
    cdef size_t usual_stretch = min((end - start) * USUAL_NOTES // blocks + 1, <size_t>STRETCH)
    cdef size_t[WALKERS] goals
    cdef size_t stretch
    cdef Walker* trusted
    cdef int w
    begin_interval(scan, blocks)
    place(scan, walkers, start)
    while scan.left > 0 and walkers[0].position + WALKERS * OVERLAP < end:
        start = walkers[0].position
        stretch = min(usual_stretch, (end - start) // WALKERS)
        for w in range(1, WALKERS):
            place(scan, walkers + w, start + w * stretch)
        for w in range(WALKERS):
            goals[w] = start + (w + 1) * stretch + OVERLAP
        walk_together(scan, goals)

        trusted = walkers
        for w in range(1, WALKERS):
            if hand_over(scan, trusted, walkers + w):
                trusted = walkers + w
        read_means(scan, trusted, trusted.count)
        walkers[0].position = trusted.position
        walkers[0].node = trusted.node
        forget_notes(walkers)
    return finish_interval(scan, walkers, end)


cdef inline bint read_short_intervals(Scan* scan, const Intervals* intervals) noexcept nogil:
    """Give each walker an interval of its own. The last interval is repeated for those that are left over."""
    cdef const uint32_t* edges = intervals.edges
    cdef size_t[WALKERS] goals
    cdef Py_ssize_t first, i
    cdef int w
    for first from 0 <= first < intervals.count by WALKERS:
        for w in range(WALKERS):
            i = min(first + w, intervals.count - 1)
            place(scan, scan.walkers + w, edges[i])
            goals[w] = edges[i + 1]
        walk_together(scan, goals)
        for i in range(first, min(first + WALKERS, intervals.count)):
            begin_interval(scan, blocks_in(intervals, i))
            if not finish_interval(scan, scan.walkers + (i - first), edges[i + 1]):
                return False
    return True


cdef bint read_intervals(Scan* scan, const Intervals* intervals) noexcept nogil:
    """Read the means of all blocks. Return False if an interval lacks some."""
    cdef bint are_short = scan.bits <= 2 * STRETCH * <size_t>intervals.count and intervals.blocks_each <= NOTES // 2
    cdef Py_ssize_t i
    if are_short and intervals.count >= WALKERS:
        return read_short_intervals(scan, intervals)
    for i in range(intervals.count):
        if not read_long_interval(scan, intervals.edges[i], intervals.edges[i + 1], blocks_in(intervals, i)):
            return False
    return True


cdef bint read_refinements(Scan* scan, const Intervals* intervals) noexcept nogil:
    """Read a progressive file's later scan, which holds one more bit of each mean. Return False if it lacks some."""
    cdef const uint32_t* edges = intervals.edges
    cdef const uint8_t* data
    cdef int16_t* means
    cdef Py_ssize_t count, i, block
    for i in range(intervals.count):
        count = blocks_in(intervals, i)
        if count > edges[i + 1] - edges[i]:
            return False
        data = scan.data + edges[i] // 8
        means = scan.means + i * intervals.blocks_each
        for block in range(count):
            means[block] = (data[block >> 3] >> (7 - (block & 7))) & 1
    return True
