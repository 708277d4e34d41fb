# What is prepared once for many calls of TagProp's loss: the lists of votes, and the distances in 16 bits.
#
# A vote is one word of one neighbour. It holds the word's number above the neighbour's.
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t
from libc.string cimport memset

from aia_core._kernels.loops cimport Neighbourhoods, Objective
from aia_core._kernels.memory cimport area, empty_scratch, release_areas, zeroed_area, zeros
from aia_core._kernels.simd cimport LANES, vf, vleast, vmax, vmin, vsplat
from aia_core._kernels.vmath cimport vfirst, vload_upto

cdef extern from *:
    const double TOP_LEVEL "65535.0"
    const float LEAST_STEP "1e-37f"  # keeps a row of equal distances from being divided by zero


cdef enum:
    NARROW_FROM = 1 << 20  # distances; fewer stay in the cache anyway
    NARROW_NEIGHBOURS = 16  # the fewest for which a row's step takes little room beside its levels
    FEW_VOTES = 1 << 22  # that are kept however few the distances are


cdef inline int voter_bits(const Neighbourhoods* data) noexcept nogil:
    """Return the number of low bits in which a vote names its neighbour."""
    cdef int bits = 0
    while data.neighbours > 1 << bits:
        bits += 1
    return bits


cdef inline Py_ssize_t word_count(const Neighbourhoods* data, Py_ssize_t image) noexcept nogil:
    return data.word_starts[image + 1] - data.word_starts[image]


cdef Py_ssize_t list_votes(const Neighbourhoods* data, Py_ssize_t image, uint32_t* votes) noexcept nogil:
    """Write the votes of an image's neighbours in one list, so that later loops do not branch. Return their number."""
    cdef const int32_t* index = data.index + image * data.neighbours
    cdef const int64_t* word_starts = data.word_starts
    cdef const int32_t* words = data.words
    cdef int bits = voter_bits(data)
    cdef Py_ssize_t count = 0
    cdef Py_ssize_t voter, i
    for voter in range(data.neighbours):
        for i in range(word_starts[index[voter]], word_starts[index[voter] + 1]):
            votes[count] = <uint32_t>((<int64_t>words[i] << bits) | voter)
            count += 1
    return count


cdef inline float narrow_row(const float* values, Py_ssize_t k, uint16_t* levels) noexcept nogil:
    """Write how many steps each value lies above the least, and return the size of a step.

    Neither the softmax nor the gradient changes if a row is lessened by its least.
    """
    cdef vf lowest = vsplat(values[0])
    cdef vf highest = lowest
    cdef vf some
    cdef Py_ssize_t j
    for j from 0 <= j < k by LANES:
        some = vload_upto(values + j, k - j)
        lowest = vmin(lowest, vfirst(some, k - j, lowest))
        highest = vmax(highest, vfirst(some, k - j, highest))
    cdef float least = vleast(lowest)
    cdef float greatest = -vleast(-highest)
    cdef float step = max((greatest - least) / TOP_LEVEL, LEAST_STEP)
    cdef float per_step = 1 / step
    for j in range(k):
        levels[j] = <uint16_t><int32_t>((values[j] - least) * per_step + <float>0.5)
    return step


cdef inline float* largest_steps(const Objective* objective) noexcept nogil:
    return objective.steps + objective.data.images * objective.data.features


cdef void narrow_distances(Objective* objective) noexcept nogil:
    """Fill in the levels and the steps."""
    cdef Py_ssize_t features = objective.data.features
    cdef Py_ssize_t k = objective.data.neighbours
    cdef Py_ssize_t rows = objective.data.images * features
    cdef float* largest = largest_steps(objective)
    cdef Py_ssize_t row
    cdef float step
    for row in range(rows):
        step = narrow_row(objective.data.distances + row * k, k, objective.levels + row * k)
        objective.steps[row] = step
        largest[row % features] = max(largest[row % features], step)
    memset(objective.levels + rows * k, 0, LANES * sizeof(uint16_t))


cdef Objective* prepare(const Neighbourhoods* data) noexcept nogil:
    """Return a new Objective, or NULL if memory has run out.

    On large sets, neither the levels nor the votes take more memory than half of the distances.
    """
    cdef Py_ssize_t values = data.images * data.features * data.neighbours
    cdef Py_ssize_t vote_count = 0
    cdef Py_ssize_t start, i
    for i in range(data.images * data.neighbours):
        vote_count += word_count(data, data.index[i])

    cdef Objective objective = Objective(data=data[0], levels=NULL, steps=NULL, votes=NULL, vote_starts=NULL,
                                         memory=empty_scratch())
    cdef Objective* kept = <Objective*>area(&objective.memory, sizeof(Objective))
    if values >= NARROW_FROM and data.neighbours >= NARROW_NEIGHBOURS:
        objective.levels = <uint16_t*>area(&objective.memory, (values + LANES) * sizeof(uint16_t))
        objective.steps = zeros(&objective.memory, (data.images + 1) * data.features)
    if vote_count <= max(values // 2, FEW_VOTES):
        objective.votes = <uint32_t*>area(&objective.memory, vote_count * sizeof(uint32_t))
        objective.vote_starts = <int64_t*>zeroed_area(&objective.memory, (data.images + 1) * sizeof(int64_t))
    if objective.memory.failed:
        release_areas(objective.memory)
        return NULL

    if objective.levels != NULL:
        narrow_distances(&objective)
    if objective.votes != NULL:
        for i in range(data.images):
            start = objective.vote_starts[i]
            objective.vote_starts[i + 1] = start + list_votes(data, i, objective.votes + start)
    kept[0] = objective
    return kept
