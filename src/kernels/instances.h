/* What each kernel file gives to table.c, for the instruction set being compiled. */
#ifndef FFNN_KERNELS_INSTANCES_H
#define FFNN_KERNELS_INSTANCES_H

#include "kernels/tiles.h"

extern ffnn_kernel *const KERNEL(unary)[FFNN_UNARY_COUNT];
extern ffnn_kernel *const KERNEL(binary)[FFNN_BINARY_COUNT];
extern ffnn_kernel *const KERNEL(reduce)[FFNN_REDUCTION_COUNT];
extern ffnn_kernel *const KERNEL(normalize)[FFNN_NORMALIZER_COUNT];
ffnn_kernel KERNEL(choose), KERNEL(pick), KERNEL(embed), KERNEL(one_hot);
extern ffnn_kernel *const KERNEL(fold)[FFNN_REDUCTION_COUNT];
extern ffnn_kernel *const KERNEL(chain)[FFNN_UNARY_COUNT];
extern ffnn_kernel *const KERNEL(normalize_chain)[FFNN_NORMALIZER_COUNT];
ffnn_kernel KERNEL(pick_runs), KERNEL(transpose), KERNEL(product), KERNEL(tiny_groups);
extern const ffnn_operations KERNEL(on_doubles), KERNEL(on_integers);
extern ffnn_kernel *const KERNEL(convert)[FFNN_HOLDING_COUNT][FFNN_HOLDING_COUNT];
extern ffnn_kernel *const KERNEL(find)[FFNN_HOLDING_COUNT];
/* Bit r is set unless row first + r of the operand has one clearly largest column. */
uint64_t KERNEL(close_calls)(const ffnn_tile *tile, size_t first, size_t count);
ffnn_kernel KERNEL(follow_largest), KERNEL(follow_threshold);
void KERNEL(preprocess)(const ffnn_tile *tile, const ffnn_input *input,
                        const ffnn_preprocessing *steps);
ffnn_dense_kernel KERNEL(direct), KERNEL(zero_skipping), KERNEL(across_rows), KERNEL(dot),
    KERNEL(dense_in_double);
extern ffnn_row_kernel *const KERNEL(lone_row)[];
ffnn_row_kernel KERNEL(lone_dot);
size_t KERNEL(zero_skipping_scratch)(const ffnn_dense *layer, size_t rows);
bool KERNEL(is_sparse)(const ffnn_operand *x, size_t rows, size_t percent);

/* Sets that differ only in their integer instructions, as FFNN_VARIANT, share the kernels above. */
#define PASTE_VARIANT(name, variant) ffnn_##name##_##variant
#define OF_VARIANT(name, variant) PASTE_VARIANT(name, variant)
#define PASTE_BITS(name, bits) OF_VARIANT(name##_int##bits, FFNN_VARIANT)
#define SHORT_KERNEL(name, bits) PASTE_BITS(name, bits)
bool KERNEL(floats_reach)(const float *numbers, size_t count, uint32_t limit);
bool KERNEL(doubles_reach)(const double *numbers, size_t count, uint64_t limit);

#endif
