/* The only code that knows OpenBLAS. private.c or shared.c makes it safe to call. */
#ifndef FFNN_BLAS_BLAS_H
#define FFNN_BLAS_BLAS_H

#include <stdbool.h>
#include <stddef.h>

#include "ffnn.h"

/* What one thread needs in order to call sgemm or dgemm. Zeroed is empty. */
typedef struct {
    void *buffer;
} ffnn_blas_workspace;

ffnn_status ffnn_blas_workspace_create(ffnn_blas_workspace *workspace);
void ffnn_blas_workspace_destroy(ffnn_blas_workspace *workspace);

/* out = x W, for `rows` rows. W is inputs x outputs unless `layout` says otherwise. Rows, inputs
 * and outputs are at most 2^24; the strides may be anything, and 0 repeats one row of x. */
void ffnn_blas_multiply(const ffnn_blas_workspace *workspace, const float *x, size_t x_stride,
                        size_t rows, const float *weights, size_t inputs, size_t outputs,
                        ffnn_layout layout, float *out, size_t out_stride);

/* The same in double, on cblas_dgemm. */
void ffnn_blas_multiply_double(const ffnn_blas_workspace *workspace, const double *x,
                               size_t x_stride, size_t rows, const double *weights, size_t inputs,
                               size_t outputs, ffnn_layout layout, double *out, size_t out_stride);

/* Floats in the vectors of the kernels that OpenBLAS chose, or in those of a named core. */
size_t ffnn_blas_lanes(void);
size_t ffnn_blas_lanes_of(const char *core);

/* Supplied by private.c or shared.c. */
extern const char ffnn_blas_linkage[];
void ffnn_blas_enter(const ffnn_blas_workspace *workspace);
void ffnn_blas_leave(void);

#endif
