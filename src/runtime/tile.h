/* What the two halves of the forward pass share: tile.c, and loop.c for steps that have groups. */
#ifndef FFNN_RUNTIME_TILE_H
#define FFNN_RUNTIME_TILE_H

#include "runtime/session.h"

static inline ffnn_operand ffnn_locate(const ffnn_origin *origins, const ffnn_view *view)
{
    const ffnn_origin *origin = &origins[view->space];
    /* One of the two is NULL. A branch here costs a tiny network 2% of a row. */
    const float *start = (const float *)((uintptr_t)view->constant | (uintptr_t)origin->start);
    return (ffnn_operand){start + view->offset, view->stride + origin->stride, view->width};
}

/* A tile through a layer, epilogue and all, with a kernel that takes one row. */
void ffnn_run_rows_of(ffnn_row_kernel *kernel, const ffnn_dense *layer, const ffnn_tile *tile);

/* Take a tile through the loop that begins at `first`. Returns the dispatch after the loop's. */
const ffnn_dense_dispatch *ffnn_run_loop(ffnn_session *session, size_t thread,
                                         const ffnn_step *first,
                                         const ffnn_dense_dispatch *dispatch, const ffnn_rows *tile,
                                         ffnn_sharing sharing);

#endif
