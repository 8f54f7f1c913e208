/* Which kernel computes a dense step. The rules look at shapes, rows and counted zeros only, so a
 * call repeats bit for bit. */
#ifndef FFNN_PLAN_ROUTES_H
#define FFNN_PLAN_ROUTES_H

#include "plan/plan.h"

/* A tile's height, as far as the worth of zeros goes. */
typedef enum { FFNN_ONE_ROW, FFNN_FEW_ROWS, FFNN_OTHER_ROWS, FFNN_HEIGHT_COUNT } ffnn_height;
enum { FFNN_LEAST_FEW_ROWS = 3, FFNN_MOST_FEW_ROWS = 6 };

static inline ffnn_height ffnn_height_of(size_t rows)
{
    const bool is_few = rows >= FFNN_LEAST_FEW_ROWS && rows <= FFNN_MOST_FEW_ROWS;
    return rows == 1 ? FFNN_ONE_ROW : is_few ? FFNN_FEW_ROWS : FFNN_OTHER_ROWS;
}

/* A kernel for one step, and the tiles that it takes. */
typedef struct {
    ffnn_dense_kernel *run;
    ffnn_row_kernel *run_row; /* one of the two is NULL */
    uint32_t least_rows, most_rows;
    /* Unless 0, it takes only tiles with fewer non-zeros than this, in percent. */
    uint8_t sparse_below[FFNN_HEIGHT_COUNT];
    uint8_t route; /* an ffnn_dense_route */
    bool needs_blas_buffer;
    uint8_t more_steps; /* those after this one, which it computes too */
    size_t scratch_bytes;
    const char *name;
} ffnn_dense_choice;

#define FFNN_MAX_DENSE_CHOICES 14

/* A step's choices, best first; the last takes any tile. Returns their count. `forced` is NULL, or
 * names a kernel that is to take every tile that it can. */
size_t ffnn_list_dense_choices(const ffnn_plan *plan, const ffnn_dense *layer, ffnn_route option,
                               size_t tile_rows, const char *forced, ffnn_dense_choice *choices);

static inline const ffnn_dense_choice *ffnn_pick_dense_kernel(const ffnn_plan *plan,
                                                              const ffnn_dense_choice *choice,
                                                              const ffnn_tile *tile)
{
    for (const size_t rows = tile->rows;; choice++) {
        if (rows < choice->least_rows || rows > choice->most_rows)
            continue;
        const size_t percent = choice->sparse_below[ffnn_height_of(rows)];
        if (!percent || plan->kernels->dense.is_sparse(&tile->in[0], rows, percent))
            return choice;
    }
}

/* How many of the layer's weights share 32 bits, in the packing that batches use. */
size_t ffnn_weights_a_word(const ffnn_plan *plan, const ffnn_dense *layer);

/* Where one core is likely to find weights of that size. */
ffnn_distance ffnn_distance_of(size_t floats);

/* The table's names in turn, and then NULL. */
const char *ffnn_dense_kernel_name(size_t index);

#endif
