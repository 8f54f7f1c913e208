/* The rules for tile height and for each dense layer's route. They look at shapes, rows and
 * counted zeros only, so a call repeats bit for bit. docs/performance.md explains the numbers. */
#include "base/sizes.h"
#include "plan/planner.h"

#define KIB (1024 / sizeof(float))

/* From this size on, sgemm repays the packing that it does on every call. */
enum { SGEMM_ROWS = 384, SGEMM_INPUTS = 384, SGEMM_OUTPUTS = 384 };

/* Likewise dgemm, whose rival packs nothing. */
enum { DGEMM_ROWS = 64, DGEMM_INPUTS = 64, DGEMM_OUTPUTS = 64 };

/* Up to this many vectors of weights, counting a row's zeros costs more than it can save. */
enum { LONE_ROW_VECTORS = 256 };

void ffnn_choose_tiles(ffnn_plan *plan, size_t floats_a_row)
{
    floats_a_row += plan->input_width + plan->output_width;
    plan->weights_are = plan->weight_floats > 8192 * KIB  ? FFNN_IN_MEMORY
                        : plan->weight_floats > 768 * KIB ? FFNN_FAR
                                                          : FFNN_NEAR;
    /* Distant weights are fetched again for each tile, and a tall tile spreads that cost.
     * Others share the second-level cache with the tile. */
    const size_t wanted = plan->weights_are != FFNN_NEAR
                              ? 512
                              : ffnn_min(ffnn_max(256 * KIB / floats_a_row, 128), 256);
    const size_t rows = ffnn_min(wanted, ffnn_max(4608 * KIB / floats_a_row, 1));
    plan->tile_rows = rows < FFNN_MAX_LANES ? rows : rows / FFNN_MAX_LANES * FFNN_MAX_LANES;
}

/* Giving each row a lane saves the lanes that a narrow panel leaves idle, and most of a softmax.
 * Transposing costs about four lanes an input, and five vectors for the output. */
static bool suits_across_rows(const ffnn_kernels *kernels, const ffnn_dense_step *step)
{
    const size_t inputs = step->packed.inputs, outputs = step->packed.outputs,
                 lanes = kernels->lanes;
    const size_t saved =
        inputs * (ffnn_round_up(outputs, lanes) - outputs) + (step->has_softmax ? 10 * lanes : 0);
    return !step->is_dot && outputs >= FFNN_MIN_HEAD_OUTPUTS && outputs <= FFNN_MAX_HEAD_OUTPUTS &&
           lanes >= FFNN_MIN_HEAD_LANES && saved > 4 * inputs + 5 * lanes;
}

void ffnn_set_route_limits(const ffnn_plan *plan, ffnn_dense_step *step)
{
    const size_t inputs = step->packed.inputs, outputs = step->packed.outputs;
    const bool is_large = inputs >= SGEMM_INPUTS && outputs >= SGEMM_OUTPUTS;
    step->sgemm_rows = is_large && plan->sgemm_keeps_pace ? SGEMM_ROWS : SIZE_MAX;
    step->across_rows = suits_across_rows(plan->kernels, step) ? plan->kernels->lanes : SIZE_MAX;
    const size_t all_vectors = ffnn_divide_up(outputs, plan->kernels->lanes);
    if (!step->is_dot && outputs <= plan->kernels->panel_width &&
        inputs * all_vectors <= LONE_ROW_VECTORS) {
        step->lone_row = plan->kernels->lone_row[all_vectors - 1];
        /* Each row costs its weights and a call; setting up the general kernel costs about 64. */
        step->most_lone_rows = 1 + 64 / (inputs * all_vectors + 12);
    }
    if (step->is_dot || inputs <= 32)
        return;
    /* Each term of a row waits for the one before, so it takes as long for one vector of outputs
     * as for eight. Rows that share loads also overlap. */
    const size_t vectors = ffnn_min(all_vectors, 8);
    const bool shares = 2 * vectors <= plan->kernels->accumulators;
    step->skip_one_below = (uint8_t)ffnn_min(vectors * 19, 84);
    step->skip_in_order_below = (uint8_t)(vectors * 9 + 2);
    step->skip_many_below =
        shares ? (uint8_t)ffnn_min(vectors * 19, 84) : step->skip_in_order_below;
}

size_t ffnn_dgemm_rows(size_t inputs, size_t outputs)
{
    return inputs >= DGEMM_INPUTS && outputs >= DGEMM_OUTPUTS ? DGEMM_ROWS : SIZE_MAX;
}

bool ffnn_plan_may_use_sgemm(const ffnn_plan *plan, ffnn_route option)
{
    for (size_t i = 0; i < plan->step_count && option != FFNN_ROUTE_REPRODUCIBLE; i++) {
        const ffnn_step *step = &plan->steps[i];
        if ((step->kind == FFNN_STEP_DENSE || step->kind == FFNN_STEP_DENSE_IN_DOUBLE) &&
            (option == FFNN_ROUTE_BLAS || plan->tile_rows >= step->dense.sgemm_rows))
            return true;
    }
    return false;
}
