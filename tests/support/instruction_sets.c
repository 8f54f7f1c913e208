/* The CPU is asked here, and not through the library, whose choice is among the things tested. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/support.h"

typedef struct {
    const char *name;
    bool is_present;
} instruction_set;

enum { MOST_SETS = 5 };

#if defined(FFNN_BASELINE_ONLY) || !(defined(__x86_64__) || defined(__aarch64__))
static void list_wider_sets(instruction_set *sets)
{
    (void)sets;
}
#elif defined(__x86_64__)
#include <cpuid.h>

static void list_wider_sets(instruction_set *sets)
{
    unsigned eax = 0, other = 0;
    __get_cpuid_count(7, 1, &eax, &other, &other, &other);
    const bool avx2 = __builtin_cpu_supports("avx2"), avx512 = __builtin_cpu_supports("avx512vl");
    sets[0] = (instruction_set){"avx2", avx2};
    sets[1] = (instruction_set){"avx2-vnni", avx2 && eax & 1U << 4};
    sets[2] = (instruction_set){"avx512", avx512};
    sets[3] = (instruction_set){"avx512-vnni", avx512 && __builtin_cpu_supports("avx512vnni")};
}
#else
#if defined(__linux__)
#include <sys/auxv.h>
#endif

static void list_wider_sets(instruction_set *sets)
{
    sets[0] = (instruction_set){"neon", true};
    sets[1] = (instruction_set){"neon-dot", false};
#if defined(__linux__)
    sets[1].is_present = getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#elif defined(__ARM_FEATURE_DOTPROD)
    sets[1].is_present = true;
#endif
}
#endif

static bool next_set(int *set, bool with_variants)
{
    static instruction_set sets[MOST_SETS + 1] = {{"baseline", true}};
    static bool is_reported[MOST_SETS];
    static char callers[32];
    static bool is_past_cap;
    if (*set == 0) {
        list_wider_sets(sets + 1);
        (void)snprintf(callers, sizeof callers, "%s", current_set());
        is_past_cap = false;
    }
    while (sets[*set].name) {
        const int index = (*set)++;
        const char *name = sets[index].name;
        const char *objection = is_past_cap               ? "FFNN_ISA rules it out"
                                : !sets[index].is_present ? "this CPU lacks it"
                                : index == 0 && getenv("FFNN_TEST_SKIPS_BASELINE")
                                    ? "FFNN_TEST_SKIPS_BASELINE is set"
                                    : NULL;
        is_past_cap |= strcmp(callers, name) == 0;
        if (!with_variants && strchr(name, '-'))
            continue;
        if (!objection) {
            setenv("FFNN_ISA", name, 1);
            assert_memory_equal(ffnn_instruction_set(), name, strcspn(name, "-"));
            return true;
        }
        if (!is_reported[index])
            print_message("[  SKIPPED ] %s: %s\n", name, objection);
        is_reported[index] = true;
    }
    setenv("FFNN_ISA", callers, 1);
    return false;
}

bool next_instruction_set(int *set)
{
    return next_set(set, false);
}

bool next_integer_set(int *set)
{
    return next_set(set, true);
}

const char *current_set(void)
{
    const char *setting = getenv("FFNN_ISA");
    return setting ? setting : "";
}
