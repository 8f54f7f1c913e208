/* Each node as standard ONNX operators, spelled so that loading them makes the same plan again. */
#include <string.h>

#include "formats/onnx/writer.h"
#include "graph/quantization.h"

/* One node on its way out. It computes in `type`, and its last operator is called `name`.
 * Each of its groups is a row of the operands, and of the result. */
typedef struct {
    onnx_writer *w;
    onnx_emitter *e;
    const ffnn_node *node;
    ffnn_element type;
    const char *name;
    size_t groups;
} spelling;

static void require(int *opset, int least)
{
    *opset = least > *opset ? least : *opset;
}

static const char *cast(onnx_emitter *e, const char *x, ffnn_element type, const char *output)
{
    output = EMIT(e, "Cast", output, x);
    emit_int_attribute(e, "to", type);
    return output;
}

static const char *own_name(const ffnn_node *node)
{
    return onnx_is_usable_name(node->name) ? node->name : NULL;
}

/* Runtimes have few operators for the short types. Computing in a longer one and casting back gives
 * the same result. */
static ffnn_element carrier_of(ffnn_element type)
{
    if (ffnn_is_integer(type) && type != FFNN_INT32 && type != FFNN_UINT64)
        return FFNN_INT64;
    return ffnn_is_half(type) ? FFNN_FLOAT32 : type;
}

/* ---- Constants and operands ---- */

static ProtobufCBinaryData text_of(const onnx_writer *w, double code)
{
    const char *text = w->graph->texts.items[(size_t)code];
    return (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}

/* A node's `numbers` or `integers`, as the elements of a tensor of that type. */
static void *elements_of(onnx_writer *w, const ffnn_node *node, size_t count, ffnn_element type)
{
    const size_t size = type == FFNN_STRING ? sizeof(ProtobufCBinaryData) : ffnn_element_size(type);
    char *data = emit_array(&w->emitter, count, size);
    for (size_t i = 0; data && i < count; i++) {
        if (type == FFNN_STRING)
            ((ProtobufCBinaryData *)data)[i] = text_of(w, node->numbers[i]);
        else if (type == FFNN_FLOAT32)
            ((float *)data)[i] = (float)node->numbers[i];
        else if (type == FFNN_FLOAT64)
            ((double *)data)[i] = node->numbers[i];
        else /* the low bytes */
            memcpy(data + i * size,
                   node->integers ? &node->integers[i] : &(int64_t){(int64_t)node->numbers[i]},
                   size);
    }
    return data;
}

const char *onnx_written_rows(onnx_writer *w, ffnn_value index)
{
    onnx_emitter *e = &w->emitter;
    written_value *value = &w->values[index];
    if (value->rows)
        return value->rows;
    if (!w->row_count) {
        w->row_count = EMIT(e, "Shape", NULL, w->values[w->graph->inputs[0].value].rows);
        emit_int_attribute(e, "end", 1);
    }
    const ffnn_node *node = &w->graph->nodes[index];
    const char *shape = EMIT(e, "Concat", NULL, w->row_count, emit_length(e, node->width));
    emit_int_attribute(e, "axis", 0);
    value->rows = EMIT(e, "Expand", own_name(node), value->numbers, shape);
    return value->rows;
}

static const char *reshaped(onnx_emitter *e, const char *x, const size_t *dims, size_t rank,
                            const char *output)
{
    /* The first axis is free. */
    int64_t *shape = emit_array(e, rank + 1, sizeof *shape);
    for (size_t axis = 0; shape && axis <= rank; axis++)
        shape[axis] = axis ? (int64_t)dims[axis - 1] : -1;
    return EMIT(e, "Reshape", output, x,
                emit_tensor(e, FFNN_INT64, (size_t[]){rank + 1}, 1, shape));
}

static size_t group_width(const spelling *s, size_t operand)
{
    return ffnn_graph_width(s->w->graph, s->node->operands[operand]) / s->groups;
}

static const char *operand_as(const spelling *s, size_t operand, ffnn_element type, bool needs_rows)
{
    const ffnn_value index = s->node->operands[operand];
    const written_value *value = &s->w->values[index];
    const bool is_period = ffnn_is_period(s->w->graph, s->node, operand);
    const char *x =
        (needs_rows || value->rows) && !is_period ? onnx_written_rows(s->w, index) : value->numbers;
    if (s->groups > 1 && !is_period)
        x = reshaped(s->e, x, (size_t[]){group_width(s, operand)}, 1, NULL);
    return ffnn_graph_type(s->w->graph, index) == type ? x : cast(s->e, x, type, NULL);
}

static const char *rows_of(const spelling *s, size_t operand)
{
    return operand_as(s, operand, s->type, true);
}

/* For an operator that broadcasts, where a constant can stay one row. */
static const char *broadcast(const spelling *s, size_t operand)
{
    return operand_as(s, operand, s->type, false);
}

static const char *scalar(const spelling *s, double number)
{
    const ffnn_node holder = {.numbers = &number};
    return emit_tensor(s->e, s->type, NULL, 0, elements_of(s->w, &holder, 1, s->type));
}

/* A vector, or a matrix of one column. */
static const char *ones(const spelling *s, const size_t *dims, size_t rank)
{
    double *numbers = emit_array(s->e, dims[0], sizeof *numbers);
    for (size_t i = 0; numbers && i < dims[0]; i++)
        numbers[i] = 1;
    const ffnn_node holder = {.numbers = numbers};
    return emit_tensor(s->e, s->type, dims, rank,
                       elements_of(s->w, &holder, numbers ? dims[0] : 0, s->type));
}

/* ---- Functions ---- */

/* ONNX lacks these. Each ends in a Where, from whose name the reader makes one node again. */
static const char *spell_missing_function(const spelling *s, const char *x)
{
    onnx_emitter *e = s->e;
    const char *one = scalar(s, 1), *is_itself = NULL, *y = NULL;
    if (s->node->function == FFNN_UNARY_ERFC) {
        is_itself = EMIT(e, "IsNaN", NULL, x);
        y = EMIT(e, "Sub", NULL, one, EMIT(e, "Erf", NULL, x));
    } else if (s->node->function == FFNN_UNARY_LOG1P) {
        /* Dividing by what 1 + x kept of x undoes its rounding. */
        const char *sum = EMIT(e, "Add", NULL, x, one), *kept = EMIT(e, "Sub", NULL, sum, one);
        const char *is_tiny = EMIT(e, "Equal", NULL, sum, one);
        is_itself = EMIT(e, "Or", NULL, is_tiny, EMIT(e, "Equal", NULL, x, scalar(s, INFINITY)));
        y = EMIT(e, "Div", NULL, x, kept);
        y = EMIT(e, "Mul", NULL, EMIT(e, "Log", NULL, sum), y);
    } else {
        const char *power = EMIT(e, "Exp", NULL, x), *rough = EMIT(e, "Sub", NULL, power, one);
        const char *is_near = EMIT(e, "Less", NULL, EMIT(e, "Abs", NULL, x), one);
        is_itself = EMIT(e, "Equal", NULL, power, one);
        y = EMIT(e, "Mul", NULL, rough, EMIT(e, "Div", NULL, x, EMIT(e, "Log", NULL, power)));
        y = EMIT(e, "Where", NULL, is_near, y, rough);
    }
    const char *marked = emit_name(e, onnx_function_prefix(s->node->function));
    return EMIT(e, "Identity", s->name, EMIT(e, "Where", marked, is_itself, x, y));
}

static const char *spell_unary(const spelling *s)
{
    onnx_emitter *e = s->e;
    const ffnn_node *node = s->node;
    const char *x = rows_of(s, 0), *name = s->name;
    if (onnx_function_prefix(node->function))
        return spell_missing_function(s, x);
    if (ffnn_is_integer(s->type) && node->function == FFNN_UNARY_RELU)
        return EMIT(e, "Max", name, x, scalar(s, 0));
    switch (node->function) {
    case FFNN_UNARY_IDENTITY:
        x = EMIT(e, "Identity", emit_name(e, ONNX_IDENTITY_PREFIX), x);
        return EMIT(e, "Identity", name, x);
    case FFNN_UNARY_GELU:
    case FFNN_UNARY_GELU_TANH:
        require(&s->w->opset, GELU_OPSET);
        name = EMIT(e, "Gelu", name, x);
        emit_string_attribute(e, "approximate",
                              node->function == FFNN_UNARY_GELU ? "none" : "tanh");
        return name;
    case FFNN_UNARY_QUANTIZE:
    case FFNN_UNARY_CLIP: {
        if (node->function == FFNN_UNARY_QUANTIZE)
            x = EMIT(e, "Round", emit_name(e, ONNX_QUANTIZE_PREFIX), x);
        const char *least = scalar(s, node->alpha);
        return EMIT(e, "Clip", name, x, least, scalar(s, node->beta));
    }
    case FFNN_UNARY_SQUARE:
        return ffnn_is_integer(s->type) ? EMIT(e, "Mul", name, x, x)
                                        : EMIT(e, "Pow", name, x, scalar(s, 2));
    case FFNN_UNARY_TRUNCATE: {
        const char *whole = EMIT(e, "Floor", NULL, EMIT(e, "Abs", NULL, x));
        return EMIT(e, "Mul", name, whole, EMIT(e, "Sign", NULL, x));
    }
    case FFNN_UNARY_SILU: {
        /* Swish would need opset 24. */
        const char *gate = node->alpha == 1 ? x : EMIT(e, "Mul", NULL, x, scalar(s, node->alpha));
        return EMIT(e, "Mul", name, x, EMIT(e, "Sigmoid", emit_name(e, ONNX_SILU_PREFIX), gate));
    }
    default:
        break;
    }
    const ffnn_function_info *info = &ffnn_unary_info[node->function];
    name = EMIT(e, info->onnx, name, x);
    if (info->parameter_count > 0)
        emit_float_attribute(e, "alpha", node->alpha);
    if (info->parameter_count > 1)
        emit_float_attribute(e, node->function == FFNN_UNARY_SELU ? "gamma" : "beta", node->beta);
    return name;
}

static const char *spell_mul_or_zero(const spelling *s, const char *left, const char *right)
{
    onnx_emitter *e = s->e;
    const char *zero = scalar(s, 0), *has_zero = EMIT(e, "Equal", NULL, left, zero);
    has_zero = EMIT(e, "Or", NULL, has_zero, EMIT(e, "Equal", NULL, right, zero));
    const char *y = EMIT(e, "Mul", emit_name(e, ONNX_MUL_OR_ZERO_PREFIX), left, right);
    y = EMIT(e, "Where", emit_name(e, ONNX_MUL_OR_ZERO_PREFIX), has_zero, zero, y);
    return s->name ? EMIT(e, "Identity", s->name, y) : y;
}

static const char *spell_binary(const spelling *s)
{
    onnx_emitter *e = s->e;
    const ffnn_node *node = s->node;
    const bool right_is_constant = s->w->values[node->operands[1]].numbers != NULL;
    const char *left =
        operand_as(s, 0, s->type, right_is_constant || node->function == FFNN_BINARY_PRELU);
    const char *right = node->operands[0] == node->operands[1] ? left : broadcast(s, 1);
    if (node->function == FFNN_BINARY_FILL_NAN)
        return EMIT(e, "Where", s->name, EMIT(e, "IsNaN", NULL, left), right, left);
    if (node->function == FFNN_BINARY_MUL_OR_ZERO)
        return spell_mul_or_zero(s, left, right);
    const char *name = EMIT(e, ffnn_binary_info[node->function].onnx, s->name, left, right);
    if (node->function == FFNN_BINARY_FMOD)
        emit_int_attribute(e, "fmod", 1);
    return name;
}

static const char *spell_choose(const spelling *s)
{
    const char *mask = operand_as(s, 0, FFNN_BOOL, true), *if_set = broadcast(s, 1);
    return EMIT(s->e, "Where", s->name, mask, if_set, broadcast(s, 2));
}

static const char *spell_reduce(const spelling *s)
{
    const char *op_type = ffnn_reduction_info[s->node->function].onnx, *x = rows_of(s, 0);
    /* ONNX Runtime's ReduceSum goes through double, and its MatMul does not. */
    if (s->node->function == FFNN_REDUCE_SUM && ffnn_is_integer(s->type))
        return EMIT(s->e, "MatMul", s->name, x, ones(s, (size_t[]){group_width(s, 0), 1}, 2));
    if (!ffnn_gives_position(s->node->function))
        return EMIT(s->e, op_type, s->name, x, emit_length(s->e, 1));
    const char *name = EMIT(s->e, op_type, s->name, x);
    emit_int_attribute(s->e, "axis", 1);
    return name;
}

static const char *spell_normalize(const spelling *s)
{
    onnx_emitter *e = s->e;
    const ffnn_node *node = s->node;
    const char *x = rows_of(s, 0), *name = s->name;
    const size_t width = group_width(s, 0);
    if (node->function == FFNN_SOFTMAX || node->function == FFNN_LOG_SOFTMAX)
        return EMIT(e, node->function == FFNN_SOFTMAX ? "Softmax" : "LogSoftmax", name, x);
    if (node->function == FFNN_L1_NORM || node->function == FFNN_L2_NORM) {
        const bool is_l1 = node->function == FFNN_L1_NORM;
        if (node->alpha > 0) {
            const char *norm = EMIT(e, is_l1 ? "ReduceL1" : "ReduceL2", NULL, x, emit_length(e, 1));
            const char *divisor = emit_name(e, is_l1 ? ONNX_L1_PREFIX : ONNX_L2_PREFIX);
            return EMIT(e, "Div", name, x, EMIT(e, "Clip", divisor, norm, scalar(s, node->alpha)));
        }
        name = EMIT(e, "LpNormalization", name, x);
        emit_int_attribute(e, "p", is_l1 ? 1 : 2);
        return name;
    }
    const bool is_rms = node->function == FFNN_RMS_NORM;
    require(&s->w->opset, is_rms ? RMS_NORM_OPSET : BASE_OPSET);
    name = EMIT(e, is_rms ? "RMSNormalization" : "LayerNormalization", name, x, ones(s, &width, 1));
    emit_float_attribute(e, "epsilon", node->alpha);
    return name;
}

/* ---- Matrices and columns ---- */

static const void *stacked_elements(const spelling *s)
{
    const ffnn_weights *stack = s->node->weights;
    const size_t count = stack->rows * stack->columns;
    void *elements = emit_array(s->e, stack->part_count * count, ffnn_element_size(s->type));
    for (size_t i = 0; elements && i < stack->part_count; i++) {
        if (stack->parts[i]->wide)
            memcpy((double *)elements + i * count, stack->parts[i]->wide, count * sizeof(double));
        else
            ffnn_weights_unpack(stack->parts[i], FFNN_INPUTS_BY_OUTPUTS,
                                (float *)elements + i * count);
    }
    return elements;
}

static const void *stored_elements(const spelling *s)
{
    const ffnn_weights *weights = s->node->weights;
    const size_t count = weights->rows * weights->columns;
    if (s->type == FFNN_STRING) {
        ProtobufCBinaryData *texts = emit_array(s->e, count, sizeof *texts);
        for (size_t i = 0; texts && i < count; i++)
            texts[i] = text_of(s->w, weights->floats[i]);
        return texts;
    }
    if (weights->part_count)
        return stacked_elements(s);
    if (weights->wide || weights->floats)
        return weights->wide ? weights->wide : weights->floats;
    float *floats = emit_array(s->e, count, sizeof *floats);
    if (floats)
        ffnn_weights_unpack(weights, FFNN_INPUTS_BY_OUTPUTS, floats);
    return floats;
}

/* The shortest integer type that holds a quantised layer's weights; otherwise their own. */
static ffnn_element stored_type(const spelling *s, const float *floats, size_t count)
{
    const ffnn_graph *graph = s->w->graph;
    const ffnn_value x = s->node->operands[0];
    if (s->node->op != FFNN_OP_DENSE || s->type != FFNN_FLOAT32 || !floats ||
        !(ffnn_holds_bytes(graph, x) ||
          ffnn_as_dequantized_rows(graph, x, &(ffnn_quantized_rows){0})))
        return s->type;
    ffnn_element type = FFNN_INT8;
    for (size_t i = 0; i < count; i++) {
        if (floats[i] != rintf(floats[i]) || fabsf(floats[i]) > INT16_MAX ||
            (floats[i] == 0 && signbit(floats[i])))
            return s->type;
        type = floats[i] < INT8_MIN || floats[i] > INT8_MAX ? FFNN_INT16 : type;
    }
    return type;
}

static void emit_matrix(const spelling *s)
{
    const ffnn_weights *weights = s->node->weights;
    const size_t dims[] = {weights->part_count, weights->rows, weights->columns};
    const size_t rank = weights->part_count ? 3 : 2;
    const size_t count = ffnn_weights_parts(weights) * weights->rows * weights->columns;
    const void *elements = stored_elements(s);
    const ffnn_element type = stored_type(s, elements, count);
    const size_t size = ffnn_element_size(type);
    char *bytes = type == s->type ? NULL : emit_array(s->e, count, size);
    for (size_t i = 0; bytes && i < count; i++)
        memcpy(bytes + i * size, &(int16_t){(int16_t)((const float *)elements)[i]}, size);
    (void)emit_tensor(s->e, type, dims + 3 - rank, rank, bytes ? bytes : elements);
}

/* Nodes that share a matrix share its initializer. */
static const char *spell_matrix(const spelling *s)
{
    onnx_emitter *e = s->e;
    size_t index = e->graph->n_initializer;
    if (!e->has_failed &&
        !ffnn_address_map_get(&s->w->initializers_by_weights, s->node->weights, &index)) {
        e->has_failed = ffnn_address_map_put(&s->w->initializers_by_weights, s->node->weights,
                                             index) != FFNN_OK;
        emit_matrix(s);
    }
    if (e->has_failed)
        return "";
    const pb_tensor *stored = e->graph->initializer[index];
    return stored->data_type == (int32_t)s->type ? stored->name
                                                 : cast(e, stored->name, s->type, NULL);
}

static const char *spell_stacked_dense(const spelling *s)
{
    const size_t parts = s->node->weights->part_count;
    const char *weights = spell_matrix(s);
    if (s->node->layout == FFNN_OUTPUTS_BY_INPUTS) {
        static int64_t swap_last_axes[] = {0, 2, 1};
        weights = EMIT(s->e, "Transpose", NULL, weights);
        emit_list_attribute(s->e, "perm", FFNN_INT64, swap_last_axes, FFNN_COUNT(swap_last_axes));
    }
    const size_t dims[] = {parts, s->groups / parts, group_width(s, 0)};
    return EMIT(s->e, "MatMul", s->name, reshaped(s->e, rows_of(s, 0), dims, 3, NULL), weights);
}

static const char *spell_product(const spelling *s)
{
    const size_t terms = s->node->terms;
    const size_t left[] = {group_width(s, 0) / terms, terms};
    const size_t right[] = {terms, group_width(s, 1) / terms};
    const char *a = reshaped(s->e, rows_of(s, 0), left, 2, NULL);
    const char *b = reshaped(s->e, rows_of(s, 1), right, 2, NULL);
    return EMIT(s->e, "Flatten", s->name, EMIT(s->e, "MatMul", NULL, a, b));
}

static const char *spell_dense(const spelling *s)
{
    if (s->node->weights->part_count)
        return spell_stacked_dense(s);
    const bool is_transposed = s->node->layout == FFNN_OUTPUTS_BY_INPUTS;
    const char *weights = spell_matrix(s);
    const char *name =
        EMIT(s->e, is_transposed ? "Gemm" : "MatMul", s->name, rows_of(s, 0), weights);
    if (is_transposed)
        emit_int_attribute(s->e, "transB", 1);
    return name;
}

static const char *spell_pick(const spelling *s)
{
    onnx_emitter *e = s->e;
    const ffnn_node *node = s->node;
    const char *x = rows_of(s, 0);
    const size_t width = node->width;
    if (!node->columns)
        return EMIT(e, "Slice", s->name, x, emit_length(e, node->start),
                    emit_length(e, node->start + width), emit_length(e, 1));
    const char *name =
        EMIT(e, "Gather", s->name, x, emit_tensor(e, FFNN_INT32, &width, 1, node->columns));
    emit_int_attribute(e, "axis", 1);
    return name;
}

static const char *spell_concatenate(const spelling *s)
{
    const size_t count = s->node->operand_count;
    const char **parts = emit_array(s->e, count, sizeof *parts);
    for (size_t i = 0; parts && i < count; i++)
        parts[i] = rows_of(s, i);
    const char *name = emit_node(s->e, "Concat", s->name, parts, count);
    emit_int_attribute(s->e, "axis", 1);
    return name;
}

/* ---- Look-ups ---- */

static const char *indices_of(const spelling *s)
{
    const ffnn_value x = s->node->operands[0];
    if (!ffnn_is_real(ffnn_graph_type(s->w->graph, x)))
        return operand_as(s, 0, FFNN_INT64, true);
    const char *rows = onnx_written_rows(s->w, x);
    return cast(s->e, rows, FFNN_INT64, emit_name(s->e, ONNX_INDEX_PREFIX));
}

static const char *spell_embed(const spelling *s)
{
    const char *table = spell_matrix(s);
    return EMIT(s->e, "Flatten", s->name, EMIT(s->e, "Gather", NULL, table, indices_of(s)));
}

static const char *spell_one_hot(const spelling *s)
{
    onnx_emitter *e = s->e;
    const size_t width = s->node->width;
    const char *encoded = EMIT(e, "OneHotEncoder", NULL, indices_of(s));
    emit_domain(e, ONNX_ML_DOMAIN);
    emit_list_attribute(e, "cats_int64s", FFNN_INT64, elements_of(s->w, s->node, width, FFNN_INT64),
                        width);
    emit_int_attribute(e, "zeros", !s->node->unmatched_is_nan);
    require(&s->w->ml_opset, ONE_HOT_ML_OPSET);
    return EMIT(e, "Flatten", s->name, encoded);
}

static const char *spell_find(const spelling *s)
{
    static const char *const names[] = {[FFNN_FLOAT32] = "keys_floats",
                                        [FFNN_INT64] = "keys_int64s",
                                        [FFNN_STRING] = "keys_strings",
                                        [FFNN_FLOAT64] = "keys_tensor"};
    onnx_emitter *e = s->e;
    const size_t count = s->node->table_rows;
    ffnn_element type = ffnn_is_integer(s->type) ? FFNN_INT64 : s->type;
    for (size_t i = 0; type == FFNN_FLOAT32 && i < count; i++)
        if ((float)s->node->numbers[i] != s->node->numbers[i] && !isnan(s->node->numbers[i]))
            type = FFNN_FLOAT64;
    int64_t *positions = emit_array(e, count, sizeof *positions);
    for (size_t i = 0; positions && i < count; i++)
        positions[i] = (int64_t)i;
    const char *name = EMIT(e, "LabelEncoder", s->name, operand_as(s, 0, type, true));
    emit_domain(e, ONNX_ML_DOMAIN);
    emit_list_attribute(e, names[type], type, elements_of(s->w, s->node, count, type), count);
    emit_list_attribute(e, "values_int64s", FFNN_INT64, positions, count);
    emit_int_attribute(e, "default_int64", (int64_t)count);
    require(&s->w->ml_opset, FIND_ML_OPSET);
    return name;
}

/* ---- A node ---- */

static ffnn_element working_type(const ffnn_graph *graph, const ffnn_node *node)
{
    if (node->op == FFNN_OP_EMBED && ffnn_is_integer(node->type))
        return node->type == FFNN_UINT64 ? FFNN_UINT64 : FFNN_INT64; /* as its table is held */
    if (node->op == FFNN_OP_DENSE || node->op == FFNN_OP_EMBED || node->op == FFNN_OP_ONE_HOT ||
        node->op == FFNN_OP_CAST)
        return node->type;
    const size_t first = node->op == FFNN_OP_CHOOSE;
    bool has_double = node->type == FFNN_FLOAT64;
    for (size_t i = first; i < node->operand_count; i++)
        has_double |= ffnn_graph_type(graph, node->operands[i]) == FFNN_FLOAT64;
    if (has_double)
        return FFNN_FLOAT64;
    const bool only_moves = node->op == FFNN_OP_PICK || node->op == FFNN_OP_CONCATENATE;
    return only_moves ? node->type : carrier_of(ffnn_graph_type(graph, node->operands[first]));
}

static const char *spell_cast(const spelling *s)
{
    return cast(s->e, onnx_written_rows(s->w, s->node->operands[0]), s->type, s->name);
}

/* Under a period, each repeat is a group. */
static size_t written_groups(const ffnn_graph *graph, const ffnn_node *node)
{
    for (size_t i = 0; i < node->operand_count; i++)
        if (ffnn_is_period(graph, node, i))
            return node->width / ffnn_graph_width(graph, node->operands[i]);
    return ffnn_groups(node);
}

void onnx_write_node(onnx_writer *w, ffnn_value index)
{
    static const char *(*const spellers[])(const spelling *) = {
        [FFNN_OP_DENSE] = spell_dense,    [FFNN_OP_UNARY] = spell_unary,
        [FFNN_OP_BINARY] = spell_binary,  [FFNN_OP_CHOOSE] = spell_choose,
        [FFNN_OP_REDUCE] = spell_reduce,  [FFNN_OP_NORMALIZE] = spell_normalize,
        [FFNN_OP_PICK] = spell_pick,      [FFNN_OP_CONCATENATE] = spell_concatenate,
        [FFNN_OP_EMBED] = spell_embed,    [FFNN_OP_ONE_HOT] = spell_one_hot,
        [FFNN_OP_FIND] = spell_find,      [FFNN_OP_CAST] = spell_cast,
        [FFNN_OP_PRODUCT] = spell_product};
    const ffnn_node *node = &w->graph->nodes[index];
    written_value *value = &w->values[index];
    if (node->op == FFNN_OP_CONSTANT) {
        const size_t width = node->width;
        value->numbers = emit_tensor(&w->emitter, node->type, &width, 1,
                                     elements_of(w, node, width, node->type));
        if (own_name(node))
            (void)onnx_written_rows(w, index);
    }
    if (!node->operand_count)
        return;
    const ffnn_element type = working_type(w->graph, node);
    const bool sets_own_type = node->op == FFNN_OP_FIND ||
                               (node->op == FFNN_OP_BINARY && ffnn_is_comparison(node->function)) ||
                               (node->op == FFNN_OP_REDUCE && ffnn_gives_position(node->function));
    const bool needs_cast = type != node->type && !sets_own_type;
    const char *name = needs_cast ? NULL : own_name(node);
    const size_t groups = written_groups(w->graph, node);
    const spelling s = {w, &w->emitter, node, type, groups > 1 ? NULL : name, groups};
    const char *result = spellers[node->op](&s);
    if (groups > 1)
        result = reshaped(&w->emitter, result, (size_t[]){node->width}, 1, name);
    value->rows = needs_cast ? cast(&w->emitter, result, node->type, own_name(node)) : result;
}
