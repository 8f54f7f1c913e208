/* Arguments that a binding might get wrong are refused, by name. */
#include "support/network.h"

#define assert_bad(call, words) assert_refused(call, FFNN_ERR_ARGUMENT, words)

static const char *const names[] = {"a", "b"};
static const char *const names_with_null[] = {"a", NULL};

static void test_the_builder_refuses_bad_arguments(void **state)
{
    (void)state;
    ffnn_builder *builder;
    assert_bad(ffnn_builder_create(NULL), "NULL");
    assert_bad(ffnn_builder_output(NULL, NULL), "NULL");
    assert_ok(ffnn_builder_create(&builder));
    assert_bad(ffnn_builder_input(builder, "\xFF", 2), "UTF-8");
    assert_ok(ffnn_builder_input(builder, "x", 2));

    assert_bad(ffnn_builder_activation(builder, NULL, NULL, NULL), "NULL");
    assert_bad(ffnn_builder_activation(builder, "", NULL, "relu"), "empty");
    assert_bad(ffnn_builder_activation(builder, "\xFF", NULL, "relu"), "UTF-8");
    assert_bad(ffnn_builder_activation(builder, NULL, NULL, "celu:0"), "alpha");
    assert_bad(ffnn_builder_concatenate(builder, NULL, NULL, 0), "no parts");
    assert_bad(ffnn_builder_columns(builder, names_with_null, 2), "NULL");
    assert_ok(ffnn_builder_columns(builder, names, 2));
    assert_bad(ffnn_builder_input(builder, "late", 1), "columns");
    assert_bad(ffnn_builder_build(builder, NULL), "NULL");

    /* None of that changed the network, and nor does an affine step with no arrays. */
    ffnn_model *model;
    float output[2];
    assert_ok(ffnn_builder_affine(builder, "same", NULL, 2, NULL, NULL, NULL));
    assert_ok(ffnn_builder_build(builder, &model));
    run_model(model, (const float[]){-3, 4}, 1, output);
    assert_true(output[0] == -3 && output[1] == 4);
    ffnn_model_free(model);
    ffnn_builder_free(builder);
}

static void test_a_model_refuses_bad_arguments(void **state)
{
    (void)state;
    network net = network_random(1, "2-2", "relu", "softmax");
    ffnn_model *model = network_build(&net), *made;
    const float scores[2] = {0};
    int32_t class_index;
    size_t positions[2];

    assert_bad(ffnn_model_select(model, NULL, 0, &made), "no names");
    assert_bad(ffnn_model_select(model, names_with_null + 1, 1, &made), "NULL");
    assert_bad(ffnn_model_jacobian(NULL, NULL, 0, &made), "NULL");
    assert_bad(ffnn_model_jacobian(model, NULL, 0, NULL), "NULL");
    assert_bad(ffnn_model_jacobian(model, (size_t[]){0}, 0, &made), "no outputs");
    assert_bad(ffnn_model_jacobian(model, (size_t[]){1, 2}, 2, &made), "column 2 among 2");
    assert_null(made);
    assert_bad(ffnn_model_with_classes(model, 1, FFNN_RULE_LARGEST, NULL, 0, 0, &made), "output 1");
    assert_bad(ffnn_model_with_classes(model, 0, 9, NULL, 0, 0, &made), "rule 9");
    assert_bad(ffnn_classify(model, 0, NULL, 1, &class_index), "NULL");
    assert_bad(ffnn_classify(model, 0, scores, SIZE_MAX, &class_index), "overflow");

    ffnn_load_options options = FFNN_LOAD_OPTIONS_INIT;
    options.external_file_count = 1;
    assert_bad(ffnn_model_load_memory(scores, sizeof scores, &options, &made), "external file 0");
    options.external_file_count = 0;
    options.select_count = 1;
    assert_bad(ffnn_model_load_memory(scores, sizeof scores, &options, &made), "select is NULL");

    assert_ok(ffnn_model_with_columns(model, names, 2, &made));
    assert_bad(ffnn_model_bind_columns(made, names, 2, NULL), "NULL");
    assert_bad(ffnn_model_bind_columns(made, names_with_null, 2, positions), "entry 1");
    ffnn_model_free(made);
    ffnn_model_free(model);
    network_free(&net);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_builder_refuses_bad_arguments),
        cmocka_unit_test(test_a_model_refuses_bad_arguments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
