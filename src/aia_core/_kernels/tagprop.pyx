"""TagProp's negative log-likelihood, and its gradient in the distance weights.

Each image is done in one pass over its distances, which lie feature by feature with a neighbour to a lane.
Its neighbours' words become a flat list of (word, neighbour) pairs, along which votes go out and the loss's
derivatives come back.
"""
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from aia_core._kernels.loops cimport *
from aia_core._kernels.memory cimport *
from aia_core._kernels.simd cimport *
from aia_core._kernels.vmath cimport *

cdef enum:
    COPIED = 8  # words of a neighbour copied at once, whether or not it has so many


cdef inline void add_features(int count, Py_ssize_t apart, const float* distances, const float* weights,
                              Py_ssize_t k, float* energy) noexcept nogil:
    cdef vf[4] weight
    cdef vf total
    cdef Py_ssize_t f, j
    for f in range(count):
        weight[f] = vsplat(weights[f * apart])
    for j from 0 <= j < k by LANES:
        total = vload(energy + j)
        for f in range(count):
            total = total + weight[f] * vload_upto(distances + f * apart * k + j, k - j)
        vstore(energy + j, total)


cdef void neighbour_weights(const float* distances, const float* weights, Py_ssize_t features, Py_ssize_t k,
                            float* pi) noexcept nogil:
    """The softmax of -w · d over one image's neighbours, zero in the padding."""
    cdef Py_ssize_t f, j
    cdef vf least = vsplat(3e38), total = vsplat(0), value
    memset(pi, 0, round_up(k, LANES) * sizeof(float))
    # Four distant features at a time make four streams, which the processor fetches ahead.
    for f in range(features // 4):
        add_features(4, features // 4, distances + f * k, weights + f, k, pi)
    for f in range(features - features % 4, features):
        add_features(1, 0, distances + f * k, weights + f, k, pi)
    for j from 0 <= j < k by LANES:
        least = vmin(least, vfirst(vload(pi + j), k - j, least))
    least = vsplat(vleast(least))
    for j from 0 <= j < k by LANES:
        value = vfirst(vexp(vmin(least - vload(pi + j), vsplat(0))), k - j, vsplat(0))
        vstore(pi + j, value)
        total = total + value
    total = vsplat(1 / vsum(total))
    for j from 0 <= j < k by LANES:
        vstore(pi + j, vload(pi + j) * total)


cdef Py_ssize_t list_votes(const Neighbourhoods* data, const int32_t* index, int32_t* words,
                           int32_t* voters) noexcept nogil:
    """Flatten the neighbours' words into (word, neighbour) pairs, so that later loops do not branch."""
    cdef Py_ssize_t count = 0, total = data.word_starts[data.images], j, i, n
    cdef const int64_t* word_starts = data.word_starts
    cdef const int32_t* all_words = data.words
    cdef int64_t start
    for j in range(data.neighbours):
        start = word_starts[index[j]]
        n = word_starts[index[j] + 1] - start
        if n <= COPIED and start + COPIED <= total:
            memcpy(words + count, all_words + start, COPIED * sizeof(int32_t))
            for i from 0 <= i < COPIED by LANES:
                vstore_bits(voters + count + i, vsplat_bits(<int32_t>j))
        else:
            for i in range(n):
                words[count + i], voters[count + i] = all_words[start + i], <int32_t>j
        count += n
    return count


cdef inline vf costs_at(const Neighbourhoods* data, const float* signs, Py_ssize_t w) noexcept nogil:
    cdef vf cost = vif_less(vsplat(0), vload(signs + w), vsplat(data.present_cost), vsplat(data.absent_cost))
    return cost if w + LANES <= data.vocabulary else vfirst(cost, data.vocabulary - w, vsplat(0))


cdef float word_losses(Neighbourhoods data, const float* signs, const float* slope, const float* offset,
                       float* votes, float* chances) noexcept nogil:
    """One image's loss. Replaces each word's votes by the loss's derivative in them.

    The loops are short so that their iterations overlap.
    """
    cdef vf eps = vsplat(data.eps), gain = vsplat(1 - 2 * data.eps), zero = vsplat(0), one = vsplat(1)
    cdef vf total = zero, sign, x, margin, small, chance
    cdef Py_ssize_t size = data.vocabulary, w
    if slope == NULL:
        for w from 0 <= w < size by LANES:
            sign, x = vload(signs + w), vmin(vload(votes + w), one)
            chance = eps + gain * vif_less(zero, sign, x, one - x)
            vstore(chances + w, chance)
            vstore(votes + w, -(costs_at(&data, signs, w) * sign * gain) / chance)
    else:
        for w from 0 <= w < size by LANES:
            x = eps + gain * vmin(vload(votes + w), one)
            margin = vload_upto(slope + w, size - w) * x + vload_upto(offset + w, size - w)
            vstore(votes + w, vload(signs + w) * margin)
        for w from 0 <= w < size by LANES:
            vstore(chances + w, vexp(-vabs(vload(votes + w))))
        for w from 0 <= w < size by LANES:
            margin, small = vload(votes + w), vload(chances + w)
            chance = one / (one + small)
            total = total + costs_at(&data, signs, w) * vmin(margin, zero)
            x = costs_at(&data, signs, w) * vload(signs + w) * vload_upto(slope + w, size - w)
            vstore(chances + w, chance)
            vstore(votes + w, -gain * x * vif_less(margin, zero, chance, small * chance))
    for w from 0 <= w < size by LANES:
        total = total + costs_at(&data, signs, w) * vlog(vload(chances + w))
    return -vsum(total)


cdef int evaluate(const Neighbourhoods* data, const float* weights, const float* slope, const float* offset,
                  double* loss, double* gradient, float* predictions) noexcept nogil:
    cdef Py_ssize_t k = data.neighbours, features = data.features, longest = 0, image, count, i
    cdef Py_ssize_t padded_k = round_up(k, 16), padded_words = round_up(data.vocabulary, 16)
    for image in range(data.images):
        longest = max(longest, data.word_starts[image + 1] - data.word_starts[image])
    cdef Py_ssize_t pairs = k * longest + 16
    cdef Scratch scratch = Scratch(NULL, False)
    cdef float* pi = zeros(&scratch, padded_k)  # each neighbour's share
    cdef float* pull = floats(&scratch, padded_k)  # the loss's derivative in that share
    cdef float* votes = floats(&scratch, padded_words)
    cdef float* signs = floats(&scratch, padded_words)  # 1 for the image's own words, -1 for the others
    cdef float* chances = floats(&scratch, padded_words)
    cdef int32_t* words = <int32_t*>area(&scratch, pairs * sizeof(int32_t))
    cdef int32_t* voters = <int32_t*>area(&scratch, pairs * sizeof(int32_t))
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)
    cdef const float* distances
    cdef float mean_pull
    cdef Py_ssize_t quarter, pair
    loss[0] = 0
    memset(gradient, 0, features * sizeof(double))
    for image in range(data.images):
        distances = data.distances + image * features * k
        neighbour_weights(distances, weights, features, k, pi)
        count = list_votes(data, data.index + image * k, words, voters)
        for i from 0 <= i < padded_words by LANES:
            vstore(votes + i, vsplat(0))
            vstore(signs + i, vsplat(-1))
        for i in range(data.word_starts[image], data.word_starts[image + 1]):
            signs[data.words[i]] = 1
        for i in range(count):
            votes[words[i]] += pi[voters[i]]
        if predictions != NULL:
            for i in range(data.vocabulary):
                predictions[image * data.vocabulary + i] = data.eps + (1 - 2 * data.eps) * min(votes[i], 1)
        loss[0] += word_losses(data[0], signs, slope, offset, votes, chances)
        memset(pull, 0, padded_k * sizeof(float))
        quarter = count // 4  # four distant pairs at a time, since consecutive ones share a neighbour
        for i in range(quarter):
            for pair in range(4):
                pull[voters[pair * quarter + i]] += votes[words[pair * quarter + i]]
        for pair in range(4 * quarter, count):
            pull[voters[pair]] += votes[words[pair]]
        mean_pull = dot(pi, pull, padded_k)
        for i from 0 <= i < padded_k by LANES:
            vstore(pull + i, vload(pi + i) * (vsplat(mean_pull) - vload(pull + i)))
        for i in range(features):
            gradient[i] += dot(pull, distances + i * k, k)
    return leave(&scratch, DONE)


cdef TagPropLoops loops = TagPropLoops(evaluate)
address = <size_t>&loops
