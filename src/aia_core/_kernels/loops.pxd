# What each kernel module hands to its public module. The public .pxd files describe the arguments.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t

from aia_core._kernels.memory cimport Scratch


cdef enum Status:
    DONE = 0
    INVALID = 1
    CUT_SHORT = 2  # said of a file
    UNSUPPORTED = 3
    NO_MEMORY = -1


cdef enum Sample:
    UINT8
    UINT16
    FLOAT32
    FLOAT64


ctypedef struct Plane:
    const char* data
    Sample sample
    Py_ssize_t height, width
    Py_ssize_t row_stride, column_stride  # in bytes


ctypedef struct Pixels:
    const uint8_t* data
    Py_ssize_t height, width, channels
    Py_ssize_t row_stride, column_stride, channel_stride


cdef inline Py_ssize_t grid_points(Py_ssize_t side, Py_ssize_t step, Py_ssize_t bin_size,
                                   Py_ssize_t offset) noexcept nogil:
    """How many descriptors of 4 × 4 cells fit along one side of a plane."""
    cdef Py_ssize_t room = side - 1 - 3 * bin_size - offset
    return room // step + 1 if room >= 0 else 0


ctypedef struct Sampling:
    Py_ssize_t step, bin_size
    Py_ssize_t offset  # of the first descriptor, down and across
    bint honeycomb
    double window  # the deviation of the Gaussian over a descriptor, in cells


ctypedef struct SiftLoops:
    int (*describe)(const Plane*, Sampling, uint8_t*, float*) noexcept nogil
    int (*smooth)(const Plane*, double, float*) noexcept nogil


ctypedef struct HistogramLoops:
    int (*per_channel)(const Pixels*, const uint8_t*, int, int, int64_t*) noexcept nogil
    int (*joint)(const Pixels*, const uint8_t*, int, const int*, int64_t*) noexcept nogil


cdef enum Space:
    GREY
    RGB
    LAB
    HSV
    OPPONENT
    RG
    C_INVARIANT


ctypedef struct ColorLoops:
    void (*convert)(const uint8_t*, Py_ssize_t, int, void*, Py_ssize_t, bint) noexcept nogil


cdef enum:
    PANEL = 64


cdef enum Metric:
    CHI2
    KL
    L1
    L2
    DOT
    COSINE
    HELLINGER
    JS
    INTERSECTION


# Gallery rows: plain (count, bins), or packed as (panels, bins, PANEL) with a summary of each row.
ctypedef struct Rows:
    const void* data
    const float* sums  # NULL for plain rows
    Py_ssize_t count, bins
    bint narrow  # packed as float16
    int metric
    float eps


ctypedef struct DistanceLoops:
    int (*pack)(const Rows*, float*, float*) noexcept nogil
    int (*pairwise)(const float*, Py_ssize_t, const Rows*, float*, Py_ssize_t) noexcept nogil
    int (*among)(const Rows*, float*) noexcept nogil
    int (*nearest)(const float*, Py_ssize_t, const Rows*, Py_ssize_t, Py_ssize_t, int64_t*) noexcept nogil
    void (*finish)(int64_t*, Py_ssize_t, Py_ssize_t, float*) noexcept nogil
    double (*exact)(int, const double*, const double*, Py_ssize_t) noexcept nogil
    Py_ssize_t (*first_not_shares)(const float*, Py_ssize_t, Py_ssize_t) noexcept nogil


ctypedef struct QuantizeLoops:
    void* (*prepare)(const float*, Py_ssize_t, Py_ssize_t) noexcept nogil
    void (*discard)(void*) noexcept nogil
    int (*assign)(const void*, const uint8_t*, Py_ssize_t, int64_t*) noexcept nogil
    void (*add_bytes)(const uint8_t*, Py_ssize_t, Py_ssize_t, const int64_t*, double*) noexcept nogil
    void (*add_floats)(const float*, Py_ssize_t, Py_ssize_t, const int64_t*, double*) noexcept nogil


ctypedef struct PoolingLoops:
    void (*vlad)(double*, const int64_t*, Py_ssize_t, const float*, Py_ssize_t, Py_ssize_t, bint, bint,
                 float*) noexcept nogil
    bint (*count_cells)(const float*, const int64_t*, Py_ssize_t, Py_ssize_t, float, float, Py_ssize_t, Py_ssize_t,
                        float*) noexcept nogil


ctypedef struct Neighbourhoods:
    const float* distances  # (images, features, neighbours)
    const int32_t* index  # (images, neighbours)
    const int64_t* word_starts  # image i has words[word_starts[i]:word_starts[i + 1]]
    const int32_t* words
    Py_ssize_t images, features, neighbours, vocabulary
    float present_cost, absent_cost, eps


# The same, with what makes repeated calls quicker. Either pair of arrays may be NULL.
ctypedef struct Rehearsed:
    Neighbourhoods data
    uint16_t* levels  # like the distances: how many steps each lies above the least of its row
    float* steps  # (images + 1, features); the last row has the largest of each feature
    uint32_t* votes  # image i has votes[vote_starts[i]:vote_starts[i + 1]]
    int64_t* vote_starts
    Scratch memory  # holds this too


ctypedef struct TagPropLoops:
    Rehearsed* (*rehearse)(const Neighbourhoods*) noexcept nogil
    int (*evaluate)(const Rehearsed*, const float*, const float*, const float*, double*, double*,
                    float*) noexcept nogil


ctypedef struct Mixture:
    Scratch memory  # holds the mixture itself too
    Py_ssize_t size, length, padded_size, padded_length
    float least_posterior
    float* by_value  # (length, 2, padded_size): 1 / σ, and -mean / σ
    float* by_gaussian  # (size, 2, padded_length): the same
    float* constants  # (padded_size,): ln(Π σ² / weight²)
    float* gains  # (2, size): what scales the sums into a Fisher vector


ctypedef struct FisherLoops:
    int (*accumulate)(const Mixture*, const float*, Py_ssize_t, const uint8_t*, int, float*,
                      float*) noexcept nogil
    bint (*normalize)(const Mixture*, const float*, float*) noexcept nogil


ctypedef struct LocalLoops:
    int (*moments)(const float*, Py_ssize_t, Py_ssize_t, Py_ssize_t, Py_ssize_t, float*) noexcept nogil
    int (*contrast)(const float*, Py_ssize_t, Py_ssize_t, Py_ssize_t, float*) noexcept nogil
    void (*hellinger)(const uint8_t*, Py_ssize_t, Py_ssize_t, float*) noexcept nogil
    bint (*float_hellinger)(const float*, Py_ssize_t, Py_ssize_t, float*) noexcept nogil
    bint (*within)(const float*, Py_ssize_t, float) noexcept nogil


ctypedef struct ResizeLoops:
    int (*resize)(const Pixels*, Py_ssize_t, Py_ssize_t, uint8_t*) noexcept nogil


ctypedef struct JpegHeader:
    Py_ssize_t height, width, components
    bint has_metadata  # EXIF, XMP or a colour profile


ctypedef struct JpegLoops:
    int (*read_header)(const uint8_t*, Py_ssize_t, JpegHeader*) noexcept nogil
    int (*eighth)(const uint8_t*, Py_ssize_t, uint8_t*) noexcept nogil
