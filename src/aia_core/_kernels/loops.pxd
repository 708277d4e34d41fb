# The tables of loops that each kernel module hands to its public module, and the types of their arguments.
# The public .pxd files give the shapes of the arrays.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t

from aia_core._kernels.memory cimport Scratch


cdef enum Status:
    DONE = 0
    INVALID = 1  # a value is out of range, or a file is damaged
    CUT_SHORT = 2  # a file ends too soon
    UNSUPPORTED = 3  # a file is of another kind
    NO_MEMORY = -1


# An image of 8-bit channels. Its strides are in bytes.
ctypedef struct Pixels:
    const uint8_t* data
    Py_ssize_t height, width, channels
    Py_ssize_t row_stride, column_stride, channel_stride


# sift.pyx

cdef enum:
    CELLS = 4  # along each side of a descriptor
    ORIENTATIONS = 8
    SIFT_LENGTH = CELLS * CELLS * ORIENTATIONS


cdef enum Sample:
    UINT8
    UINT16
    FLOAT32
    FLOAT64


# One channel of an image. Its strides are in bytes.
ctypedef struct Plane:
    const char* data
    Sample sample
    Py_ssize_t height, width
    Py_ssize_t row_stride, column_stride


ctypedef struct Sampling:
    Py_ssize_t step, bin_size
    Py_ssize_t offset  # of the first descriptor, down and across
    bint honeycomb
    double window  # the deviation of the Gaussian over a descriptor, in cells


cdef inline Py_ssize_t grid_points(Py_ssize_t side, Py_ssize_t step, Py_ssize_t bin_size,
                                   Py_ssize_t offset) noexcept nogil:
    """Count the descriptors that fit along one side of a plane."""
    cdef Py_ssize_t room = side - 1 - (CELLS - 1) * bin_size - offset
    if room < 0:
        return 0
    return room // step + 1


ctypedef struct SiftLoops:
    int (*describe)(const Plane* plane, Sampling sampling, uint8_t* out, float* norms) noexcept nogil
    int (*describe_at)(const Plane* plane, Sampling sampling, const float* points, Py_ssize_t count, uint8_t* out,
                       float* norms) noexcept nogil
    int (*smooth)(const Plane* plane, double deviation, float* out) noexcept nogil


# histogram.pyx

cdef enum:
    MASKED = 0  # as the number of regions: the labels are zeros and ones, and only the ones are counted


ctypedef struct HistogramLoops:
    int (*per_channel)(const Pixels* pixels, const uint8_t* labels, int regions, int bins,
                       int64_t* counts) noexcept nogil
    int (*joint)(const Pixels* pixels, const uint8_t* labels, int regions, const int* bins,
                 int64_t* counts) noexcept nogil


# color.pyx

cdef enum Space:
    GREY
    RGB
    LAB
    HSV
    OPPONENT
    RG
    C_INVARIANT


ctypedef struct ColorLoops:
    void (*convert)(const uint8_t* rgb, Py_ssize_t n, int space, void* out, Py_ssize_t plane_stride,
                    bint as_bytes) noexcept nogil


# distance.pyx

cdef enum:
    PANEL = 64  # rows of a gallery that are packed together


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


cdef inline bint is_for_shares(int metric) noexcept nogil:
    """Tell whether the metric takes no negative value."""
    return metric not in (L1, L2, DOT, COSINE)


# A gallery's rows are either plain, (count, bins), or packed as (panels, bins, PANEL) with a summary of each row.
ctypedef struct Rows:
    const void* data
    const float* sums  # the summaries, or NULL for plain rows
    Py_ssize_t count, bins
    bint narrow  # whether they are packed as float16
    int metric
    float eps


ctypedef struct DistanceLoops:
    int (*pack)(const Rows* rows, float* panels, float* sums) noexcept nogil
    int (*pairwise)(const float* x, Py_ssize_t n, const Rows* rows, float* out, Py_ssize_t stride) noexcept nogil
    int (*among)(const Rows* rows, float* out) noexcept nogil
    int (*nearest)(const float* x, Py_ssize_t n, const Rows* rows, Py_ssize_t first_row, Py_ssize_t k,
                   int64_t* keys) noexcept nogil
    void (*finish)(int64_t* keys, Py_ssize_t n, Py_ssize_t k, float* distances) noexcept nogil
    double (*exact)(int metric, const double* x, const double* y, Py_ssize_t bins) noexcept nogil
    Py_ssize_t (*first_not_shares)(const float* rows, Py_ssize_t count, Py_ssize_t bins) noexcept nogil


# quantize.pyx

ctypedef struct QuantizeLoops:
    void* (*prepare)(const float* centroids, Py_ssize_t size, Py_ssize_t length) noexcept nogil
    void (*discard)(void* codebook) noexcept nogil
    int (*assign)(const void* codebook, const uint8_t* descriptors, Py_ssize_t n, int64_t* words) noexcept nogil
    void (*add_bytes)(const uint8_t* rows, Py_ssize_t n, Py_ssize_t length, const int64_t* words,
                      double* sums) noexcept nogil
    void (*add_floats)(const float* rows, Py_ssize_t n, Py_ssize_t length, const int64_t* words,
                       double* sums) noexcept nogil


# pooling.pyx

ctypedef struct PoolingLoops:
    void (*vlad)(double* sums, const int64_t* words, Py_ssize_t n, const float* centroids, Py_ssize_t size,
                 Py_ssize_t length, bint root, bint intra, float* out) noexcept nogil
    bint (*count_cells)(const float* points, const int64_t* words, Py_ssize_t n, Py_ssize_t size, float height,
                        float width, Py_ssize_t rows, Py_ssize_t columns, float* out) noexcept nogil


# tagprop.pyx

ctypedef struct Neighbourhoods:
    const float* distances  # (images, features, neighbours)
    const int32_t* index  # (images, neighbours)
    const int64_t* word_starts  # image i has words[word_starts[i]:word_starts[i + 1]]
    const int32_t* words
    Py_ssize_t images, features, neighbours, vocabulary
    float present_cost, absent_cost, eps


# Neighbourhoods, with what makes repeated calls quicker. Either pair of arrays may be NULL.
ctypedef struct Objective:
    Neighbourhoods data
    uint16_t* levels  # shaped like the distances: how many steps each lies above the least of its row
    float* steps  # (images + 1, features); the last row has the largest of each feature
    uint32_t* votes  # image i has votes[vote_starts[i]:vote_starts[i + 1]]
    int64_t* vote_starts
    Scratch memory  # holds the objective itself too


ctypedef struct TagPropLoops:
    Objective* (*prepare)(const Neighbourhoods* data) noexcept nogil
    int (*evaluate)(const Objective* objective, const float* weights, const float* slope, const float* offset,
                    double* loss, double* gradient, float* predictions) noexcept nogil


# fisher.pyx

ctypedef struct Mixture:
    Scratch memory  # holds the mixture itself too
    Py_ssize_t size, length, padded_size, padded_length
    float least_posterior
    float* by_value  # (length, 2, padded_size): 1 / σ, and -mean / σ
    float* by_gaussian  # (size, 2, padded_length): the same
    float* constants  # (padded_size,): ln(Π σ² / weight²)
    float* gains  # (2, size): what scales the sums into a Fisher vector


ctypedef struct FisherLoops:
    int (*accumulate)(const Mixture* mixture, const float* descriptors, Py_ssize_t n, const uint8_t* labels,
                      int regions, float* out, float* mass) noexcept nogil
    bint (*normalize)(const Mixture* mixture, const float* sums, float* out) noexcept nogil


# local.pyx

ctypedef struct LocalLoops:
    int (*moments)(const float* planes, Py_ssize_t channels, Py_ssize_t height, Py_ssize_t width, Py_ssize_t cell,
                   float* out) noexcept nogil
    int (*contrast)(const float* planes, Py_ssize_t channels, Py_ssize_t height, Py_ssize_t width,
                    float* out) noexcept nogil
    void (*root_bytes)(const uint8_t* rows, Py_ssize_t n, Py_ssize_t length, float* out) noexcept nogil
    bint (*root_floats)(const float* rows, Py_ssize_t n, Py_ssize_t length, float* out) noexcept nogil
    bint (*within)(const float* values, Py_ssize_t n, float limit) noexcept nogil


# resize.pyx

ctypedef struct ResizeLoops:
    int (*resize)(const Pixels* image, Py_ssize_t height, Py_ssize_t width, uint8_t* out) noexcept nogil


# jpeg.pyx

cdef enum:
    BLOCK_SIDE = 8  # pixels


ctypedef struct JpegHeader:
    Py_ssize_t height, width, components
    bint has_metadata  # EXIF, XMP or a colour profile


ctypedef struct JpegLoops:
    int (*read_header)(const uint8_t* data, Py_ssize_t size, JpegHeader* header) noexcept nogil
    int (*eighth)(const uint8_t* data, Py_ssize_t size, uint8_t* out) noexcept nogil
