/* The products that src/blas offers, against plain loops. Small whole numbers make them exact. */
#include <string.h>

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

static size_t allocations;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
void *__real_malloc(size_t bytes);
void *__wrap_malloc(size_t bytes);
void *__wrap_malloc(size_t bytes)
{
    allocations++;
    return __real_malloc(bytes);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Which kernels allocate depends on the CPU. */
static void test_no_product_allocates(void **state)
{
    (void)state;
    enum { MOST = 67 };
    static const size_t sizes[] = {1, 3, 16, 20, MOST};
    static float floats[3][MOST * MOST];
    static double doubles[3][MOST * MOST];
    ffnn_blas_workspace workspace = {0};
    if (strcmp(ffnn_blas_linkage, "private") != 0)
        skip(); /* the system's OpenBLAS is beyond the linker's reach, and promises nothing */
    assert_ok(ffnn_blas_workspace_create(&workspace));
    allocations = 0;
    for (size_t shape = 0, n = COUNT(sizes); shape < 2 * n * n * n; shape++) {
        const size_t rows = sizes[shape % n], inputs = sizes[shape / n % n],
                     outputs = sizes[shape / n / n % n];
        const ffnn_layout layout = (ffnn_layout)(shape / n / n / n);
        ffnn_blas_multiply(&workspace, floats[0], inputs, rows, floats[1], inputs, outputs, layout,
                           floats[2], outputs);
        ffnn_blas_multiply_double(&workspace, doubles[0], inputs, rows, doubles[1], inputs, outputs,
                                  layout, doubles[2], outputs);
    }
    assert_int_equal(allocations, 0);
    ffnn_blas_workspace_destroy(&workspace);
}

static void test_only_cores_known_to_be_wide_count_as_wide(void **state)
{
    (void)state;
    static const char *const narrow[] = {"Atom",        "Penryn",  "Bulldozer", "Excavator",
                                         "Sandybridge", "Unknown", "neoversen1"};
    for (size_t i = 0; i < COUNT(narrow); i++)
        assert_int_equal(ffnn_blas_lanes_of(narrow[i]), 4);
    assert_int_equal(ffnn_blas_lanes_of("Zen"), 8);
    assert_int_equal(ffnn_blas_lanes_of("HASWELL"), 8);
    assert_int_equal(ffnn_blas_lanes_of("Cooperlake"), 16);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_double_products_are_exact_in_either_layout),
        cmocka_unit_test(test_a_stride_of_zero_repeats_one_row),
        cmocka_unit_test(test_no_product_allocates),
        cmocka_unit_test(test_only_cores_known_to_be_wide_count_as_wide),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
