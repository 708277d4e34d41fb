"""TagProp's negative log-likelihood, and its gradient in the distance weights.

Each image is done in one pass over its distances, which lie feature by feature with a neighbour to a lane.
Its neighbours' words become a flat list of votes, along which their shares go out and the loss's derivatives
come back. For repeated calls those lists are kept, and the distances are "narrow": read as 16 bits (votes.pxi).
"""
from libc.stdint cimport int64_t, uint16_t, uint32_t
from libc.string cimport memset

from aia_core._kernels.limits cimport HUGE, MOST_LANES
from aia_core._kernels.loops cimport DONE, INVALID, NO_MEMORY, Neighbourhoods, Objective, TagPropLoops
from aia_core._kernels.memory cimport (CACHE_LINE, Scratch, area, divide_up, empty_scratch, floats, leave, round_up,
                                       zeros)
from aia_core._kernels.simd cimport (LANES, prefetch, vabs, vf, vif_less, vleast, vload, vload_u16, vmin, vsplat,
                                     vstore, vsum)
from aia_core._kernels.vmath cimport dot, vadd_to, vexp, vfirst, vload_upto, vlog

include "votes.pxi"

cdef extern from *:
    const float ROUNDING_ALLOWED "3e-4f"  # in a neighbour's energy, as a deviation


cdef enum:
    FEATURES = 4  # that are handled in one pass over the neighbours
    UNROLL = 4  # votes that are handled between two prefetches
    FLOAT_RUN = 16  # images whose gradients are summed in float32 before their total is added in float64


# One image's votes.
ctypedef struct Votes:
    const uint32_t* data
    Py_ssize_t count
    int bits  # see `voter_bits`


cdef inline vf vload_distances(bint narrow, const void* rows, Py_ssize_t i, Py_ssize_t left) noexcept nogil:
    """Load a vector of distances. What lies past the end of a narrow row is read too, and must not count."""
    if narrow:
        return vload_u16(<const uint16_t*>rows + i)
    return vload_upto(<const float*>rows + i, left)


cdef inline void add_features(bint narrow, int count, Py_ssize_t first, const void* distances, const float* weights,
                              Py_ssize_t k, float* energies) noexcept nogil:
    """Add the weighted distances of `count` features to each neighbour's energy."""
    cdef vf[FEATURES] weight
    cdef vf total
    cdef Py_ssize_t f, j
    for f in range(count):
        weight[f] = vsplat(weights[first + f])
    for j from 0 <= j < k by LANES:
        total = vload(energies + j)
        for f in range(count):
            total = total + weight[f] * vload_distances(narrow, distances, (first + f) * k + j, k - j)
        vstore(energies + j, total)


cdef inline void softmax_of_negated(float* values, Py_ssize_t k) noexcept nogil:
    """Replace k energies by their shares. The rest of the last vector becomes zero."""
    cdef vf lowest = vsplat(HUGE)
    cdef Py_ssize_t j
    for j from 0 <= j < k by LANES:
        lowest = vmin(lowest, vfirst(vload(values + j), k - j, lowest))
    cdef vf least = vsplat(vleast(lowest))

    cdef vf total = vsplat(0)
    cdef vf exponent, value
    for j from 0 <= j < k by LANES:
        exponent = vmin(least - vload(values + j), vsplat(0))
        value = vfirst(vexp(exponent), k - j, vsplat(0))
        vstore(values + j, value)
        total = total + value
    cdef vf scale = vsplat(1 / vsum(total))
    for j from 0 <= j < k by LANES:
        vstore(values + j, vload(values + j) * scale)


cdef inline void neighbour_shares(bint narrow, const void* distances, const float* weights, Py_ssize_t features,
                                  Py_ssize_t k, float* shares) noexcept nogil:
    """Write the softmax of -weights · distances over one image's neighbours."""
    cdef Py_ssize_t f
    memset(shares, 0, round_up(k, LANES) * sizeof(float))
    for f in range(features // FEATURES):
        add_features(narrow, FEATURES, FEATURES * f, distances, weights, k, shares)
    for f in range(features - features % FEATURES, features):
        add_features(narrow, 1, f, distances, weights, k, shares)
    softmax_of_negated(shares, k)


cdef inline uint32_t word_of(uint32_t vote, int bits) noexcept nogil:
    return vote >> bits


cdef inline uint32_t voter_of(uint32_t vote, int bits) noexcept nogil:
    return vote & ((1u << bits) - 1)


cdef void count_votes(Votes votes, const float* shares, const char* ahead, Py_ssize_t pace,
                      float* by_word) noexcept nogil:
    """Add each neighbour's share to its words. Each round prefetches `pace` bytes further from `ahead`."""
    cdef Py_ssize_t rounds = votes.count // UNROLL
    cdef uint32_t vote
    cdef Py_ssize_t i, j
    for i in range(rounds):
        prefetch(ahead + i * pace)
        for j in range(UNROLL):
            vote = votes.data[UNROLL * i + j]
            by_word[word_of(vote, votes.bits)] += shares[voter_of(vote, votes.bits)]
    for i in range(UNROLL * rounds, votes.count):
        vote = votes.data[i]
        by_word[word_of(vote, votes.bits)] += shares[voter_of(vote, votes.bits)]


cdef void return_derivatives(Votes votes, const float* by_word, const char* ahead, Py_ssize_t pace,
                             float* by_neighbour) noexcept nogil:
    """Add each word's derivative to its voters. This prefetches as `count_votes` does, and the next votes too."""
    cdef Py_ssize_t rounds = votes.count // UNROLL
    cdef uint32_t vote
    cdef Py_ssize_t i, j
    for i in range(rounds):
        prefetch(ahead + i * pace)
        prefetch(votes.data + votes.count + UNROLL * i)
        for j in range(UNROLL):  # distant votes, since consecutive ones share a voter
            vote = votes.data[j * rounds + i]
            by_neighbour[voter_of(vote, votes.bits)] += by_word[word_of(vote, votes.bits)]
    for i in range(UNROLL * rounds, votes.count):
        vote = votes.data[i]
        by_neighbour[voter_of(vote, votes.bits)] += by_word[word_of(vote, votes.bits)]


cdef inline vf costs_at(const Neighbourhoods* data, const float* signs, Py_ssize_t w) noexcept nogil:
    """Return the weights in the loss of the words from number w. They are zero past the vocabulary."""
    cdef vf costs = vif_less(vsplat(0), vload(signs + w), vsplat(data.present_cost), vsplat(data.absent_cost))
    if w + LANES <= data.vocabulary:
        return costs
    return vfirst(costs, data.vocabulary - w, vsplat(0))


cdef inline void plain_chances(const Neighbourhoods* data, const float* signs, float* by_word,
                               float* chances) noexcept nogil:
    """Write the chance of each word's true label, and replace its votes by the loss's derivative in them."""
    cdef vf eps = vsplat(data.eps)
    cdef vf gain = vsplat(1 - 2 * data.eps)
    cdef vf sign, share, chance
    cdef Py_ssize_t w
    for w from 0 <= w < data.vocabulary by LANES:
        sign = vload(signs + w)
        share = vmin(vload(by_word + w), vsplat(1))
        chance = eps + gain * vif_less(vsplat(0), sign, share, vsplat(1) - share)
        vstore(chances + w, chance)
        vstore(by_word + w, -(costs_at(data, signs, w) * sign * gain) / chance)


cdef inline vf sigmoid_chances(const Neighbourhoods* data, const float* signs, const float* slope,
                               const float* offset, float* by_word, float* chances) noexcept nogil:
    """Do as `plain_chances` does for the model with sigmoids.

    So that nothing underflows, ln sigmoid(m) is split into min(m, 0) + ln sigmoid(|m|). The weighted sum of the
    first parts is returned, and the chances are sigmoid(|m|). The loops are short so that their iterations overlap.
    """
    cdef Py_ssize_t size = data.vocabulary
    cdef vf eps = vsplat(data.eps)
    cdef vf gain = vsplat(1 - 2 * data.eps)
    cdef vf zero = vsplat(0)
    cdef vf one = vsplat(1)
    cdef vf total = zero
    cdef vf x, logit, margin, odds, chance, costs, steepness, miss
    cdef Py_ssize_t w
    for w from 0 <= w < size by LANES:
        x = eps + gain * vmin(vload(by_word + w), one)
        logit = vload_upto(slope + w, size - w) * x + vload_upto(offset + w, size - w)
        vstore(by_word + w, vload(signs + w) * logit)
    for w from 0 <= w < size by LANES:
        vstore(chances + w, vexp(-vabs(vload(by_word + w))))
    for w from 0 <= w < size by LANES:
        margin = vload(by_word + w)
        odds = vload(chances + w)
        chance = one / (one + odds)
        costs = costs_at(data, signs, w)
        total = total + costs * vmin(margin, zero)
        steepness = costs * vload(signs + w) * vload_upto(slope + w, size - w)
        miss = vif_less(margin, zero, chance, odds * chance)  # sigmoid(-margin)
        vstore(chances + w, chance)
        vstore(by_word + w, -gain * steepness * miss)
    return total


cdef float word_losses(Neighbourhoods data, const float* signs, const float* slope, const float* offset,
                       float* by_word, float* chances) noexcept nogil:
    """Return one image's loss, and replace each word's votes by the loss's derivative in them."""
    cdef vf total = vsplat(0)
    cdef Py_ssize_t w
    if slope == NULL:
        plain_chances(&data, signs, by_word, chances)
    else:
        total = sigmoid_chances(&data, signs, slope, offset, by_word, chances)
    for w from 0 <= w < data.vocabulary by LANES:
        total = total + costs_at(&data, signs, w) * vlog(vload(chances + w))
    return -vsum(total)


cdef inline void through_softmax(const float* shares, Py_ssize_t n, float* derivatives) noexcept nogil:
    """Turn the loss's derivatives in the neighbours' shares into those in their energies."""
    cdef vf mean = vsplat(dot(shares, derivatives, n))
    cdef Py_ssize_t j
    for j from 0 <= j < n by LANES:
        vstore(derivatives + j, vload(shares + j) * (mean - vload(derivatives + j)))


cdef inline void differentiate_features(bint narrow, int count, Py_ssize_t first, const void* distances,
                                        const float* by_neighbour, Py_ssize_t k, const char* ahead,
                                        float* out) noexcept nogil:
    """Write a vector for each of `count` features, whose lanes add up to the loss's derivative in its weight.

    This also prefetches half as many bytes as it reads, from `ahead`.
    """
    cdef Py_ssize_t half_value = 1 if narrow else 2  # bytes
    cdef vf[FEATURES] totals
    cdef vf some
    cdef Py_ssize_t line, f, j
    for f in range(count):
        totals[f] = vsplat(0)
    for j from 0 <= j < k by LANES:
        for line in range(divide_up(count * LANES * half_value, CACHE_LINE)):
            prefetch(ahead + (first * k + count * j) * half_value + CACHE_LINE * line)
        for f in range(count):
            some = vload_distances(narrow, distances, (first + f) * k + j, k - j)
            totals[f] = totals[f] + vload(by_neighbour + j) * some
    for f in range(count):
        vstore(out + (first + f) * LANES, totals[f])


cdef inline void differentiate_weights(bint narrow, const void* distances, const float* by_neighbour,
                                       Py_ssize_t features, Py_ssize_t k, const char* ahead, float* out) noexcept nogil:
    cdef Py_ssize_t f
    for f in range(features // FEATURES):
        differentiate_features(narrow, FEATURES, FEATURES * f, distances, by_neighbour, k, ahead, out)
    for f in range(features - features % FEATURES, features):
        differentiate_features(narrow, 1, f, distances, by_neighbour, k, ahead, out)


cdef inline float step_of(bint narrow, const Objective* objective, Py_ssize_t row) noexcept nogil:
    """Return what one unit of a row of distances is worth, as they are read."""
    if narrow:
        return objective.steps[row]
    return 1


cdef inline Py_ssize_t room_for_votes(const Objective* objective) noexcept nogil:
    """Return the most votes that `votes_for` may have to list."""
    if objective.votes != NULL:
        return 0
    cdef Py_ssize_t most_words = 0
    cdef Py_ssize_t image
    for image in range(objective.data.images):
        most_words = max(most_words, word_count(&objective.data, image))
    return objective.data.neighbours * most_words


cdef inline Votes votes_for(const Objective* objective, Py_ssize_t image, int bits, uint32_t* room) noexcept nogil:
    """Return an image's votes. If they have not been kept, they are listed in `room`."""
    if objective.votes == NULL:
        return Votes(data=room, count=list_votes(&objective.data, image, room), bits=bits)
    cdef Py_ssize_t start = objective.vote_starts[image]
    return Votes(data=objective.votes + start, count=objective.vote_starts[image + 1] - start, bits=bits)


cdef inline int evaluate_as(bint narrow, const Objective* objective, const float* weights, const float* slope,
                            const float* offset, double* loss, double* gradient, float* predictions) noexcept nogil:
    cdef const Neighbourhoods* data = &objective.data
    cdef Py_ssize_t k = data.neighbours
    cdef Py_ssize_t features = data.features
    cdef Py_ssize_t padded_k = round_up(k, MOST_LANES)
    cdef Py_ssize_t padded_words = round_up(data.vocabulary, MOST_LANES)

    cdef Scratch scratch = empty_scratch()
    cdef float* shares = zeros(&scratch, padded_k)
    cdef float* by_neighbour = floats(&scratch, padded_k)  # the loss's derivatives
    cdef float* by_word = floats(&scratch, padded_words)  # first the votes, then the loss's derivatives in them
    cdef float* signs = floats(&scratch, padded_words)  # 1 for the image's own words, -1 for the others
    cdef float* chances = floats(&scratch, padded_words)
    cdef float* unit_weights = floats(&scratch, features)  # the weights of one unit of an image's distances
    cdef float* by_feature = floats(&scratch, features * LANES)  # one image's gradient, before its lanes are summed
    cdef float* pending = zeros(&scratch, features * LANES)  # that of the last few images
    cdef uint32_t* room = <uint32_t*>area(&scratch, room_for_votes(objective) * sizeof(uint32_t))
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)

    cdef Py_ssize_t image_bytes = features * k * (2 if narrow else 4)
    cdef const char* distances = <const char*>objective.levels if narrow else <const char*>data.distances
    cdef int bits = voter_bits(data)
    cdef const char* ahead
    cdef bint is_last
    cdef Votes votes
    cdef vf step
    cdef Py_ssize_t image, rounds, pace, f, w, i
    loss[0] = 0
    memset(gradient, 0, features * sizeof(double))
    for image in range(data.images):
        for f in range(features):
            unit_weights[f] = weights[f] * step_of(narrow, objective, image * features + f)
        neighbour_shares(narrow, distances, unit_weights, features, k, shares)
        votes = votes_for(objective, image, bits, room)
        for w from 0 <= w < padded_words by LANES:
            vstore(by_word + w, vsplat(0))
            vstore(signs + w, vsplat(-1))
        for i in range(data.word_starts[image], data.word_starts[image + 1]):
            signs[data.words[i]] = 1

        # The next image's distances are fetched a little at a time, by the loops that need no memory: a quarter
        # as the votes go out, a quarter as they come back, and half with the gradient.
        is_last = image + 1 == data.images
        ahead = distances if is_last else distances + image_bytes
        rounds = votes.count // UNROLL
        pace = image_bytes // 4 // max(rounds, 1)

        count_votes(votes, shares, ahead, pace, by_word)
        if predictions != NULL:
            for w in range(data.vocabulary):
                predictions[image * data.vocabulary + w] = data.eps + (1 - 2 * data.eps) * min(by_word[w], 1)
        loss[0] += word_losses(data[0], signs, slope, offset, by_word, chances)

        memset(by_neighbour, 0, padded_k * sizeof(float))
        return_derivatives(votes, by_word, ahead + rounds * pace, pace, by_neighbour)
        through_softmax(shares, padded_k, by_neighbour)
        differentiate_weights(narrow, distances, by_neighbour, features, k, ahead + image_bytes // 2, by_feature)
        for f in range(features):
            step = vsplat(step_of(narrow, objective, image * features + f))
            vadd_to(pending + f * LANES, vload(by_feature + f * LANES) * step)
        if is_last or (image + 1) % FLOAT_RUN == 0:
            for f in range(features):
                gradient[f] += vsum(vload(pending + f * LANES))
                vstore(pending + f * LANES, vsplat(0))
        distances += image_bytes
    return leave(&scratch, DONE)


cdef inline bint narrow_is_enough(const Objective* objective, const float* weights) noexcept nogil:
    """Tell whether there are 16-bit distances, and whether large weights or far outliers would not show them."""
    if objective.levels == NULL:
        return False
    cdef const float* steps = largest_steps(objective)
    cdef double variance = 0
    cdef double weight
    cdef Py_ssize_t f
    for f in range(objective.data.features):
        weight = max(abs(weights[f]), 1)
        variance += (weight * steps[f]) ** 2 / 12  # that of a uniform error
    return variance < ROUNDING_ALLOWED ** 2


cdef int evaluate(const Objective* objective, const float* weights, const float* slope, const float* offset,
                  double* loss, double* gradient, float* predictions) noexcept nogil:
    """Write the loss and its gradient, and the predictions unless they are NULL. A vote must fit 32 bits."""
    cdef int64_t possible_votes = <int64_t>objective.data.vocabulary << voter_bits(&objective.data)
    if possible_votes > 1LL << 32:
        return INVALID
    if narrow_is_enough(objective, weights):
        return evaluate_as(True, objective, weights, slope, offset, loss, gradient, predictions)
    return evaluate_as(False, objective, weights, slope, offset, loss, gradient, predictions)


cdef TagPropLoops loops = TagPropLoops(prepare=prepare, evaluate=evaluate)
address = <size_t>&loops
