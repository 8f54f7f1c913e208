#include "blas/blas.h"

#include <cblas.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <strings.h>

#include "base/sizes.h"

void ffnn_blas_multiply(const ffnn_blas_product *product)
{
    const ffnn_blas_product p = *product;
    const enum CBLAS_TRANSPOSE form =
        p.layout == FFNN_OUTPUTS_BY_INPUTS ? CblasTrans : CblasNoTrans;
    /* With strides that BLAS cannot express, it takes a row at a time. */
    const bool at_once = p.x_stride >= p.inputs && p.x_stride <= INT_MAX && p.out_stride <= INT_MAX;
    const int m = at_once ? (int)p.rows : 1, n = (int)p.outputs, k = (int)p.inputs;
    const int lda = at_once ? (int)p.x_stride : k, ldb = (int)p.weight_stride;
    const int ldc = at_once ? (int)p.out_stride : n;
    for (size_t row = 0; row < p.rows; row += (size_t)m) {
        if (p.is_double)
            cblas_dgemm(CblasRowMajor, CblasNoTrans, form, m, n, k, 1,
                        (const double *)p.x + row * p.x_stride, lda, p.weights, ldb, p.adds,
                        (double *)p.out + row * p.out_stride, ldc);
        else
            cblas_sgemm(CblasRowMajor, CblasNoTrans, form, m, n, k, 1,
                        (const float *)p.x + row * p.x_stride, lda, p.weights, ldb, p.adds,
                        (float *)p.out + row * p.out_stride, ldc);
    }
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
    return ffnn_blas_is_thread_safe() ? ffnn_blas_lanes_of(openblas_get_corename()) : 0;
}

bool ffnn_blas_has_small_kernels(void)
{
    return ffnn_blas_lanes() == 16 && ffnn_blas_permits_small_kernels(openblas_get_corename());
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
