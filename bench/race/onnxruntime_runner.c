/* ONNX Runtime. Its workers spin unless the setting is "sleep". */
#include "race.h"

#include <onnxruntime_c_api.h>
#include <stdlib.h>
#include <string.h>

static const OrtApi *api;
static OrtEnv *environment;
static OrtAllocator *allocator;

typedef struct ort_runner {
    runner base;
    const course *course;
    OrtSession *session;
    OrtRunOptions *run_options;
    size_t input_count, output_count;
    char *input_names[MAX_PORTS], *output_names[MAX_PORTS];
    /* A model with a fixed batch size takes a batch in several calls. */
    size_t calls, rows_per_call;
    OrtValue **inputs;  /* batches x calls x input_count */
    OrtValue **outputs; /* calls x output_count. The first run allocates them. */
    float *gathered;
} ort_runner;

static void check(OrtStatus *status)
{
    if (status)
        die("ONNX Runtime: %s", api->GetErrorMessage(status));
}

static void run(runner *base, size_t batch)
{
    ort_runner *self = (ort_runner *)base;
    for (size_t call = 0; call < self->calls; call++) {
        OrtValue **inputs = self->inputs + (batch * self->calls + call) * self->input_count;
        check(api->Run(self->session, self->run_options, (const char *const *)self->input_names,
                       (const OrtValue *const *)inputs, self->input_count,
                       (const char *const *)self->output_names, self->output_count,
                       self->outputs + call * self->output_count));
    }
}

static element element_of(ONNXTensorElementDataType type)
{
    switch (type) {
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT:
        return FLOAT32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE:
        return FLOAT64;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32:
        return INT32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64:
        return INT64;
    default:
        die("cannot handle a tensor of ONNX type %d", (int)type);
    }
}

static const float *result(runner *base)
{
    ort_runner *self = (ort_runner *)base;
    for (size_t call = 0; call < self->calls; call++) {
        float *to = self->gathered + call * self->rows_per_call * self->course->output_width;
        for (size_t i = 0; i < self->output_count; i++) {
            OrtValue *value = self->outputs[call * self->output_count + i];
            OrtTensorTypeAndShapeInfo *info;
            ONNXTensorElementDataType type;
            size_t count;
            void *data;
            check(api->GetTensorTypeAndShape(value, &info));
            check(api->GetTensorElementType(info, &type));
            check(api->GetTensorShapeElementCount(info, &count));
            check(api->GetTensorMutableData(value, &data));
            api->ReleaseTensorTypeAndShapeInfo(info);
            const size_t width = count / self->rows_per_call;
            copy_output(self->course, to, data, element_of(type), self->rows_per_call, width);
            to += width;
        }
    }
    return self->gathered;
}

/* One text column of every batch, as ONNX Runtime's own strings. */
static void fill_texts(ort_runner *self, size_t input, const int64_t *shape, size_t rank)
{
    const course *course = self->course;
    const ffnn_port_info port = input_port(course, input);
    if (self->calls != 1 || port.width != 1)
        die("a text input needs one column and a dimension named \"batch\"");
    for (size_t batch = 0; batch < course->batch_count; batch++) {
        OrtValue **value = &self->inputs[batch * self->input_count + input];
        check(api->CreateTensorAsOrtValue(allocator, shape, rank,
                                          ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING, value));
        for (size_t row = 0; row < course->rows; row++)
            check(api->FillStringTensorElement(*value, text_at(course, batch, row, port.offset),
                                               row));
    }
}

/* Wrap every batch's data for one input, so that a call copies nothing. */
static void wrap_input(ort_runner *self, size_t input, const OrtMemoryInfo *memory)
{
    const course *course = self->course;
    OrtTypeInfo *type_info;
    const OrtTensorTypeAndShapeInfo *info;
    ONNXTensorElementDataType type;
    size_t rank, count;
    int64_t shape[MAX_RANK];
    check(api->SessionGetInputTypeInfo(self->session, input, &type_info));
    check(api->CastTypeInfoToTensorInfo(type_info, &info));
    check(api->GetTensorElementType(info, &type));
    check(api->GetDimensionsCount(info, &rank));
    check(api->GetDimensions(info, shape, MAX_RANK));
    check(api->GetTensorShapeElementCount(info, &count));
    api->ReleaseTypeInfo(type_info);

    if (input == 0) {
        self->rows_per_call = count / input_port(course, 0).width;
        if (rank > MAX_RANK || !self->rows_per_call || course->rows % self->rows_per_call)
            die("the peers' model needs a dimension named \"batch\", or one that divides the rows");
        self->calls = course->rows / self->rows_per_call;
        self->inputs =
            allocate(course->batch_count * self->calls * self->input_count, sizeof(OrtValue *));
    }
    if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) {
        fill_texts(self, input, shape, rank);
        return;
    }
    const size_t bytes = count * element_size(element_of(type));
    for (size_t batch = 0; batch < course->batch_count; batch++) {
        char *data = input_tensor(course, batch, input, element_of(type));
        for (size_t call = 0; call < self->calls; call++)
            check(api->CreateTensorWithDataAsOrtValue(
                memory, data + call * bytes, bytes, shape, rank, type,
                &self->inputs[(batch * self->calls + call) * self->input_count + input]));
    }
}

static void close_runner(runner *base)
{
    ort_runner *self = (ort_runner *)base;
    for (size_t i = 0; i < self->course->batch_count * self->calls * self->input_count; i++)
        api->ReleaseValue(self->inputs[i]);
    for (size_t i = 0; i < self->calls * self->output_count; i++)
        api->ReleaseValue(self->outputs[i]);
    for (size_t i = 0; i < MAX_PORTS; i++) {
        allocator->Free(allocator, self->input_names[i]);
        allocator->Free(allocator, self->output_names[i]);
    }
    api->ReleaseRunOptions(self->run_options);
    api->ReleaseSession(self->session);
    free((void *)self->inputs);
    free((void *)self->outputs);
    free(self->gathered);
    free(self);
}

static runner *open_runner(const course *course, const entrant *entrant)
{
    ort_runner *self = allocate(1, sizeof *self);
    self->base = (runner){run, result, NULL, close_runner};
    self->course = course;

    OrtSessionOptions *options;
    check(api->CreateSessionOptions(&options));
    check(api->SetSessionGraphOptimizationLevel(options, ORT_ENABLE_ALL));
    check(api->SetIntraOpNumThreads(options, entrant->threads));
    check(api->AddFreeDimensionOverrideByName(options, "batch", (int64_t)course->rows));
    if (strcmp(entrant->setting, "sleep") == 0)
        check(api->AddSessionConfigEntry(options, "session.intra_op.allow_spinning", "0"));

    const char *path = entrant->precision ? course->quantised_path : course->peer_path;
    if (!path)
        die("the entrant \"%s\" needs -q", entrant->name);
    check(api->CreateSession(environment, path, options, &self->session));
    api->ReleaseSessionOptions(options);
    check(api->CreateRunOptions(&self->run_options));

    check(api->SessionGetInputCount(self->session, &self->input_count));
    check(api->SessionGetOutputCount(self->session, &self->output_count));
    if (self->input_count > MAX_PORTS || self->output_count > MAX_PORTS)
        die("the model has more than %d inputs or outputs", MAX_PORTS);
    OrtMemoryInfo *memory;
    check(api->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
    for (size_t i = 0; i < self->input_count; i++) {
        check(api->SessionGetInputName(self->session, i, allocator, &self->input_names[i]));
        wrap_input(self, i, memory);
    }
    api->ReleaseMemoryInfo(memory);
    for (size_t i = 0; i < self->output_count; i++)
        check(api->SessionGetOutputName(self->session, i, allocator, &self->output_names[i]));
    self->outputs = allocate(self->calls * self->output_count, sizeof(OrtValue *));
    self->gathered = allocate(course->rows * course->output_width, sizeof(float));
    return &self->base;
}

static const char *start(void)
{
    if (!api) {
        api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
        if (!api)
            die("the ONNX Runtime library is older than its header");
        check(api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "race", &environment));
        check(api->DisableTelemetryEvents(environment));
        check(api->GetAllocatorWithDefaultOptions(&allocator));
    }
    return OrtGetApiBase()->GetVersionString();
}

const library onnxruntime_library = {"onnxruntime", {"int8"}, start, open_runner};
