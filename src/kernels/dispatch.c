/* Choosing an instruction set at run time. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/sizes.h"
#include "kernels/kernels.h"

extern const ffnn_kernels ffnn_kernels_baseline, ffnn_kernels_neon, ffnn_kernels_neon_dot,
    ffnn_kernels_avx2, ffnn_kernels_avx2_vnni, ffnn_kernels_avx512, ffnn_kernels_avx512_vnni;

/* From least to most demanding. */
enum { BASELINE, NEON, NEON_DOT, AVX2, AVX2_VNNI, AVX512, AVX512_VNNI, SET_COUNT };
static const char *const names[SET_COUNT] = {"baseline",  "neon",   "neon-dot",   "avx2",
                                             "avx2-vnni", "avx512", "avx512-vnni"};

#if defined(__x86_64__) && !defined(FFNN_BASELINE_ONLY)
#include <cpuid.h>

/* Older compilers do not know this feature. Asking is slow in a virtual machine, so it is kept. */
static bool has_avx_vnni(void)
{
    enum { UNKNOWN, NO, YES };
    static atomic_int answer;
    if (answer == UNKNOWN) {
        unsigned features = 0, other = 0;
        const bool has_leaf = __get_cpuid_count(7, 1, &features, &other, &other, &other);
        answer = has_leaf && features & 1U << 4 ? YES : NO;
    }
    return answer == YES;
}

static void find_sets(const ffnn_kernels **sets)
{
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")) {
        sets[AVX2] = &ffnn_kernels_avx2;
        sets[AVX2_VNNI] = has_avx_vnni() ? &ffnn_kernels_avx2_vnni : NULL;
    }
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq")) {
        sets[AVX512] = &ffnn_kernels_avx512;
        sets[AVX512_VNNI] = __builtin_cpu_supports("avx512vnni") ? &ffnn_kernels_avx512_vnni : NULL;
    }
}
#elif defined(__aarch64__) && !defined(FFNN_BASELINE_ONLY)
#if defined(__linux__)
#include <sys/auxv.h>
#define HAS_DOT_PRODUCTS (getauxval(AT_HWCAP) & HWCAP_ASIMDDP)
#elif defined(__ARM_FEATURE_DOTPROD)
#define HAS_DOT_PRODUCTS true
#else
#define HAS_DOT_PRODUCTS false
#endif

static void find_sets(const ffnn_kernels **sets)
{
    sets[NEON] = &ffnn_kernels_neon;
    sets[NEON_DOT] = HAS_DOT_PRODUCTS ? &ffnn_kernels_neon_dot : NULL;
}
#else
static void find_sets(const ffnn_kernels **sets)
{
    (void)sets;
}
#endif

const ffnn_kernels *ffnn_choose_kernels(void)
{
    const ffnn_kernels *sets[SET_COUNT] = {[BASELINE] = &ffnn_kernels_baseline};
    find_sets(sets);
    const char *cap = getenv("FFNN_ISA"); /* NOLINT(concurrency-mt-unsafe) */
    const ffnn_kernels *best = NULL;
    for (size_t i = 0; i < SET_COUNT; i++) {
        best = sets[i] ? sets[i] : best;
        if (cap && strcmp(cap, names[i]) == 0)
            return best;
    }
    return cap && *cap ? NULL : best;
}
