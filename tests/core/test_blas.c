/* The products that src/blas offers, against plain loops. Small whole numbers make them exact. */
#include "blas/blas.h"
#include "support/support.h"

enum { ROWS = 5, INPUTS = 7, OUTPUTS = 3, X_STRIDE = 9, OUT_STRIDE = 4 };

static void check_double_product(ffnn_layout layout, size_t x_stride)
{
    double x[ROWS * X_STRIDE], weights[INPUTS * OUTPUTS], out[ROWS * OUT_STRIDE] = {0};
    for (int i = 0; i < ROWS * X_STRIDE; i++)
        x[i] = 0x1p40 + i; /* no float holds these */
    for (int i = 0; i < INPUTS * OUTPUTS; i++)
        weights[i] = i % 5 - 2;
    ffnn_blas_workspace workspace = {0};
    assert_int_equal(ffnn_blas_workspace_create(&workspace), FFNN_OK);
    ffnn_blas_multiply_double(&workspace, x, x_stride, ROWS, weights, INPUTS, OUTPUTS, layout, out,
                              OUT_STRIDE);
    ffnn_blas_workspace_destroy(&workspace);

    for (size_t row = 0; row < ROWS; row++) {
        for (size_t j = 0; j < OUT_STRIDE; j++) {
            double sum = 0;
            for (size_t k = 0; k < INPUTS && j < OUTPUTS; k++)
                sum += x[row * x_stride + k] *
                       weights[layout == FFNN_INPUTS_BY_OUTPUTS ? k * OUTPUTS + j : j * INPUTS + k];
            assert_true(out[row * OUT_STRIDE + j] == sum);
        }
    }
}

static void test_double_products_are_exact_in_either_layout(void **state)
{
    (void)state;
    check_double_product(FFNN_INPUTS_BY_OUTPUTS, X_STRIDE);
    check_double_product(FFNN_OUTPUTS_BY_INPUTS, X_STRIDE);
}

static void test_a_stride_of_zero_repeats_one_row(void **state)
{
    (void)state;
    check_double_product(FFNN_INPUTS_BY_OUTPUTS, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_double_products_are_exact_in_either_layout),
        cmocka_unit_test(test_a_stride_of_zero_repeats_one_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
