/* Run at configure time: does the private OpenBLAS stay on its caller's thread, pack into our
 * buffer, and get the right answer? try_run takes one file, so the sources are included. */
/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "base/error.c"
#include "base/text.c"
#include "blas/blas.c"
#include "blas/private.c"
#include "blas/unused.c"
/* NOLINTEND(bugprone-suspicious-include) */

enum { SIZE = 128, CELLS = SIZE * SIZE };

static int fail(const char *what)
{
    printf("%s: %s\n", ffnn_blas(), what);
    return 1;
}

int main(void)
{
    static float x[CELLS], weights[CELLS], out[CELLS];
    extern int blas_server_avail;
    ffnn_blas_workspace workspace;
    if (blas_server_avail || openblas_get_parallel() != OPENBLAS_THREAD)
        return fail("it started threads, or is not the pthread build");
    if (ffnn_blas_workspace_create(&workspace, true) != FFNN_OK)
        return fail(ffnn_last_error());

    for (int i = 0; i < CELLS; i++) {
        x[i] = (float)(i % 7);
        weights[i] = (float)(i % 5);
    }
    ffnn_blas_enter(&workspace);
    ffnn_blas_multiply(&(ffnn_blas_product){SIZE, SIZE, SIZE, x, weights, out, SIZE, SIZE, SIZE,
                                            FFNN_INPUTS_BY_OUTPUTS, false, false});
    ffnn_blas_leave();
    for (int i = 0; i < CELLS; i++) {
        for (int k = 0; k < SIZE; k++)
            out[i] -= x[i / SIZE * SIZE + k] * weights[k * SIZE + i % SIZE];
        if (out[i] != 0)
            return fail("sgemm gave a wrong answer");
    }
    for (size_t i = 0; i < BUFFER_BYTES; i++)
        if (((const char *)workspace.buffer)[i])
            return 0;
    return fail("sgemm did not use the buffer that it was given");
}
