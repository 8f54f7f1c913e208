/* A matrix is held once, and every packing of it gives the same numbers back. */
#include <stdlib.h>

#include "base/blob.h"
#include "base/weights.h"
#include "support/support.h"

/* Element (r, c) is r * columns + c. */
static ffnn_weights *counting(size_t rows, size_t columns)
{
    float *floats = ffnn_blob_new(rows * columns, sizeof *floats);
    for (size_t i = 0; i < rows * columns; i++)
        floats[i] = (float)i;
    ffnn_weights *weights = NULL;
    assert_ok(ffnn_weights_create(FFNN_FLOAT32, rows, columns, floats, NULL, &weights));
    ffnn_blob_release(floats);
    return weights;
}

static size_t copies(const ffnn_weights *weights)
{
    size_t count = weights->floats != NULL;
    for (size_t packing = 0; packing < FFNN_PACKING_COUNT; packing++)
        count += (weights->packings[0][packing] != NULL) + (weights->packings[1][packing] != NULL);
    return count;
}

static void assert_holds(ffnn_weights *weights, ffnn_layout layout)
{
    const size_t inputs = ffnn_weights_inputs(weights, layout);
    const size_t outputs = ffnn_weights_outputs(weights, layout);
    float *plain = allocate(inputs * outputs, sizeof *plain);
    ffnn_weights_unpack(weights, layout, plain);
    const float *strips = ffnn_weights_packed(weights, layout, FFNN_IN_STRIPS);
    for (size_t k = 0; k < inputs; k++) {
        for (size_t j = 0; j < ffnn_padded(outputs); j++) {
            const size_t first = j - j % FFNN_STRIP_WIDTH;
            const float expected =
                j >= outputs ? 0 : (float)(layout ? j * inputs + k : k * outputs + j);
            assert_true(j >= outputs || plain[k * outputs + j] == expected);
            assert_true(
                strips[first * inputs + k * ffnn_strip_stride(outputs, first) + j - first] ==
                expected);
        }
    }
    free(plain);
}

static void test_one_copy_serves_every_later_use(void **state)
{
    (void)state;
    static const size_t sizes[] = {1, 3, 17, 64, 150};
    for (size_t shape = 0, n = COUNT(sizes); shape < 2 * n * n; shape++) {
        ffnn_weights *weights = counting(sizes[shape % n], sizes[shape / n % n]);
        const ffnn_layout layout = (ffnn_layout)(shape / n / n);
        assert_ok(ffnn_weights_use_in_layer(weights, layout));
        assert_ok(ffnn_weights_use_in_layer(weights, layout));
        assert_int_equal(copies(weights), 1);

        assert_holds(weights, (ffnn_layout)!layout);
        assert_holds(weights, layout);
        assert_ok(ffnn_weights_use_as_table(weights));
        assert_ok(ffnn_weights_use_in_layer(weights, layout));
        for (size_t i = 0; i < weights->rows * weights->columns; i++)
            assert_true(weights->floats[i] == (float)i);
        ffnn_weights_release(weights);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_one_copy_serves_every_later_use)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
