"""TagProp's negative log-likelihood, and its gradient in the distance weights.

Each image is done in one pass over its distances, which lie feature by feature with a neighbour to a lane.
Its neighbours' words become a flat list of (word, neighbour) pairs, along which votes go out and the loss's
derivatives come back. For repeated calls those lists are kept, and the distances are read as 16 bits.
"""
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t
from libc.string cimport memset

from aia_core._kernels.loops cimport *
from aia_core._kernels.memory cimport *
from aia_core._kernels.simd cimport *
from aia_core._kernels.vmath cimport *

cdef enum:
    NARROW_FROM = 1 << 20  # distances; fewer stay in the cache anyway


cdef float ROUNDING_ALLOWED = 3e-4  # in a neighbour's energy, as a deviation


cdef inline vf vload_distances(bint narrow, const void* rows, Py_ssize_t i, Py_ssize_t left) noexcept nogil:
    """What lies past the end of a narrow row is read too, and must not count."""
    return vload_u16(<const uint16_t*>rows + i) if narrow else vload_upto(<const float*>rows + i, left)


cdef inline void add_features(bint narrow, int count, Py_ssize_t first, const void* distances, const float* weights,
                              Py_ssize_t k, float* energy) noexcept nogil:
    cdef vf[4] weight
    cdef vf total
    cdef Py_ssize_t f, j
    for f in range(count):
        weight[f] = vsplat(weights[first + f])
    for j from 0 <= j < k by LANES:
        total = vload(energy + j)
        for f in range(count):
            total = total + weight[f] * vload_distances(narrow, distances, (first + f) * k + j, k - j)
        vstore(energy + j, total)


cdef inline void neighbour_weights(bint narrow, const void* distances, const float* weights, Py_ssize_t features,
                                   Py_ssize_t k, float* pi) noexcept nogil:
    """The softmax of -w · d over one image's neighbours, zero in the padding."""
    cdef Py_ssize_t f, j
    cdef vf least = vsplat(3e38), total = vsplat(0), value
    memset(pi, 0, round_up(k, LANES) * sizeof(float))
    for f in range(features // 4):
        add_features(narrow, 4, 4 * f, distances, weights, k, pi)
    for f in range(features - features % 4, features):
        add_features(narrow, 1, f, distances, weights, k, pi)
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


cdef inline void pull_features(bint narrow, int count, Py_ssize_t first, const void* distances, const float* pull,
                               Py_ssize_t k, const char* ahead, float* out) noexcept nogil:
    """Also fetches half as many bytes as it reads, from `ahead`."""
    cdef Py_ssize_t size = 1 if narrow else 2
    cdef vf[4] totals
    cdef Py_ssize_t f, j
    for f in range(count):
        totals[f] = vsplat(0)
    for j from 0 <= j < k by LANES:
        for f in range((count * LANES * size + 63) // 64):
            prefetch(ahead + (first * k + count * j) * size + 64 * f)
        for f in range(count):
            totals[f] = totals[f] + vload(pull + j) * vload_distances(narrow, distances, (first + f) * k + j, k - j)
    for f in range(count):
        vstore(out + (first + f) * LANES, totals[f])


cdef inline int voter_bits(const Neighbourhoods* data) noexcept nogil:
    cdef int bits = 0
    while data.neighbours > 1 << bits:
        bits += 1
    return bits


cdef Py_ssize_t list_votes(const Neighbourhoods* data, Py_ssize_t image, uint32_t* votes) noexcept nogil:
    """Flatten the neighbours' words, so that later loops do not branch. A vote has its word above its voter."""
    cdef const int32_t* index = data.index + image * data.neighbours
    cdef Py_ssize_t count = 0, j, i
    cdef int bits = voter_bits(data)
    for j in range(data.neighbours):
        for i in range(data.word_starts[index[j]], data.word_starts[index[j] + 1]):
            votes[count] = <uint32_t>(<int64_t>data.words[i] << bits | j)
            count += 1
    return count


cdef void narrow_distances(Rehearsed* rehearsed) noexcept nogil:
    """Neither the softmax nor the gradient changes if a row is lessened by its least."""
    cdef Py_ssize_t features = rehearsed.data.features, k = rehearsed.data.neighbours, row, j
    cdef float* largest = rehearsed.steps + rehearsed.data.images * features
    cdef const float* values
    cdef vf low, high
    cdef float least, step, per_step
    for row in range(rehearsed.data.images * features):
        values = rehearsed.data.distances + row * k
        low = high = vsplat(values[0])
        for j from 0 <= j < k by LANES:
            low = vmin(low, vfirst(vload_upto(values + j, k - j), k - j, low))
            high = vmax(high, vfirst(vload_upto(values + j, k - j), k - j, high))
        least = vleast(low)
        step = max((-vleast(-high) - least) / 65535, <float>1e-37)
        rehearsed.steps[row], largest[row % features], per_step = step, max(largest[row % features], step), 1 / step
        for j in range(k):
            rehearsed.levels[row * k + j] = <uint16_t><int32_t>((values[j] - least) * per_step + <float>0.5)
    memset(rehearsed.levels + rehearsed.data.images * features * k, 0, 2 * LANES)


cdef Rehearsed* rehearse(const Neighbourhoods* data) noexcept nogil:
    """Neither of its additions takes more memory than half of the distances."""
    cdef Py_ssize_t values = data.images * data.features * data.neighbours, count = 0, i
    for i in range(data.images * data.neighbours):
        count += data.word_starts[data.index[i] + 1] - data.word_starts[data.index[i]]
    cdef Scratch scratch = Scratch(NULL, False)
    cdef Rehearsed made = Rehearsed(data[0], NULL, NULL, NULL, NULL, scratch)
    cdef Rehearsed* rehearsed = <Rehearsed*>area(&scratch, sizeof(Rehearsed))
    if values >= NARROW_FROM and data.neighbours >= 16:
        made.levels = <uint16_t*>area(&scratch, 2 * (values + LANES))
        made.steps = zeros(&scratch, (data.images + 1) * data.features)
    if count <= max(values // 2, 4 * NARROW_FROM):
        made.votes = <uint32_t*>area(&scratch, 4 * count)
        made.vote_starts = <int64_t*>zeros(&scratch, 2 * (data.images + 1))
    if scratch.failed:
        leave(&scratch, NO_MEMORY)
        return NULL
    if made.levels:
        narrow_distances(&made)
    for i in range(data.images if made.votes else 0):
        made.vote_starts[i + 1] = made.vote_starts[i] + list_votes(data, i, made.votes + made.vote_starts[i])
    made.memory = scratch
    rehearsed[0] = made
    return rehearsed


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


cdef inline int evaluate_as(bint narrow, const Rehearsed* rehearsed, const float* weights, const float* slope,
                            const float* offset, double* loss, double* gradient, float* predictions) noexcept nogil:
    cdef const Neighbourhoods* data = &rehearsed.data
    cdef Py_ssize_t k = data.neighbours, features = data.features, longest = 0, image, count, i, j
    cdef Py_ssize_t padded_k = round_up(k, 16), padded_words = round_up(data.vocabulary, 16)
    for image in range(0 if rehearsed.votes else data.images):
        longest = max(longest, data.word_starts[image + 1] - data.word_starts[image])
    cdef Scratch scratch = Scratch(NULL, False)
    cdef float* pi = zeros(&scratch, padded_k)  # each neighbour's share
    cdef float* pull = floats(&scratch, padded_k)  # the loss's derivative in that share
    cdef float* by_word = floats(&scratch, padded_words)
    cdef float* signs = floats(&scratch, padded_words)  # 1 for the image's own words, -1 for the others
    cdef float* chances = floats(&scratch, padded_words)
    cdef float* scaled = floats(&scratch, features)  # the weights of one image's steps
    cdef float* pulls = floats(&scratch, features * LANES)  # one image's gradient, before its lanes are summed
    cdef float* pending = zeros(&scratch, features * LANES)  # that of the last few
    cdef uint32_t* listed = <uint32_t*>area(&scratch, 4 * k * longest)
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)
    cdef Py_ssize_t row_bytes = features * k * (2 if narrow else 4), quarter, pace
    cdef const char* distances = <const char*>rehearsed.levels if narrow else <const char*>data.distances
    cdef const char* ahead
    cdef const uint32_t* votes = listed
    cdef int bits = voter_bits(data)
    cdef uint32_t voter = (1u << bits) - 1, vote
    cdef vf mean_pull
    loss[0] = 0
    memset(gradient, 0, features * sizeof(double))
    for image in range(data.images):
        for i in range(features):
            scaled[i] = weights[i] * rehearsed.steps[image * features + i] if narrow else weights[i]
        neighbour_weights(narrow, distances, scaled, features, k, pi)
        if rehearsed.votes:
            votes = rehearsed.votes + rehearsed.vote_starts[image]
            count = rehearsed.vote_starts[image + 1] - rehearsed.vote_starts[image]
        else:
            count = list_votes(data, image, listed)
        for i from 0 <= i < padded_words by LANES:
            vstore(by_word + i, vsplat(0))
            vstore(signs + i, vsplat(-1))
        for i in range(data.word_starts[image], data.word_starts[image + 1]):
            signs[data.words[i]] = 1
        # The next image's distances are fetched a little at a time, through all the loops that need no memory.
        ahead, quarter = distances + (row_bytes if image + 1 < data.images else 0), count // 4
        pace = row_bytes // 4 // max(quarter, 1)
        for i in range(quarter):
            prefetch(ahead + i * pace)
            for j in range(4):
                vote = votes[4 * i + j]
                by_word[vote >> bits] += pi[vote & voter]
        for i in range(4 * quarter, count):
            by_word[votes[i] >> bits] += pi[votes[i] & voter]
        if predictions != NULL:
            for i in range(data.vocabulary):
                predictions[image * data.vocabulary + i] = data.eps + (1 - 2 * data.eps) * min(by_word[i], 1)
        loss[0] += word_losses(data[0], signs, slope, offset, by_word, chances)
        memset(pull, 0, padded_k * sizeof(float))
        for i in range(quarter):  # four distant votes at a time, since consecutive ones share a voter
            prefetch(ahead + (quarter + i) * pace)
            prefetch(votes + count + 4 * i)
            for j in range(4):
                vote = votes[j * quarter + i]
                pull[vote & voter] += by_word[vote >> bits]
        for i in range(4 * quarter, count):
            pull[votes[i] & voter] += by_word[votes[i] >> bits]
        mean_pull = vsplat(dot(pi, pull, padded_k))
        for i from 0 <= i < padded_k by LANES:
            vstore(pull + i, vload(pi + i) * (mean_pull - vload(pull + i)))
        for i in range(features // 4):
            pull_features(narrow, 4, 4 * i, distances, pull, k, ahead + row_bytes // 2, pulls)
        for i in range(features - features % 4, features):
            pull_features(narrow, 1, i, distances, pull, k, ahead + row_bytes // 2, pulls)
        for i in range(features):
            vstore(pending + i * LANES, vload(pending + i * LANES) + vload(pulls + i * LANES) * vsplat(
                rehearsed.steps[image * features + i] if narrow else 1))
        for i in range(features if image % 16 == 15 or image + 1 == data.images else 0):
            gradient[i] += vsum(vload(pending + i * LANES))
            vstore(pending + i * LANES, vsplat(0))
        distances += row_bytes
    return leave(&scratch, DONE)


cdef int evaluate(const Rehearsed* rehearsed, const float* weights, const float* slope, const float* offset,
                  double* loss, double* gradient, float* predictions) noexcept nogil:
    """With large weights or far outliers, 16 bits would show, and the distances are read as they are."""
    cdef Py_ssize_t features = rehearsed.data.features, f
    cdef double variance = 0
    if <int64_t>rehearsed.data.vocabulary << voter_bits(&rehearsed.data) > 1LL << 32:
        return INVALID
    for f in range(features if rehearsed.levels else 0):
        variance += (<double>max(abs(weights[f]), 1) * rehearsed.steps[rehearsed.data.images * features + f]) ** 2 / 12
    if rehearsed.levels and variance < ROUNDING_ALLOWED ** 2:
        return evaluate_as(True, rehearsed, weights, slope, offset, loss, gradient, predictions)
    return evaluate_as(False, rehearsed, weights, slope, offset, loss, gradient, predictions)


cdef TagPropLoops loops = TagPropLoops(rehearse, evaluate)
address = <size_t>&loops
