#include "subjects.h"

#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/network.h"

subject subject_make(subject_kind kind)
{
    static const struct {
        const char *shape, *activation;
        size_t rows;
    } kinds[SUBJECT_COUNT] = {
        [SUBJECT_TINY] = {"13-37-19-5", "relu", 300},
        [SUBJECT_SPARSE] = {"100-256-200-10", "relu", 300},
        [SUBJECT_DENSE] = {"96-128-128-10", "tanh", 1100},
        [SUBJECT_LARGE] = {"700-900-3", "relu", 60},
    };
    uint64_t seed = kind + 1;
    network net = network_random(seed, kinds[kind].shape, kinds[kind].activation, "softmax");
    subject made = {.model = network_build(&net),
                    .rows = kinds[kind].rows,
                    .inputs = net.widths[0],
                    .outputs = net.widths[net.layers]};
    made.input = allocate(made.rows * made.inputs, sizeof(float));
    random_fill(&seed, made.input, made.rows * made.inputs, kind == SUBJECT_DENSE ? 0 : 70);
    made.expected = network_reference(&net, made.input, made.rows);
    network_free(&net);
    return made;
}

void subject_free(subject *made)
{
    ffnn_model_free(made->model);
    free(made->input);
    free(made->expected);
}

bool subject_matches(const subject *made, const float *output, size_t rows)
{
    for (size_t i = 0; i < rows * made->outputs; i++)
        if (!(fabs(output[i] - made->expected[i]) < 1e-5))
            return false;
    return true;
}

bool subject_scores_right(const subject *made, ffnn_session *session, size_t rows)
{
    float *output = calloc(rows * made->outputs, sizeof *output);
    const bool is_right = ffnn_run(session, made->input, rows, output) == FFNN_OK &&
                          subject_matches(made, output, rows);
    free(output);
    return is_right;
}

ffnn_session *try_session(const ffnn_model *model, int threads, ffnn_route route)
{
    const ffnn_session_options options = {
        .size = sizeof options, .threads = threads, .route = route};
    ffnn_session *session;
    ffnn_session_create(model, &options, &session);
    return session;
}

void for_each_exported_model(void (*visit)(const char *path, const ffnn_load_options *options))
{
    ffnn_load_options options = FFNN_LOAD_OPTIONS_INIT;
    options.layers = "fc1,bn1:1e-5,leaky_relu:0.25,fc2,bn2,relu,out,softmax";
    visit(MODELS_FOLDER "/safetensors-named-batchnorm/model.safetensors", &options);

    glob_t found;
    assert_int_equal(glob(MODELS_FOLDER "/*/model.onnx", 0, NULL, &found), 0);
    assert_int_equal(glob(CASES_FOLDER "/text/*/model.onnx", GLOB_APPEND, NULL, &found), 0);
    assert_int_equal(glob(CASES_FOLDER "/exact/hashed-*/model.onnx", GLOB_APPEND, NULL, &found), 0);
    static const char *const grouped[] = {CASES_FOLDER "/wider/tabm-backbone/model.onnx",
                                          CASES_FOLDER "/wider/mmoe-einsum/model.onnx",
                                          CASES_FOLDER "/wider/per-item-ranker/model.onnx",
                                          CASES_FOLDER "/wider/rtdl-plr/model.onnx"};
    for (size_t i = 0; i < COUNT(grouped); i++)
        visit(grouped[i], NULL);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (!strstr(found.gl_pathv[i] + strlen(MODELS_FOLDER), "refuse"))
            visit(found.gl_pathv[i], NULL);
    globfree(&found);
}

float *plain_input(const ffnn_model *model, size_t rows)
{
    const size_t count = rows * ffnn_model_input_width(model);
    float *input = allocate(count, sizeof *input);
    uint64_t seed = 1;
    for (size_t i = 0; i < count; i++)
        input[i] = random_below(&seed, 3) == 0;
    return input;
}

/* The texts that have those codes; an unknown one where none has. */
static arrow_column *texts_of(const ffnn_model *model, size_t column, const double *codes,
                              size_t rows)
{
    const char **texts = arrow_copy(NULL, rows * sizeof *texts);
    for (size_t row = 0; row < rows; row++) {
        texts[row] = "no such category";
        for (size_t i = 0; i < ffnn_model_category_count(model, column); i++) {
            const char *text = ffnn_model_category(model, column, i);
            if (ffnn_model_category_code(model, column, text, strlen(text)) == codes[row])
                texts[row] = text;
        }
    }
    return arrow_strings(column % 2 ? "vu" : "u", rows, texts);
}

arrow_column *table_of(const ffnn_model *model, const float *input, size_t rows)
{
    const size_t width = ffnn_model_input_width(model);
    arrow_column **columns = arrow_copy(NULL, width * sizeof(void *));
    double *numbers = arrow_copy(NULL, rows * sizeof *numbers);
    int32_t *counting = arrow_copy(NULL, (rows + 1) * sizeof *counting);
    for (size_t i = 0; i <= rows; i++)
        counting[i] = (int32_t)i;
    for (size_t j = 0; j < width; j++) {
        for (size_t row = 0; row < rows; row++)
            numbers[row] = (double)input[row * width + j];
        arrow_column *column = ffnn_model_column_kind(model, j) == FFNN_COLUMN_TEXT
                                   ? texts_of(model, j, numbers, rows)
                                   : arrow_plain("g", rows, numbers, rows * sizeof *numbers);
        if (j == 0)
            column =
                arrow_dictionary(arrow_plain("i", rows, counting, rows * sizeof *counting), column);
        if (j == 1)
            column = arrow_runs(rows, arrow_plain("i", rows, counting + 1, rows * sizeof *counting),
                                column);
        columns[j] = arrow_named(ffnn_model_column_name(model, j),
                                 j == 2 ? arrow_nulls(column, "1") : column);
    }
    return arrow_table(width, columns);
}
