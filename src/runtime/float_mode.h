/* The floating-point mode of a run: round to nearest, no traps, and denormals flushed to zero,
 * since they slow many CPUs a hundredfold. The caller's mode and flags are put back afterwards. */
#ifndef FFNN_RUNTIME_FLOAT_MODE_H
#define FFNN_RUNTIME_FLOAT_MODE_H

#include <fenv.h>
#include <stdbool.h>
#include <stdint.h>

/* Until the end of the block, use C's default mode. Loading and saving do arithmetic too, which
 * must neither spring the host's traps nor follow its rounding. */
#define FFNN_USE_DEFAULT_FLOAT_MODE()                                                              \
    __attribute__((cleanup(ffnn_restore_float_environment), unused)) const fenv_t callers_mode_ =  \
        ffnn_reset_float_environment()

static inline fenv_t ffnn_reset_float_environment(void)
{
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    return callers;
}

static inline void ffnn_restore_float_environment(const fenv_t *callers)
{
    fesetenv(callers);
}

#if defined(__x86_64__)

typedef unsigned ffnn_float_mode;

/* Each is one instruction; float_mode.c says why there are three. */
void ffnn_load_flushing_mode(const unsigned *mode), ffnn_load_keeping_mode(const unsigned *mode),
    ffnn_load_callers_mode(const unsigned *mode);

/* Within a run. */
static inline void ffnn_flush_denormals(bool flushes)
{
    /* A flag that is already set costs nothing to raise. */
    enum { FLAGS = 0x3F, NO_TRAPS = 0x1F80, FLUSH_INPUTS = 0x40, FLUSH_RESULTS = 0x8000 };
    static const unsigned keeping = FLAGS | NO_TRAPS;
    static const unsigned flushing = FLAGS | NO_TRAPS | FLUSH_INPUTS | FLUSH_RESULTS;
    if (flushes)
        ffnn_load_flushing_mode(&flushing);
    else
        ffnn_load_keeping_mode(&keeping);
}

static inline void ffnn_enter_float_mode(ffnn_float_mode *callers)
{
    __asm__ volatile("stmxcsr %0" : "=m"(*callers));
    ffnn_flush_denormals(true);
}

static inline void ffnn_leave_float_mode(const ffnn_float_mode *callers)
{
    ffnn_load_callers_mode(callers);
}

#elif defined(__aarch64__)

typedef struct {
    uint64_t control, flags;
} ffnn_float_mode;

static inline void ffnn_flush_denormals(bool flushes)
{
    const uint64_t flush_to_zero = (uint64_t)flushes << 24;
    __asm__ volatile("msr fpcr, %0" : : "r"(flush_to_zero) : "memory");
}

static inline void ffnn_enter_float_mode(ffnn_float_mode *callers)
{
    __asm__ volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(callers->control), "=r"(callers->flags));
    ffnn_flush_denormals(true);
}

static inline void ffnn_leave_float_mode(const ffnn_float_mode *callers)
{
    __asm__ volatile("msr fpcr, %0\n\tmsr fpsr, %1"
                     :
                     : "r"(callers->control), "r"(callers->flags)
                     : "memory");
}

#else

/* Standard C cannot flush denormals. */
typedef fenv_t ffnn_float_mode;

static inline void ffnn_flush_denormals(bool flushes)
{
    (void)flushes;
}

static inline void ffnn_enter_float_mode(ffnn_float_mode *callers)
{
    *callers = ffnn_reset_float_environment();
}

static inline void ffnn_leave_float_mode(const ffnn_float_mode *callers)
{
    fesetenv(callers);
}
#endif

#endif
