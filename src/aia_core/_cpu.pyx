"""Which kernel levels this processor can run."""

cdef extern from *:
    """
    #if defined(__x86_64__)
    #include <cpuid.h>

    /* __builtin_cpu_supports does not link with clang-cl, and knows no F16C before Clang 19. */
    #define HAS_ALL(found, wanted) (((found) & (wanted)) == (wanted))
    #define YMM_STATE 0x06
    #define ZMM_STATE 0xe6

    /* The registers that the system saves on a switch of threads. Only call it where OSXSAVE is set. */
    static unsigned saved_state(void) {
        unsigned low, high;
        __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
        return low;
    }

    static int runs_avx2(void) {
        unsigned eax, ebx, ecx, edx;
        return __get_cpuid(1, &eax, &ebx, &ecx, &edx)
            && HAS_ALL(ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)
            && HAS_ALL(saved_state(), YMM_STATE)
            && __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)
            && HAS_ALL(ebx, bit_AVX2 | bit_BMI | bit_BMI2);
    }

    static int runs_avx512bw(void) {
        unsigned eax, ebx, ecx, edx;
        return runs_avx2()
            && HAS_ALL(saved_state(), ZMM_STATE)
            && __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)
            && HAS_ALL(ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
    }

    static int runs_avx512(void) {
        unsigned eax, ebx, ecx, edx;
        return runs_avx512bw()
            && __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)
            && HAS_ALL(ecx, bit_AVX512VNNI);
    }
    #else
    #define runs_avx2() 0
    #define runs_avx512bw() 0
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
    bint runs_avx512bw()
    bint runs_avx512()
    bint runs_dotprod()


def supported_levels():
    """List the levels that run here, the slowest first."""
    levels = ["baseline"]
    if runs_dotprod():
        levels.append("dotprod")
    if runs_avx2():
        levels.append("avx2")
    if runs_avx512bw():
        levels.append("avx512bw")
    if runs_avx512():
        levels.append("avx512")
    return levels
