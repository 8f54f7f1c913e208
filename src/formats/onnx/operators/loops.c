/* Loop. One whose trip count is known at load is unrolled.
 *
 * PyTorch exports EmbeddingBag as a loop over the rows of the batch. That is unrolled too, at a
 * batch size that is fixed for the purpose, and a slice of the batch then gives a row's own part.
 * If each trip reads one row, and every row meets the same operations, those are the loop's. */
#include <string.h>

#include "formats/onnx/operators.h"

enum { MOST_TRIPS = 1 << 14 };

/* The body takes the trip's number, the condition and the carried values. It gives the condition,
 * the carried values and the scanned ones. */
typedef struct {
    onnx_call *call;
    const pb_graph *body;
    size_t carried;
    bool has_read_a_row;
} loop;

typedef struct {
    const onnx_tensor *results; /* for each of the node's outputs */
    size_t row;
} trip;

typedef struct {
    onnx_tensor *state; /* the body's next inputs */
    trip *trips;
    size_t trip_count;
} history;

/* ---- Unrolling ---- */

/* The node's inputs, as the current scope has them. */
static ffnn_status start(const loop *l, history *h, double *most_trips)
{
    onnx_context *context = l->call->context;
    const pb_node *node = l->call->node;
    *h = (history){.state = ffnn_memory_new(&context->pool, node->n_input, sizeof *h->state)};
    if (!h->state)
        return ffnn_memory_failure(&context->pool);
    for (size_t i = 0; i < node->n_input; i++) {
        const onnx_tensor *given = NULL;
        if (!l->call->in[i] && i < 2) {
            FFNN_TRY(onnx_scalar(context, FFNN_FLOAT64, INFINITY, &h->state[i]));
            continue;
        }
        FFNN_TRY(onnx_result(l->call->reader, node->input[i], &given));
        h->state[i] = *given;
    }
    onnx_number number;
    FFNN_TRY(onnx_single_number(&h->state[0], "its trip count", &number));
    *most_trips = number.value;
    return onnx_cast(context, &h->state[1], FFNN_BOOL, &h->state[1]);
}

/* In a loop over the rows, a trip may append to a sequence, and count, but may learn nothing of
 * the rows before it. */
static ffnn_status hide_earlier_rows(onnx_tensor *carried)
{
    static const onnx_tensor earlier = {.kind = ONNX_REFUSED, .data = "it would mix rows"};
    if (carried->kind == ONNX_SEQUENCE)
        *carried = onnx_sequence(&earlier, 1);
    return carried->kind == ONNX_ROWS ? onnx_mixes_rows() : FFNN_OK;
}

static ffnn_status make_trip(loop *l, history *h, bool is_over_rows)
{
    onnx_context *context = l->call->context;
    onnx_tensor *results = ffnn_memory_new(&context->pool, l->body->n_output, sizeof *results);
    h->trips = ffnn_memory_grow(&context->pool, h->trips, h->trip_count, sizeof *h->trips);
    if (!results || !h->trips)
        return ffnn_memory_failure(&context->pool);
    FFNN_TRY(onnx_scalar(context, FFNN_INT64, (double)h->trip_count, &h->state[0]));
    for (size_t i = 0; is_over_rows && i < l->carried; i++)
        FFNN_TRY(hide_earlier_rows(&h->state[2 + i]));

    size_t row = SIZE_MAX, *outer_row = context->row_in_loop;
    const size_t nodes_seen = l->call->reader->nodes_seen;
    context->row_in_loop = is_over_rows ? &row : outer_row;
    const ffnn_status status = onnx_lower_body(l->call->reader, l->body, h->state, results);
    context->row_in_loop = outer_row;
    l->has_read_a_row |= row != SIZE_MAX;
    /* Only one row's nodes are kept. The allowance still bounds the work. */
    if (is_over_rows)
        l->call->reader->nodes_seen = nodes_seen;
    FFNN_TRY(status);
    /* A ragged tensor may only be carried, and not from one row to the next. */
    for (size_t i = 0; i < l->body->n_output; i++)
        if (results[i].ragged && (is_over_rows || i == 0 || i > l->carried))
            return onnx_refuse("%s", (const char *)results[i].data);

    h->trips[h->trip_count++] = (trip){results + 1, row};
    /* Without a condition of the node's own, the body's is ignored. */
    for (size_t i = !l->call->in[1]; i <= l->carried; i++)
        h->state[1 + i] = results[i];
    return FFNN_OK;
}

static ffnn_status unroll(loop *l, bool is_over_rows, history *h)
{
    double most_trips = 0;
    FFNN_TRY(start(l, h, &most_trips));
    for (size_t i = 0; is_over_rows && i < l->carried; i++)
        if (h->state[2 + i].kind == ONNX_SEQUENCE && onnx_count(&h->state[2 + i]))
            return onnx_mixes_rows();
    while ((double)h->trip_count < most_trips) {
        onnx_number condition;
        FFNN_TRY(onnx_single_number(&h->state[1], "its condition", &condition));
        if (condition.value == 0)
            break;
        if (h->trip_count == MOST_TRIPS)
            return onnx_refuse("it runs more than %d times", MOST_TRIPS);
        FFNN_TRY(make_trip(l, h, is_over_rows));
    }
    return FFNN_OK;
}

/* The tensor that a trip adds to one of the node's outputs; NULL if it adds none, or several. */
static const onnx_tensor *addition(const loop *l, const trip *t, size_t output)
{
    const onnx_tensor *result = &t->results[output], *elements = result->data;
    if (output >= l->carried)
        return result->kind == ONNX_SEQUENCE ? NULL : result;
    return result->kind == ONNX_SEQUENCE && onnx_count(result) == 2 &&
                   elements->kind == ONNX_REFUSED
               ? &elements[1]
               : NULL;
}

/* What the first `count` trips added to an output: as a sequence or, if it is scanned, stacked. */
static ffnn_status collect(const loop *l, const history *h, size_t count, bool is_of_each_row,
                           size_t output)
{
    onnx_context *context = l->call->context;
    onnx_tensor *out = &l->call->out[output];
    onnx_tensor *elements = ffnn_memory_new(&context->pool, count, sizeof *elements);
    if (!elements)
        return ffnn_memory_failure(&context->pool);
    for (size_t t = 0; t < count; t++) {
        const onnx_tensor *added = addition(l, &h->trips[t], output);
        if (!added)
            return onnx_invalid("a scanned output must be a tensor");
        elements[t] = *added;
    }
    *out = onnx_sequence(elements, count);
    out->shape.is_batch[0] = is_of_each_row;
    return output < l->carried ? FFNN_OK : onnx_join_sequence(context, *out, 0, true, out);
}

static ffnn_status lower_by_unrolling(loop *l)
{
    history h;
    FFNN_TRY(unroll(l, false, &h));
    for (size_t i = 0; i < l->call->node->n_output; i++) {
        if (i < l->carried)
            l->call->out[i] = h.state[2 + i];
        else
            FFNN_TRY(collect(l, &h, h.trip_count, false, i));
    }
    return FFNN_OK;
}

/* ---- A loop over the rows ---- */

ffnn_status onnx_slice_row(onnx_context *context, onnx_tensor *x, size_t axis, int64_t start,
                           int64_t end)
{
    const size_t length = x->shape.dims[axis];
    if (start < 0 || end <= start || !length || context->batch_repeats > 1)
        return onnx_mixes_rows();
    const size_t row = (size_t)start / length, first = (size_t)start % length;
    const size_t last = ffnn_min((size_t)end, context->fixed_batch * length) - 1;
    if (last < (size_t)start || last / length != row ||
        (*context->row_in_loop != SIZE_MAX && *context->row_in_loop != row))
        return onnx_mixes_rows();
    *context->row_in_loop = row;
    x->shape.is_batch[axis] = false;
    return onnx_slice(context, x, axis, first, 1, last % length - first + 1, x);
}

ffnn_status onnx_lower_mean_as_sum(onnx_call *call)
{
    onnx_tensor operands[] = {*call->in[0], call->in[1] ? *call->in[1] : *call->in[0]};
    FFNN_TRY(onnx_lower_as(call, "ReduceSum", operands, call->in[1] ? 2 : 1));
    const size_t terms = onnx_count(call->in[0]) / ffnn_max(onnx_count(call->out), 1);
    return onnx_with_scalar(call->context, FFNN_BINARY_DIV, call->out, (double)terms, call->out);
}

static bool has_same_bytes(const void *a, const void *b, size_t bytes)
{
    return a == b || (a && b && memcmp(a, b, bytes) == 0);
}

static bool is_same_operation(const ffnn_node *a, const ffnn_node *b)
{
    const size_t count = a->weights ? 0 : (size_t)ffnn_node_parameters(a);
    return a->op == b->op && a->op != FFNN_OP_INPUT && a->type == b->type &&
           a->function == b->function && a->width == b->width &&
           a->operand_count == b->operand_count && a->alpha == b->alpha && a->beta == b->beta &&
           a->groups == b->groups && a->terms == b->terms && a->start == b->start &&
           a->table_rows == b->table_rows && a->layout == b->layout &&
           a->unmatched_is_nan == b->unmatched_is_nan && a->weights == b->weights &&
           has_same_bytes(a->numbers, b->numbers, count * sizeof *a->numbers) &&
           has_same_bytes(a->integers, b->integers, count * sizeof *a->integers) &&
           has_same_bytes(a->columns, b->columns, a->width * sizeof *a->columns);
}

static ffnn_status refuse_uneven_rows(void)
{
    return onnx_refuse("what it does to a row depends on the row's place in the batch, so it "
                       "would mix rows");
}

/* NOLINTNEXTLINE(misc-no-recursion): at most DEEPEST deep */
static ffnn_status require_same(onnx_context *context, ffnn_value a, ffnn_value b, int depth)
{
    enum { DEEPEST = 64 };
    const ffnn_node *left = &context->graph.nodes[a], *right = &context->graph.nodes[b];
    if (a == b)
        return FFNN_OK;
    FFNN_TRY(ffnn_memory_charge(&context->pool, left->width + sizeof *left, 1));
    if (depth == DEEPEST || !is_same_operation(left, right))
        return refuse_uneven_rows();
    for (size_t i = 0; i < left->operand_count; i++)
        FFNN_TRY(require_same(context, left->operands[i], right->operands[i], depth + 1));
    return FFNN_OK;
}

/* An output that is none of these, such as a counter, has no value for a row. */
static bool is_collected(const loop *l, const history *h, size_t output)
{
    return output >= l->carried || h->trips->results[output].kind == ONNX_SEQUENCE;
}

/* Every row must take as many trips as the first row of `model`, with the same results. */
static ffnn_status compare_rows(const loop *l, const history *h, size_t rows, const history *model,
                                size_t trips_a_row)
{
    if (!trips_a_row || h->trip_count != rows * trips_a_row)
        return refuse_uneven_rows();
    for (size_t t = 0; t < h->trip_count; t++) {
        if (h->trips[t].row != t / trips_a_row)
            return refuse_uneven_rows();
        for (size_t i = 0; i < l->call->node->n_output; i++) {
            if (!is_collected(l, model, i))
                continue;
            const onnx_tensor *a = addition(l, &h->trips[t], i);
            const onnx_tensor *b = addition(l, &model->trips[t % trips_a_row], i);
            if (!a || !b || a->kind != ONNX_ROWS || b->kind != ONNX_ROWS ||
                onnx_has_batch(&a->shape) || a->shape.rank != b->shape.rank ||
                !has_same_bytes(a->shape.dims, b->shape.dims, a->shape.rank * sizeof(size_t)))
                return refuse_uneven_rows();
            FFNN_TRY(require_same(l->call->context, a->value, b->value, 0));
        }
    }
    return FFNN_OK;
}

static bool awaits_batch_size(const onnx_reader *reader, const pb_node *node)
{
    const onnx_slot *slot = node->n_output ? onnx_find(reader, node->output[0]) : NULL;
    return slot && slot->tensor && !onnx_is_loop(node) &&
           (slot->tensor->kind == ONNX_REFUSED || slot->tensor->times_batch);
}

/* The nodes before the loop that needed the batch size are lowered again, in a scope that has it.
 */
static ffnn_status unroll_at_size(loop *l, size_t rows, history *h)
{
    onnx_reader *reader = l->call->reader;
    const onnx_scope outer = reader->scope;
    pb_node **nodes = ffnn_memory_new(&reader->context.pool, outer.node_count, sizeof(void *));
    if (!nodes)
        return ffnn_memory_failure(&reader->context.pool);
    size_t count = 0;
    for (size_t i = 0; i < outer.node_count; i++)
        if (awaits_batch_size(reader, outer.nodes[i]))
            nodes[count++] = outer.nodes[i];
    const size_t nodes_seen = reader->nodes_seen;
    onnx_enter_scope(reader, onnx_inner_scope(&outer));
    reader->context.fixed_batch = rows;
    ffnn_status status = onnx_lower_nodes(reader, nodes, count);
    if (status == FFNN_OK)
        status = unroll(l, true, h);
    reader->context.fixed_batch = 0;
    reader->nodes_seen = nodes_seen;
    onnx_leave_scope(reader, &outer);
    /* The file may be valid at other sizes. */
    return status == FFNN_ERR_FORMAT ? FFNN_ERR_UNSUPPORTED : status;
}

static ffnn_status lower_over_rows(loop *l)
{
    /* Two sizes show what depends on the size. The second has rows that are not first or last. */
    enum { FEW_ROWS = 2, MORE_ROWS = 5 };
    const size_t fixed = l->call->context->fixed_batch, rows = fixed ? fixed : FEW_ROWS;
    history h, other;
    FFNN_TRY(fixed ? unroll(l, true, &h) : unroll_at_size(l, rows, &h));
    if (!h.trips)
        return refuse_uneven_rows();
    const size_t trips_a_row = h.trip_count / rows;
    FFNN_TRY(compare_rows(l, &h, rows, &h, trips_a_row));
    if (!fixed) {
        FFNN_TRY(unroll_at_size(l, MORE_ROWS, &other));
        FFNN_TRY(compare_rows(l, &other, MORE_ROWS, &h, trips_a_row));
    }
    for (size_t i = 0; i < l->call->node->n_output; i++) {
        l->call->out[i] = (onnx_tensor){0};
        if (is_collected(l, &h, i))
            FFNN_TRY(collect(l, &h, trips_a_row, true, i));
    }
    return FFNN_OK;
}

static ffnn_status lower_loop(onnx_call *call)
{
    loop l = {.call = call, .carried = call->node->n_input - 2};
    if (call->node->n_input < 2 || call->node->n_output < l.carried)
        return onnx_invalid("it has too few inputs or outputs");
    FFNN_TRY(onnx_parse_body(call, "body", call->node->n_input, call->node->n_output + 1, &l.body));
    const ffnn_status unrolled = lower_by_unrolling(&l);
    if (unrolled != FFNN_ERR_UNSUPPORTED || call->context->row_in_loop)
        return unrolled;
    const char *reason = ffnn_memory_print(&call->context->pool, "%s", ffnn_last_error());
    if (!reason)
        return ffnn_memory_failure(&call->context->pool);
    const ffnn_status status = lower_over_rows(&l);
    return status == FFNN_ERR_UNSUPPORTED && !l.has_read_a_row ? onnx_refuse("%s", reason) : status;
}

const onnx_operator onnx_loop_operators[] = {
    {"Loop", lower_loop, 0, ONNX_ANY_INPUTS, "body:g", 0,
     ONNX_TAKES_SEQUENCES | ONNX_IN_EVERY_INPUT | ONNX_TAKES_GAPS},
    {0}};
