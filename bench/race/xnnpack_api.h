/* The few calls of XNNPACK's subgraph API and of pthreadpool that the runner makes. The library
 * comes without a header, so these follow XNNPACK's include/xnnpack.h. Were a number here to go
 * out of date, the race's check of answers would fail. */
#ifndef XNNPACK_API_H
#define XNNPACK_API_H

#include <stddef.h>
#include <stdint.h>

typedef struct pthreadpool pthreadpool;
typedef struct xnn_subgraph xnn_subgraph;
typedef struct xnn_runtime xnn_runtime;

typedef enum { XNN_SUCCESS = 0 } xnn_status;
typedef enum { XNN_FP32 = 1, XNN_QCINT8 = 6, XNN_QDINT8 = 9 } xnn_datatype;
typedef enum { XNN_ELU = 7, XNN_GELU = 10, XNN_SIGMOID = 16, XNN_TANH = 20 } xnn_unary;
enum { XNN_EXTERNAL_INPUT = 1, XNN_EXTERNAL_OUTPUT = 2 }; /* A value's flags. */
enum { XNN_TRANSPOSE_WEIGHTS = 1 };                       /* A dense node's flag. */
#define XNN_INTERNAL_ID UINT32_MAX

typedef struct {
    float first, second;
} xnn_unary_params;

typedef struct {
    uint32_t id;
    void *data;
} xnn_external_value;

pthreadpool *pthreadpool_create(size_t threads);
void pthreadpool_destroy(pthreadpool *pool);

xnn_status xnn_initialize(const void *allocator);

xnn_status xnn_create_subgraph(uint32_t external_ids, uint32_t flags, xnn_subgraph **subgraph);
xnn_status xnn_define_tensor_value(xnn_subgraph *subgraph, xnn_datatype type, size_t rank,
                                   const size_t *shape, const void *data, uint32_t external_id,
                                   uint32_t flags, uint32_t *id);
xnn_status xnn_define_channelwise_quantized_tensor_value(xnn_subgraph *subgraph, xnn_datatype type,
                                                         const float *scales, size_t rank,
                                                         size_t channel_axis, const size_t *shape,
                                                         const void *data, uint32_t external_id,
                                                         uint32_t flags, uint32_t *id);
xnn_status xnn_define_dynamically_quantized_tensor_value(xnn_subgraph *subgraph, xnn_datatype type,
                                                         size_t rank, size_t axes_in_a_row,
                                                         const size_t *shape, uint32_t external_id,
                                                         uint32_t flags, uint32_t *id);
xnn_status xnn_define_convert(xnn_subgraph *subgraph, uint32_t input, uint32_t output,
                              uint32_t flags);
xnn_status xnn_define_multiply2(xnn_subgraph *subgraph, float lowest, float highest, uint32_t left,
                                uint32_t right, uint32_t output, uint32_t flags);
xnn_status xnn_define_fully_connected(xnn_subgraph *subgraph, float lowest, float highest,
                                      uint32_t input, uint32_t weights, uint32_t bias,
                                      uint32_t output, uint32_t flags);
xnn_status xnn_define_unary(xnn_subgraph *subgraph, xnn_unary function,
                            const xnn_unary_params *params, uint32_t input, uint32_t output,
                            uint32_t flags);
xnn_status xnn_define_softmax(xnn_subgraph *subgraph, uint32_t input, uint32_t output,
                              uint32_t flags);
xnn_status xnn_delete_subgraph(xnn_subgraph *subgraph);

xnn_status xnn_create_runtime_v2(xnn_subgraph *subgraph, pthreadpool *pool, uint32_t flags,
                                 xnn_runtime **runtime);
xnn_status xnn_reshape_runtime(xnn_runtime *runtime);
xnn_status xnn_setup_runtime_v2(xnn_runtime *runtime, size_t count,
                                const xnn_external_value *values);
xnn_status xnn_invoke_runtime(xnn_runtime *runtime);
xnn_status xnn_delete_runtime(xnn_runtime *runtime);

#endif
