/* The products that src/blas offers, against plain loops. Small whole numbers make them exact. */
#include <string.h>

#include "blas/blas.h"
#include "support/support.h"

enum { ROWS = 5, INPUTS = 7, OUTPUTS = 3, X_STRIDE = 9, OUT_STRIDE = 4 };

static void multiply(const ffnn_blas_workspace *workspace, ffnn_blas_product product)
{
    ffnn_blas_enter(workspace);
    ffnn_blas_multiply(&product);
    ffnn_blas_leave();
}

static void check_double_product(ffnn_layout layout, size_t x_stride)
{
    double x[ROWS * X_STRIDE], weights[INPUTS * OUTPUTS], out[ROWS * OUT_STRIDE] = {0};
    for (int i = 0; i < ROWS * X_STRIDE; i++)
        x[i] = 0x1p40 + i; /* no float holds these */
    for (int i = 0; i < INPUTS * OUTPUTS; i++)
        weights[i] = i % 5 - 2;
    ffnn_blas_workspace workspace = {0};
    assert_int_equal(ffnn_blas_workspace_create(&workspace, true), FFNN_OK);
    multiply(&workspace,
             (ffnn_blas_product){ROWS, INPUTS, OUTPUTS, x, weights, out, x_stride,
                                 layout ? INPUTS : OUTPUTS, OUT_STRIDE, layout, true, false});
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
    static double numbers[3][MOST * MOST];
    ffnn_blas_workspace workspace = {0};
    if (strcmp(ffnn_blas_linkage, "private") != 0)
        skip(); /* the system's OpenBLAS is beyond the linker's reach, and promises nothing */
    assert_ok(ffnn_blas_workspace_create(&workspace, true));
    allocations = 0;
    for (size_t shape = 0, n = COUNT(sizes); shape < 2 * n * n * n; shape++) {
        const size_t rows = sizes[shape % n], inputs = sizes[shape / n % n],
                     outputs = sizes[shape / n / n % n];
        const ffnn_layout layout = (ffnn_layout)(shape / n / n / n);
        for (int variant = 0; variant < 4; variant++)
            multiply(&workspace, (ffnn_blas_product){rows, inputs, outputs, numbers[0], numbers[1],
                                                     numbers[2], inputs, layout ? inputs : outputs,
                                                     outputs, layout, variant % 2, variant / 2});
    }
    assert_int_equal(allocations, 0);
    ffnn_blas_workspace_destroy(&workspace);
}

/* OpenBLAS's own names and column-major terms. They are weak, as a build may lack a core. */
typedef int permit(int transposes_a, int transposes_b, long m, long n, long k, float alpha,
                   float beta);
typedef int setting_kernel(long m, long n, long k, float *a, long lda, float alpha, float *b,
                           long ldb, float *c, long ldc);
typedef int adding_kernel(long m, long n, long k, float *a, long lda, float alpha, float *b,
                          long ldb, float beta, float *c, long ldc);
#define EACH_CORE(X) X(SKYLAKEX) X(COOPERLAKE) X(SAPPHIRERAPIDS)
#define DECLARE_CORE(core)                                                                         \
    __attribute__((weak)) permit __wrap_sgemm_small_matrix_permit_##core;                          \
    __attribute__((weak)) setting_kernel sgemm_small_kernel_b0_nn_##core;                          \
    __attribute__((weak)) adding_kernel sgemm_small_kernel_nn_##core;
#define LIST_CORE(core)                                                                            \
    {#core, __wrap_sgemm_small_matrix_permit_##core, sgemm_small_kernel_b0_nn_##core,              \
     sgemm_small_kernel_nn_##core},
EACH_CORE(DECLARE_CORE) /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

typedef struct {
    const char *name;
    permit *permits;
    setting_kernel *sets;
    adding_kernel *adds;
} small_kernels;

/* out = x W and then out += x W. Returns how often that allocated. */
static size_t multiply_twice(const small_kernels *core, long rows, long inputs, long outputs)
{
    enum { MOST_ROWS = 50, MOST_INPUTS = 1024, MOST_OUTPUTS = 64 };
    static float x[MOST_ROWS * MOST_INPUTS], weights[MOST_INPUTS * MOST_OUTPUTS],
        out[MOST_ROWS * MOST_OUTPUTS];
    for (long i = 0; i < rows * inputs; i++)
        x[i] = (float)(i % 7);
    for (long i = 0; i < inputs * outputs; i++)
        weights[i] = (float)(i % 5 - 2);
    allocations = 0;
    core->sets(outputs, rows, inputs, weights, outputs, 1, x, inputs, out, outputs);
    core->adds(outputs, rows, inputs, weights, outputs, 1, x, inputs, 1, out, outputs);
    const size_t count = allocations;
    for (long i = 0; i < rows * outputs; i++) {
        float sum = 0;
        for (long k = 0; k < inputs; k++)
            sum += x[i / outputs * inputs + k] * weights[k * outputs + i % outputs];
        assert_true(out[i] == 2 * sum);
    }
    return count;
}

static void check_small_kernels(const small_kernels *core)
{
    static const long all_rows[] = {1, 2, 3, 4, 5, 6, 7, 11, 12, 13, 48, 50};
    static const long all_inputs[] = {1, 15, 31, 32, 33, 100, 256, 1024};
    assert_true(ffnn_blas_permits_small_kernels(core->name));
    for (size_t shape = 0; shape < COUNT(all_rows) * COUNT(all_inputs); shape++) {
        const long rows = all_rows[shape % COUNT(all_rows)];
        const long inputs = all_inputs[shape / COUNT(all_rows)];
        for (long outputs = 1; outputs <= 64; outputs++) {
            /* A session without a buffer relies on the permission. */
            const bool is_permitted = core->permits(0, 0, outputs, rows, inputs, 1, 0);
            assert_int_equal(is_permitted, outputs % 16 == 0 && (size_t)(rows * inputs * outputs) <=
                                                                    FFNN_BLAS_SMALL_PRODUCT);
            assert_false(core->permits(1, 0, outputs, rows, inputs, 1, 0));
            if (is_permitted)
                assert_int_equal(multiply_twice(core, rows, inputs, outputs), 0);
        }
    }
    /* The instrument works: a shape that is refused does allocate. */
    assert_true(multiply_twice(core, 12, 100, 20) > 0);
}

/* They are called by name, so this holds whichever kernels OPENBLAS_CORETYPE selects. */
static void test_small_kernels_allocate_nothing_where_permitted(void **state)
{
    (void)state;
    const small_kernels cores[] = {EACH_CORE(LIST_CORE)};
    size_t checked = 0;
    for (size_t i = 0; i < COUNT(cores) && strcmp(ffnn_instruction_set(), "avx512") == 0; i++) {
        if (cores[i].permits && cores[i].sets && cores[i].adds) {
            check_small_kernels(&cores[i]);
            checked++;
        }
    }
    if (!checked) {
        print_message("this needs AVX-512, and a private OpenBLAS with small-matrix kernels\n");
        skip();
    }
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
        cmocka_unit_test(test_small_kernels_allocate_nothing_where_permitted),
        cmocka_unit_test(test_only_cores_known_to_be_wide_count_as_wide),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
