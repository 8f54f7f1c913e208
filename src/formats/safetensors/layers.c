/* A layer list, such as "fc1,bn1:1e-3,relu,norm=rms_norm,out", to a graph. */
#include <stdio.h>
#include <string.h>

#include "base/blob.h"
#include "base/sizes.h"
#include "base/text.h"
#include "formats/safetensors/header.h"
#include "formats/safetensors/safetensors.h"

enum { LIST_CAPACITY = 700 };

#define bad_list(...) ffnn_fail(FFNN_ERR_ARGUMENT, __VA_ARGS__)

/* The tensors that share a prefix. Those that are absent are NULL. */
typedef struct {
    stored_tensor *weight, *bias, *mean, *variance;
    ffnn_layout layout;
    float layer_norm_epsilon; /* the default of the framework that names them so */
} layer;

typedef struct {
    tensor_file *file;
    ffnn_graph *graph;
    ffnn_value latest;
    bool takes_float64; /* a float64 file's first dense layer is still to come */
} chain;

/* PyTorch joins a name's parts with dots, and Flax with either. */
static const char separators[] = "./";

/* Flax keeps a layer's weights under "params", and its statistics under "batch_stats". */
static const char *without_collection(const char *prefix)
{
    static const char *const collections[] = {"params", "batch_stats"};
    for (size_t i = 0; i < FFNN_COUNT(collections); i++) {
        const size_t length = strlen(collections[i]);
        if (strcspn(prefix, separators) == length && strncmp(prefix, collections[i], length) == 0)
            return prefix + length + (prefix[length] != '\0');
    }
    return prefix;
}

typedef struct {
    tensor_file *file;
    const char *prefix;
    char *name; /* room to spell one out */
    size_t capacity;
} search;

static stored_tensor *find_spelled(const search *s, const char *collection, const char *prefix,
                                   const char *part)
{
    size_t index = 0;
    for (const char *separator = separators; *separator; separator++) {
        (void)snprintf(s->name, s->capacity, "%s%.*s%s%.*s%s", collection, *collection != 0,
                       separator, prefix, *prefix != 0, separator, part);
        if (ffnn_name_map_get(&s->file->by_name, s->name, &index))
            return &s->file->tensors[index];
    }
    return NULL;
}

/* Under the prefix as it is, or else in one of Flax's collections. */
static stored_tensor *find_part(const search *s, const char *collection, const char *part)
{
    stored_tensor *plain = find_spelled(s, "", s->prefix, part);
    return plain ? plain : find_spelled(s, collection, without_collection(s->prefix), part);
}

/* A lone layer's tensors have no prefix; the list calls it "weight". */
static ffnn_status find_layer(tensor_file *file, const char *prefix, layer *found)
{
    static const struct {
        const char *weight, *mean, *variance;
        ffnn_layout layout;
        float layer_norm_epsilon;
    } conventions[] = {
        {"weight", "running_mean", "running_var", FFNN_OUTPUTS_BY_INPUTS, 1e-5f},
        {"kernel", "running_mean", "running_var", FFNN_INPUTS_BY_OUTPUTS, 1e-5f},
        {"scale", "mean", "var", FFNN_INPUTS_BY_OUTPUTS, 1e-6f},
    };
    const size_t capacity = strlen(prefix) + sizeof "batch_stats//running_mean";
    const search s = {file, strcmp(prefix, "weight") == 0 ? "" : prefix,
                      ffnn_memory_new(&file->pool, capacity, 1), capacity};
    if (!s.name)
        return ffnn_memory_failure(&file->pool);
    *found = (layer){.bias = find_part(&s, "params", "bias")};
    for (size_t i = 0; i < FFNN_COUNT(conventions); i++) {
        if (!found->weight) {
            found->weight = find_part(&s, "params", conventions[i].weight);
            found->layout = conventions[i].layout;
            found->layer_norm_epsilon = conventions[i].layer_norm_epsilon;
        }
        if (!found->mean) {
            found->mean = find_part(&s, "batch_stats", conventions[i].mean);
            found->variance = find_part(&s, "batch_stats", conventions[i].variance);
        }
    }
    return FFNN_OK;
}

/* NULL if the tensors do not tell. */
static const char *evident_kind(const layer *found)
{
    if (found->mean && found->variance)
        return "batch_norm";
    if (found->weight && found->weight->rank == 2)
        return "dense";
    return found->weight && found->weight->rank == 1 && found->bias ? "layer_norm" : NULL;
}

static size_t layer_inputs(const layer *found)
{
    const stored_tensor *tensor = found->weight ? found->weight : found->mean;
    return tensor->rank == 2 ? tensor->dims[found->layout == FFNN_OUTPUTS_BY_INPUTS]
                             : tensor->count;
}

/* ---- Layers ---- */

/* Without a tensor, *numbers is NULL. */
static ffnn_status read_row(chain *c, stored_tensor *tensor, size_t width, double **numbers)
{
    const void *data = NULL;
    *numbers = NULL;
    if (!tensor)
        return FFNN_OK;
    if (tensor->rank > 1 || tensor->count != width)
        return bad_list("tensor '%s' should be a vector of %zu numbers, but has %zu", tensor->name,
                        width, tensor->count);
    FFNN_TRY(tensor_file_read(c->file, tensor, &data));
    *numbers = ffnn_memory_new(&c->file->pool, width, sizeof **numbers);
    if (!*numbers)
        return ffnn_memory_failure(&c->file->pool);
    for (size_t i = 0; i < width; i++)
        (*numbers)[i] = ffnn_element_at(tensor->type, data, i);
    return FFNN_OK;
}

static ffnn_status apply(chain *c, ffnn_binary function, stored_tensor *tensor)
{
    const bool is_one_slope = function == FFNN_BINARY_PRELU && tensor->count == 1;
    const size_t width = is_one_slope ? 1 : ffnn_graph_width(c->graph, c->latest);
    double *numbers = NULL;
    FFNN_TRY(read_row(c, tensor, width, &numbers));
    return ffnn_graph_with_constant(c->graph, function, c->latest, numbers, width, &c->latest);
}

static ffnn_status add_dense(chain *c, const layer *found)
{
    stored_tensor *weight = found->weight;
    const void *data = NULL;
    ffnn_weights *held = NULL;
    if (weight->rank != 2)
        return bad_list("tensor '%s' is not a matrix", weight->name);
    FFNN_TRY(tensor_file_read(c->file, weight, &data));
    const bool is_double = c->takes_float64 && weight->type == FFNN_FLOAT64;
    FFNN_TRY(ffnn_elements_to_weights(&c->file->pool, weight->type, data,
                                      is_double ? FFNN_FLOAT64 : FFNN_FLOAT32, weight->dims[0],
                                      weight->dims[1], &held));
    const ffnn_status status =
        ffnn_graph_dense(c->graph, c->latest, held, found->layout, &c->latest);
    ffnn_weights_release(held);
    FFNN_TRY(status);
    c->takes_float64 = false;
    return apply(c, FFNN_BINARY_ADD, found->bias);
}

static ffnn_status add_batch_norm(chain *c, const layer *found, float epsilon)
{
    const size_t width = ffnn_graph_width(c->graph, c->latest);
    double *scale = NULL;
    double *factors = NULL;
    FFNN_TRY(read_row(c, found->weight, width, &scale));
    FFNN_TRY(read_row(c, found->variance, width, &factors));
    if (!found->mean || !factors)
        return bad_list("it has no running_mean and running_var");
    if (epsilon < 0)
        return bad_list("epsilon cannot be negative");
    const ffnn_element type = found->variance->type == FFNN_FLOAT64 ? FFNN_FLOAT64 : FFNN_FLOAT32;
    for (size_t i = 0; i < width; i++)
        factors[i] = ffnn_round_real(type, (scale ? scale[i] : 1) / sqrt(factors[i] + epsilon));
    FFNN_TRY(apply(c, FFNN_BINARY_SUB, found->mean));
    FFNN_TRY(
        ffnn_graph_with_constant(c->graph, FFNN_BINARY_MUL, c->latest, factors, width, &c->latest));
    return apply(c, FFNN_BINARY_ADD, found->bias);
}

static ffnn_status add_layer(chain *c, const layer *found, const char *kind, const char *item)
{
    const bool is_rms = strcmp(kind, "rms_norm") == 0;
    float epsilon = strcmp(kind, "layer_norm") == 0 ? found->layer_norm_epsilon : 1e-5f;
    FFNN_TRY(ffnn_parse_parameters(item, &epsilon, strstr(kind, "_norm") != NULL));
    if (strcmp(kind, "batch_norm") == 0)
        return add_batch_norm(c, found, epsilon);
    if (!found->weight)
        return bad_list("it has no weight");
    if (strcmp(kind, "dense") == 0)
        return add_dense(c, found);
    if (strcmp(kind, "prelu") == 0)
        return apply(c, FFNN_BINARY_PRELU, found->weight);
    if (!is_rms && strcmp(kind, "layer_norm") != 0)
        return bad_list("the kinds are dense, batch_norm, layer_norm, rms_norm and prelu");
    /* Frameworks disagree on this default. */
    if (is_rms && !strchr(item, ':'))
        return bad_list("give its epsilon, as in '%s:1e-6'; PyTorch's default is 1.1920929e-7",
                        item);
    FFNN_TRY(ffnn_graph_normalize(c->graph, is_rms ? FFNN_RMS_NORM : FFNN_LAYER_NORM, c->latest,
                                  epsilon, &c->latest));
    FFNN_TRY(apply(c, FFNN_BINARY_MUL, found->weight));
    return apply(c, FFNN_BINARY_ADD, found->bias);
}

/* ---- The list ---- */

/* An item is an activation, or prefix[=kind][:epsilon]. */
typedef struct {
    const char *text, *prefix, *kind;
    layer found;
    bool is_layer;
} list_item;

static ffnn_status parse_item(tensor_file *file, const char *start, size_t length, list_item *item)
{
    const char *spaces = " \t\r\n";
    for (; length && strchr(spaces, *start); length--)
        start++;
    while (length && strchr(spaces, start[length - 1]))
        length--;
    item->text = ffnn_memory_print(&file->pool, "%.*s", (int)length, start);
    char *prefix = ffnn_memory_print(&file->pool, "%.*s", (int)length, start);
    if (!item->text || !prefix)
        return ffnn_memory_failure(&file->pool);
    prefix[strcspn(prefix, ":")] = '\0';
    char *equals = strchr(prefix, '=');
    if (equals)
        *equals = '\0';
    if (!*prefix)
        return bad_list("the layer list has an empty item");
    item->prefix = prefix;
    FFNN_TRY(find_layer(file, prefix, &item->found));
    item->kind = equals ? equals + 1 : evident_kind(&item->found);
    item->is_layer = item->found.weight || item->found.mean;
    return FFNN_OK;
}

static ffnn_status add_item(chain *c, const list_item *item)
{
    ffnn_value owner = 0;
    if (!item->is_layer)
        return ffnn_graph_activation(c->graph, item->text, c->latest, &c->latest);
    if (!item->kind && item->found.weight && item->found.weight->rank > 2)
        return ffnn_fail(FFNN_ERR_UNSUPPORTED, "its weight has %zu axes, as a convolution's does",
                         item->found.weight->rank);
    if (!item->kind)
        return bad_list("say what it is: '%s=prelu', '%s=layer_norm' or '%s=rms_norm:1e-6'",
                        item->prefix, item->prefix, item->prefix);
    FFNN_TRY(add_layer(c, &item->found, item->kind, item->text));
    return ffnn_graph_find(c->graph, item->prefix, &owner)
               ? FFNN_OK
               : ffnn_graph_name(c->graph, c->latest, item->prefix);
}

/* Fail with the layers that the file has, and a list to start from. */
static ffnn_status show_layers(tensor_file *file, const char *problem)
{
    char described[LIST_CAPACITY] = "";
    char example[LIST_CAPACITY] = "";
    for (size_t i = 0; i < file->count; i++) {
        const char *name = file->tensors[i].name;
        size_t end = strlen(name);
        while (end && !strchr(separators, name[end - 1]))
            end--;
        const char *prefix =
            end ? ffnn_memory_print(&file->pool, "%.*s", (int)end - 1, name) : "weight";
        layer found;
        if (!prefix)
            return ffnn_memory_failure(&file->pool);
        FFNN_TRY(find_layer(file, prefix, &found));
        /* Once for each layer. */
        if (&file->tensors[i] != (found.weight ? found.weight : found.mean))
            continue;
        const char *kind = evident_kind(&found);
        const size_t inputs = layer_inputs(&found);
        char text[LIST_CAPACITY];
        if (found.weight && found.weight->rank == 2)
            (void)snprintf(text, sizeof text, "%s (dense, %zu to %zu)", prefix, inputs,
                           found.weight->dims[found.layout == FFNN_INPUTS_BY_OUTPUTS]);
        else
            (void)snprintf(text, sizeof text, "%s (%s, %zu)", prefix, kind ? kind : "unknown",
                           inputs);
        ffnn_list_append(described, sizeof described, "", text);
        const size_t used = strlen(example);
        (void)snprintf(example + used, sizeof example - used, "%s%s", used ? "," : "", prefix);
    }
    if (!*described)
        return bad_list(
            "%s. The file has no layer: none of its %zu tensors is a weight or a kernel", problem,
            file->count);
    return bad_list("%s. Its layers are %s. Start from the layer list \"%s\": put the layers in "
                    "order, with activations such as relu between them",
                    problem, described, example);
}

static ffnn_status check_all_used(const tensor_file *file)
{
    char unused[LIST_CAPACITY] = "";
    for (size_t i = 0; i < file->count; i++) {
        const stored_tensor *tensor = &file->tensors[i];
        const bool is_counter = tensor->type && !ffnn_is_real(tensor->type) && tensor->count == 1;
        if (!tensor->is_used && !is_counter)
            ffnn_list_append(unused, sizeof unused, "'", tensor->name);
    }
    return *unused ? bad_list("the layer list leaves tensors unused: %s", unused) : FFNN_OK;
}

static ffnn_status read_layers(tensor_file *file, const char *list, ffnn_graph *graph)
{
    if (!list || !*list)
        return show_layers(file, "safetensors stores no order and no activations, so this file "
                                 "needs a layer list (the layers option, or --layers)");
    size_t count = 1;
    for (const char *c = list; *c; c++)
        count += *c == ',';
    list_item *items = ffnn_memory_zeroed(&file->pool, count, sizeof *items);
    if (!items)
        return ffnn_memory_failure(&file->pool);
    const list_item *first_layer = NULL;
    for (size_t i = 0; i < count; i++, list += strcspn(list, ",") + 1) {
        FFNN_TRY(parse_item(file, list, strcspn(list, ","), &items[i]));
        if (items[i].is_layer && !first_layer)
            first_layer = &items[i];
        if (!items[i].is_layer && !ffnn_is_activation(items[i].text)) {
            ffnn_set_error("'%s' is neither an activation nor a layer of this file", items[i].text);
            return show_layers(file, ffnn_last_error());
        }
    }
    if (!first_layer)
        return show_layers(file, "the layer list names no layer");

    const layer *first = &first_layer->found;
    chain c = {.file = file,
               .graph = graph,
               .takes_float64 =
                   (first->weight ? first->weight : first->mean)->type == FFNN_FLOAT64};
    FFNN_TRY(ffnn_graph_input(graph, "input", c.takes_float64 ? FFNN_FLOAT64 : FFNN_FLOAT32,
                              layer_inputs(first), &c.latest));
    for (size_t i = 0; i < count; i++) {
        const ffnn_status status = add_item(&c, &items[i]);
        if (status != FFNN_OK)
            return ffnn_fail(status, "layer '%s': %s", items[i].text, ffnn_last_error());
    }
    FFNN_TRY(check_all_used(file));
    return ffnn_graph_output(graph, "output", c.latest);
}

ffnn_status ffnn_read_safetensors(const ffnn_source *source, const char *layers, ffnn_graph *graph)
{
    tensor_file file = {.source = source};
    ffnn_status status = tensor_file_open(&file, graph);
    if (status == FFNN_OK)
        status = read_layers(&file, layers, graph);
    tensor_file_close(&file);
    return status;
}
