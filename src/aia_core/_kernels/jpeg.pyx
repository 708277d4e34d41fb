"""A JPEG's picture at an eighth of its size. A block's first coefficient is its mean, so that is all it takes.

The other coefficients are only stepped over (huffman.pxi), by several walkers at once (scan.pxi). A progressive
file keeps them in scans of their own, which are skipped. The input is not trusted: every length is checked
against the file (segments.pxi), and nothing is allocated that the file could not fill.
"""
from libc.stdint cimport int16_t, uint8_t, uint32_t
from libc.string cimport memchr, memcpy, memset

from aia_core._kernels.loops cimport (BLOCK_SIDE, CUT_SHORT, DONE, INVALID, NO_MEMORY, UNSUPPORTED, JpegHeader,
                                      JpegLoops)
from aia_core._kernels.memory cimport Scratch, area, divide_up, empty_scratch, leave, round_up, zeroed_area

include "huffman.pxi"
include "scan.pxi"
include "segments.pxi"
include "ycbcr.pxi"

cdef enum:
    HIGHEST_LOW_BIT = 13  # of a progressive scan
    LINE_MARGIN = 8  # levels, for a last MCU that reaches past the picture and for the ends of `blend`
    LINE_MULTIPLE = 32  # levels in a cache line


# A component's part in one scan.
ctypedef struct Member:
    Component* component
    int across, down  # blocks in an MCU of the scan


# How a scan covers the components.
ctypedef struct Layout:
    Member[MOST_COMPONENTS] members
    int count
    Py_ssize_t rows, columns  # of MCUs
    bint refines  # it adds one bit to means that an earlier scan gave


cdef bint unstuff(File* file, uint8_t* out, Intervals* intervals) noexcept nogil:
    """Copy a scan's data without stuffed bytes and markers, and note its intervals. Return False if it lacks some."""
    cdef const uint8_t* at = file.data + file.at
    cdef const uint8_t* end = file.data + file.size
    cdef uint32_t* edges = intervals.edges
    cdef Py_ssize_t size = 0
    cdef Py_ssize_t restarts = 0
    cdef const uint8_t* escape
    cdef int marker
    edges[0] = 0
    while at < end:
        escape = <const uint8_t*>memchr(at, ESCAPE, end - at)
        if escape == NULL:
            escape = end
        memcpy(out + size, at, escape - at)
        size += escape - at
        at = escape
        if end - at < 2:
            break
        marker = at[1]
        if marker == NO_MARKER:
            out[size] = ESCAPE
            size += 1
            at += 2
        elif marker == FIRST_RESTART + restarts % RESTARTS and restarts + 1 < intervals.count:
            restarts += 1
            edges[restarts] = <uint32_t>(8 * size)
            at += 2
        elif marker == ESCAPE:
            at += 1
        else:
            break
    edges[restarts + 1] = <uint32_t>(8 * size)
    file.at = at - file.data
    memset(out + size, 0, PADDING)
    return restarts + 1 == intervals.count


cdef inline Component* find_component(File* file, Component* start, int id) noexcept nogil:
    """Return the first component from `start` on that has the id, or NULL. A scan keeps the frame's order."""
    while start < file.components + file.header.components:
        if start.id == id:
            return start
        start += 1
    return NULL


cdef inline bint may_come_now(const Component* component, int previous_bit, int lowest_bit) noexcept nogil:
    """Tell whether a scan is the component's first, or adds the very next bit to its means."""
    if lowest_bit > HIGHEST_LOW_BIT:
        return False
    if previous_bit == 0:
        return component.lowest_bit == UNKNOWN
    return component.lowest_bit == previous_bit and lowest_bit == previous_bit - 1


cdef inline bint has_tables(const Component* component, const Code* means, const Code* details) noexcept nogil:
    """Tell whether the file has given a component's tables. The frames of a video keep them elsewhere."""
    if details != NULL and details.count == 0:
        return False
    return means.count > 0 and component.quantizer != 0


cdef inline bint add_blocks(Scan* scan, int count, int member, int slot, const Code* means) noexcept nogil:
    """Append a member's blocks to the MCU. Return False if that has no room for them."""
    cdef int block
    if scan.blocks + count > MOST_BLOCKS:
        return False
    for block in range(scan.blocks, scan.blocks + count):
        scan.slots[block] = slot
        scan.components[block] = member
        scan.codes[block] = means
    scan.blocks += count
    return True


cdef int lay_out(File* file, const ScanHeader* header, Scan* scan, Layout* layout) noexcept nogil:
    """Fill in the layout, the blocks of an MCU and their machine, and check that the scan may come now."""
    cdef int previous_bit = 0
    cdef int lowest_bit = 0
    if file.progressive:
        previous_bit = high_half(band_of(header).bits)
        lowest_bit = low_half(band_of(header).bits)
    layout.count = header.components
    layout.refines = previous_bit != 0
    scan.blocks = 0

    cdef bint is_interleaved = layout.count > 1
    cdef Component* unlisted = file.components
    cdef int lent_selector = UNKNOWN  # of the member before, if that has tables of its own for this one to share
    cdef const Code* details = NULL
    cdef const Code* means
    cdef Component* component
    cdef Member* member
    cdef bint shares_tables
    cdef int selector, slot, i
    for i in range(layout.count):
        component = find_component(file, unlisted, scan_entry(header, i)[0])
        selector = scan_entry(header, i)[1]
        if component == NULL or not may_come_now(component, previous_bit, lowest_bit):
            return INVALID
        if high_half(selector) >= MOST_TABLES or low_half(selector) >= MOST_TABLES:
            return INVALID
        unlisted = component + 1
        component.lowest_bit = lowest_bit

        means = &file.codes[FOR_MEANS][high_half(selector)]
        if not file.progressive:
            details = &file.codes[FOR_DETAILS][low_half(selector)]
        shares_tables = selector == lent_selector
        slot = i - 1 if shares_tables else i
        lent_selector = UNKNOWN if shares_tables else selector
        if not layout.refines:
            component.quantizer = file.quantizers[component.table]
            if not has_tables(component, means, details):
                return UNSUPPORTED
            if not shares_tables and not build_component(scan.machine, slot, means, details):
                return UNSUPPORTED

        member = layout.members + i
        member.component = component
        member.across = component.across if is_interleaved else 1
        member.down = component.down if is_interleaved else 1
        if not add_blocks(scan, member.across * member.down, i, slot, means):
            return INVALID

    layout.rows = file.mcu_rows if is_interleaved else layout.members[0].component.height
    layout.columns = file.mcu_columns if is_interleaved else layout.members[0].component.width
    link_nodes(scan.machine, scan.slots, scan.blocks)
    return DONE


cdef void add_to_planes(const int16_t* means, const Layout* layout, int blocks) noexcept nogil:
    """Add a scan's means, which come MCU by MCU with `blocks` in each, to those of the components."""
    cdef Py_ssize_t columns = layout.columns
    cdef const int16_t* source
    cdef int16_t* target
    cdef int16_t unit
    cdef Member member
    cdef Py_ssize_t row, column
    cdef int i, y, x
    for row in range(layout.rows):
        source = means + row * columns * blocks
        for i in range(layout.count):
            member = layout.members[i]
            unit = 1 << member.component.lowest_bit
            for y in range(member.down):
                target = member.component.means + (row * member.down + y) * member.component.pitch
                for x in range(member.across):
                    for column in range(columns):
                        target[column * member.across + x] += source[column * blocks] * unit
                    source += 1


cdef inline int missing_blocks(const File* file) noexcept nogil:
    """Return why a scan lacks blocks: the file ends in it, or it is damaged."""
    return CUT_SHORT if file.at + 2 > file.size else INVALID


cdef int read_scan(File* file, const ScanHeader* header, Scan* scan, uint8_t* unstuffed) noexcept nogil:
    """Read a scan that holds means, and add them to the components."""
    cdef Layout layout
    cdef int status = lay_out(file, header, scan, &layout)
    if status != DONE:
        return status
    cdef Intervals intervals
    intervals.blocks = layout.rows * layout.columns * scan.blocks
    intervals.blocks_each = file.restart_interval * scan.blocks if file.restart_interval else intervals.blocks
    intervals.count = divide_up(intervals.blocks, intervals.blocks_each)

    cdef Scratch scratch = empty_scratch()
    intervals.edges = <uint32_t*>area(&scratch, (intervals.count + 1) * sizeof(uint32_t))
    cdef int16_t* means = <int16_t*>area(&scratch, intervals.blocks * sizeof(int16_t))
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)

    if not unstuff(file, unstuffed, &intervals):
        return leave(&scratch, missing_blocks(file))
    scan.data = unstuffed
    scan.bits = intervals.edges[intervals.count]
    scan.means = means
    cdef bint is_whole
    if layout.refines:
        is_whole = read_refinements(scan, &intervals)
    else:
        is_whole = read_intervals(scan, &intervals)
    if not is_whole:
        return leave(&scratch, missing_blocks(file))
    add_to_planes(means, &layout, scan.blocks)
    return leave(&scratch, DONE)


cdef inline bint has_all_means(const File* file) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(file.header.components):
        if file.components[c].lowest_bit == UNKNOWN:
            return False
    return True


cdef inline int read_scans(File* file, const ScanHeader* header, Scan* scan, uint8_t* unstuffed) noexcept nogil:
    """Read the means of all components, beginning with the scan that `header` points at."""
    cdef int status
    while header != NULL:
        if not file.progressive or band_of(header).first == 0:
            status = read_scan(file, header, scan, unstuffed)
            if status != DONE:
                return status
        # Only its end marker shows that a progressive file has all of its scans.
        if not file.progressive and has_all_means(file):
            return DONE
        status = next_scan(file, &header)
        if status != DONE:
            return status
    return DONE if has_all_means(file) else INVALID


cdef inline void write_picture(File* file, int16_t* lines, Py_ssize_t pitch, uint8_t* out) noexcept nogil:
    """Turn the means into RGB. `lines` has one for each of Y, Cb and Cr, which start as zeros, and one to work in."""
    cdef Py_ssize_t width = divide_up(file.header.width, BLOCK_SIDE)
    cdef int16_t* blend = lines + MOST_COMPONENTS * pitch
    cdef Component* component
    cdef Py_ssize_t y, c
    for c in range(file.header.components):
        to_levels(file.components + c)
    for y in range(divide_up(file.header.height, BLOCK_SIDE)):
        for c in range(file.header.components):
            component = file.components + c
            enlarge_row(component, file.down // component.down, file.across // component.across, y, blend,
                        lines + c * pitch)
        to_rgb(lines, lines + pitch, lines + 2 * pitch, width, out + 3 * y * width)


cdef int read_header(const uint8_t* data, Py_ssize_t size, JpegHeader* header) noexcept nogil:
    cdef File file
    cdef const ScanHeader* first_scan
    cdef int status = open_file(&file, data, size, &first_scan)
    header[0] = file.header
    return status


cdef int eighth(const uint8_t* data, Py_ssize_t size, uint8_t* out) noexcept nogil:
    """Write an RGB pixel for each block of the picture."""
    cdef File file
    cdef const ScanHeader* first_scan
    cdef int status = open_file(&file, data, size, &first_scan)
    if status != DONE:
        return status

    cdef Py_ssize_t pitch = round_up(divide_up(file.header.width, BLOCK_SIDE) + LINE_MARGIN, LINE_MULTIPLE)
    cdef Scratch scratch = empty_scratch()
    cdef uint8_t* unstuffed = <uint8_t*>area(&scratch, size + PADDING)
    cdef int16_t* lines = <int16_t*>zeroed_area(&scratch, (MOST_COMPONENTS + 1) * pitch * sizeof(int16_t))
    cdef Scan scan
    cdef Component* component
    cdef Py_ssize_t blocks, w, c
    scan.machine = <Machine*>area(&scratch, sizeof(Machine))
    for w in range(WALKERS):
        scan.walkers[w].starts = <uint32_t*>area(&scratch, NOTES * sizeof(uint32_t))
    for c in range(file.header.components):
        component = file.components + c
        blocks = file.mcu_rows * component.down * component.pitch
        component.means = <int16_t*>zeroed_area(&scratch, blocks * sizeof(int16_t))
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)

    status = read_scans(&file, first_scan, &scan, unstuffed)
    if status == DONE:
        write_picture(&file, lines, pitch, out)
    return leave(&scratch, status)


cdef JpegLoops loops = JpegLoops(read_header=read_header, eighth=eighth)
address = <size_t>&loops
