"""Which kernel levels this processor can run."""

cdef extern from *:
    """
    #if defined(__x86_64__)
    #include <cpuid.h>
    #define HAS __builtin_cpu_supports
    static int runs_avx2(void) {
        unsigned a, b, c, d;  /* Clang's builtin knows no F16C before version 19. */
        return HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2")
            && __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C);
    }
    #define runs_avx512() (runs_avx2() && HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") \\
                           && HAS("avx512vl") && HAS("avx512vnni"))
    #else
    #define runs_avx2() 0
    #define runs_avx512() 0
    #endif
    """
    bint runs_avx2()
    bint runs_avx512()


def supported_levels():
    """The levels that run here, slowest first."""
    return ["baseline"] + ["avx2"] * runs_avx2() + ["avx512"] * runs_avx512()
