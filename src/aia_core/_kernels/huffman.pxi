# A machine that steps over a scan's coefficients without decoding them.
#
# Its state is a node: the block within the MCU, times NODES, plus the number of coefficients that have passed.
# From 64 up that block has ended and the next begins; from LONG up a long code's first bits have been taken. A
# node names a table, and one look-up of INDEX bits there steps over as many symbols as those bits hold.

cdef enum:
    INDEX = 12
    ENTRIES = 1 << INDEX
    PREFIX = 16 - INDEX  # bits that all longer codes share
    QUICK = 9  # bits of the look-up that reads a mean
    ENDED = 64
    LONG = 128
    NODES = 256
    MOST_PASSED = 15  # coefficients before the last symbol of a look-up; nearer a block's end it holds only one
    MOST_BLOCKS = 10  # in an MCU
    NO_CODE = 17  # the bits that libjpeg skips where there is no code, taking them for the symbol 0
    LONGEST_STEP = 32  # bits


cdef enum Table:
    FIRST  # the mean, and what follows it
    FIRST_LONG
    SEVERAL
    SINGLE
    SINGLE_LONG
    TABLES


ctypedef struct Code:
    int count
    uint8_t[256] symbols  # by their codes, the shortest first
    uint8_t[256] lengths
    uint16_t[256] codes


ctypedef struct Step:
    uint8_t bits
    uint8_t nodes


ctypedef struct Node:
    uint16_t table  # where it starts among the steps
    uint16_t base  # what a step's `nodes` are added to


ctypedef struct Machine:
    Step[3 * TABLES * ENTRIES] steps
    Node[MOST_BLOCKS * NODES] nodes
    uint8_t[MOST_BLOCKS * NODES] begins_block
    uint16_t[3][1 << QUICK] quick  # of each component's means: a code's length, and above it its symbol


cdef Py_ssize_t read_code(const uint8_t* data, Py_ssize_t size, Code* code) noexcept nogil:
    """From the counts of each length and the symbols. Returns the bytes that they take, or -1."""
    cdef int length, _
    cdef unsigned next_code = 0
    code.count = 0
    if size < 16:
        return -1
    for length in range(1, 17):
        for _ in range(data[length - 1]):
            if code.count >= min(256, size - 16) or next_code + 1 >= 1u << length:
                code.count = 0
                return -1
            code.symbols[code.count], code.lengths[code.count] = data[16 + code.count], length
            code.codes[code.count] = next_code
            code.count += 1
            next_code += 1
        next_code <<= 1
    return 16 + code.count


cdef inline Step step_over(int symbol, int bits, bint is_mean, bint has_details) noexcept nogil:
    """`bits` are those of its code. Its value's follow."""
    if is_mean:
        return Step(bits + symbol, 1 if has_details else ENDED)
    return Step(bits + (symbol & 15), (symbol >> 4) + 1 if symbol & 15 or symbol == 0xf0 else ENDED)


cdef inline void fill(Step* steps, int count, Step step) noexcept nogil:
    cdef int i
    for i in range(count):
        steps[i] = step


cdef void add_symbols(Step* steps, int width, Step before, const Code* code, bint is_mean,
                      const Code* following) noexcept nogil:
    """Where the next `width` bits hold a whole code, extend the step `before` by it and by `following` ones."""
    cdef int i, spare, value, value_bits
    cdef Step own, step
    cdef Step* span
    for i in range(code.count):
        spare = width - code.lengths[i]
        if spare < 0:
            break
        own = step_over(code.symbols[i], code.lengths[i], is_mean, following != NULL)
        step = Step(before.bits + own.bits, ENDED if own.nodes == ENDED else before.nodes + own.nodes)
        span, value_bits = steps + (code.codes[i] << spare), own.bits - code.lengths[i]
        if following == NULL or step.nodes > MOST_PASSED or value_bits >= spare:
            fill(span, 1 << spare, step)
            continue
        spare -= value_bits
        fill(span, 1 << spare, step)
        add_symbols(span, spare, step, following, False, following)
        for value in range(1, 1 << value_bits):
            memcpy(span + (value << spare), span, sizeof(Step) << spare)


cdef bint build_tables(Step* table, Step* long_table, const Code* code, bint is_mean,
                       const Code* following) noexcept nogil:
    """False for a code so wasteful that its long words have no prefix in common."""
    cdef int prefix = code.codes[code.count - 1] << PREFIX >> code.lengths[code.count - 1], i, length
    fill(table, ENTRIES, step_over(0, NO_CODE, is_mean, following != NULL))
    fill(long_table, ENTRIES, step_over(0, NO_CODE - PREFIX, is_mean, following != NULL))
    for i in range(code.count):
        length = code.lengths[i]
        if length > INDEX:
            if code.codes[i] >> (length - PREFIX) != prefix:
                return False
            table[code.codes[i] >> (length - INDEX)] = Step(PREFIX, LONG)
            fill(long_table + (code.codes[i] << (16 - length)) % ENTRIES, 1 << (16 - length),
                 step_over(code.symbols[i], length - PREFIX, is_mean, following != NULL))
    add_symbols(table, INDEX, Step(0, 0), code, is_mean, following)
    return True


cdef bint build_component(Machine* machine, int slot, const Code* means, const Code* details) noexcept nogil:
    """`details` is NULL in a progressive scan."""
    cdef Step* steps = machine.steps + slot * TABLES * ENTRIES
    cdef int i, spare, k
    memset(machine.quick[slot], 0, sizeof(machine.quick[slot]))
    for i in range(means.count):
        if means.symbols[i] > 15:
            return False
        spare = QUICK - means.lengths[i]
        for k in range(1 << spare if spare >= 0 else 0):
            machine.quick[slot][(means.codes[i] << spare) + k] = means.lengths[i] | means.symbols[i] << 8
    if not build_tables(steps + FIRST * ENTRIES, steps + FIRST_LONG * ENTRIES, means, True, details):
        return False
    return details == NULL or (
        build_tables(steps + SEVERAL * ENTRIES, steps + SINGLE_LONG * ENTRIES, details, False, details)
        and build_tables(steps + SINGLE * ENTRIES, steps + SINGLE_LONG * ENTRIES, details, False, NULL))


cdef void link_nodes(Machine* machine, const int* slots, int blocks) noexcept nogil:
    """`slots` name the tables of each block of the MCU."""
    cdef int block, following, k, own, start
    memset(machine.begins_block, 0, sizeof(machine.begins_block))
    for block in range(blocks):
        following, own, start = (block + 1) % blocks, slots[block] * TABLES, block * NODES
        for k in range(64):
            machine.nodes[start + k] = Node((own + (SEVERAL if k + MOST_PASSED < 64 else SINGLE)) * ENTRIES,
                                            start + k)
            machine.nodes[start + LONG + k] = Node((own + (SINGLE_LONG if k else FIRST_LONG)) * ENTRIES, start + k)
            machine.nodes[start + ENDED + k] = Node((slots[following] * TABLES + FIRST) * ENTRIES,
                                                    following * NODES)
            machine.begins_block[start + ENDED + k] = 1


cdef inline uint64_t bits_at(const uint8_t* data, size_t position) noexcept nogil:
    """At least 57 of them, from the top."""
    return load_big_endian(data + (position >> 3)) << (position & 7)


cdef inline int difference_at(const uint8_t* data, size_t position, const uint16_t* quick,
                              const Code* code) noexcept nogil:
    """How a block's mean differs from the one before."""
    cdef uint64_t bits = bits_at(data, position)
    cdef unsigned found = quick[bits >> (64 - QUICK)]
    cdef int i
    if found == 0:
        for i in range(code.count):
            if bits >> (64 - code.lengths[i]) == code.codes[i]:
                found = code.lengths[i] | code.symbols[i] << 8
    bits <<= found & 63
    cdef int value = <int>(bits >> 32 >> (32 - (found >> 8)))
    # A value whose first bit is 0 is negative.
    return value - (((1 << (found >> 8)) - 1) & (<int>(bits >> 63) - 1))
