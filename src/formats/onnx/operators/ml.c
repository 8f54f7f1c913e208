/* The ai.onnx.ml operators that compute, as scikit-learn's and ML.NET's exporters use them. */
#include <float.h>

#include "formats/onnx/operators.h"

/* The first of two list attributes that has entries. */
static ffnn_status either_list(onnx_call *call, const char *first, const char *second,
                               onnx_tensor *list)
{
    FFNN_TRY(onnx_constant_attribute(call, first, list));
    return onnx_count(list) ? FFNN_OK : onnx_constant_attribute(call, second, list);
}

/* These operators give float32, and compute in that unless they are given float64. */
static ffnn_status as_reals(onnx_call *call, onnx_tensor *x)
{
    const ffnn_element type = call->in[0]->type == FFNN_FLOAT64 ? FFNN_FLOAT64 : FFNN_FLOAT32;
    return onnx_cast(call->context, call->in[0], type, x);
}

static ffnn_status to_float32(onnx_call *call, onnx_tensor *x)
{
    return onnx_cast(call->context, x, FFNN_FLOAT32, x);
}

/* Apply a list attribute to call->out, if it is there. */
static ffnn_status apply_list(onnx_call *call, ffnn_binary function, const char *name)
{
    const onnx_tensor list = onnx_list(call, name);
    return onnx_apply(call->context, function, call->out, onnx_count(&list) ? &list : NULL,
                      call->out);
}

static ffnn_status lower_scaler(onnx_call *call)
{
    FFNN_TRY(as_reals(call, call->out));
    FFNN_TRY(apply_list(call, FFNN_BINARY_SUB, "offset"));
    FFNN_TRY(apply_list(call, FFNN_BINARY_MUL, "scale"));
    return to_float32(call, call->out);
}

/* The operand, to be compared with an attribute. That is a float32 even beside float64 data, so
 * -999.9 matches only if the data is rounded too. A small whole number was not rounded. */
static ffnn_status rounded_like(onnx_call *call, double attribute, onnx_tensor *x)
{
    *x = *call->in[0];
    const bool is_exact = attribute == trunc(attribute) && fabs(attribute) < 1 << FLT_MANT_DIG;
    return x->type == FFNN_FLOAT64 && !is_exact ? to_float32(call, x) : FFNN_OK;
}

static ffnn_status lower_imputer(onnx_call *call)
{
    onnx_context *context = call->context;
    const onnx_tensor *x = call->in[0];
    onnx_tensor fill, mask;
    FFNN_TRY(either_list(call, "imputed_value_floats", "imputed_value_int64s", &fill));
    onnx_tensor missing =
        onnx_list(call, ffnn_is_real(fill.type) ? "replaced_value_float" : "replaced_value_int64");
    if (!onnx_count(&missing))
        FFNN_TRY(onnx_scalar(context, fill.type, 0, &missing));
    if (isnan(onnx_get(&missing, 0).value))
        return onnx_apply(context, FFNN_BINARY_FILL_NAN, x, &fill, call->out);
    FFNN_TRY(
        rounded_like(call, ffnn_is_real(missing.type) ? onnx_get(&missing, 0).value : 0, &mask));
    FFNN_TRY(onnx_binary(context, FFNN_BINARY_EQUAL, &mask, &missing, &mask));
    return onnx_choose(context, &mask, &fill, x, call->out);
}

static ffnn_status lower_binarizer(onnx_call *call)
{
    const float threshold = onnx_float(call, "threshold", 0);
    onnx_tensor x;
    FFNN_TRY(rounded_like(call, threshold, &x));
    FFNN_TRY(onnx_with_scalar(call->context, FFNN_BINARY_GREATER, &x, threshold, call->out));
    return onnx_cast(call->context, call->out, call->in[0]->type, call->out);
}

/* These operators take a matrix of rows, or a vector that is one row. */
static ffnn_status as_matrix(onnx_call *call, onnx_tensor *x)
{
    const size_t rank = call->in[0]->shape.rank;
    if (rank != 1 && rank != 2)
        return onnx_invalid("it takes a vector or a matrix");
    FFNN_TRY(as_reals(call, x));
    return onnx_insert_axes(call->context, x, 0, 2 - rank, x);
}

/* ONNX divides by the largest value. scikit-learn's exporter means the largest magnitude. */
static ffnn_status divide_by_maximum(onnx_call *call, onnx_tensor *x)
{
    onnx_context *context = call->context;
    onnx_tensor peak = *x, is_zero;
    if (strcmp(pb_text(call->reader->model->producer_name), "skl2onnx") == 0)
        FFNN_TRY(onnx_unary(context, FFNN_UNARY_ABS, x, 0, 0, &peak));
    FFNN_TRY(
        onnx_reduce(context, FFNN_REDUCE_MAX, &peak, (bool[ONNX_MAX_RANK]){false, true}, &peak));
    FFNN_TRY(onnx_with_scalar(context, FFNN_BINARY_EQUAL, &peak, 0, &is_zero));
    FFNN_TRY(onnx_binary(context, FFNN_BINARY_ADD, &peak, &is_zero, &peak));
    return onnx_binary(context, FFNN_BINARY_DIV, x, &peak, x);
}

static ffnn_status lower_normalizer(onnx_call *call)
{
    size_t norm = 0;
    FFNN_TRY(onnx_choice(call, "norm", (const char *[]){"MAX", "L1", "L2", NULL}, &norm));
    FFNN_TRY(as_matrix(call, call->out));
    FFNN_TRY(norm == 0 ? divide_by_maximum(call, call->out)
                       : onnx_normalize(call->context, norm == 1 ? FFNN_L1_NORM : FFNN_L2_NORM,
                                        call->out, 1, 2, 0, call->out));
    call->out->shape = call->in[0]->shape;
    return to_float32(call, call->out);
}

/* Each input fills its stated number of columns, cut short or padded with zeros. */
static ffnn_status lower_feature_vectorizer(onnx_call *call)
{
    onnx_context *context = call->context;
    const onnx_tensor widths = onnx_list(call, "inputdimensions");
    const size_t count = call->node->n_input;
    if (onnx_count(&widths) != count)
        return onnx_invalid("it needs a dimension for each input");
    onnx_tensor *parts = ffnn_memory_new(&context->pool, count, 2 * sizeof *parts), zero;
    if (!parts)
        return ffnn_memory_failure(&context->pool);
    FFNN_TRY(onnx_scalar(context, FFNN_FLOAT32, 0, &zero));
    for (size_t i = 0; i < count; i++) {
        onnx_tensor *x = &parts[2 * i];
        const int64_t wanted = onnx_integer(&widths, i);
        if (wanted < 0 || call->in[i]->shape.rank == 0)
            return onnx_invalid("its input %zu is a scalar, or has a negative dimension", i + 1);
        FFNN_TRY(onnx_cast(context, call->in[i], FFNN_FLOAT32, x));
        FFNN_TRY(onnx_flatten(context, x, x->shape.rank > 1, x));
        const size_t kept = ffnn_min((size_t)wanted, x->shape.dims[1]);
        FFNN_TRY(onnx_slice(context, x, 1, 0, 1, kept, x));
        onnx_shape padding = x->shape;
        FFNN_TRY(onnx_resize_axis(&padding, 1, (size_t)wanted - kept));
        FFNN_TRY(onnx_expand(context, &zero, padding, x + 1));
    }
    return onnx_concatenate(context, parts, 2 * count, 1, call->out);
}

static ffnn_status lower_array_feature_extractor(onnx_call *call)
{
    const size_t rank = call->in[0]->shape.rank;
    onnx_tensor indices;
    if (rank == 0)
        return onnx_invalid("it cannot take a scalar");
    FFNN_TRY(onnx_flatten(call->context, call->in[1], 0, &indices));
    if (rank > 1)
        FFNN_TRY(onnx_remove_axis(call->context, &indices, 0, &indices));
    return onnx_gather(call->context, call->in[0], rank - 1, &indices, call->out);
}

static ffnn_status linear_scores(onnx_call *call, size_t outputs)
{
    onnx_tensor x;
    onnx_tensor weights = onnx_list(call, "coefficients");
    const size_t count = onnx_count(&weights);
    if (outputs == 0 || count == 0 || count % outputs)
        return onnx_invalid("its %zu coefficients do not make %zu outputs", count, outputs);
    weights.shape = (onnx_shape){.rank = 2, .dims = {count / outputs, outputs}};
    weights.is_transposed = true;
    FFNN_TRY(as_matrix(call, &x));
    FFNN_TRY(onnx_multiply(call->context, &x, &weights, call->out));
    return apply_list(call, FFNN_BINARY_ADD, "intercepts");
}

static ffnn_status lower_linear_regressor(onnx_call *call)
{
    FFNN_TRY(onnx_choice(call, "post_transform", (const char *[]){"NONE", NULL}, &(size_t){0}));
    FFNN_TRY(linear_scores(call, (size_t)onnx_int(call, "targets", 1)));
    return to_float32(call, call->out);
}

static ffnn_status lower_linear_classifier(onnx_call *call)
{
    static const char *const transforms[] = {"NONE", "LOGISTIC", "SOFTMAX", NULL};
    onnx_context *context = call->context;
    onnx_tensor labels;
    FFNN_TRY(either_list(call, "classlabels_strings", "classlabels_ints", &labels));
    const onnx_tensor intercepts = onnx_list(call, "intercepts");
    size_t transform = 0;
    FFNN_TRY(onnx_choice(call, "post_transform", transforms, &transform));
    if (call->node->n_output != 2 || onnx_count(&labels) < 2 ||
        (onnx_count(&intercepts) && onnx_count(&intercepts) != onnx_count(&labels)))
        return onnx_refuse("it must give a label, and a score for each of its classes");
    FFNN_TRY(linear_scores(call, onnx_count(&labels)));

    const onnx_tensor scores = call->out[0];
    call->out[1] = scores;
    if (transform == 1)
        FFNN_TRY(onnx_unary(context, FFNN_UNARY_SIGMOID, &scores, 0, 0, &call->out[1]));
    if (transform == 2)
        FFNN_TRY(onnx_normalize(context, FFNN_SOFTMAX, &scores, 1, 2, 0, &call->out[1]));
    FFNN_TRY(to_float32(call, &call->out[1]));
    FFNN_TRY(onnx_locate(context, FFNN_REDUCE_ARG_MAX, &scores, 1, false, call->out));
    FFNN_TRY(onnx_remove_axis(context, call->out, 1, call->out));
    return onnx_gather(context, &labels, 0, call->out, call->out);
}

/* A map from labels to scores is those scores, with a label on each column. */
static ffnn_status lower_zip_map(onnx_call *call)
{
    onnx_tensor *labels = ffnn_memory_new(&call->context->pool, 1, sizeof *labels);
    if (!labels)
        return ffnn_memory_failure(&call->context->pool);
    FFNN_TRY(either_list(call, "classlabels_strings", "classlabels_int64s", labels));
    if (onnx_count(labels) != onnx_count(call->in[0]))
        return onnx_invalid("it has %zu labels for %zu scores", onnx_count(labels),
                            onnx_count(call->in[0]));
    FFNN_TRY(as_matrix(call, call->out));
    call->out->is_decision = false;
    call->out->labels = labels;
    return FFNN_OK;
}

const onnx_operator onnx_ml_operators[] = {
    {"ArrayFeatureExtractor", lower_array_feature_extractor, 2, 2, "", 0, ONNX_TAKES_STRINGS},
    {"Binarizer", lower_binarizer, 1, 1, "threshold:f", 0, 0},
    {"FeatureVectorizer", lower_feature_vectorizer, 1, ONNX_ANY_INPUTS, "inputdimensions:I", 0, 0},
    {"Imputer", lower_imputer, 1, 1,
     "imputed_value_floats:F imputed_value_int64s:I replaced_value_float:f replaced_value_int64:i",
     0, 0},
    {"LinearClassifier", lower_linear_classifier, 1, 1,
     "classlabels_ints:I classlabels_strings:S coefficients:F intercepts:F multi_class:i "
     "post_transform:s",
     0, 0},
    {"LinearRegressor", lower_linear_regressor, 1, 1,
     "coefficients:F intercepts:F post_transform:s targets:i", 0, 0},
    {"Normalizer", lower_normalizer, 1, 1, "norm:s", 0, 0},
    {"Scaler", lower_scaler, 1, 1, "offset:F scale:F", 0, 0},
    {"ZipMap", lower_zip_map, 1, 1, "classlabels_int64s:I classlabels_strings:S", 0, 0},
    {0}};
