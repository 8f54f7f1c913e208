/* OpenVINO, for latency. Its default precision is bfloat16 on a CPU that has it. */
#include "race.h"

#include <openvino/c/openvino.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Up to this size, copying into the bound tensor is quicker than binding another. */
enum { COPY_BYTES = 65536 };

static ov_core_t *core;

typedef struct input {
    size_t bytes;
    void *bound;           /* The request's own tensor. */
    void **data;           /* For each batch. */
    ov_tensor_t **tensors; /* Likewise, around the same memory. */
} input;

typedef struct openvino_runner {
    runner base;
    const course *course;
    ov_compiled_model_t *compiled;
    ov_infer_request_t *request;
    size_t input_count, output_count;
    input inputs[MAX_PORTS];
    float *gathered;
} openvino_runner;

static void check(ov_status_e status)
{
    if (status != OK)
        die("OpenVINO: %s", ov_get_last_err_msg());
}

static void run(runner *base, size_t batch)
{
    openvino_runner *self = (openvino_runner *)base;
    for (size_t i = 0; i < self->input_count; i++) {
        const input *in = &self->inputs[i];
        if (in->bytes <= COPY_BYTES)
            memcpy(in->bound, in->data[batch], in->bytes);
        else
            check(ov_infer_request_set_input_tensor_by_index(self->request, i, in->tensors[batch]));
    }
    check(ov_infer_request_infer(self->request));
}

static element element_of(ov_element_type_e type)
{
    if (type != F32 && type != F64 && type != I32 && type != I64)
        die("cannot handle a tensor of OpenVINO type %d", (int)type);
    return type == F32 ? FLOAT32 : type == F64 ? FLOAT64 : type == I32 ? INT32 : INT64;
}

static const float *result(runner *base)
{
    openvino_runner *self = (openvino_runner *)base;
    const size_t rows = self->course->rows;
    float *to = self->gathered;
    for (size_t i = 0; i < self->output_count; i++) {
        ov_tensor_t *tensor;
        ov_element_type_e type;
        size_t count;
        void *data;
        check(ov_infer_request_get_output_tensor_by_index(self->request, i, &tensor));
        check(ov_tensor_get_element_type(tensor, &type));
        check(ov_tensor_get_size(tensor, &count));
        check(ov_tensor_data(tensor, &data));
        copy_output(self->course, to, data, element_of(type), rows, count / rows);
        to += count / rows;
        ov_tensor_free(tensor);
    }
    return self->gathered;
}

static void wrap_input(openvino_runner *self, size_t index)
{
    const course *course = self->course;
    input *in = &self->inputs[index];
    ov_tensor_t *own;
    ov_element_type_e type;
    ov_shape_t shape;
    check(ov_infer_request_get_input_tensor_by_index(self->request, index, &own));
    check(ov_tensor_get_element_type(own, &type));
    check(ov_tensor_get_shape(own, &shape));
    check(ov_tensor_get_byte_size(own, &in->bytes));
    check(ov_tensor_data(own, &in->bound));
    ov_tensor_free(own);

    in->data = allocate(course->batch_count, sizeof(void *));
    in->tensors = allocate(course->batch_count, sizeof(ov_tensor_t *));
    for (size_t batch = 0; batch < course->batch_count; batch++) {
        in->data[batch] = input_tensor(course, batch, index, element_of(type));
        check(ov_tensor_create_from_host_ptr(type, shape, in->data[batch], &in->tensors[batch]));
    }
    ov_shape_free(&shape);
}

/* Make every input's shape static: rows x width. */
static void fix_shapes(const openvino_runner *self, const ov_model_t *model)
{
    size_t indices[MAX_PORTS];
    ov_partial_shape_t shapes[MAX_PORTS];
    for (size_t i = 0; i < self->input_count; i++) {
        const int64_t shape[] = {(int64_t)self->course->rows, input_port(self->course, i).width};
        indices[i] = i;
        check(ov_partial_shape_create_static(2, shape, &shapes[i]));
    }
    check(ov_model_reshape_by_port_indexes(model, indices, shapes, self->input_count));
    for (size_t i = 0; i < self->input_count; i++)
        ov_partial_shape_free(&shapes[i]);
}

static void close_runner(runner *base)
{
    openvino_runner *self = (openvino_runner *)base;
    ov_infer_request_free(self->request);
    ov_compiled_model_free(self->compiled);
    for (size_t i = 0; i < self->input_count; i++) {
        for (size_t batch = 0; batch < self->course->batch_count; batch++)
            ov_tensor_free(self->inputs[i].tensors[batch]);
        free((void *)self->inputs[i].tensors);
        free((void *)self->inputs[i].data);
    }
    free(self->gathered);
    free(self);
}

static bool compile(openvino_runner *self, const entrant *entrant)
{
    ov_model_t *model;
    if (ov_core_read_model(core, self->course->peer_path, NULL, &model) != OK)
        return false;
    check(ov_model_inputs_size(model, &self->input_count));
    check(ov_model_outputs_size(model, &self->output_count));
    if (self->input_count > MAX_PORTS)
        die("the model has more than %d inputs", MAX_PORTS);
    fix_shapes(self, model);

    char thread_count[16];
    (void)snprintf(thread_count, sizeof thread_count, "%d", entrant->threads);
    const size_t arguments = entrant->precision ? 8 : 10; /* The last two ask for float32. */
    /* Pinning gains it nothing, and would move the thread that all contestants share. */
    const ov_status_e status = ov_core_compile_model(
        core, model, "CPU", arguments, &self->compiled, ov_property_key_hint_performance_mode,
        "LATENCY", ov_property_key_num_streams, "1", ov_property_key_inference_num_threads,
        thread_count, ov_property_key_hint_enable_cpu_pinning, "NO",
        ov_property_key_hint_inference_precision, "f32");
    ov_model_free(model);
    return status == OK;
}

static runner *open_runner(const course *course, const entrant *entrant)
{
    openvino_runner *self = allocate(1, sizeof *self);
    self->base = (runner){run, result, NULL, close_runner};
    self->course = course;
    if (!compile(self, entrant)) {
        free(self);
        return NULL;
    }
    check(ov_compiled_model_create_infer_request(self->compiled, &self->request));
    for (size_t i = 0; i < self->input_count; i++)
        wrap_input(self, i);
    self->gathered = allocate(course->rows * course->output_width, sizeof(float));
    return &self->base;
}

static const char *start(void)
{
    static ov_version_t version;
    if (!core) {
        ov_core_version_list_t plugins;
        check(ov_core_create(&core));
        check(ov_core_get_versions_by_device_name(core, "CPU", &plugins)); /* Loads the plugin. */
        ov_core_versions_free(&plugins);
        check(ov_get_openvino_version(&version));
    }
    return version.buildNumber;
}

const library openvino_library = {"openvino", {"default"}, start, open_runner};
