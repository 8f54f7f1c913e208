/* XNNPACK's subgraph API, for a chain of dense layers and activations. It reads no model file, so
 * the weights come from ffnn. Its int8 is dynamic: a scale for each output, and for each row as it
 * arrives. */
#include "race.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "xnnpack_api.h"

enum { INPUT_ID, OUTPUT_ID, EXTERNAL_IDS };
/* Up to here, copying a batch takes less time than pointing the runtime at it. */
enum { MOST_COPIED_BYTES = 4096 };

/* They must outlive the runtime. */
typedef struct parameters {
    float *weights, *bias; /* Inputs x outputs. */
    int8_t *quantised;     /* Outputs x inputs. */
    float *scales;
} parameters;

typedef struct xnnpack_runner {
    runner base;
    const course *course;
    pthreadpool *pool;
    xnn_runtime *runtime;
    size_t layer_count;
    bool is_int8;
    parameters *layers;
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

static uint32_t define_quantised_rows(xnn_subgraph *graph, size_t rows, size_t width, uint32_t from)
{
    const size_t shape[] = {rows, width};
    uint32_t id;
    check(xnn_define_dynamically_quantized_tensor_value(graph, XNN_QDINT8, 2, 1, shape,
                                                        XNN_INTERNAL_ID, 0, &id));
    check(xnn_define_convert(graph, from, id, 0));
    return id;
}

static uint32_t define_quantised_weights(xnn_subgraph *graph, size_t inputs, size_t outputs,
                                         parameters *layer)
{
    layer->quantised = allocate(outputs, inputs);
    layer->scales = allocate(outputs, sizeof(float));
    for (size_t j = 0; j < outputs; j++)
        layer->scales[j] = FLT_MIN;
    for (size_t i = 0; i < inputs; i++)
        for (size_t j = 0; j < outputs; j++)
            layer->scales[j] =
                fmaxf(layer->scales[j], fabsf(layer->weights[i * outputs + j]) / INT8_MAX);
    for (size_t i = 0; i < inputs; i++)
        for (size_t j = 0; j < outputs; j++)
            layer->quantised[j * inputs + i] =
                (int8_t)lrintf(layer->weights[i * outputs + j] / layer->scales[j]);
    const size_t shape[] = {outputs, inputs};
    uint32_t id;
    check(xnn_define_channelwise_quantized_tensor_value(
        graph, XNN_QCINT8, layer->scales, 2, 0, shape, layer->quantised, XNN_INTERNAL_ID, 0, &id));
    return id;
}

static void define_activation(xnn_subgraph *graph, size_t rows, const ffnn_layer_info *layer,
                              uint32_t from, uint32_t to)
{
    const char *name = layer->activation;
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
    if (strcmp(name, "silu") == 0) {
        const uint32_t gate = define_rows(graph, rows, layer->outputs, XNN_INTERNAL_ID);
        check(xnn_define_unary(graph, XNN_SIGMOID, &alpha, from, gate, 0));
        check(xnn_define_multiply2(graph, -INFINITY, INFINITY, from, gate, to, 0));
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
    parameters *own = &self->layers[index];
    own->weights = allocate(shape[0] * shape[1], sizeof(float));
    own->bias = allocate(shape[1], sizeof(float));
    if (ffnn_model_layer_weights(course->model, index, own->weights, own->bias) != FFNN_OK)
        die("%s", ffnn_last_error());

    const bool is_relu = strcmp(layer.activation, "relu") == 0;
    const bool is_fused = is_relu || strcmp(layer.activation, "identity") == 0;
    const uint32_t a = define_rows(graph, course->rows, layer.outputs,
                                   index + 1 == self->layer_count ? OUTPUT_ID : XNN_INTERNAL_ID);
    const uint32_t z =
        is_fused ? a : define_rows(graph, course->rows, layer.outputs, XNN_INTERNAL_ID);
    if (self->is_int8)
        x = define_quantised_rows(graph, course->rows, layer.inputs, x);
    const uint32_t w = self->is_int8
                           ? define_quantised_weights(graph, layer.inputs, layer.outputs, own)
                           : define_constant(graph, 2, shape, own->weights);
    const uint32_t b = define_constant(graph, 1, shape + 1, own->bias);
    check(xnn_define_fully_connected(graph, is_relu ? 0 : -INFINITY, INFINITY, x, w, b, z,
                                     self->is_int8 ? 0 : XNN_TRANSPOSE_WEIGHTS));
    if (!is_fused)
        define_activation(graph, course->rows, &layer, z, a);
    return a;
}

static void close_runner(runner *base)
{
    xnnpack_runner *self = (xnnpack_runner *)base;
    check(xnn_delete_runtime(self->runtime));
    pthreadpool_destroy(self->pool);
    for (size_t i = 0; i < self->layer_count; i++) {
        free(self->layers[i].weights);
        free(self->layers[i].bias);
        free(self->layers[i].quantised);
        free(self->layers[i].scales);
    }
    free(self->layers);
    free(self->copied_input);
    free(self->output);
    free(self);
}

static runner *open_runner(const course *course, const entrant *entrant)
{
    if (course->input_type != FLOAT32)
        return NULL;
    xnnpack_runner *self = allocate(1, sizeof *self);
    self->base = (runner){run, result, NULL, close_runner};
    self->course = course;
    self->pool = entrant->threads > 1 ? pthreadpool_create((size_t)entrant->threads) : NULL;
    self->is_int8 = entrant->precision;
    self->layer_count = ffnn_model_layer_count(course->model);
    self->layers = allocate(self->layer_count, sizeof *self->layers);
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

const library xnnpack_library = {"xnnpack", {"int8"}, start, open_runner};
