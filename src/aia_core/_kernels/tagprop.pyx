"""TagProp's negative log-likelihood, and its gradient in the distance weights."""
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from aia_core._kernels.loops cimport *
from aia_core._kernels.simd cimport *
from aia_core._kernels.vmath cimport *

cdef enum:
    COPIED = 8  # words of a neighbour copied at once, whether or not it has so many


cdef void neighbour_weights(const float* distances, const float* weights, Py_ssize_t features, Py_ssize_t k,
                            float* pi) noexcept nogil:
    """The softmax of -w · d over one image's neighbours, zero in the padding."""
    cdef Py_ssize_t f, j
    cdef vf weight, least = vsplat(3e38), total = vsplat(0), value
    memset(pi, 0, round_up(k, LANES) * sizeof(float))
    for f in range(features):
        weight = vsplat(weights[f])
        for j from 0 <= j < k - LANES + 1 by LANES:
            vstore(pi + j, vload(pi + j) + weight * vload(distances + f * k + j))
        if k % LANES:
            j = k - k % LANES
            vstore(pi + j, vload(pi + j) + weight * vload_part(distances + f * k + j, k % LANES))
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
    cdef int64_t start
    for j in range(data.neighbours):
        start = data.word_starts[index[j]]
        n = data.word_starts[index[j] + 1] - start
        if n <= COPIED and start + COPIED <= total:
            memcpy(words + count, data.words + start, COPIED * sizeof(int32_t))
            for i in range(COPIED):
                voters[count + i] = <int32_t>j
        else:
            for i in range(n):
                words[count + i], voters[count + i] = data.words[start + i], <int32_t>j
        count += n
    return count


cdef float word_losses(const Neighbourhoods* data, const float* signs, const float* slope, const float* offset,
                       float* votes) noexcept nogil:
    """One image's loss. Replaces each word's votes by the loss's derivative in them."""
    cdef vf eps = vsplat(data.eps), gain = vsplat(1 - 2 * data.eps), zero = vsplat(0), one = vsplat(1)
    cdef vf total = zero, sign, cost, x, steepness, margin, small, chance
    cdef Py_ssize_t w, left
    for w from 0 <= w < data.vocabulary by LANES:
        left = data.vocabulary - w
        sign = vload(signs + w)
        cost = vfirst(vif_less(zero, sign, vsplat(data.present_cost), vsplat(data.absent_cost)), left, zero)
        x = vmin(vload(votes + w), one)
        if slope == NULL:
            chance = eps + gain * vif_less(zero, sign, x, one - x)
            total = total - cost * vlog(chance)
            vstore(votes + w, -(cost * sign * gain) / chance)
        else:
            steepness = sign * vload_upto(slope + w, left)
            margin = steepness * (eps + gain * x) + sign * vload_upto(offset + w, left)
            small = vexp(-vabs(margin))
            total = total + cost * (vlog(one + small) - vmin(margin, zero))
            vstore(votes + w, -(cost * steepness * gain) * vif_less(margin, zero, one, small) / (one + small))
    return vsum(total)


cdef int evaluate(const Neighbourhoods* data, const float* weights, const float* slope, const float* offset,
                  double* loss, double* gradient, float* predictions) noexcept nogil:
    cdef Py_ssize_t k = data.neighbours, features = data.features, longest = 0, image, count, i
    cdef Py_ssize_t padded_k = round_up(k, 16), padded_words = round_up(data.vocabulary, 16)
    for image in range(data.images):
        longest = max(longest, data.word_starts[image + 1] - data.word_starts[image])
    cdef Py_ssize_t pairs = k * longest + COPIED
    cdef float* pi = <float*>allocate(8 * (padded_k + padded_words + pairs))
    if pi == NULL:
        return NO_MEMORY
    cdef float* pull = pi + padded_k
    cdef float* votes = pull + padded_k
    cdef float* signs = votes + padded_words
    cdef int32_t* words = <int32_t*>(signs + padded_words)
    cdef int32_t* voters = words + pairs
    cdef const float* distances
    cdef float mean_pull
    loss[0] = 0
    memset(gradient, 0, features * sizeof(double))
    for image in range(data.images):
        distances = data.distances + image * features * k
        neighbour_weights(distances, weights, features, k, pi)
        count = list_votes(data, data.index + image * k, words, voters)
        for i in range(padded_words):
            votes[i], signs[i] = 0, -1
        for i in range(data.word_starts[image], data.word_starts[image + 1]):
            signs[data.words[i]] = 1
        for i in range(count):
            votes[words[i]] += pi[voters[i]]
        if predictions != NULL:
            for i in range(data.vocabulary):
                predictions[image * data.vocabulary + i] = data.eps + (1 - 2 * data.eps) * min(votes[i], 1)
        loss[0] += word_losses(data, signs, slope, offset, votes)
        memset(pull, 0, padded_k * sizeof(float))
        for i in range(count):
            pull[voters[i]] += votes[words[i]]
        mean_pull = dot(pi, pull, padded_k)
        for i in range(padded_k):
            pull[i] = pi[i] * (mean_pull - pull[i])
        for i in range(features):
            gradient[i] += dot(pull, distances + i * k, k)
    release(pi)
    return DONE


cdef TagPropLoops loops = TagPropLoops(evaluate)
address = <size_t>&loops
