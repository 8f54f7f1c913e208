/* ONNX operators. Each is one function, and one row in the table at the end of its file. */
#ifndef FFNN_FORMATS_ONNX_OPERATORS_H
#define FFNN_FORMATS_ONNX_OPERATORS_H

#include "formats/onnx/reader.h"

/* The most that an operator takes, unless it takes any number. */
enum { ONNX_MAX_INPUTS = 9, ONNX_ANY_INPUTS = 255 };

/* One node. Its inputs and attributes have been checked against its operator's row. */
typedef struct {
    onnx_reader *reader;
    onnx_context *context;
    const pb_node *node;
    int variant;
    const onnx_tensor **in; /* at least ONNX_MAX_INPUTS; an absent one is NULL */
    onnx_tensor *out;       /* at least one; those left pending are refused */
} onnx_call;

/* Inputs other than numeric tensors that an operator accepts. */
enum {
    ONNX_TAKES_STRINGS = 1,
    ONNX_TAKES_SEQUENCES = 2,
    ONNX_IN_EVERY_INPUT = 4,
    ONNX_TAKES_GAPS = 8 /* absent ones, among any number */
};

#define ONNX_CONV_ATTRIBUTES "auto_pad:s dilations:I group:i kernel_shape:I pads:I strides:I"

typedef struct {
    const char *name;
    ffnn_status (*lower)(onnx_call *call);
    unsigned char least_inputs, most_inputs;
    /* Those it understands, such as "axis:i perm:I". The types are float, int, string, tensor and
     * graph, with a capital for a list. */
    const char *attributes;
    int variant; /* for a function that serves several rows */
    unsigned takes;
} onnx_operator;

/* Each ends in a row without a name. */
extern const onnx_operator onnx_constant_operators[], onnx_elementwise_operators[],
    onnx_encoder_operators[], onnx_indexing_operators[], onnx_linear_operators[],
    onnx_ml_operators[], onnx_ordered_operators[], onnx_reshaping_operators[],
    onnx_scattering_operators[], onnx_statistics_operators[], onnx_fused_operators[],
    onnx_loop_operators[], onnx_quantized_operators[], onnx_sequence_operators[],
    onnx_branch_operators[], onnx_row_number_operators[];

/* operators.c */
ffnn_status onnx_lower_operator(onnx_call *call);
/* Lower the node as a standard operator would be, with its own attributes but these operands. There
 * may be no more of them than it has inputs. */
ffnn_status onnx_lower_as(onnx_call *call, const char *op_type, const onnx_tensor *operands,
                          size_t count);
/* Lower the node on other operands, one for each input, for its first output alone. */
ffnn_status onnx_lower_on(const onnx_call *call, const onnx_tensor *operands, onnx_tensor *out);
/* Whether the node is one of these standard operators, which have spaces between them. */
bool onnx_is_one_of(const pb_node *node, const char *names);
/* functions.c. A graph attribute, which must have so many inputs and outputs. */
ffnn_status onnx_parse_body(onnx_call *call, const char *name, size_t inputs, size_t outputs,
                            const pb_graph **body);
/* Of the outputs, only a ragged one may be left refused. */
ffnn_status onnx_lower_body(onnx_reader *reader, const pb_graph *body, const onnx_tensor *inputs,
                            onnx_tensor *outputs);
/* *function is NULL unless the node calls one that the file defines. */
ffnn_status onnx_find_function(const onnx_call *call, const pb_function **function);
ffnn_status onnx_lower_function(onnx_call *call, const pb_function *function);
/* operators/elementwise.c. The row for an operator that base/functions.h names. */
bool onnx_function_operator(const char *name, onnx_operator *row);
/* operators/einsum.c */
ffnn_status onnx_lower_einsum(onnx_call *call);
/* operators/indexing.c. ONNX's Gather: columns of x, or entries of an embedding table. */
ffnn_status onnx_gather(onnx_context *context, const onnx_tensor *x, size_t axis,
                        const onnx_tensor *indices, onnx_tensor *out);

/* operators/known_values.c. As a constant, what every row of x holds; refused if that may vary. */
ffnn_status onnx_evaluate(onnx_context *context, const onnx_tensor *x, onnx_tensor *out);
/* Whether an element of rows is sure to lie from 0 to end - 1. */
bool onnx_is_index_below(onnx_context *context, const onnx_tensor *x, size_t element, size_t end);

/* operators/row_numbers.c. A vector that has `first_row`, plus `step` for each later row. */
ffnn_status onnx_range_over_rows(onnx_context *context, onnx_tensor first_row, double step,
                                 onnx_tensor *out);
/* That file and operators/branches.c. Each tries a node that is otherwise refused, and says whether
 * it is one of theirs. */
ffnn_status onnx_lower_on_row_numbers(onnx_call *call, bool *applies);
ffnn_status onnx_lower_on_ragged(onnx_call *call, bool *applies);

/* operators/sequences.c. The first refuses a sequence that has elements for each row of the batch.
 */
ffnn_status onnx_elements(const onnx_tensor *sequence, const onnx_tensor **elements);
ffnn_status onnx_join_sequence(onnx_context *context, onnx_tensor sequence, int64_t axis,
                               bool is_new_axis, onnx_tensor *out);

/* operators/loops.c, for the body of a loop over the rows. A slice of the batch axis, which must
 * lie in the trip's row. */
ffnn_status onnx_slice_row(onnx_context *context, onnx_tensor *x, size_t axis, int64_t start,
                           int64_t end);
/* PyTorch spells the last bag's mean as a sum and a division, so all of them become that. */
ffnn_status onnx_lower_mean_as_sum(onnx_call *call);

static inline bool onnx_is_loop(const pb_node *node)
{
    return strcmp(pb_text(node->op_type), "Loop") == 0;
}

/* operators/encoders.c. Each element's position among the keys, or their count. */
ffnn_status onnx_find_keys(onnx_context *context, onnx_tensor x, onnx_tensor keys,
                           onnx_tensor *out);

/* ---- A node's parameters (attributes.c) ---- */

ffnn_status onnx_check_attributes(const pb_node *node, const char *understood);
/* NULL if it is absent. */
const pb_attribute *onnx_attribute(const onnx_call *call, const char *name);
int64_t onnx_int(const onnx_call *call, const char *name, int64_t otherwise);
float onnx_float(const onnx_call *call, const char *name, float otherwise);
/* The index of a string attribute among `choices`, which end in NULL. The first is the default. */
ffnn_status onnx_choice(const onnx_call *call, const char *name, const char *const *choices,
                        size_t *index);
/* A list attribute as a constant vector, or a single one as a scalar. Absent is empty. */
onnx_tensor onnx_list(const onnx_call *call, const char *name);
/* Whether a list attribute holds no other number. */
bool onnx_all_equal(const onnx_call *call, const char *name, int64_t value);
/* As onnx_list(), for an attribute that may hold a tensor or strings. */
ffnn_status onnx_constant_attribute(onnx_call *call, const char *name, onnx_tensor *constant);
/* A constant list that is an input in newer opsets, and an attribute in older ones. */
ffnn_status onnx_parameter(const onnx_call *call, size_t input, const char *name,
                           onnx_tensor *list);
/* A constant of one element; `what` names it. */
ffnn_status onnx_single_number(const onnx_tensor *tensor, const char *what, onnx_number *number);
/* An element of a constant, clamped so that sums of a few cannot overflow. */
int64_t onnx_integer(const onnx_tensor *list, size_t index);
/* An element of a constant as a position along an axis; a negative one counts from the end. */
ffnn_status onnx_index_at(const onnx_tensor *indices, size_t i, size_t length, size_t *position);
/* Set `axes` for each in the list, which may not repeat one. */
ffnn_status onnx_axis_set(const onnx_tensor *list, size_t rank, bool *axes);
/* A constant that lists a shape, in which a multiple of the batch size marks the batch axis. */
ffnn_status onnx_listed_shape(const onnx_tensor *list, onnx_shape *shape);

#endif
