"""A JPEG's picture at an eighth of its size. A block's first coefficient is its mean, so that is all it takes.

The other coefficients are only stepped over (huffman.pxi), by several walkers at once (scan.pxi). A progressive
file keeps them in scans of their own, which are skipped. The input is not trusted: every length is checked
against the file, and nothing is allocated that the file could not fill.
"""
from libc.stdint cimport int16_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy, memset

from aia_core._kernels.loops cimport *
from aia_core._kernels.memory cimport *
from aia_core._kernels.simd cimport *

include "huffman.pxi"
include "scan.pxi"

cdef enum Marker:
    BASELINE = 0xc0
    EXTENDED = 0xc1
    PROGRESSIVE = 0xc2
    HUFFMAN_TABLES = 0xc4
    FIRST_RESTART = 0xd0
    END_OF_IMAGE = 0xd9
    START_OF_SCAN = 0xda
    QUANTIZATION = 0xdb
    RESTART_INTERVAL = 0xdd
    JFIF = 0xe0
    EXIF_OR_XMP = 0xe1
    PROFILE = 0xe2
    ADOBE = 0xee


cdef enum:
    LARGEST_FILE = 500 << 20  # so that a bit's position fits 32 bits


ctypedef struct Component:
    int id, across, down  # the last two in blocks of an MCU
    int table, quantizer
    int lowest_bit  # of the means that is known; -1 before the first scan
    Py_ssize_t width, height, pitch  # in blocks; the pitch is of whole MCUs
    int16_t* means


ctypedef struct File:
    const uint8_t* data
    Py_ssize_t size, at
    JpegHeader header
    bint progressive, is_jfif
    int adobe_transform, across, down  # the last two are the most of any component
    Py_ssize_t restart_interval, mcu_rows, mcu_columns
    int[4] quantizers
    Code[2][4] codes  # for means, and for the other coefficients
    Component[3] components


cdef inline int two_bytes(const uint8_t* data) noexcept nogil:
    return data[0] << 8 | data[1]


cdef inline Py_ssize_t over(Py_ssize_t n, Py_ssize_t divisor) noexcept nogil:
    return (n + divisor - 1) // divisor


cdef int next_marker(File* file) noexcept nogil:
    """Skip to after the next marker that is no restart, and return it; or 0 at the file's end."""
    cdef const uint8_t* found
    while file.at + 1 < file.size:
        found = <const uint8_t*>memchr(file.data + file.at, 0xff, file.size - 1 - file.at)
        if found == NULL:
            break
        file.at = found - file.data + 1
        if 1 < found[1] < 0xff and found[1] & 0xf8 != FIRST_RESTART:
            file.at += 1
            return found[1]
    return 0


cdef int read_frame(File* file, const uint8_t* data, Py_ssize_t size) noexcept nogil:
    cdef Component* component
    cdef Py_ssize_t blocks = 0
    cdef int c
    if file.header.components or size < 6 or size != 6 + 3 * data[5]:
        return INVALID
    file.header.height, file.header.width = two_bytes(data + 1), two_bytes(data + 3)
    if data[0] != 8 or data[5] not in (1, 3) or not (file.header.height and file.header.width):
        return UNSUPPORTED
    file.header.components = data[5]
    for c in range(data[5]):
        component = file.components + c
        component.id, component.table, component.lowest_bit = data[6 + 3 * c], data[8 + 3 * c], -1
        component.across, component.down = data[7 + 3 * c] >> 4, data[7 + 3 * c] & 15
        if not (1 <= component.across <= 4 and 1 <= component.down <= 4 and component.table < 4):
            return INVALID
        file.across, file.down = max(file.across, component.across), max(file.down, component.down)
    file.mcu_rows, file.mcu_columns = over(file.header.height, 8 * file.down), over(file.header.width, 8 * file.across)
    for c in range(data[5]):
        component = file.components + c
        if file.across % component.across or file.down % component.down:
            return UNSUPPORTED
        component.width = over(file.header.width * component.across, 8 * file.across)
        component.height = over(file.header.height * component.down, 8 * file.down)
        component.pitch = file.mcu_columns * component.across
        blocks += component.width * component.height
    return DONE if blocks <= 8 * file.size else CUT_SHORT  # a block takes at least a bit


cdef int read_tables(File* file, int marker, const uint8_t* data, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t taken
    cdef int kind, number
    while size > 0:
        kind, number = data[0] >> 4, data[0] & 15
        if kind > 1 or number > 3:
            return INVALID
        if marker == HUFFMAN_TABLES:
            taken = read_code(data + 1, size - 1, &file.codes[kind][number])
        else:
            taken = 64 << kind if 64 << kind < size else -1
            if taken > 0:
                file.quantizers[number] = two_bytes(data + 1) if kind else data[1]
        if taken < 0:
            return INVALID
        data, size = data + 1 + taken, size - 1 - taken
    return DONE


cdef int next_scan(File* file, const uint8_t** scan) noexcept nogil:
    """Read segments up to a scan's data, and point at its header; or to the image's end, and give NULL."""
    cdef const uint8_t* data
    cdef Py_ssize_t size
    cdef int marker, status = DONE
    scan[0] = NULL
    while status == DONE:
        marker = next_marker(file)
        if marker == END_OF_IMAGE:
            return DONE
        if marker == 0 or file.at + 2 > file.size or file.at + two_bytes(file.data + file.at) > file.size:
            return CUT_SHORT
        data, size = file.data + file.at + 2, two_bytes(file.data + file.at) - 2
        file.at += 2 + size
        if size < 0:
            return INVALID
        if marker == START_OF_SCAN:
            scan[0] = data
            return DONE if size and 1 <= data[0] <= file.header.components and size == 4 + 2 * data[0] else INVALID
        if BASELINE <= marker <= PROGRESSIVE:
            status, file.progressive = read_frame(file, data, size), marker == PROGRESSIVE
        elif marker == HUFFMAN_TABLES or marker == QUANTIZATION:
            status = read_tables(file, marker, data, size)
        elif marker == RESTART_INTERVAL and size == 2:
            file.restart_interval = two_bytes(data)
        elif marker == JFIF and size >= 5 and not memcmp(data, b"JFIF", 5):
            file.is_jfif = True
        elif marker == ADOBE and size >= 12 and not memcmp(data, b"Adobe", 5):
            file.adobe_transform = data[11]
        elif marker == EXIF_OR_XMP or marker == PROFILE:
            file.header.has_metadata = True
        elif marker < JFIF:  # lossless, hierarchical or arithmetic
            status = UNSUPPORTED
    return status


cdef int open_file(File* file, const uint8_t* data, Py_ssize_t size, const uint8_t** scan) noexcept nogil:
    memset(file, 0, sizeof(File))
    file.data, file.size, file.at, file.adobe_transform = data, size, 2, -1
    if size < 2 or two_bytes(data) != 0xffd8 or size > LARGEST_FILE:
        return UNSUPPORTED
    cdef int status = next_scan(file, scan)
    if status != DONE or scan[0] == NULL:
        return status or INVALID
    cdef bint named_rgb = file.components[0].id == c'R' and file.components[1].id == c'G'
    cdef bint is_rgb = not file.is_jfif and (file.adobe_transform == 0 or (file.adobe_transform < 0 and named_rgb))
    return UNSUPPORTED if is_rgb and file.header.components == 3 else DONE


cdef Py_ssize_t unstuff(File* file, uint8_t* out, uint32_t* edges, Py_ssize_t intervals) noexcept nogil:
    """Copy a scan's data without stuffed bytes and markers. Returns how many intervals it has, up to `intervals`."""
    cdef const uint8_t* at = file.data + file.at
    cdef const uint8_t* end = file.data + file.size
    cdef const uint8_t* found
    cdef Py_ssize_t size = 0, count = 1
    edges[0] = 0
    while at < end:
        found = <const uint8_t*>memchr(at, 0xff, end - at)
        found = end if found == NULL else found
        memcpy(out + size, at, found - at)
        size, at = size + (found - at), found
        if end - at < 2:
            break
        if at[1] == 0:
            out[size] = 0xff
            size += 1
        elif at[1] == FIRST_RESTART + (count - 1) % 8 and count < intervals:
            edges[count] = <uint32_t>(8 * size)
            count += 1
        elif at[1] != 0xff:
            break
        at += 1 if at[1] == 0xff else 2
    edges[count], file.at = <uint32_t>(8 * size), at - file.data
    memset(out + size, 0, PADDING)
    return count


cdef int lay_out(File* file, const uint8_t* header, Scan* scan, Component** members) noexcept nogil:
    """Fill in the blocks of an MCU and their machine, and check that the scan may come now."""
    cdef int count = header[0], approximation = header[3 + 2 * count], i, c, slot, selector, _
    cdef int high = approximation >> 4 if file.progressive else 0, low = approximation & 15 if file.progressive else 0
    cdef const Code* means
    cdef const Code* details
    scan.blocks = c = 0
    for i in range(count):
        while c < file.header.components and file.components[c].id != header[1 + 2 * i]:
            c += 1
        selector = header[2 + 2 * i]
        if c == file.header.components or selector & 0xcc or low > 13 or (high and low != high - 1):
            return INVALID
        members[i], c = file.components + c, c + 1
        if members[i].lowest_bit != (high or -1):
            return INVALID
        members[i].lowest_bit = low
        means, details = &file.codes[0][selector >> 4], NULL if file.progressive else &file.codes[1][selector & 3]
        slot = i - 1 if i and selector == header[2 * i] and scan.slots[scan.blocks - 1] == i - 1 else i
        if not high:
            members[i].quantizer = file.quantizers[members[i].table]
            if not means.count or (details != NULL and not details.count) or not members[i].quantizer:
                return UNSUPPORTED  # its tables are elsewhere, as in a video
            if slot == i and not build_component(scan.machine, slot, means, details):
                return UNSUPPORTED
        for _ in range(members[i].across * members[i].down if count > 1 else 1):
            if scan.blocks == MOST_BLOCKS:
                return INVALID
            scan.slots[scan.blocks], scan.components[scan.blocks], scan.codes[scan.blocks] = slot, i, means
            scan.blocks += 1
    link_nodes(scan.machine, scan.slots, scan.blocks)
    return DONE


cdef void add_to_planes(const int16_t* means, Component** members, int count, int blocks, Py_ssize_t rows,
                        Py_ssize_t columns) noexcept nogil:
    cdef Py_ssize_t row, column
    cdef int i, y, x, across, down
    cdef int16_t* target
    cdef int16_t bit
    cdef const int16_t* source
    for row in range(rows):
        source = means + row * columns * blocks
        for i in range(count):
            across, down = members[i].across if count > 1 else 1, members[i].down if count > 1 else 1
            bit = 1 << members[i].lowest_bit
            for y in range(down):
                target = members[i].means + (row * down + y) * members[i].pitch
                for x in range(across):
                    for column in range(columns):
                        target[column * across + x] += source[column * blocks] * bit
                    source += 1


cdef int read_scan(File* file, const uint8_t* header, Scan* scan, uint8_t* unstuffed) noexcept nogil:
    cdef Component* members[3]
    cdef int count = header[0], status = lay_out(file, header, scan, members)
    if status != DONE:
        return status
    cdef Py_ssize_t rows = file.mcu_rows if count > 1 else members[0].height
    cdef Py_ssize_t columns = file.mcu_columns if count > 1 else members[0].width
    cdef Py_ssize_t blocks = rows * columns * scan.blocks, each = file.restart_interval * scan.blocks or blocks
    cdef Py_ssize_t intervals = over(blocks, each)
    cdef bint refines = file.progressive and header[3 + 2 * count] >> 4, whole
    cdef Scratch scratch = Scratch(NULL, False)
    cdef uint32_t* edges = <uint32_t*>area(&scratch, (intervals + 1) * sizeof(uint32_t))
    cdef int16_t* means = <int16_t*>area(&scratch, blocks * sizeof(int16_t))
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)
    whole = unstuff(file, unstuffed, edges, intervals) == intervals
    if whole:
        scan.data, scan.bits, scan.means = unstuffed, edges[intervals], means
        whole = (read_refinements if refines else read_intervals)(scan, edges, intervals, each, blocks)
    if whole:
        add_to_planes(means, members, count, scan.blocks, rows, columns)
    return leave(&scratch, DONE if whole else CUT_SHORT if file.at + 2 > file.size else INVALID)


cdef void to_levels(Component* component, Py_ssize_t count) noexcept nogil:
    """As libjpeg rounds them, but about zero."""
    cdef int16_t* means = component.means
    cdef int quantizer = min(component.quantizer, 32767)
    cdef Py_ssize_t i
    for i in range(count):
        means[i] = min(max((means[i] * quantizer + 4) >> 3, -128), 127)


cdef void enlarge_row(const Component* component, int down, int across, Py_ssize_t y, int16_t* blend,
                      int16_t* out) noexcept nogil:
    """Sixteen times the levels of row y of the picture. What is halved is interpolated, the rest repeated."""
    cdef Py_ssize_t row = y // down, other = row, width = component.width, x, i
    if down == 2:
        other = min(max(row + (1 if y % 2 else -1), 0), component.height - 1)
    cdef const int16_t* near = component.means + row * component.pitch
    cdef const int16_t* far = component.means + other * component.pitch
    for x in range(width):
        blend[x + 1] = 3 * near[x] + far[x]
    blend[0], blend[width + 1] = blend[1], blend[width]
    if across == 1:
        for x in range(width):
            out[x] = 4 * blend[x + 1]
    elif across == 2:
        for x in range(width):
            out[2 * x], out[2 * x + 1] = 3 * blend[x + 1] + blend[x], 3 * blend[x + 1] + blend[x + 2]
    else:
        for x in range(width):
            for i in range(across):
                out[across * x + i] = 4 * blend[x + 1]


cdef inline uint8_t level(int scaled) noexcept nogil:
    return min(max((scaled + (257 << 15)) >> 16, 0), 255)


cdef void to_rgb(const int16_t* luma, const int16_t* blue, const int16_t* red, Py_ssize_t width,
                 uint8_t* out) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(width):
        out[3 * x] = level(4096 * luma[x] + 5743 * red[x])
        out[3 * x + 1] = level(4096 * luma[x] - 1410 * blue[x] - 2925 * red[x])
        out[3 * x + 2] = level(4096 * luma[x] + 7258 * blue[x])


cdef int read_header(const uint8_t* data, Py_ssize_t size, JpegHeader* header) noexcept nogil:
    cdef File file
    cdef const uint8_t* scan
    cdef int status = open_file(&file, data, size, &scan)
    header[0] = file.header
    return status


cdef int eighth(const uint8_t* data, Py_ssize_t size, uint8_t* out) noexcept nogil:
    cdef File file
    cdef Scan scan
    cdef const uint8_t* header
    cdef int status = open_file(&file, data, size, &header), count = <int>file.header.components, c
    if status != DONE:
        return status
    cdef Py_ssize_t width = over(file.header.width, 8), pitch = round_up(width + 8, 32), y
    cdef Component* parts = file.components
    cdef Scratch scratch = Scratch(NULL, False)
    cdef uint8_t* unstuffed = <uint8_t*>area(&scratch, size + PADDING)
    cdef int16_t* lines = <int16_t*>zeros(&scratch, 2 * pitch)  # one of each component, and one to blend in
    scan.machine = <Machine*>area(&scratch, sizeof(Machine))
    for c in range(WALKERS):
        scan.walkers[c].starts = <uint32_t*>area(&scratch, NOTES * sizeof(uint32_t))
    for c in range(count):
        parts[c].means = <int16_t*>zeros(&scratch, over(file.mcu_rows * parts[c].down * parts[c].pitch, 2))
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)

    cdef bint complete = False
    while status == DONE and header != NULL:
        if not file.progressive or header[1 + 2 * header[0]] == 0:
            status = read_scan(&file, header, &scan, unstuffed)
        complete = True
        for c in range(count):
            complete &= parts[c].lowest_bit >= 0
        # Only its end marker shows that a progressive file has all of its scans.
        if status != DONE or (complete and not file.progressive):
            break
        status = next_scan(&file, &header)
    if status != DONE or not complete:
        return leave(&scratch, status or INVALID)

    for c in range(count):
        to_levels(parts + c, parts[c].height * parts[c].pitch)
    for y in range(over(file.header.height, 8)):
        for c in range(count):
            enlarge_row(parts + c, file.down // parts[c].down, file.across // parts[c].across, y, lines + 3 * pitch,
                        lines + c * pitch)
        to_rgb(lines, lines + pitch, lines + 2 * pitch, width, out + 3 * y * width)
    return leave(&scratch, DONE)


cdef JpegLoops loops
loops.read_header = read_header
loops.eighth = eighth
address = <size_t>&loops
