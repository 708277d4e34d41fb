# A machine that steps over a scan's coefficients without decoding them.
#
# Its state is a node: the block within the MCU, times NODES, plus the number of coefficients that have passed.
# From ENDED up that block has ended and the next begins; from LONG up a long code's first bits have been taken. A
# node names a table, and one look-up of INDEX bits there steps over as many symbols as those bits hold.
#
# A block's first coefficient is called its mean here, and the others its details. Each is written as the code of a
# symbol, and then the bits of its value. A mean's symbol is the number of those bits. A detail's symbol has that
# number in its low half, and the number of zeros that came before it in its high half.
from libc.stdint cimport uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy, memset

from aia_core._kernels.simd cimport load_big_endian

cdef enum:
    # These are fixed by the format.
    COEFFICIENTS = 64  # in a block
    MOST_BLOCKS = 10  # in an MCU
    MOST_SYMBOLS = 256
    LONGEST_CODE = 16  # bits
    LONGEST_VALUE = 15  # bits
    SIXTEEN_ZEROS = 0xf0  # the only symbol without a value that does not end its block

    MOST_COMPONENTS = 3
    NO_CODE = 17  # the bits that libjpeg skips where there is no code, taking them for the symbol 0
    LONGEST_STEP = 32  # bits

    INDEX = 12  # bits of a look-up
    ENTRIES = 1 << INDEX
    PREFIX = LONGEST_CODE - INDEX  # bits that all longer codes share
    QUICK = 9  # bits of the look-up that reads a mean
    ENDED = 64
    LONG = 128
    NODES = 256  # for each block
    MOST_PASSED = 15  # coefficients before the last symbol of a look-up; nearer a block's end it holds only one


# The tables of one component.
cdef enum Table:
    FIRST  # for the mean, and what follows it
    FIRST_LONG
    SEVERAL  # for details
    SINGLE  # for details near the block's end
    SINGLE_LONG
    TABLES


# A Huffman code, the shortest words first.
ctypedef struct Code:
    int count
    uint8_t[MOST_SYMBOLS] symbols
    uint8_t[MOST_SYMBOLS] lengths
    uint16_t[MOST_SYMBOLS] words


ctypedef struct Step:
    uint8_t bits
    uint8_t nodes


ctypedef struct Node:
    uint16_t table  # where it starts among the steps
    uint16_t base  # what a step's `nodes` are added to


ctypedef struct Machine:
    Step[MOST_COMPONENTS * TABLES * ENTRIES] steps
    Node[MOST_BLOCKS * NODES] nodes
    uint8_t[MOST_BLOCKS * NODES] begins_block
    uint16_t[MOST_COMPONENTS][1 << QUICK] quick  # for each component's means, a `quick_entry` or 0


cdef inline int high_half(int byte) noexcept nogil:
    return byte >> 4


cdef inline int low_half(int byte) noexcept nogil:
    return byte & 15


cdef Py_ssize_t read_code(const uint8_t* data, Py_ssize_t size, Code* code) noexcept nogil:
    """Read the number of words of each length, and then the symbols. Return the bytes that they take, or -1."""
    code.count = 0
    if size < LONGEST_CODE:
        return -1
    cdef const uint8_t* symbols = data + LONGEST_CODE
    cdef Py_ssize_t most_symbols = min(MOST_SYMBOLS, size - LONGEST_CODE)
    cdef unsigned word = 0
    cdef int length, _
    for length in range(1, LONGEST_CODE + 1):
        for _ in range(data[length - 1]):
            if code.count >= most_symbols or word + 1 >= 1u << length:  # no word may be all ones
                code.count = 0
                return -1
            code.symbols[code.count] = symbols[code.count]
            code.lengths[code.count] = length
            code.words[code.count] = word
            code.count += 1
            word += 1
        word <<= 1
    return LONGEST_CODE + code.count


cdef inline Step step_over(int symbol, int code_bits, bint is_mean, bint has_details) noexcept nogil:
    """Return the step over one symbol's code and value."""
    if is_mean:
        return Step(bits=code_bits + symbol, nodes=1 if has_details else ENDED)
    cdef int value_bits = low_half(symbol)
    if value_bits == 0 and symbol != SIXTEEN_ZEROS:
        return Step(bits=code_bits, nodes=ENDED)
    return Step(bits=code_bits + value_bits, nodes=high_half(symbol) + 1)


cdef inline Step joined(Step first, Step second) noexcept nogil:
    if second.nodes == ENDED:
        return Step(bits=first.bits + second.bits, nodes=ENDED)
    return Step(bits=first.bits + second.bits, nodes=first.nodes + second.nodes)


cdef inline void fill(Step* steps, int count, Step step) noexcept nogil:
    cdef int i
    for i in range(count):
        steps[i] = step


cdef void add_symbols(Step* steps, int width, Step before, const Code* code, bint is_mean,
                      const Code* following) noexcept nogil:
    """Where the next `width` bits hold a whole word, extend the step `before` by it and by `following` ones."""
    cdef Step own, step
    cdef Step* span
    cdef int spare, value_bits, value, i
    for i in range(code.count):
        spare = width - code.lengths[i]
        if spare < 0:
            break
        own = step_over(code.symbols[i], code.lengths[i], is_mean, following != NULL)
        step = joined(before, own)
        span = steps + (code.words[i] << spare)
        value_bits = own.bits - code.lengths[i]
        if following == NULL or step.nodes > MOST_PASSED or value_bits >= spare:
            fill(span, 1 << spare, step)
            continue
        # What follows is the same after each value, so it is worked out once and copied.
        spare -= value_bits
        fill(span, 1 << spare, step)
        add_symbols(span, spare, step, following, False, following)
        for value in range(1, 1 << value_bits):
            memcpy(span + (value << spare), span, sizeof(Step) << spare)


cdef bint build_tables(Step* table, Step* long_table, const Code* code, bint is_mean,
                       const Code* following) noexcept nogil:
    """Fill a code's two tables. Return False if it is so wasteful that its long words have no prefix in common."""
    cdef bint has_details = following != NULL
    cdef int last = code.count - 1
    cdef int prefix = (code.words[last] << PREFIX) >> code.lengths[last]
    cdef int word, length, spare, i
    fill(table, ENTRIES, step_over(0, NO_CODE, is_mean, has_details))
    fill(long_table, ENTRIES, step_over(0, NO_CODE - PREFIX, is_mean, has_details))
    for i in range(code.count):
        word = code.words[i]
        length = code.lengths[i]
        if length <= INDEX:
            continue
        if word >> (length - PREFIX) != prefix:
            return False
        table[word >> (length - INDEX)] = Step(bits=PREFIX, nodes=LONG)
        spare = LONGEST_CODE - length
        fill(long_table + (word << spare) % ENTRIES, 1 << spare,
             step_over(code.symbols[i], length - PREFIX, is_mean, has_details))
    add_symbols(table, INDEX, Step(bits=0, nodes=0), code, is_mean, following)
    return True


cdef inline unsigned quick_entry(const Code* code, int i) noexcept nogil:
    """Return word i's length in the low byte, and its symbol in the high one."""
    return code.lengths[i] | (code.symbols[i] << 8)


cdef inline bint build_quick(uint16_t* quick, const Code* means) noexcept nogil:
    """Fill the table that reads the short words of means. Return False if a mean's value may be too long."""
    cdef int spare, i, k
    memset(quick, 0, sizeof(uint16_t) << QUICK)
    for i in range(means.count):
        if means.symbols[i] > LONGEST_VALUE:
            return False
        spare = QUICK - means.lengths[i]
        if spare >= 0:
            for k in range(1 << spare):
                quick[(means.words[i] << spare) + k] = quick_entry(means, i)
    return True


cdef inline int table_start(int slot, Table table) noexcept nogil:
    return (slot * TABLES + table) * ENTRIES


cdef bint build_component(Machine* machine, int slot, const Code* means, const Code* details) noexcept nogil:
    """Fill one slot's tables, or return False if its codes do not suit. `details` is NULL in a progressive scan."""
    cdef Step* first = machine.steps + table_start(slot, FIRST)
    cdef Step* first_long = machine.steps + table_start(slot, FIRST_LONG)
    cdef Step* several = machine.steps + table_start(slot, SEVERAL)
    cdef Step* single = machine.steps + table_start(slot, SINGLE)
    cdef Step* single_long = machine.steps + table_start(slot, SINGLE_LONG)
    if not build_quick(machine.quick[slot], means):
        return False
    if not build_tables(first, first_long, means, is_mean=True, following=details):
        return False
    if details == NULL:
        return True
    if not build_tables(several, single_long, details, is_mean=False, following=details):
        return False
    return build_tables(single, single_long, details, is_mean=False, following=NULL)


cdef void link_nodes(Machine* machine, const int* slots, int blocks) noexcept nogil:
    """Give each node its table. `slots` name the tables of each block of the MCU."""
    cdef Table table, long_table
    cdef int block, following, passed, node
    memset(machine.begins_block, 0, sizeof(machine.begins_block))
    for block in range(blocks):
        following = (block + 1) % blocks
        for passed in range(COEFFICIENTS):
            node = block * NODES + passed
            table = SEVERAL if passed + MOST_PASSED < COEFFICIENTS else SINGLE
            long_table = FIRST_LONG if passed == 0 else SINGLE_LONG
            machine.nodes[node] = Node(table=table_start(slots[block], table), base=node)
            machine.nodes[node + LONG] = Node(table=table_start(slots[block], long_table), base=node)
            machine.nodes[node + ENDED] = Node(table=table_start(slots[following], FIRST), base=following * NODES)
            machine.begins_block[node + ENDED] = True


cdef inline uint64_t bits_at(const uint8_t* data, size_t position) noexcept nogil:
    """Return at least 57 bits from a position in the data, the first of them at the top."""
    return load_big_endian(data + position // 8) << (position % 8)


cdef inline int difference_at(const uint8_t* data, size_t position, const uint16_t* quick,
                              const Code* code) noexcept nogil:
    """Decode how the mean of the block at a position differs from the one before."""
    cdef uint64_t bits = bits_at(data, position)
    cdef unsigned entry = quick[bits >> (64 - QUICK)]
    cdef int i
    if entry == 0:
        for i in range(code.count):
            if bits >> (64 - code.lengths[i]) == code.words[i]:
                entry = quick_entry(code, i)
    cdef unsigned code_bits = entry & 63  # a shift takes six bits anyway, so this mask costs nothing
    cdef unsigned value_bits = entry >> 8
    bits <<= code_bits
    cdef int value = <int>((bits >> 32) >> (32 - value_bits))  # in two shifts, since one by 64 is undefined
    # A value whose first bit is 0 is negative, and has been raised by 2^value_bits - 1.
    cdef int if_negative = <int>(bits >> 63) - 1
    return value - (((1 << value_bits) - 1) & if_negative)
