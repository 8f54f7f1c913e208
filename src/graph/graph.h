/* The row-wise graph. Every value is a matrix of rows x a fixed width, and no row depends on
 * another. Node i makes value i from earlier values, so the array is in running order.
 *
 * The graph says what the file said. Fusion is the plan's job: a bias, a batch normalisation or a
 * scaler is plain arithmetic with constant rows here.
 *
 * A dense layer, reduction, normalisation or product may cut each operand's row into `groups` equal
 * runs of columns. It then works on each group as if that were a row, and puts the results side by
 * side. Groups along any other axis are brought into that order by a pick.
 *
 * Each value has the type that its file declares. An operation's operands are all real, all integer
 * or all text. It computes in the widest of their types and its own, and rounds or wraps to its
 * own. How a value is held during a run is again the plan's choice. */
#ifndef FFNN_GRAPH_GRAPH_H
#define FFNN_GRAPH_GRAPH_H

#include <stdbool.h>
#include <stdint.h>

#include "base/functions.h"
#include "base/name_map.h"
#include "base/types.h"
#include "base/weights.h"
#include "ffnn.h"

typedef uint32_t ffnn_value;
#define FFNN_NO_VALUE UINT32_MAX

typedef enum {
    FFNN_OP_INPUT,     /* columns [start, start + width) of the input matrix */
    FFNN_OP_CONSTANT,  /* `numbers`, the same in every row */
    FFNN_OP_DENSE,     /* x `weights`, which are in `layout`; see ffnn_graph_grouped_dense() */
    FFNN_OP_PRODUCT,   /* the matrix product of two values: [m, `terms`] times [`terms`, n] */
    FFNN_OP_UNARY,     /* an ffnn_unary, with `alpha` and `beta` */
    FFNN_OP_BINARY,    /* an ffnn_binary; an operand of width 1 is broadcast, as is a period */
    FFNN_OP_CHOOSE,    /* mask ? second : third, and NaN for a NaN mask; width 1 is broadcast */
    FFNN_OP_REDUCE,    /* an ffnn_reduction */
    FFNN_OP_NORMALIZE, /* an ffnn_normalizer, with `alpha` as epsilon */
    FFNN_OP_PICK,      /* `columns` of x or, if that is NULL, [start, start + width) */
    FFNN_OP_CONCATENATE,
    FFNN_OP_EMBED,   /* for each column of x, that row of `weights`; negative is from the end */
    FFNN_OP_ONE_HOT, /* x, one column, compared with each of `numbers` */
    FFNN_OP_FIND, /* the position of the last equal key, or `table_rows`; `start` for a real NaN */
    FFNN_OP_CAST, /* x as `type`; NaN for a real that no integer of that type holds */
    /* In a plan only. */
    FFNN_OP_FOLLOW, /* scores, made to agree with a decision under rule `function` */
    FFNN_OP_CHAIN,  /* changes times an ffnn_unary's derivative at the second operand, repeated */
    FFNN_OP_NORMALIZE_CHAIN /* likewise for an ffnn_normalizer of `terms` columns */
} ffnn_op;

/* The graph holds a reference on `weights`, and on every other pointer as a blob (base/blob.h). */
typedef struct {
    ffnn_op op;
    ffnn_element type;
    uint32_t function; /* see ffnn_op; in a plan, a dense node has an ffnn_layer_rows here */
    uint32_t width;
    uint32_t operand_count;
    const ffnn_value *operands;
    const char *name; /* its first name, or NULL */

    float alpha, beta;
    uint32_t groups;     /* 0 or 1 for the whole row: see ffnn_groups() */
    uint32_t terms;      /* in each sum of a product */
    uint32_t start;      /* an input's or a slice's first column; in find, the position for a NaN */
    uint32_t table_rows; /* embed; the count of find's keys */
    ffnn_layout layout;  /* dense */
    /* One-hot: a value in no category gives NaN, not zeros. In a plan's cast, so does an integer
     * that no float equals. */
    bool unmatched_is_nan;
    ffnn_weights *weights;
    const double *numbers;   /* a constant, categories or keys */
    const int64_t *integers; /* the same exactly, for an integer constant or integer keys */
    const uint32_t *columns;
} ffnn_node;

typedef struct {
    size_t count;
    const char *const *items; /* one blob that holds the pointers and the text */
} ffnn_strings;

typedef struct {
    const char *name;
    ffnn_value value;
    ffnn_rule rule;
    ffnn_label_type label_type;
    ffnn_strings labels;
    double threshold; /* NaN unless the output has one of its own */
    /* The class index, or the 0s and 1s, that the file computes, where rounding could make the
     * rule give another from the scores; otherwise FFNN_NO_VALUE. */
    ffnn_value decision;
    /* In a Jacobian, the columns of the original output that this one holds or, if
     * `is_derivative`, that it derives by each input column in turn. Otherwise empty. */
    ffnn_strings sources;
    bool is_derivative;
} ffnn_port;

typedef struct {
    const char *name;
    ffnn_value value;
} ffnn_value_name;

/* Zeroed is empty. Read the fields freely; change them through the functions below. */
typedef struct {
    ffnn_node *nodes;
    ffnn_value_name *names; /* a value may have several */
    ffnn_port *inputs, *outputs;
    size_t node_count, name_count, input_count, output_count;
    size_t input_width, output_width;
    ffnn_strings column_names;
    ffnn_strings texts;      /* the text that each code stands for */
    ffnn_strings properties; /* the file's own metadata: a key, its value, the next key... */
    const char *description;
    int64_t model_version;
    ffnn_precision precision; /* the shortest that a plan may use for dense layers */
    ffnn_name_map values_by_name;
} ffnn_graph;

/* ---- The whole graph (graph.c) ---- */

void ffnn_graph_clear(ffnn_graph *graph);
void ffnn_graph_clear_outputs(ffnn_graph *graph);
/* Shares the blobs. `copy` is empty on failure. */
ffnn_status ffnn_graph_copy(const ffnn_graph *graph, ffnn_graph *copy);
/* Append a node that is already valid. Retains its blobs and copies its operands. */
ffnn_status ffnn_graph_append(ffnn_graph *graph, const ffnn_node *node, ffnn_value *value);
/* Drop the nodes from `count` on. None of them may have a name or be a port. */
void ffnn_graph_truncate(ffnn_graph *graph, size_t count);
/* Give a value one more name. A name that another value has is an error. */
ffnn_status ffnn_graph_name(ffnn_graph *graph, ffnn_value value, const char *name);
bool ffnn_graph_find(const ffnn_graph *graph, const char *name, ffnn_value *value);
/* "dense", "relu", "add"... */
const char *ffnn_node_operation(const ffnn_node *node);
uint64_t ffnn_node_parameters(const ffnn_node *node);
/* Those of all nodes, with a shared matrix counted once. */
ffnn_status ffnn_graph_parameters(const ffnn_graph *graph, uint64_t *count);

/* The property that names a key which stands for a missing text, and is itself no category. */
#define FFNN_MISSING_TEXT_KEY "ffnn.missing_text"
/* NULL if there is none. */
const char *ffnn_graph_property(const ffnn_graph *graph, const char *key);
/* `strings` becomes a copy of the items. */
ffnn_status ffnn_strings_replace(ffnn_strings *strings, const char *const *items, size_t count);

static inline size_t ffnn_groups(const ffnn_node *node)
{
    return ffnn_max(node->groups, 1);
}

static inline ffnn_element ffnn_graph_type(const ffnn_graph *graph, ffnn_value value)
{
    return graph->nodes[value].type;
}

static inline size_t ffnn_graph_width(const ffnn_graph *graph, ffnn_value value)
{
    return graph->nodes[value].width;
}

/* ---- Operations (operations.c) ----
 * Each validates, appends and sets *out, which may point at an operand's variable. Arrays are
 * copied, and `weights` is retained. A failure is FFNN_ERR_ARGUMENT, _LIMIT or
 * _MEMORY, with a message to which the caller adds the node's name. */

ffnn_status ffnn_check_width(size_t width);

/* Numbers of a type: `integers` for an integer type, and NULL for any other. */
typedef struct {
    ffnn_element type;
    size_t count;
    const double *numbers;
    const int64_t *integers;
} ffnn_numbers;

ffnn_status ffnn_graph_typed_constant(ffnn_graph *graph, const ffnn_numbers *row, ffnn_value *out);
/* Float32 if that holds the numbers, and otherwise float64. */
ffnn_status ffnn_graph_constant(ffnn_graph *graph, const double *numbers, size_t width,
                                ffnn_value *out);
/* A cast to x's own type appends nothing: *out is x. */
ffnn_status ffnn_graph_cast(ffnn_graph *graph, ffnn_value x, ffnn_element type, ffnn_value *out);
/* Refuses a weight that is not finite. */
ffnn_status ffnn_graph_dense(ffnn_graph *graph, ffnn_value x, ffnn_weights *weights,
                             ffnn_layout layout, ffnn_value *out);
/* The parts of a stack share the groups out evenly and in order. A plain matrix serves them all. */
ffnn_status ffnn_graph_grouped_dense(ffnn_graph *graph, ffnn_value x, size_t groups,
                                     ffnn_weights *weights, ffnn_layout layout, ffnn_value *out);
/* Both matrices, and the result, are in row order. */
ffnn_status ffnn_graph_product(ffnn_graph *graph, ffnn_value left, ffnn_value right, size_t groups,
                               size_t terms, ffnn_value *out);
/* ffnn_graph_dense() for a blob of floats that no other node shares. */
ffnn_status ffnn_graph_dense_of_floats(ffnn_graph *graph, ffnn_value x, const float *floats,
                                       size_t inputs, size_t outputs, ffnn_layout layout,
                                       ffnn_value *out);
ffnn_status ffnn_graph_unary(ffnn_graph *graph, ffnn_unary function, ffnn_value x, float alpha,
                             float beta, ffnn_value *out);
/* Beside a computed operand, a constant whose width divides the other's is a period: it repeats. */
ffnn_status ffnn_graph_binary(ffnn_graph *graph, ffnn_binary function, ffnn_value left,
                              ffnn_value right, ffnn_value *out);
/* function(x, a new constant). With NULL `numbers`, *out is x. */
ffnn_status ffnn_graph_with_constant(ffnn_graph *graph, ffnn_binary function, ffnn_value x,
                                     const double *numbers, size_t width, ffnn_value *out);
ffnn_status ffnn_graph_choose(ffnn_graph *graph, ffnn_value mask, ffnn_value if_set,
                              ffnn_value if_clear, ffnn_value *out);
ffnn_status ffnn_graph_reduce(ffnn_graph *graph, ffnn_reduction function, ffnn_value x,
                              ffnn_value *out);
ffnn_status ffnn_graph_normalize(ffnn_graph *graph, ffnn_normalizer function, ffnn_value x,
                                 float epsilon, ffnn_value *out);
ffnn_status ffnn_graph_grouped_reduce(ffnn_graph *graph, ffnn_reduction function, ffnn_value x,
                                      size_t groups, ffnn_value *out);
ffnn_status ffnn_graph_grouped_normalize(ffnn_graph *graph, ffnn_normalizer function, ffnn_value x,
                                         size_t groups, float epsilon, ffnn_value *out);
/* Both pick columns. Picking all of x in order appends nothing: *out is x. */
ffnn_status ffnn_graph_slice(ffnn_graph *graph, ffnn_value x, size_t start, size_t width,
                             ffnn_value *out);
ffnn_status ffnn_graph_pick(ffnn_graph *graph, ffnn_value x, const uint32_t *columns, size_t width,
                            ffnn_value *out);
ffnn_status ffnn_graph_concatenate(ffnn_graph *graph, const ffnn_value *parts, size_t count,
                                   ffnn_value *out);
/* An index that is not a whole number in [-rows, rows) gives NaN. */
ffnn_status ffnn_graph_embed(ffnn_graph *graph, ffnn_value indices, ffnn_weights *table,
                             ffnn_value *out);
/* `missing` is the position that a real NaN or a missing text gets. */
ffnn_status ffnn_graph_find_keys(ffnn_graph *graph, ffnn_value x, const ffnn_numbers *keys,
                                 size_t missing, ffnn_value *out);
/* Compares as floats, so refuses a category past 2^24. A NaN gives NaN. */
ffnn_status ffnn_graph_one_hot(ffnn_graph *graph, ffnn_value x, const double *categories,
                               size_t count, bool unmatched_is_nan, ffnn_value *out);

/* ---- Dead nodes (prune.c) ---- */

/* Also mark every value that a marked one is computed from. */
void ffnn_graph_mark_needed(const ffnn_graph *graph, bool *is_needed);
/* Of any one node, and at least 1. */
size_t ffnn_graph_most_operands(const ffnn_graph *graph);
/* Append the nodes that `is_needed` marks, and those that they read, noting in `places` where each
 * goes. The caller has copied the inputs, and set their places. If `roundings` is not NULL, a value
 * with a type there is cast to it. */
ffnn_status ffnn_graph_copy_needed(const ffnn_graph *source, bool *is_needed,
                                   const ffnn_element *roundings, ffnn_value *places,
                                   ffnn_graph *graph);

/* ---- Where the last digit matters (discontinuities.c) ---- */

typedef struct {
    bool is_dead;       /* the caller's to set; a dead value marks nothing */
    bool follows_dense; /* it depends on a dense layer */
    /* It reaches a rounding, cast, comparison or look-up, with no dense layer between: no two
     * libraries agree on the last digit of a dense layer's sums anyway. */
    bool feeds_discontinuity;
} ffnn_marks;

/* Whether the result can jump at a small change in a real operand. */
bool ffnn_is_discontinuous(const ffnn_graph *graph, const ffnn_node *node);
void ffnn_mark_discontinuities(const ffnn_graph *graph, ffnn_marks *marks);
/* For a graph whose inputs have no type of their own, and whose preprocessing is meant to be in
 * double. If an input feeds a discontinuity, and so would be rounded, that part becomes float64,
 * except for a cast from float32 to float32, which then rounds. */
ffnn_status ffnn_graph_keep_input_digits(ffnn_graph *graph);

/* Whether an element-wise node repeats that operand along the row. */
static inline bool ffnn_is_period(const ffnn_graph *graph, const ffnn_node *node, size_t operand)
{
    const size_t width = ffnn_graph_width(graph, node->operands[operand]);
    return node->op == FFNN_OP_BINARY && width > 1 && width < node->width;
}

/* The column of its operand that a pick puts at `column`. */
static inline uint32_t ffnn_picked_column(const ffnn_node *pick, size_t column)
{
    return pick->columns ? pick->columns[column] : pick->start + (uint32_t)column;
}

/* x == x, which is how a graph asks whether a real is NaN. */
static inline bool ffnn_tests_for_nan(const ffnn_node *node)
{
    return node->op == FFNN_OP_BINARY && node->function == FFNN_BINARY_EQUAL &&
           node->operands[0] == node->operands[1];
}

/* ---- Activations by name (activation.c) ---- */

/* Append what text such as "relu", "softmax" or "leaky_relu:0.2" describes. */
ffnn_status ffnn_graph_activation(ffnn_graph *graph, const char *text, ffnn_value x,
                                  ffnn_value *out);
/* Whether the part of `text` before any colon names an activation. */
bool ffnn_is_activation(const char *text);
/* Read the ":1:2" that may follow a name, in any locale, into at most `capacity` parameters.
 * Those that are absent keep their values. */
ffnn_status ffnn_parse_parameters(const char *text, float *parameters, int capacity);

/* ---- Inputs, outputs, columns and classes (ports.c) ---- */

/* Appends to the input matrix, and names the value too. */
ffnn_status ffnn_graph_input(ffnn_graph *graph, const char *name, ffnn_element type, size_t width,
                             ffnn_value *out);
/* Appends to the output matrix; `name` is the port's alone. A closing softmax, log-softmax or
 * single sigmoid sets the rule. */
ffnn_status ffnn_graph_output(ffnn_graph *graph, const char *name, ffnn_value value);
ffnn_status ffnn_graph_set_columns(ffnn_graph *graph, const char *const *names, size_t count);
ffnn_status ffnn_graph_rename_output(ffnn_graph *graph, size_t output, const char *name);
ffnn_status ffnn_graph_set_threshold(ffnn_graph *graph, size_t output, double threshold);
/* Another rule drops the output's threshold and decision. */
ffnn_status ffnn_graph_set_classes(ffnn_graph *graph, size_t output, ffnn_rule rule,
                                   const char *const *labels, size_t count, ffnn_label_type type);
ffnn_status ffnn_graph_set_sources(ffnn_graph *graph, size_t output, const char *const *names,
                                   size_t count, bool is_derivative);
/* NULL if the input's columns have no names. */
const char *ffnn_graph_column_name(const ffnn_graph *graph, size_t column);
/* The name of an output's column in a table, to be freed; NULL if memory runs out. */
char *ffnn_graph_score_name(const ffnn_graph *graph, const ffnn_port *port, size_t column);
/* Take the rule, labels, threshold, decision and sources from a port with the same value. */
ffnn_status ffnn_graph_copy_classes(ffnn_graph *graph, size_t output, const ffnn_port *from);
/* `decision` is an arg_max under the largest rule, or else an integer for each score. */
ffnn_status ffnn_graph_set_decision(ffnn_graph *graph, size_t output, ffnn_value decision);
/* The least score that passes the port's threshold. */
float ffnn_port_cutoff(const ffnn_graph *graph, const ffnn_port *port);

#endif
