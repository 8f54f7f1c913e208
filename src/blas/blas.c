#include "blas/blas.h"

#include <cblas.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <strings.h>

#include "base/sizes.h"

static inline void multiply(const ffnn_blas_workspace *workspace, bool is_double, const void *x,
                            size_t x_stride, size_t rows, const void *weights, size_t inputs,
                            size_t outputs, ffnn_layout layout, void *out, size_t out_stride)
{
    const bool transposed = layout == FFNN_OUTPUTS_BY_INPUTS;
    const enum CBLAS_TRANSPOSE form = transposed ? CblasTrans : CblasNoTrans;
    /* With strides that BLAS cannot express, it takes a row at a time. */
    const bool at_once = x_stride >= inputs && x_stride <= INT_MAX && out_stride <= INT_MAX;
    const int m = at_once ? (int)rows : 1, n = (int)outputs, k = (int)inputs;
    const int lda = at_once ? (int)x_stride : k, ldb = transposed ? k : n;
    const int ldc = at_once ? (int)out_stride : n;
    ffnn_blas_enter(workspace);
    for (size_t row = 0; row < rows; row += (size_t)m) {
        if (is_double)
            cblas_dgemm(CblasRowMajor, CblasNoTrans, form, m, n, k, 1,
                        (const double *)x + row * x_stride, lda, weights, ldb, 0,
                        (double *)out + row * out_stride, ldc);
        else
            cblas_sgemm(CblasRowMajor, CblasNoTrans, form, m, n, k, 1,
                        (const float *)x + row * x_stride, lda, weights, ldb, 0,
                        (float *)out + row * out_stride, ldc);
    }
    ffnn_blas_leave();
}

void ffnn_blas_multiply(const ffnn_blas_workspace *workspace, const float *x, size_t x_stride,
                        size_t rows, const float *weights, size_t inputs, size_t outputs,
                        ffnn_layout layout, float *out, size_t out_stride)
{
    multiply(workspace, false, x, x_stride, rows, weights, inputs, outputs, layout, out,
             out_stride);
}

void ffnn_blas_multiply_double(const ffnn_blas_workspace *workspace, const double *x,
                               size_t x_stride, size_t rows, const double *weights, size_t inputs,
                               size_t outputs, ffnn_layout layout, double *out, size_t out_stride)
{
    multiply(workspace, true, x, x_stride, rows, weights, inputs, outputs, layout, out, out_stride);
}

size_t ffnn_blas_lanes_of(const char *core)
{
    /* Any other counts as narrow, and then ffnn's own kernels take the work. */
    static const struct {
        const char *core;
        size_t lanes;
    } wide[] = {
        {"Haswell", 8}, {"Zen", 8}, {"SkylakeX", 16}, {"Cooperlake", 16}, {"SapphireRapids", 16}};
    for (size_t i = 0; i < FFNN_COUNT(wide); i++)
        if (strcasecmp(core, wide[i].core) == 0)
            return wide[i].lanes;
    return 4;
}

size_t ffnn_blas_lanes(void)
{
    return ffnn_blas_lanes_of(openblas_get_corename());
}

static char description[128];

static void describe(void)
{
    char version[32] = "";
    (void)sscanf(openblas_get_config(), "OpenBLAS %31s", version);
    (void)snprintf(description, sizeof description, "OpenBLAS %s, %s kernels, %s", version,
                   openblas_get_corename(), ffnn_blas_linkage);
}

const char *ffnn_blas(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, describe);
    return description;
}
