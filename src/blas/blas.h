/* The only code that knows OpenBLAS. private.c or shared.c makes it safe to call. */
#ifndef FFNN_BLAS_BLAS_H
#define FFNN_BLAS_BLAS_H

#include <stdbool.h>
#include <stddef.h>

#include "ffnn.h"

/* What one thread needs in order to call sgemm or dgemm. Zeroed is empty. */
typedef struct ffnn_blas_workspace {
    void *buffer;
    size_t bytes;
} ffnn_blas_workspace;

/* Without a buffer, it serves the small-matrix kernels only. */
ffnn_status ffnn_blas_workspace_create(ffnn_blas_workspace *workspace, bool needs_buffer);
void ffnn_blas_workspace_destroy(ffnn_blas_workspace *workspace);

/* out = x W or, if it `adds`, out += x W. Rows, inputs and outputs are at most 2^24. Strides count
 * elements; those of x and out may be anything, and 0 repeats one row of x. */
typedef struct {
    size_t rows, inputs, outputs;
    const void *x, *weights;
    void *out;
    size_t x_stride, weight_stride, out_stride;
    ffnn_layout layout;
    bool is_double, adds;
} ffnn_blas_product;

/* On cblas_sgemm or cblas_dgemm, between ffnn_blas_enter() and ffnn_blas_leave(). */
void ffnn_blas_multiply(const ffnn_blas_product *product);

/* Whether OpenBLAS runs its AVX-512 small-matrix kernels, which pack nothing and need no buffer.
 * They take floats that are inputs x outputs, with a multiple of 16 outputs, and up to so many
 * rows x inputs x outputs. */
bool ffnn_blas_has_small_kernels(void);
#define FFNN_BLAS_SMALL_PRODUCT ((size_t)1000000)

/* Floats in the vectors of the kernels that OpenBLAS chose, or in those of a named core. 0 for an
 * OpenBLAS that is not safe to call. */
size_t ffnn_blas_lanes(void);
size_t ffnn_blas_lanes_of(const char *core);

/* Supplied by private.c or shared.c. */
extern const char ffnn_blas_linkage[];
bool ffnn_blas_is_thread_safe(void);
bool ffnn_blas_permits_small_kernels(const char *core);
void ffnn_blas_enter(const ffnn_blas_workspace *workspace);
void ffnn_blas_leave(void);

#endif
