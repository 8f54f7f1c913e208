#include "kernels/instances.h"

_Static_assert(VEC_LANES <= FFNN_MAX_LANES && PANEL_WIDTH <= 2 * FFNN_STRIP_WIDTH, "see panel.h");

extern const ffnn_short_kernel SHORT_KERNEL(dense, 16), SHORT_KERNEL(dense, 8);

static const ffnn_operations on_floats = {KERNEL(unary),     KERNEL(binary), KERNEL(reduce),
                                          KERNEL(normalize), KERNEL(choose), KERNEL(pick),
                                          KERNEL(embed),     KERNEL(product)};

const ffnn_kernels OF_VARIANT(kernels, FFNN_VARIANT) = {
    .name = ISA_NAME,
    .lanes = VEC_LANES,
    .dense = {.panel_width = PANEL_WIDTH,
              .accumulators = ACCUMULATORS,
              .direct = KERNEL(direct),
              .zero_skipping = KERNEL(zero_skipping),
              .lone_row = KERNEL(lone_row),
              .across_rows = KERNEL(across_rows),
              .dot = KERNEL(dot),
              .lone_dot = KERNEL(lone_dot),
              .in_double = KERNEL(dense_in_double),
              .int16 = &SHORT_KERNEL(dense, 16),
              .int8 = &SHORT_KERNEL(dense, 8),
              .zero_skipping_scratch = KERNEL(zero_skipping_scratch),
              .is_sparse = KERNEL(is_sparse)},
    .on = {&on_floats, &KERNEL(on_doubles), &KERNEL(on_integers)},
    .convert = KERNEL(convert),
    .find = KERNEL(find),
    .follow_largest = KERNEL(follow_largest),
    .follow_threshold = KERNEL(follow_threshold),
    .chain = KERNEL(chain),
    .normalize_chain = KERNEL(normalize_chain),
    .fold = KERNEL(fold),
    .pick_runs = KERNEL(pick_runs),
    .transpose = KERNEL(transpose),
    .tiny_groups = KERNEL(tiny_groups),
    .one_hot = KERNEL(one_hot),
    .preprocess = KERNEL(preprocess),
    .floats_reach = KERNEL(floats_reach),
    .doubles_reach = KERNEL(doubles_reach),
};
