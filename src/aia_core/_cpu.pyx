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

    #if defined(__aarch64__) && defined(__linux__)
    #include <sys/auxv.h>
    #define runs_dotprod() ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0)
    #elif defined(__ARM_FEATURE_DOTPROD)  /* as on every Mac */
    #define runs_dotprod() 1
    #else
    #define runs_dotprod() 0
    #endif
    """
    bint runs_avx2()
    bint runs_avx512()
    bint runs_dotprod()


def supported_levels():
    """The levels that run here, slowest first."""
    return ["baseline"] + ["dotprod"] * runs_dotprod() + ["avx2"] * runs_avx2() + ["avx512"] * runs_avx512()
