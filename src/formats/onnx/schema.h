/* Short names for the messages of schema.proto, and what the reader and the writer agree on. */
#ifndef FFNN_FORMATS_ONNX_SCHEMA_H
#define FFNN_FORMATS_ONNX_SCHEMA_H

#include <stdbool.h>
#include <string.h>

#include "base/functions.h"
#include "schema.pb-c.h"

typedef FfnnPb__Attribute pb_attribute;
typedef FfnnPb__Dimension pb_dimension;
typedef FfnnPb__Function pb_function;
typedef FfnnPb__Graph pb_graph;
typedef FfnnPb__Model pb_model;
typedef FfnnPb__Node pb_node;
typedef FfnnPb__Opset pb_opset;
typedef FfnnPb__Property pb_property;
typedef FfnnPb__Shape pb_shape;
typedef FfnnPb__Tensor pb_tensor;
typedef FfnnPb__TensorType pb_tensor_type;
typedef FfnnPb__Type pb_type;
typedef FfnnPb__Value pb_value;

enum { PB_FLOAT = 1, PB_INT, PB_STRING, PB_TENSOR, PB_GRAPH, PB_FLOATS, PB_INTS, PB_STRINGS };

#define ONNX_MAX_FILE_BYTES (((size_t)1 << 31) - 1)
#define ONNX_ML_DOMAIN "ai.onnx.ml"

/* ONNX makes the writer name every value. The reader forgets the names that begin like this. */
#define ONNX_MADE_UP_PREFIX "ffnn~"
/* A cast to an index that ONNX demands and the graph did not have: the reader skips it. */
#define ONNX_INDEX_PREFIX ONNX_MADE_UP_PREFIX "index"
/* An Identity that was a node of the graph, not just another name: the reader keeps it. */
#define ONNX_IDENTITY_PREFIX ONNX_MADE_UP_PREFIX "identity"

/* The divisor of an L1 or L2 normalisation with an epsilon: the reader makes one node again. */
#define ONNX_L1_PREFIX ONNX_MADE_UP_PREFIX "l1_"
#define ONNX_L2_PREFIX ONNX_MADE_UP_PREFIX "l2_"

/* The gate of a SiLU: the reader makes one node of the product again. */
#define ONNX_SILU_PREFIX ONNX_MADE_UP_PREFIX "silu"

/* The Mul and the closing Where of mul_or_zero: the reader makes the first that function, and skips
 * the second. */
#define ONNX_MUL_OR_ZERO_PREFIX ONNX_MADE_UP_PREFIX "mul_or_zero"

/* The Round before the Clip that spells `quantize`: the reader makes one node again. */
#define ONNX_QUANTIZE_PREFIX ONNX_MADE_UP_PREFIX "quantize_"

/* An output's decision; its index follows. */
#define ONNX_DECISION_PREFIX ONNX_MADE_UP_PREFIX "decision"

/* For a function that standard ONNX lacks, the Where that ends its spelling; otherwise NULL. The
 * reader makes it the function of that node's second input. */
static inline const char *onnx_function_prefix(ffnn_unary function)
{
    return function == FFNN_UNARY_LOG1P   ? ONNX_MADE_UP_PREFIX "log1p_"
           : function == FFNN_UNARY_EXPM1 ? ONNX_MADE_UP_PREFIX "expm1_"
           : function == FFNN_UNARY_ERFC  ? ONNX_MADE_UP_PREFIX "erfc_"
                                          : NULL;
}

static inline bool pb_begins(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Bytes spell no NULL text. */
static inline bool pb_spells(ProtobufCBinaryData bytes, const char *text)
{
    return text && strlen(text) == bytes.len &&
           (!bytes.len || !memcmp(text, bytes.data, bytes.len));
}

/* An absent string is NULL. */
static inline const char *pb_text(const char *text)
{
    return text ? text : "";
}

static inline bool pb_is_standard_domain(const char *domain)
{
    return !*pb_text(domain) || strcmp(domain, "ai.onnx") == 0;
}

/* NULL if none has that name. */
static inline const pb_attribute *pb_find_attribute(pb_attribute *const *attributes, size_t count,
                                                    const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(pb_text(attributes[i]->name), name) == 0)
            return attributes[i];
    return NULL;
}

#endif
