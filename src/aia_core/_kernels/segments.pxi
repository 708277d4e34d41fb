# Reads the segments of a JPEG file that lie around its scans (ITU-T T.81, annex B).
from libc.stdint cimport int16_t, uint8_t
from libc.string cimport memchr, memcmp, memset

from aia_core._kernels.loops cimport BLOCK_SIDE, CUT_SHORT, DONE, INVALID, UNSUPPORTED, JpegHeader
from aia_core._kernels.memory cimport divide_up

# A marker is ESCAPE, and then one of these.
cdef enum Marker:
    NO_MARKER = 0x00  # in a scan, this makes the ESCAPE before it a byte of data
    TEMPORARY = 0x01
    BASELINE = 0xc0
    EXTENDED = 0xc1
    PROGRESSIVE = 0xc2
    HUFFMAN_TABLES = 0xc4
    FIRST_RESTART = 0xd0
    START_OF_IMAGE = 0xd8
    END_OF_IMAGE = 0xd9
    START_OF_SCAN = 0xda
    QUANTIZATION = 0xdb
    RESTART_INTERVAL = 0xdd
    JFIF = 0xe0
    EXIF_OR_XMP = 0xe1
    PROFILE = 0xe2
    ADOBE = 0xee
    ESCAPE = 0xff  # any number of these may pad a marker


cdef enum:
    LARGEST_FILE = 500 << 20  # so that a bit's position fits 32 bits
    RESTARTS = 8  # markers, which take turns
    MOST_TABLES = 4  # of each kind
    MOST_SAMPLING = 4  # blocks of one component along a side of an MCU
    UNKNOWN = -1
    ADOBE_RGB = 0  # as the transform in Adobe's segment
    ADOBE_TRANSFORM_AT = 11


# The kinds of Huffman code.
cdef enum:
    FOR_MEANS = 0
    FOR_DETAILS = 1


ctypedef struct Component:
    int id
    int across, down  # blocks in an MCU
    int table  # the number of its quantization table
    int quantizer  # that table's first value
    int lowest_bit  # of the means that has been read, or UNKNOWN before the first scan
    Py_ssize_t width, height  # in blocks
    Py_ssize_t pitch  # the width of whole MCUs
    int16_t* means


ctypedef struct File:
    const uint8_t* data
    Py_ssize_t size
    Py_ssize_t at  # the next byte to read
    JpegHeader header
    bint progressive, is_jfif
    int adobe_transform  # or UNKNOWN
    int across, down  # the most of any component
    Py_ssize_t restart_interval, mcu_rows, mcu_columns
    int[MOST_TABLES] quantizers  # the first value of each table
    Code[2][MOST_TABLES] codes  # by their kind and number
    Component[MOST_COMPONENTS] components


# The start of a scan's segment. An id and a byte that selects the codes follow for each component, and then a Band.
ctypedef struct ScanHeader:
    uint8_t components


# Which bits of which coefficients a progressive scan holds.
ctypedef struct Band:
    uint8_t first, last  # coefficients
    uint8_t bits  # the low half is the lowest bit in this scan, and the high half that of the scan before, or 0


cdef inline int two_bytes(const uint8_t* data) noexcept nogil:
    return (data[0] << 8) | data[1]


cdef inline const uint8_t* scan_entry(const ScanHeader* header, int i) noexcept nogil:
    return <const uint8_t*>header + sizeof(ScanHeader) + 2 * i


cdef inline const Band* band_of(const ScanHeader* header) noexcept nogil:
    return <const Band*>scan_entry(header, header.components)


cdef int next_marker(File* file) noexcept nogil:
    """Skip to after the next marker that is no restart, and return it. Return NO_MARKER at the file's end."""
    cdef const uint8_t* escape
    cdef int marker
    while file.at + 1 < file.size:
        escape = <const uint8_t*>memchr(file.data + file.at, ESCAPE, file.size - 1 - file.at)
        if escape == NULL:
            break
        file.at = escape - file.data + 1
        marker = escape[1]
        if marker in (NO_MARKER, TEMPORARY, ESCAPE) or FIRST_RESTART <= marker < FIRST_RESTART + RESTARTS:
            continue
        file.at += 1
        return marker
    return NO_MARKER


cdef inline int read_component(Component* component, const uint8_t* entry) noexcept nogil:
    """Read a component's three bytes in the frame's segment."""
    component.id = entry[0]
    component.across = high_half(entry[1])
    component.down = low_half(entry[1])
    component.table = entry[2]
    component.lowest_bit = UNKNOWN
    if not (1 <= component.across <= MOST_SAMPLING and 1 <= component.down <= MOST_SAMPLING):
        return INVALID
    return DONE if component.table < MOST_TABLES else INVALID


cdef inline int count_blocks(File* file) noexcept nogil:
    """Work out the sizes of the components, and check that the file could fill them."""
    cdef Py_ssize_t mcu_height = BLOCK_SIDE * file.down
    cdef Py_ssize_t mcu_width = BLOCK_SIDE * file.across
    cdef Py_ssize_t blocks = 0
    cdef Component* component
    cdef Py_ssize_t c
    file.mcu_rows = divide_up(file.header.height, mcu_height)
    file.mcu_columns = divide_up(file.header.width, mcu_width)
    for c in range(file.header.components):
        component = file.components + c
        if file.across % component.across != 0 or file.down % component.down != 0:
            return UNSUPPORTED
        component.width = divide_up(file.header.width * component.across, mcu_width)
        component.height = divide_up(file.header.height * component.down, mcu_height)
        component.pitch = file.mcu_columns * component.across
        blocks += component.width * component.height
    return DONE if blocks <= 8 * file.size else CUT_SHORT  # a block takes at least a bit


cdef int read_frame(File* file, const uint8_t* data, Py_ssize_t size) noexcept nogil:
    """Read the frame's segment: six bytes for the precision, the size and the number of components, then those."""
    if file.header.components != 0 or size < 6:
        return INVALID
    cdef int precision = data[0]
    cdef int count = data[5]
    cdef const uint8_t* entries = data + 6
    if size != 6 + 3 * count:
        return INVALID
    file.header.height = two_bytes(data + 1)
    file.header.width = two_bytes(data + 3)
    if precision != 8 or count not in (1, 3) or file.header.height == 0 or file.header.width == 0:
        return UNSUPPORTED

    cdef int c
    file.header.components = count
    for c in range(count):
        if read_component(file.components + c, entries + 3 * c) != DONE:
            return INVALID
        file.across = max(file.across, file.components[c].across)
        file.down = max(file.down, file.components[c].down)
    return count_blocks(file)


cdef inline Py_ssize_t read_quantizer(const uint8_t* data, Py_ssize_t size, bint is_wide,
                                      int* quantizer) noexcept nogil:
    """Read the first value of a quantization table. Return the bytes that the table takes, or -1."""
    cdef Py_ssize_t taken = 2 * COEFFICIENTS if is_wide else COEFFICIENTS
    if taken > size:
        return -1
    quantizer[0] = two_bytes(data) if is_wide else data[0]
    return taken


cdef int read_tables(File* file, int marker, const uint8_t* data, Py_ssize_t size) noexcept nogil:
    """Read a segment of Huffman or quantization tables. Each follows a byte with its kind and its number."""
    cdef Py_ssize_t taken
    cdef int kind, number
    while size > 0:
        kind = high_half(data[0])
        number = low_half(data[0])
        if kind > 1 or number >= MOST_TABLES:
            return INVALID
        if marker == HUFFMAN_TABLES:
            taken = read_code(data + 1, size - 1, &file.codes[kind][number])
        else:
            taken = read_quantizer(data + 1, size - 1, kind == 1, &file.quantizers[number])
        if taken < 0:
            return INVALID
        data += 1 + taken
        size -= 1 + taken
    return DONE


cdef inline int read_segment(File* file, int marker, const uint8_t* data, Py_ssize_t size) noexcept nogil:
    """Take what is needed from any segment but a scan's."""
    if marker in (BASELINE, EXTENDED, PROGRESSIVE):
        file.progressive = marker == PROGRESSIVE
        return read_frame(file, data, size)
    if marker in (HUFFMAN_TABLES, QUANTIZATION):
        return read_tables(file, marker, data, size)
    if marker == RESTART_INTERVAL and size == 2:
        file.restart_interval = two_bytes(data)
    elif marker == JFIF and size >= 5 and memcmp(data, b"JFIF", 5) == 0:
        file.is_jfif = True
    elif marker == ADOBE and size > ADOBE_TRANSFORM_AT and memcmp(data, b"Adobe", 5) == 0:
        file.adobe_transform = data[ADOBE_TRANSFORM_AT]
    elif marker in (EXIF_OR_XMP, PROFILE):
        file.header.has_metadata = True
    elif marker < JFIF:  # the file is lossless, hierarchical or arithmetic
        return UNSUPPORTED
    return DONE


cdef inline int check_scan_header(const File* file, const ScanHeader* header, Py_ssize_t size) noexcept nogil:
    if size == 0 or not 1 <= header.components <= file.header.components:
        return INVALID
    cdef Py_ssize_t expected = sizeof(ScanHeader) + 2 * header.components + sizeof(Band)
    return DONE if size == expected else INVALID


cdef int next_scan(File* file, const ScanHeader** header) noexcept nogil:
    """Read segments up to a scan's data, and point at its header. If the image ends first, the header is NULL."""
    cdef const uint8_t* data
    cdef Py_ssize_t length  # of a segment, with the two bytes that give it
    cdef int marker, status
    header[0] = NULL
    while True:
        marker = next_marker(file)
        if marker == END_OF_IMAGE:
            return DONE
        if marker == NO_MARKER or file.at + 2 > file.size:
            return CUT_SHORT
        length = two_bytes(file.data + file.at)
        if file.at + length > file.size:
            return CUT_SHORT
        if length < 2:
            return INVALID
        data = file.data + file.at + 2
        file.at += length
        if marker == START_OF_SCAN:
            header[0] = <const ScanHeader*>data
            return check_scan_header(file, header[0], length - 2)
        status = read_segment(file, marker, data, length - 2)
        if status != DONE:
            return status


cdef inline bint is_rgb(const File* file) noexcept nogil:
    """Tell whether the components are red, green and blue, and not YCbCr."""
    if file.header.components != 3 or file.is_jfif:
        return False
    if file.adobe_transform != UNKNOWN:
        return file.adobe_transform == ADOBE_RGB
    return file.components[0].id == c'R' and file.components[1].id == c'G'


cdef int open_file(File* file, const uint8_t* data, Py_ssize_t size, const ScanHeader** header) noexcept nogil:
    """Read a file up to its first scan's data, and point at that scan's header."""
    memset(file, 0, sizeof(File))
    if not 2 <= size <= LARGEST_FILE or data[0] != ESCAPE or data[1] != START_OF_IMAGE:
        return UNSUPPORTED
    file.data = data
    file.size = size
    file.at = 2
    file.adobe_transform = UNKNOWN
    cdef int status = next_scan(file, header)
    if status != DONE:
        return status
    if header[0] == NULL:
        return INVALID
    return UNSUPPORTED if is_rgb(file) else DONE
