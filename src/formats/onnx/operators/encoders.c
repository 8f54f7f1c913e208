/* The ai.onnx.ml operators that look a category up. */
#include <errno.h>
#include <stdlib.h>

#include "formats/onnx/labels.h"
#include "formats/onnx/operators.h"

/* The first of the attributes that is there, or else an empty list. `names` ends in NULL. */
static ffnn_status any_list(onnx_call *call, const char *const *names, onnx_tensor *list)
{
    for (; *names; names++) {
        FFNN_TRY(onnx_constant_attribute(call, *names, list));
        if (onnx_count(list))
            break;
    }
    const onnx_shape flat = {.rank = 1, .dims = {onnx_count(list)}};
    return onnx_reshape(call->context, list, flat, list);
}

/* ONNX has no missing text, so some key stands for it: the one that the file's metadata names, or
 * else what exporters make of NaN, an empty cell or None. scikit-learn lists None last. */
static size_t position_of_missing(const onnx_context *context, const onnx_tensor *keys)
{
    const size_t count = onnx_count(keys);
    size_t best = count, best_rank = 0;
    for (size_t i = 0; i < count && !ffnn_is_integer(keys->type); i++) {
        const char *text = keys->type == FFNN_STRING ? onnx_text(context, keys, i) : NULL;
        const size_t rank = !text                      ? isnan(onnx_get(keys, i).value) != 0
                            : context->missing_text    ? strcmp(text, context->missing_text) == 0
                            : strcmp(text, "nan") == 0 ? 3
                            : !*text                   ? 2
                                     : strcmp(text, "None") == 0 && i + 1 == count;
        if (rank && rank >= best_rank) {
            best = i;
            best_rank = rank;
        }
    }
    return best;
}

/* ML.NET casts some integers to text, and lists its keys as text. */
static ffnn_status keys_as_integers(onnx_context *context, onnx_tensor *keys)
{
    const onnx_tensor texts = *keys;
    FFNN_TRY(onnx_new_constant(context, FFNN_INT64, texts.shape, keys));
    for (size_t i = 0; i < onnx_count(keys); i++) {
        const char *text = onnx_text(context, &texts, i), *digits = text + (*text == '-');
        errno = 0;
        const int64_t key = strtoll(text, NULL, 10);
        if (errno || digits[strspn(digits, "0123456789")] ||
            (strcmp(text, "0") != 0 && (*digits < '1' || *digits > '9')))
            return onnx_refuse("its key '%s' is not how an integer is written", text);
        FFNN_TRY(onnx_set(context, keys, i, (onnx_number){(double)key, key, false}));
    }
    return FFNN_OK;
}

/* Bring x and the keys to types that can be compared. */
static ffnn_status match_types(onnx_context *context, onnx_tensor *x, onnx_tensor *keys)
{
    if (x->kind == ONNX_ROWS && x->type != ffnn_graph_type(&context->graph, x->value) &&
        !ffnn_is_half(x->type)) {
        if (x->type == FFNN_STRING && keys->type == FFNN_STRING)
            FFNN_TRY(keys_as_integers(context, keys));
        x->type = ffnn_graph_type(&context->graph, x->value);
    }
    if ((x->type == FFNN_STRING) != (keys->type == FFNN_STRING))
        return onnx_invalid("its input holds %s, and its keys do not",
                            x->type == FFNN_STRING ? "text" : "numbers");
    if (ffnn_is_real(x->type) == ffnn_is_real(keys->type))
        return FFNN_OK;
    onnx_tensor *integers = ffnn_is_real(x->type) ? keys : x;
    return onnx_cast(context, integers, FFNN_FLOAT64, integers);
}

static ffnn_status find_constants(onnx_context *context, const onnx_tensor *x,
                                  const onnx_tensor *keys, size_t missing, onnx_tensor *out)
{
    const size_t count = onnx_count(keys);
    if (x->times_batch)
        return onnx_needs_batch_size();
    FFNN_TRY(ffnn_memory_charge(&context->pool, onnx_count(x), count));
    FFNN_TRY(onnx_new_constant(context, FFNN_INT64, x->shape, out));
    for (size_t i = 0; i < onnx_count(x); i++) {
        const onnx_number wanted = onnx_get(x, i);
        size_t position = isnan(wanted.value) ? missing : count;
        for (size_t k = 0; k < count; k++)
            position = onnx_is_same(onnx_get(keys, k), wanted) ? k : position;
        FFNN_TRY(onnx_set(context, out, i, onnx_number_of((double)position)));
    }
    return FFNN_OK;
}

ffnn_status onnx_find_keys(onnx_context *context, onnx_tensor x, onnx_tensor keys, onnx_tensor *out)
{
    FFNN_TRY(match_types(context, &x, &keys));
    const size_t missing = position_of_missing(context, &keys);
    if (x.kind == ONNX_CONSTANT)
        return find_constants(context, &x, &keys, missing, out);
    /* The plan's hash table. */
    FFNN_TRY(ffnn_memory_charge(&context->pool, onnx_count(&keys), 64));
    ffnn_numbers listed;
    ffnn_value value = 0;
    FFNN_TRY(onnx_numbers(context, &keys, &listed));
    FFNN_TRY(ffnn_graph_find_keys(&context->graph, x.value, &listed, missing, &value));
    return onnx_rows(context, FFNN_INT64, x.shape, value, out);
}

static bool counts_up(const onnx_tensor *list)
{
    bool counts = list->type == FFNN_INT64;
    for (size_t i = 0; counts && i < onnx_count(list); i++)
        counts = onnx_get(list, i).integer == (int64_t)i;
    return counts;
}

static ffnn_status translate(onnx_context *context, const onnx_tensor *x, const onnx_tensor *keys,
                             const onnx_tensor *table, onnx_tensor *out)
{
    FFNN_TRY(onnx_find_keys(context, *x, *keys, out));
    return counts_up(table) ? FFNN_OK : onnx_gather(context, table, 0, out, out);
}

/* `otherwise` is a list of one, or empty for ONNX's default. */
static ffnn_status map_keys(onnx_call *call, const onnx_tensor *keys, const onnx_tensor *values,
                            onnx_tensor otherwise)
{
    static uint8_t unused_text[] = "_Unused";
    static const ProtobufCBinaryData unused = {sizeof unused_text - 1, unused_text};
    onnx_context *context = call->context;
    if (!onnx_count(keys) || onnx_count(keys) != onnx_count(values) || onnx_count(&otherwise) > 1)
        return onnx_invalid("it needs a value for each key, and one default");
    if (!onnx_count(&otherwise) && values->type == FFNN_STRING)
        otherwise = onnx_constant(FFNN_STRING, otherwise.shape, &unused);
    else if (!onnx_count(&otherwise))
        FFNN_TRY(
            onnx_scalar(context, values->type, ffnn_is_real(values->type) ? -0.0 : -1, &otherwise));
    otherwise.shape = (onnx_shape){.rank = 1, .dims = {1}};
    FFNN_TRY(onnx_encode_texts(context, &otherwise));
    FFNN_TRY(onnx_cast(context, &otherwise, values->type, &otherwise));
    onnx_tensor table;
    FFNN_TRY(onnx_concatenate(context, (onnx_tensor[]){*values, otherwise}, 2, 0, &table));

    /* The name of a class is a label: translate every class now, and look the decision up. */
    onnx_tensor x = *call->in[0], classes;
    int64_t first_class = 0;
    if (values->type != FFNN_STRING || !onnx_is_counted_class(&context->graph, &x, &first_class))
        return translate(context, call->in[0], keys, &table, call->out);
    FFNN_TRY(onnx_positions(context, ffnn_graph_width(&context->graph, x.scores), 0, &classes));
    FFNN_TRY(onnx_with_scalar(context, FFNN_BINARY_ADD, &classes, (double)first_class, &classes));
    FFNN_TRY(translate(context, &classes, keys, &table, &classes));
    return onnx_gather(context, &classes, 0, &x, call->out);
}

static ffnn_status lower_label_encoder(onnx_call *call)
{
    onnx_tensor keys, values, otherwise;
    FFNN_TRY(any_list(
        call, (const char *[]){"keys_tensor", "keys_strings", "keys_floats", "keys_int64s", NULL},
        &keys));
    FFNN_TRY(any_list(
        call,
        (const char *[]){"values_tensor", "values_strings", "values_floats", "values_int64s", NULL},
        &values));
    const char *own_default = values.type == FFNN_STRING  ? "default_string"
                              : ffnn_is_real(values.type) ? "default_float"
                                                          : "default_int64";
    FFNN_TRY(any_list(call, (const char *[]){"default_tensor", own_default, NULL}, &otherwise));
    return map_keys(call, &keys, &values, otherwise);
}

static ffnn_status lower_category_mapper(onnx_call *call)
{
    const bool reads_text = call->in[0]->type == FFNN_STRING;
    onnx_tensor texts, integers, otherwise;
    FFNN_TRY(onnx_constant_attribute(call, "cats_strings", &texts));
    FFNN_TRY(onnx_constant_attribute(call, "cats_int64s", &integers));
    FFNN_TRY(
        onnx_constant_attribute(call, reads_text ? "default_int64" : "default_string", &otherwise));
    return map_keys(call, reads_text ? &texts : &integers, reads_text ? &integers : &texts,
                    otherwise);
}

/* Whether the categories can be compared with a column as they are. */
static bool are_small_and_rising(const onnx_tensor *categories)
{
    bool are = categories->type != FFNN_STRING;
    for (size_t i = 0; are && i < onnx_count(categories); i++)
        are = fabs(onnx_get(categories, i).value) < FFNN_FLOAT_INTEGERS &&
              (i == 0 || onnx_get(categories, i).value > onnx_get(categories, i - 1).value);
    return are;
}

static ffnn_status lower_one_hot_encoder(onnx_call *call)
{
    onnx_context *context = call->context;
    onnx_tensor x = *call->in[0], categories;
    FFNN_TRY(any_list(call, (const char *[]){"cats_strings", "cats_int64s", NULL}, &categories));
    const size_t count = onnx_count(&categories), columns = onnx_count(&x);
    if (!count)
        return onnx_invalid("it has no categories");
    onnx_shape shape = x.shape;
    FFNN_TRY(onnx_push_axis(&shape, count, false));
    FFNN_TRY(ffnn_check_width(columns * count));
    FFNN_TRY(ffnn_memory_charge(&context->pool, columns,
                                count * sizeof(double) + 2 * sizeof(ffnn_node)));
    if (x.type != FFNN_STRING)
        FFNN_TRY(onnx_cast(context, &x, FFNN_INT64, &x));
    if (!are_small_and_rising(&categories)) {
        FFNN_TRY(onnx_find_keys(context, x, categories, &x));
        FFNN_TRY(onnx_positions(context, count, 0, &categories));
    }
    ffnn_numbers listed;
    ffnn_value whole = 0;
    FFNN_TRY(onnx_value(context, &x, &whole));
    FFNN_TRY(onnx_numbers(context, &categories, &listed));
    ffnn_value *parts = ffnn_memory_zeroed(&context->pool, columns, sizeof *parts);
    if (!parts)
        return ffnn_memory_failure(&context->pool);
    for (size_t i = 0; i < columns; i++) {
        FFNN_TRY(ffnn_graph_slice(&context->graph, whole, i, 1, &parts[i]));
        FFNN_TRY(ffnn_graph_one_hot(&context->graph, parts[i], listed.numbers, count,
                                    !onnx_int(call, "zeros", 1), &parts[i]));
    }
    if (columns > 1)
        FFNN_TRY(ffnn_graph_concatenate(&context->graph, parts, columns, parts));
    return onnx_rows(context, FFNN_FLOAT32, shape, parts[0], call->out);
}

const onnx_operator onnx_encoder_operators[] = {
    {"CategoryMapper", lower_category_mapper, 1, 1,
     "cats_int64s:I cats_strings:S default_int64:i default_string:s", 0, ONNX_TAKES_STRINGS},
    {"LabelEncoder", lower_label_encoder, 1, 1,
     "keys_floats:F keys_int64s:I keys_strings:S keys_tensor:t values_floats:F values_int64s:I "
     "values_strings:S values_tensor:t default_float:f default_int64:i default_string:s "
     "default_tensor:t",
     0, ONNX_TAKES_STRINGS},
    {"OneHotEncoder", lower_one_hot_encoder, 1, 1, "cats_int64s:I cats_strings:S zeros:i", 0,
     ONNX_TAKES_STRINGS},
    {0}};
