# TagProp's loss and its gradient; see aia_core.TagPropObjective. Nothing is checked.
#
# distances    (images, features, neighbours): note the order
# index        (images, neighbours), each below `images`
# word_starts  (images + 1,): image i has the distinct words[word_starts[i]:word_starts[i + 1]]
# weights      (features,)
# slope        (vocabulary,), as is `offset`; both NULL for the model without sigmoids
# gradient     (features,), written
# predictions  (images, vocabulary), written with x; may be NULL
#
# Returns 0, or -1 if memory ran out, or 1 if vocabulary × neighbours is too large; up to 2^31 is not.
cdef int tagprop_loss(const float* distances, const int* index, const long long* word_starts, const int* words,
                      Py_ssize_t images, Py_ssize_t features, Py_ssize_t neighbours, Py_ssize_t vocabulary,
                      float eps, const float* weights, const float* slope, const float* offset,
                      double* loss, double* gradient, float* predictions) noexcept nogil

# The same, prepared for many calls, which are then about twice as fast. The arrays must outlive the result.
# tagprop_new returns NULL if memory ran out. Any number of threads may use its result.
cdef void* tagprop_new(const float* distances, const int* index, const long long* word_starts, const int* words,
                       Py_ssize_t images, Py_ssize_t features, Py_ssize_t neighbours, Py_ssize_t vocabulary,
                       float eps) noexcept nogil
cdef int tagprop_evaluate(const void* objective, const float* weights, const float* slope, const float* offset,
                          double* loss, double* gradient, float* predictions) noexcept nogil
cdef void tagprop_free(void* objective) noexcept nogil
