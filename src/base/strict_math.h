/* Goes before every source file (cmake/FloatingPoint.cmake), and stops a build whose flags would
 * change results. It includes nothing, so that a file may still choose its feature macros. */
#ifndef FFNN_BASE_STRICT_MATH_H
#define FFNN_BASE_STRICT_MATH_H

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) ||     \
    defined(__NO_SIGNED_ZEROS__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "ffnn needs IEEE arithmetic: -ffast-math, -Ofast or a part of them overrides its own flags"
#endif

/* 16 widens only _Float16. */
#if defined(__FLT_EVAL_METHOD__) && __FLT_EVAL_METHOD__ != 0 && __FLT_EVAL_METHOD__ != 16
#error "ffnn needs IEEE arithmetic, without the x87's extra precision: use -msse2 -mfpmath=sse"
#endif

typedef char ffnn_needs_no_fsingle_precision_constant[sizeof 0.5 == sizeof(double) ? 1 : -1];

#endif
