"""From a picture to the vector of the preset `fast`; aia.features.fast holds and trains what this applies."""
cimport numpy as cnp
from libc.math cimport copysignf, fabsf, log, sqrtf
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memset

from aia_core._kernels.borrowed cimport *
from aia_core._kernels.loops cimport *
from aia_core._kernels.memory cimport *
from aia_core._kernels.simd cimport *
from aia_core._kernels.summaries cimport *
from aia_core._kernels.vmath cimport *
from aia_core.color cimport color_bytes, color_floats
from aia_core.fisher cimport fisher_normalize, fisher_sums
from aia_core.local cimport local_contrast, local_moments, local_root_sift
from aia_core.sift cimport sift_count, sift_float, sift_points

from aia_core._checks import aligned_empty
from aia_core._dispatch import loops_address

cnp.import_array()

cdef DistanceLoops* distances = <DistanceLoops*><size_t>loops_address("distance")
cdef HistogramLoops* histograms = <HistogramLoops*><size_t>loops_address("histogram")

include "saliency.pxi"
include "traits.pxi"
include "descriptors.pxi"

cdef enum:
    REDUCED = 32  # values of a descriptor; the last is its height in the picture
    GAUSSIANS = 32
    FISHER = 2 * GAUSSIANS * REDUCED
    HSV_CELLS = 16 * 4 * 4
    MOST_PARTS = 3 * (KINDS + 1)
    WHOLE = 0
    BACKGROUND = 2

SIZES = {"reduced": <int>REDUCED, "gaussians": <int>GAUSSIANS, "fisher": <int>FISHER, "hsv": <int>HSV_CELLS}


ctypedef struct Projection:
    const Rows* axes
    const float* centre


ctypedef struct Vocabulary:
    Projection projection
    float height_scale
    const Mixture* mixture


ctypedef struct Encoder:
    Vocabulary[<int>KINDS] vocabularies
    int regions
    int[3] region  # whole, of interest, or background


cdef Projection read_projection(list held, axes, centre, Py_ssize_t length) except *:
    cdef const Rows* rows = rows_of(held, axes, length)
    return Projection(rows, floats_of(held, centre, rows.count))


cdef int project(Projection projection, const float* rows, Py_ssize_t n, float* out,
                 Py_ssize_t stride) noexcept nogil:
    cdef int status = distances.pairwise(rows, n, projection.axes, out, stride)
    cdef Py_ssize_t row, i
    for row in range(n):
        for i in range(projection.axes.count):
            out[row * stride + i] -= projection.centre[i]
    return status


cdef void of_region(const float* sums, Py_ssize_t n, int region, float* out) noexcept nogil:
    """From the sums over the background, followed by those over the region of interest."""
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = sums[i] + sums[n + i] if region == WHOLE else sums[i if region == BACKGROUND else n + i]


cdef int encode_kind(const Encoder* encoder, int kind, const Pixels* picture, Workspace* space,
                     float* out) noexcept nogil:
    cdef const Vocabulary* vocabulary = encoder.vocabularies + kind
    cdef Py_ssize_t count = describe(kind, picture, space), i
    cdef float* reduced = space.planes
    cdef float* sums = space.floats
    cdef int status = NO_MEMORY if count < 0 else project(vocabulary.projection, space.floats, count, reduced, REDUCED)
    for i in range(count):
        reduced[(i + 1) * REDUCED - 1] = space.points[2 * i] / picture.height * vocabulary.height_scale
        space.labels[i] = space.mask[<int>space.points[2 * i] * picture.width + <int>space.points[2 * i + 1]]
    if status == DONE:
        status = fisher_sums(vocabulary.mixture, reduced, count, space.labels, 2, sums, sums + 2 * FISHER)
    for i in range(encoder.regions if status == DONE else 0):
        of_region(sums, FISHER, encoder.region[i], out + i * FISHER)
        fisher_normalize(vocabulary.mixture, out + i * FISHER, out + i * FISHER)
    return status


cdef int encode_colours(const Encoder* encoder, const Pixels* picture, Workspace* space, float* out) noexcept nogil:
    """The roots of the shares of a joint HSV histogram, from every third row."""
    cdef Py_ssize_t height = every_few_rows(picture.data, picture.height, picture.row_stride, 3, space.sift), i, r
    cdef Pixels levels = Pixels(<uint8_t*>space.planes, height, picture.width, 3, picture.width, 1,
                                height * picture.width)
    cdef int[3] bins = [16, 4, 4]
    cdef int64_t[2 * HSV_CELLS] counts
    cdef float total
    every_few_rows(space.mask, picture.height, picture.width, 3, space.labels)
    color_bytes(space.sift, height * picture.width, HSV, <uint8_t*>space.planes)
    if histograms.joint(&levels, space.labels, 2, bins, counts) != DONE:
        return NO_MEMORY
    for i in range(2 * HSV_CELLS):
        space.floats[i] = counts[i]
    for r in range(encoder.regions):
        of_region(space.floats, HSV_CELLS, encoder.region[r], out)
        total = max(mean(out, HSV_CELLS) * HSV_CELLS, 1)
        for i in range(HSV_CELLS):
            out[i] = sqrtf(out[i] / total)
        out += HSV_CELLS
    return DONE


cdef int encode_picture(const Encoder* encoder, const Pixels* picture, const Axis* axes, Workspace* space,
                        float* out, float* own_traits) noexcept nogil:
    cdef int status = prepare(picture, space), kind
    find_traits(space.cells, (picture.height // CELL) * (picture.width // CELL), space.floats, own_traits)
    if status == DONE and axes != NULL:
        status = find_salient(space.grey, space.planes, picture.height, picture.width, axes, space.floats, space.mask)
    for kind in range(KINDS):
        status = status or encode_kind(encoder, kind, picture, space, out + kind * encoder.regions * FISHER)
    return status or encode_colours(encoder, picture, space, out + KINDS * encoder.regions * FISHER)


cdef int join_part(Projection part, float weight, const float* encoded, Py_ssize_t n, Py_ssize_t size, float* work,
                   float* out, Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t length = part.axes.bins, count = part.axes.count, row, i
    cdef float scale
    for row in range(n):
        memcpy(work + row * length, encoded + row * size, length * sizeof(float))
    cdef int status = project(part, work, n, out, stride)
    for row in range(n):
        scale = weight / max(sqrtf(dot(out + row * stride, out + row * stride, count)), <float>1e-6)
        for i in range(count):
            out[row * stride + i] *= scale
    return status


cdef class Joining:
    """Reduces each part by its PCA and scales it to its weight; then, if given, reduces all by the `final` PCA."""

    cdef list held
    cdef Projection[MOST_PARTS] projections
    cdef float[MOST_PARTS] weights
    cdef Projection last
    cdef Py_ssize_t count, n, size, length
    cdef cnp.ndarray work, joined, out

    def __cinit__(self, Py_ssize_t n, parts, final):
        cdef Py_ssize_t p
        self.held, self.n, self.count = [], n, min(len(parts), MOST_PARTS)
        for p in range(self.count):
            axes, centre, self.weights[p] = parts[p]
            self.projections[p] = read_projection(self.held, axes, centre,
                                                  FISHER if 4 * p < 3 * self.count else HSV_CELLS)
            self.size += self.projections[p].axes.bins
            self.length += self.projections[p].axes.count
        self.work = matrix(n, FISHER, cnp.NPY_FLOAT32)
        self.out = self.joined = matrix(n, self.length, cnp.NPY_FLOAT32)
        if final is not None:
            self.last = read_projection(self.held, final[0], final[1], self.length)
            self.out = matrix(n, self.last.axes.count, cnp.NPY_FLOAT32)

    cdef int run(self, const float* rows) noexcept nogil:
        cdef float* joined = <float*>self.joined.data
        cdef Py_ssize_t p
        cdef int status = DONE
        for p in range(self.count):
            status = status or join_part(self.projections[p], self.weights[p], rows, self.n, self.size,
                                         <float*>self.work.data, joined, self.length)
            rows, joined = rows + self.projections[p].axes.bins, joined + self.projections[p].axes.count
        if status == DONE and self.last.axes:
            return project(self.last, <float*>self.joined.data, self.n, <float*>self.out.data, self.last.axes.count)
        return status


def join(encoded, parts, final=None):
    cdef Joining joining = Joining(len(encoded), parts, final)
    cdef const float* rows = floats_of(joining.held, encoded, joining.n * joining.size)
    cdef int status
    with nogil:
        status = joining.run(rows)
    check(status)
    return joining.out


def encode(pictures, vocabularies, regions, parts=None, final=None):
    """The vectors of all parts side by side, before their PCA, and the traits; a row for each picture.

    A picture is its pixels with its mask, or with the axes by which saliency is to find that. A vocabulary is
    the axes and centre of a PCA, the scale of heights, and a `FisherEncoder`. With `parts` the rows are joined as
    well, which saves waiting for the GIL once more.
    """
    cdef list held = []
    cdef Encoder encoder
    cdef Vocabulary* vocabulary
    cdef Pixels picture
    cdef Axis[2] axes
    cdef const Axis* finding
    cdef int kind, status
    encoder.regions = min(len(regions), 3)
    for kind in range(encoder.regions):
        encoder.region[kind] = regions[kind]
    for kind in range(KINDS):
        vocabulary = encoder.vocabularies + kind
        principal, centre, vocabulary.height_scale, mixture = vocabularies[kind]
        vocabulary.projection = read_projection(held, principal, centre, length_of(kind))
        vocabulary.mixture = <const Mixture*><size_t>mixture._address
        if (vocabulary.projection.axes.count != REDUCED or vocabulary.mixture.length != REDUCED
                or vocabulary.mixture.size != GAUSSIANS):
            raise ValueError("the model's parts do not fit: a vocabulary has another size")
    cdef Py_ssize_t size = encoder.regions * (KINDS * FISHER + HSV_CELLS), row
    cdef cnp.ndarray encoded = matrix(len(pictures), size, cnp.NPY_FLOAT32), memory = borrow_workspace()
    cdef cnp.ndarray all_traits = matrix(len(pictures), TRAITS, cnp.NPY_FLOAT32)
    cdef Workspace* space = <Workspace*>memory.data
    cdef Joining joining = None if parts is None else Joining(len(pictures), parts, final)
    if joining is not None and joining.size != size:
        raise ValueError("the model's parts do not fit its regions")
    for row in range(len(pictures)):
        rgb, mask = pictures[row]
        read_picture(held, rgb, &picture)
        finding = NULL
        if type(mask) is tuple:
            read_axes(held, mask, picture.height, picture.width, axes)
            finding = axes
        else:
            memcpy(space.mask, values_of(held, mask, cnp.NPY_BOOL, picture.height * picture.width),
                   picture.height * picture.width)
        with nogil:
            status = encode_picture(&encoder, &picture, finding, space, <float*>encoded.data + row * size,
                                    <float*>all_traits.data + row * TRAITS)
            if status == DONE and joining is not None and row == joining.n - 1:
                status = joining.run(<float*>encoded.data)
        check(status)
    spare_workspaces.append(memory)
    return encoded if joining is None else joining.out, all_traits
