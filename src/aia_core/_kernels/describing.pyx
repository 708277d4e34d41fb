"""From a picture to the vector of the preset `fast`. aia.features.fast holds and trains what this applies."""
cimport numpy as cnp
from cpython.ref cimport PyObject
from libc.math cimport copysignf, fabsf, log, sqrtf
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memset

from aia_core._kernels.borrowed cimport check, columns_of, floats_of, matrix, rows_of, values_of, vector
from aia_core._kernels.loops cimport (DONE, GREY, HSV, INVALID, LAB, NO_MEMORY, RG, DistanceLoops, HistogramLoops,
                                      Mixture, Pixels, Rows)
from aia_core._kernels.memory cimport round_up
from aia_core._kernels.simd cimport LANES, vf, vload, vsplat, vsqrt
from aia_core._kernels.summaries cimport add_and_log, deviation, greatest, least, mean
from aia_core._kernels.vmath cimport dot, vexp, vload_upto, vlog, vstore_upto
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
include "reducing.pxi"

cdef enum:
    REDUCED = 32  # values of a descriptor; the last is its height in the picture
    GAUSSIANS = 32
    FISHER = 2 * GAUSSIANS * REDUCED
    HSV_CELLS = 16 * 4 * 4
    HSV_ROW_STEP = 3

cdef enum Area:
    WHOLE
    OF_INTEREST
    BACKGROUND
    AREAS

REGION_NAMES = ("whole", "roi", "bg")
REDUCED_LENGTH = <int>REDUCED
GAUSSIAN_COUNT = <int>GAUSSIANS
FISHER_LENGTH = <int>FISHER
HSV_LENGTH = <int>HSV_CELLS


ctypedef struct Words:
    Components components
    float height_scale
    const Mixture* mixture


ctypedef struct Job:
    Pixels picture
    PyObject* region  # a Region, which the caller's list keeps alive


cdef class Vocabulary:
    """What is learned about one kind of descriptor. `encoder` is an `aia_core.FisherEncoder`."""

    cdef list held
    cdef Words words

    def __cinit__(self, *, Projection projection not None, float height_scale, encoder not None):
        self.held = [projection, encoder]
        self.words.components = projection.components
        self.words.height_scale = height_scale
        self.words.mixture = <const Mixture*><size_t>encoder._address
        cdef bint fits = projection.components.axes.count == REDUCED
        fits &= self.words.mixture.length == REDUCED
        fits &= self.words.mixture.size == GAUSSIANS
        if not fits:
            raise ValueError("the model's parts do not fit: a vocabulary has another size")


cdef void sums_of_area(const float* sums, Py_ssize_t n, int area, float* out) noexcept nogil:
    """`sums` holds those over the background, followed by those over the region of interest."""
    cdef Py_ssize_t i
    if area == BACKGROUND:
        memcpy(out, sums, n * sizeof(float))
    elif area == OF_INTEREST:
        memcpy(out, sums + n, n * sizeof(float))
    else:
        for i in range(n):
            out[i] = sums[i] + sums[n + i]


cdef class Encoder:
    """Gives each picture a Fisher vector of each kind of descriptor, and an HSV histogram, in each region."""

    cdef list vocabularies
    cdef Words[<int>KINDS] words
    cdef int[<int>AREAS] areas
    cdef Py_ssize_t area_count, length

    def __cinit__(self, *, Vocabulary shape not None, Vocabulary colour not None, Vocabulary chroma not None,
                  list regions not None):
        cdef int kind
        self.vocabularies = [shape, colour, chroma]
        for kind in range(KINDS):
            self.words[kind] = (<Vocabulary>self.vocabularies[kind]).words
            if self.words[kind].components.axes.bins != length_of(kind):
                raise ValueError("the model's parts do not fit: a vocabulary is of another descriptor")
        for name in regions[:AREAS]:
            self.areas[self.area_count] = REGION_NAMES.index(name)
            self.area_count += 1
        self.length = self.area_count * (<int>KINDS * FISHER + HSV_CELLS)

    cdef int encode_kind(self, int kind, const Pixels* picture, Workspace* space, float* out) noexcept nogil:
        cdef const Words* words = &self.words[kind]
        cdef Py_ssize_t count = describe(kind, picture, space)
        if count < 0:
            return NO_MEMORY
        cdef float* reduced = space.planes
        cdef int status = project(words.components, space.floats, count, reduced, REDUCED)
        if status != DONE:
            return status
        cdef float y, x
        cdef Py_ssize_t i
        for i in range(count):
            y = space.points[2 * i]
            x = space.points[2 * i + 1]
            reduced[(i + 1) * REDUCED - 1] = y / picture.height * words.height_scale
            space.labels[i] = space.mask[<int>y * picture.width + <int>x]
        cdef float* sums = space.floats
        status = fisher_sums(words.mixture, reduced, count, space.labels, 2, sums, sums + 2 * FISHER)
        if status != DONE:
            return status
        for i in range(self.area_count):
            sums_of_area(sums, FISHER, self.areas[i], out + i * FISHER)
            fisher_normalize(words.mixture, out + i * FISHER, out + i * FISHER)
        return DONE

    cdef int encode_colours(self, const Pixels* picture, Workspace* space, float* out) noexcept nogil:
        """Write the roots of the shares of a joint HSV histogram, from every third row."""
        cdef Py_ssize_t width = picture.width
        cdef Py_ssize_t height = every_few_rows(picture.data, picture.height, picture.row_stride, HSV_ROW_STEP,
                                                space.sift)
        cdef Pixels levels = Pixels(data=<uint8_t*>space.planes, height=height, width=width, channels=3,
                                    row_stride=width, column_stride=1, channel_stride=height * width)
        cdef int[3] bins = [16, 4, 4]
        cdef int64_t[2 * HSV_CELLS] counts
        cdef float total
        cdef Py_ssize_t area, i
        every_few_rows(space.mask, picture.height, width, HSV_ROW_STEP, space.labels)
        color_bytes(space.sift, height * width, HSV, <uint8_t*>space.planes)
        if histograms.joint(&levels, space.labels, 2, bins, counts) != DONE:
            return NO_MEMORY
        for i in range(2 * HSV_CELLS):
            space.floats[i] = counts[i]
        for area in range(self.area_count):
            sums_of_area(space.floats, HSV_CELLS, self.areas[area], out)
            total = max(mean(out, HSV_CELLS) * HSV_CELLS, 1)
            for i in range(HSV_CELLS):
                out[i] = sqrtf(out[i] / total)
            out += HSV_CELLS
        return DONE

    cdef int encode_picture(self, const Job* job, Workspace* space, float* out, Traits* traits) noexcept nogil:
        cdef const Pixels* picture = &job.picture
        cdef int status = prepare(picture, space)
        if status != DONE:
            return status
        find_traits(space.cells, (picture.height // CELL) * (picture.width // CELL), space.floats, traits)
        status = (<Region>job.region).find(space.grey, space.planes, space.floats, space.mask)
        if status != DONE:
            return status
        cdef int kind
        for kind in range(KINDS):
            status = self.encode_kind(kind, picture, space, out)
            if status != DONE:
                return status
            out += self.area_count * FISHER
        return self.encode_colours(picture, space, out)

    def encode(self, list pictures not None, *, list regions not None):
        """Return the vectors of all blocks side by side, and the traits, with a row for each picture."""
        cdef Batch batch = Batch(self, pictures, regions)
        cdef int status
        with nogil:
            status = batch.run()
        batch.finish(status)
        return batch.encoded, batch.traits

    def describe(self, list pictures not None, *, list regions not None, Joiner joiner not None,
                 Projection final not None):
        """As `encode`, but the vectors are joined and reduced before the GIL is waited for."""
        if joiner.encoded_length != self.length or final.components.axes.bins != joiner.joined_length:
            raise ValueError("the model's parts do not fit its regions")
        cdef Batch batch = Batch(self, pictures, regions)
        cdef Py_ssize_t n = batch.count
        cdef Py_ssize_t length = final.components.axes.count
        cdef cnp.ndarray work = matrix(n, joiner.longest_part, cnp.NPY_FLOAT32)
        cdef cnp.ndarray joined = matrix(n, joiner.joined_length, cnp.NPY_FLOAT32)
        cdef cnp.ndarray reduced = matrix(n, length, cnp.NPY_FLOAT32)
        cdef int status
        with nogil:
            status = batch.run()
            if status == DONE:
                status = joiner.join_rows(<float*>batch.encoded.data, n, <float*>work.data, <float*>joined.data)
            if status == DONE:
                status = project(final.components, <float*>joined.data, n, <float*>reduced.data, length)
        batch.finish(status)
        return reduced, batch.traits


cdef class Batch:
    """The pictures of one call, in a form that needs no GIL, with the memory for their results."""

    cdef list held
    cdef Encoder encoder
    cdef Py_ssize_t count
    cdef cnp.ndarray jobs, workspace, encoded, traits

    def __cinit__(self, Encoder encoder not None, list pictures not None, list regions not None):
        cdef Region region
        cdef Job* job
        cdef Py_ssize_t row
        if len(pictures) != len(regions) or None in regions:
            raise ValueError("each picture needs a region")
        self.held = list(regions)
        self.encoder = encoder
        self.count = len(pictures)
        self.jobs = vector(self.count * sizeof(Job), cnp.NPY_UINT8)
        for row in range(self.count):
            region = regions[row]
            job = <Job*>self.jobs.data + row
            job.picture = read_picture(self.held, pictures[row])
            job.region = <PyObject*>region
            if region.height != job.picture.height or region.width != job.picture.width:
                raise ValueError("a region is of another size than its picture")
        self.encoded = matrix(self.count, encoder.length, cnp.NPY_FLOAT32)
        self.traits = matrix(self.count, TRAITS, cnp.NPY_FLOAT32)
        self.workspace = borrow_workspace()

    cdef int run(self) noexcept nogil:
        cdef Workspace* space = <Workspace*>self.workspace.data
        cdef float* encoded
        cdef Py_ssize_t row
        cdef int status
        for row in range(self.count):
            encoded = <float*>self.encoded.data + row * self.encoder.length
            status = self.encoder.encode_picture(<Job*>self.jobs.data + row, space, encoded,
                                                 <Traits*>self.traits.data + row)
            if status != DONE:
                return status
        return DONE

    cdef int finish(self, int status) except -1:
        spare_workspaces.append(self.workspace)
        return check(status)
