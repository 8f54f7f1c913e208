/* XNNPACK's subgraph API, for a chain of dense layers and activations. It reads no model file, so
 * the weights come from ffnn. */
#include "race.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "xnnpack_api.h"

enum { INPUT_ID, OUTPUT_ID, EXTERNAL_IDS };
/* Up to here, copying a batch takes less time than pointing the runtime at it. */
enum { MOST_COPIED_BYTES = 4096 };

typedef struct xnnpack_runner {
    runner base;
    const course *course;
    pthreadpool *pool;
    xnn_runtime *runtime;
    size_t layer_count;
    float **parameters; /* Each layer's weights, then its bias. They must outlive the runtime. */
    float *copied_input, *output;
} xnnpack_runner;

static void check(xnn_status status)
{
    if (status != XNN_SUCCESS)
        die("XNNPACK: status %d", (int)status);
}

static size_t input_bytes(const course *course)
{
    return course->rows * row_bytes(course);
}

static void point_at(xnnpack_runner *self, void *input)
{
    const xnn_external_value values[] = {{INPUT_ID, input}, {OUTPUT_ID, self->output}};
    check(xnn_setup_runtime_v2(self->runtime, EXTERNAL_IDS, values));
}

static void run(runner *base, size_t batch)
{
    xnnpack_runner *self = (xnnpack_runner *)base;
    if (self->copied_input)
        memcpy(self->copied_input, self->course->batches[batch], input_bytes(self->course));
    else
        point_at(self, self->course->batches[batch]);
    check(xnn_invoke_runtime(self->runtime));
}

static const float *result(runner *base)
{
    return ((xnnpack_runner *)base)->output;
}

static uint32_t define_constant(xnn_subgraph *graph, size_t rank, const size_t *shape,
                                const float *data)
{
    uint32_t id;
    check(xnn_define_tensor_value(graph, XNN_FP32, rank, shape, data, XNN_INTERNAL_ID, 0, &id));
    return id;
}

static uint32_t define_rows(xnn_subgraph *graph, size_t rows, size_t width, uint32_t external_id)
{
    const uint32_t flags = external_id == INPUT_ID    ? XNN_EXTERNAL_INPUT
                           : external_id == OUTPUT_ID ? XNN_EXTERNAL_OUTPUT
                                                      : 0;
    const size_t shape[] = {rows, width};
    uint32_t id;
    check(xnn_define_tensor_value(graph, XNN_FP32, 2, shape, NULL, external_id, flags, &id));
    return id;
}

static void define_activation(xnn_subgraph *graph, const char *name, uint32_t from, uint32_t to)
{
    static const struct {
        const char *name;
        xnn_unary function;
    } known[] = {
        {"elu", XNN_ELU}, {"gelu", XNN_GELU}, {"sigmoid", XNN_SIGMOID}, {"tanh", XNN_TANH}};
    static const xnn_unary_params alpha = {1, 0};
    if (strcmp(name, "softmax") == 0) {
        check(xnn_define_softmax(graph, from, to, 0));
        return;
    }
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (strcmp(name, known[i].name) == 0) {
            check(xnn_define_unary(graph, known[i].function, &alpha, from, to, 0));
            return;
        }
    }
    die("XNNPACK is not set up for %s", name);
}

/* Returns the value that holds the layer's activations. */
static uint32_t define_layer(xnnpack_runner *self, xnn_subgraph *graph, size_t index, uint32_t x)
{
    const course *course = self->course;
    ffnn_layer_info layer = FFNN_LAYER_INFO_INIT;
    if (ffnn_model_layer(course->model, index, &layer) != FFNN_OK)
        die("%s", ffnn_last_error());
    const size_t shape[] = {layer.inputs, layer.outputs};
    float *weights = allocate((shape[0] + 1) * shape[1], sizeof(float));
    float *bias = weights + shape[0] * shape[1];
    self->parameters[index] = weights;
    if (ffnn_model_layer_weights(course->model, index, weights, bias) != FFNN_OK)
        die("%s", ffnn_last_error());

    const bool is_relu = strcmp(layer.activation, "relu") == 0;
    const bool is_fused = is_relu || strcmp(layer.activation, "identity") == 0;
    const uint32_t a = define_rows(graph, course->rows, layer.outputs,
                                   index + 1 == self->layer_count ? OUTPUT_ID : XNN_INTERNAL_ID);
    const uint32_t z =
        is_fused ? a : define_rows(graph, course->rows, layer.outputs, XNN_INTERNAL_ID);
    const uint32_t w = define_constant(graph, 2, shape, weights);
    const uint32_t b = define_constant(graph, 1, shape + 1, bias);
    check(xnn_define_fully_connected(graph, is_relu ? 0 : -INFINITY, INFINITY, x, w, b, z,
                                     XNN_TRANSPOSE_WEIGHTS));
    if (!is_fused)
        define_activation(graph, layer.activation, z, a);
    return a;
}

static void close_runner(runner *base)
{
    xnnpack_runner *self = (xnnpack_runner *)base;
    check(xnn_delete_runtime(self->runtime));
    pthreadpool_destroy(self->pool);
    for (size_t i = 0; i < self->layer_count; i++)
        free(self->parameters[i]);
    free((void *)self->parameters);
    free(self->copied_input);
    free(self->output);
    free(self);
}

static runner *open_runner(const course *course, int threads, const char *setting)
{
    (void)setting;
    if (course->input_type != FLOAT32)
        return NULL;
    xnnpack_runner *self = allocate(1, sizeof *self);
    self->base = (runner){run, result, NULL, close_runner};
    self->course = course;
    self->pool = threads > 1 ? pthreadpool_create((size_t)threads) : NULL;
    self->layer_count = ffnn_model_layer_count(course->model);
    self->parameters = allocate(self->layer_count, sizeof(float *));
    self->output = allocate(course->rows * course->output_width, sizeof(float));

    xnn_subgraph *graph;
    check(xnn_create_subgraph(EXTERNAL_IDS, 0, &graph));
    uint32_t value = define_rows(graph, course->rows, course->input_width, INPUT_ID);
    for (size_t i = 0; i < self->layer_count; i++)
        value = define_layer(self, graph, i, value);
    check(xnn_create_runtime_v2(graph, self->pool, 0, &self->runtime));
    check(xnn_delete_subgraph(graph));
    check(xnn_reshape_runtime(self->runtime));
    if (input_bytes(course) <= MOST_COPIED_BYTES) {
        self->copied_input = allocate(input_bytes(course), 1);
        point_at(self, self->copied_input);
    }
    return &self->base;
}

static const char *start(void)
{
    check(xnn_initialize(NULL));
    return XNNPACK_VERSION; /* From the build: the library does not report one. */
}

const library xnnpack_library = {"xnnpack", start, open_runner};
