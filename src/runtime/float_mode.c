/* Zen 5 predicts the mode that an instruction loads, in a small table indexed by a hash of its
 * address. Where two that load different modes share an entry, each flushes the pipeline, and a
 * tiny network takes over twice as long. So each mode has one instruction, and those lie at the
 * same offset in neighbouring cache lines, which share no entry wherever the linker puts them. */
#include "runtime/float_mode.h"

#if defined(__x86_64__)

/* The name in the comment keeps the compiler from merging them. */
#define DEFINE_LOAD(name)                                                                          \
    __attribute__((noinline, aligned(64))) void name(const unsigned *mode)                         \
    {                                                                                              \
        __asm__ volatile("ldmxcsr %0 # " #name : : "m"(*mode) : "memory");                         \
    }

DEFINE_LOAD(ffnn_load_flushing_mode)
DEFINE_LOAD(ffnn_load_keeping_mode)
DEFINE_LOAD(ffnn_load_callers_mode)

#endif
