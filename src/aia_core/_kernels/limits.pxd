# Bounds that several kernels and public modules share.

# A float constant is declared with its value as its C name, so that the compiler can fold it. Cython would make
# a variable of it otherwise.
cdef extern from *:
    const float HUGE "3e38f"  # stands in for infinity, whose arithmetic would give NaN
    const double LARGEST_FLOAT "3.4028234e38"
    const double LARGEST_BIN "1e18"  # the product of two sums of bins must stay finite
    const double LARGEST_PIXEL "1e12"  # sums of squared pixels must stay finite


cdef enum:
    MOST_LANES = 16  # floats in a vector at the widest level; arrays padded to this suit every level
    MOST_REGIONS = 256  # that a byte can name
