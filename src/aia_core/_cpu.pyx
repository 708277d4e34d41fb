"""Which kernel levels this processor can run."""

cdef extern from *:
    """
    #if defined(__x86_64__)
    #include <cpuid.h>
    #define HAS __builtin_cpu_supports

    /* Clang's builtin knows no F16C before version 19. */
    static int has_f16c(void) {
        unsigned eax, ebx, ecx, edx;
        return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
    }

    static int runs_avx2(void) {
        return HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2") && has_f16c();
    }

    static int runs_avx512(void) {
        return runs_avx2() && HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl")
            && HAS("avx512vnni");
    }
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
    """List the levels that run here, the slowest first."""
    levels = ["baseline"]
    if runs_dotprod():
        levels.append("dotprod")
    if runs_avx2():
        levels.append("avx2")
    if runs_avx512():
        levels.append("avx512")
    return levels
