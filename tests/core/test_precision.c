/* Choosing a precision, what keeps the choice, and measuring what it changes. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/network.h"

enum { INPUTS = 96, OUTPUTS = 3, ROWS = 40 };

static const ffnn_precision precisions[] = {FFNN_PRECISION_FLOAT32, FFNN_PRECISION_INT16,
                                            FFNN_PRECISION_INT8};

static ffnn_model *classifier(void)
{
    network net = network_random(1, "96-256-128-3", "tanh", "softmax");
    ffnn_model *model = network_build(&net);
    network_free(&net);
    return model;
}

static ffnn_model *at_precision(const ffnn_model *model, ffnn_precision precision)
{
    ffnn_model *result;
    assert_ok(ffnn_model_with_precision(model, precision, &result));
    assert_int_equal(ffnn_model_precision(result), precision);
    return result;
}

static void assert_same_bits(const ffnn_model *a, const ffnn_model *b)
{
    float input[ROWS * INPUTS], from_a[ROWS * OUTPUTS], from_b[ROWS * OUTPUTS];
    uint64_t seed = 2;
    random_fill(&seed, input, COUNT(input), 0);
    run_model(a, input, ROWS, from_a);
    run_model(b, input, ROWS, from_b);
    assert_memory_equal(from_a, from_b, sizeof from_a);
}

static void test_the_default_is_float32_and_going_back_loses_nothing(void **state)
{
    (void)state;
    ffnn_model *model = classifier();
    ffnn_model *shorter = at_precision(model, FFNN_PRECISION_INT8);
    ffnn_model *back = at_precision(shorter, FFNN_PRECISION_FLOAT32);
    ffnn_model_free(shorter);
    assert_int_equal(ffnn_model_precision(model), FFNN_PRECISION_FLOAT32);
    assert_same_bits(model, back);
    ffnn_model_free(back);
    ffnn_model_free(model);
}

static void test_models_made_from_a_model_have_its_precision(void **state)
{
    (void)state;
    ffnn_model *model = classifier(), *made[3];
    ffnn_model *shorter = at_precision(model, FFNN_PRECISION_INT16);
    ffnn_model_free(model);
    assert_ok(ffnn_model_select(shorter, (const char *[]){"z3"}, 1, &made[0]));
    assert_ok(ffnn_model_with_classes(shorter, 0, FFNN_RULE_MULTILABEL, NULL, 0,
                                      FFNN_LABELS_INTEGER, &made[1]));
    assert_ok(ffnn_model_with_threshold(made[1], 0, 0.2, &made[2]));
    assert_same_bits(shorter, made[2]);
    ffnn_model_free(shorter);
    for (size_t i = 0; i < COUNT(made); i++) {
        assert_int_equal(ffnn_model_precision(made[i]), FFNN_PRECISION_INT16);
        ffnn_model_free(made[i]);
    }
}

static void test_a_saved_model_has_its_precision(void **state)
{
    (void)state;
    ffnn_model *model = classifier();
    for (size_t i = 0; i < COUNT(precisions); i++) {
        ffnn_model *chosen = at_precision(model, precisions[i]), *loaded;
        void *file;
        size_t length;
        assert_ok(ffnn_model_save_memory(chosen, &file, &length));
        assert_int_equal(memmem(file, length, "precision", 9) != NULL, i > 0);
        assert_ok(ffnn_model_load_memory(file, length, NULL, &loaded));
        assert_int_equal(ffnn_model_precision(loaded), precisions[i]);
        assert_same_bits(chosen, loaded);
        ffnn_buffer_free(file);
        ffnn_model_free(loaded);
        ffnn_model_free(chosen);
    }
    ffnn_model_free(model);
}

static void test_an_unknown_precision_is_refused(void **state)
{
    (void)state;
    ffnn_model *model = classifier(), *result = model;
    assert_refused(ffnn_model_with_precision(model, (ffnn_precision)3, &result), FFNN_ERR_ARGUMENT,
                   "3 is not an ffnn_precision");
    assert_null(result);
    assert_refused(ffnn_model_with_precision(NULL, FFNN_PRECISION_INT8, &result), FFNN_ERR_ARGUMENT,
                   "model is NULL");
    assert_refused(ffnn_model_with_precision(model, FFNN_PRECISION_INT8, NULL), FFNN_ERR_ARGUMENT,
                   "NULL");
    assert_int_equal(ffnn_model_precision(NULL), FFNN_PRECISION_FLOAT32);

    ffnn_model *shorter = at_precision(model, FFNN_PRECISION_INT8);
    void *file;
    size_t length;
    assert_ok(ffnn_model_save_memory(shorter, &file, &length));
    char *name = memmem(file, length, "\"int8\"", 6);
    assert_non_null(name);
    name[4] = '4';
    assert_refused(ffnn_model_load_memory(file, length, NULL, &result), FFNN_ERR_FORMAT,
                   "the precision is not float32, int16 or int8");
    ffnn_buffer_free(file);
    ffnn_model_free(shorter);
    ffnn_model_free(model);
}

/* Outputs: "size", with no rule; "animal", the largest of two; and "tags", two that are multilabel.
 */
static ffnn_model *three_outputs(void)
{
    static const char *const names[] = {"size", "animal", "tags"};
    static const ffnn_rule rules[] = {FFNN_RULE_NONE, FFNN_RULE_LARGEST, FFNN_RULE_MULTILABEL};
    ffnn_builder *builder;
    ffnn_model *model;
    assert_ok(ffnn_builder_create(&builder));
    for (size_t i = 0; i < COUNT(names); i++) {
        assert_ok(ffnn_builder_input(builder, names[i], i ? 2 : 1));
        assert_ok(ffnn_builder_output(builder, names[i]));
        assert_ok(ffnn_builder_classes(builder, rules[i], NULL, 0, FFNN_LABELS_INTEGER));
    }
    assert_ok(ffnn_builder_build(builder, &model));
    ffnn_builder_free(builder);
    return model;
}

static void test_changes_add_up_over_batches(void **state)
{
    (void)state;
    static const struct {
        float reference[5], scores[5];
        uint8_t is_bad;
        uint64_t rows, changed_labels;
        double largest_change, largest_output;
    } steps[] = {
        {{-3, 1, 0, 1, 0}, {-3.25f, 1, 0, 1, 0}, 0, 1, 0, 0.25, 3},
        {{0, 1, 0.875f, 1, 0}, {0, 0.875f, 1, 1, 0}, 0, 2, 1, 0.25, 3},
        {{0, 1, 0, 1, 0.25f}, {0, 1, 0, 1, 0.75f}, 0, 3, 2, 0.5, 3},
        {{0, 1, 0, 1, 0}, {0, 0, 1, 0, 1}, 0, 4, 3, 1, 3}, /* a row counts once */
        {{99, 1, 0, 1, 0}, {0, 0, 1, 0, 1}, 1, 4, 3, 1, 3},
        {{INFINITY, NAN, 0, 1, 0}, {INFINITY, NAN, 0, 1, 0}, 0, 5, 3, 1, 3},
        {{0, 1, 0, 1, 0}, {0, 1, NAN, 1, 0}, 0, 6, 4, INFINITY, 3},
    };
    ffnn_model *model = three_outputs();
    ffnn_changes sum = FFNN_CHANGES_INIT;
    for (size_t i = 0; i < COUNT(steps); i++) {
        assert_ok(ffnn_compare_scores(model, steps[i].reference, steps[i].scores,
                                      steps[i].is_bad ? &steps[i].is_bad : NULL, 1, &sum));
        assert_int_equal(sum.rows, steps[i].rows);
        assert_int_equal(sum.changed_labels, steps[i].changed_labels);
        assert_true(sum.largest_change == steps[i].largest_change);
        assert_true(sum.largest_output == steps[i].largest_output);
    }
    const float *row = steps[0].scores;
    assert_ok(ffnn_compare_scores(model, NULL, NULL, NULL, 0, &sum));
    assert_refused(ffnn_compare_scores(model, NULL, row, NULL, 1, &sum), FFNN_ERR_ARGUMENT, "NULL");
    assert_refused(ffnn_compare_scores(NULL, row, row, NULL, 1, &sum), FFNN_ERR_ARGUMENT, "NULL");
    assert_refused(ffnn_compare_scores(model, row, row, NULL, 1, NULL), FFNN_ERR_ARGUMENT, "NULL");
    assert_refused(ffnn_compare_scores(model, row, row, NULL, SIZE_MAX, &sum), FFNN_ERR_ARGUMENT,
                   "overflow");
    sum = (ffnn_changes){0};
    for (uint64_t calls = 1; calls <= 2; calls++) {
        assert_ok(ffnn_compare_scores(model, row, row, NULL, 1, &sum));
        assert_int_equal(sum.rows, calls);
    }
    assert_refused(ffnn_compare_scores(model, row, row, NULL, 1, &(ffnn_changes){.rows = 1}),
                   FFNN_ERR_ARGUMENT, "_INIT");
    ffnn_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_default_is_float32_and_going_back_loses_nothing),
        cmocka_unit_test(test_models_made_from_a_model_have_its_precision),
        cmocka_unit_test(test_a_saved_model_has_its_precision),
        cmocka_unit_test(test_an_unknown_precision_is_refused),
        cmocka_unit_test(test_changes_add_up_over_batches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
