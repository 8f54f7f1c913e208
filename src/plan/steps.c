/* Giving each live value a step. A step takes in the constant arithmetic and the activation that
 * follow it, as long as nothing else reads the values in between. */
#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/blob.h"
#include "base/error.h"
#include "base/sizes.h"
#include "graph/quantization.h"
#include "plan/planner.h"

/* A step under construction, and the last value that it has taken in. */
typedef struct {
    ffnn_planner *planner;
    ffnn_step *step;
    ffnn_value end;
    size_t width;   /* of a group */
    size_t columns; /* of its constant arithmetic: `width` if the groups share that, else all */
} chain;

static const ffnn_node *next_node(const chain *c)
{
    const ffnn_value_state *end = &c->planner->values[c->end];
    return end->uses == 1 && end->holding == FFNN_AS_FLOAT && end->consumer != FFNN_NO_VALUE
               ? &c->planner->graph.nodes[end->consumer]
               : NULL;
}

static void advance(chain *c)
{
    ffnn_value_state *end = &c->planner->values[c->end];
    end->uses = 0;
    c->end = end->consumer;
}

static void add_to_name(ffnn_step *step, const char *name)
{
    const size_t used = strlen(step->name);
    (void)snprintf(step->name + used, sizeof step->name - used, "%s%s", used ? "+" : "", name);
}

/* Whether a float holds the number as well as the double did, but for its last digits. */
static bool fits_float(double number)
{
    return number == 0 || (fabs(number) >= FLT_MIN && fabs(number) <= FLT_MAX);
}

/* Fusing turns a division into a multiplication, and rounds a product and a sum as one. */
static bool is_fusable_term(const chain *c, ffnn_value value, ffnn_term *term)
{
    ffnn_planner *planner = c->planner;
    if (!ffnn_as_term(&planner->graph, value, term) || c->columns % term->constant->width ||
        planner->values[value].holding != FFNN_AS_FLOAT ||
        (ffnn_term_scales(term) && planner->marks[value].feeds_discontinuity) ||
        !ffnn_charge_columns(planner, c->columns))
        return false;
    for (size_t j = 0; j < term->constant->width; j++)
        if (!fits_float(ffnn_term_factor(term, j)))
            return false;
    return true;
}

static bool next_term(const chain *c, ffnn_term *term)
{
    return next_node(c) && is_fusable_term(c, c->planner->values[c->end].consumer, term);
}

/* Looks at the terms from the step's first node on, to see whether the groups can share them. */
static void set_groups(chain *c, size_t groups)
{
    enum { FURTHEST_TERM = 6 };
    const ffnn_graph *graph = &c->planner->graph;
    c->step->groups.count = (uint32_t)groups;
    c->columns = c->width = ffnn_graph_width(graph, c->end) / groups;
    c->step->out.width = (uint32_t)c->width;
    ffnn_term term;
    chain ahead = *c;
    for (int i = 0; i < FURTHEST_TERM; i++) {
        const bool is_term = ffnn_as_term(graph, ahead.end, &term);
        if (is_term && c->width % term.constant->width)
            c->columns = groups * c->width;
        if ((i > 0 && !is_term) || !next_node(&ahead))
            break;
        ahead.end = c->planner->values[ahead.end].consumer;
    }
}

static ffnn_kernel *kernel_for(const ffnn_planner *planner, ffnn_value value)
{
    const ffnn_kernels *kernels = planner->plan->kernels;
    const ffnn_node *node = &planner->graph.nodes[value];
    const ffnn_holding from = planner->values[node->operands[0]].holding;
    const ffnn_holding to = planner->values[value].holding;
    /* clang-format off */
    switch (node->op) {
    case FFNN_OP_UNARY:     return kernels->on[from]->unary[node->function];
    case FFNN_OP_BINARY:    return kernels->on[from]->binary[node->function];
    case FFNN_OP_REDUCE:    return kernels->on[from]->reduce[node->function];
    case FFNN_OP_NORMALIZE: return kernels->on[from]->normalize[node->function];
    case FFNN_OP_PRODUCT:   return kernels->on[from]->product;
    case FFNN_OP_CHOOSE:    return kernels->on[to]->choose;
    case FFNN_OP_PICK:      return kernels->on[to]->pick;
    case FFNN_OP_EMBED:     return kernels->on[to]->embed;
    case FFNN_OP_ONE_HOT:   return kernels->one_hot;
    case FFNN_OP_FIND:      return kernels->find[from];
    case FFNN_OP_CHAIN:     return kernels->chain[node->function];
    case FFNN_OP_NORMALIZE_CHAIN:
        return kernels->normalize_chain[node->function];
    case FFNN_OP_FOLLOW:
        return node->function == FFNN_RULE_LARGEST ? kernels->follow_largest
                                                   : kernels->follow_threshold;
    default:                return kernels->convert[from][to];
    }
    /* clang-format on */
}

/* The step computes the value that it took in last. */
static void use_kernel_of(const chain *c)
{
    const ffnn_node *node = &c->planner->graph.nodes[c->end];
    const ffnn_element declared = c->planner->values[c->end].operand_type;
    ffnn_parameters *parameters = &c->step->parameters;
    c->step->kernel = kernel_for(c->planner, c->end);
    parameters->type = node->type;
    parameters->operand_type = declared ? declared : node->type;
    const bool compares_integers = node->op == FFNN_OP_BINARY && ffnn_is_integer(declared);
    parameters->alpha = compares_integers ? NAN : node->alpha;
    parameters->beta = node->beta;
    c->step->groups.spans_groups = ffnn_is_elementwise(node) || node->op == FFNN_OP_CAST;
    add_to_name(c->step, ffnn_node_operation(node));
}

/* The activation that was taken in, or NULL. */
static const ffnn_node *take_activation(chain *c)
{
    const ffnn_node *node = next_node(c);
    c->step->groups.spans_groups = true;
    c->step->kernel = c->planner->plan->kernels->on[FFNN_AS_FLOAT]->unary[FFNN_UNARY_IDENTITY];
    if (!node || !ffnn_is_activation_node(node) ||
        (node->op == FFNN_OP_NORMALIZE && ffnn_groups(node) != c->step->groups.count))
        return NULL;
    advance(c);
    use_kernel_of(c);
    return node;
}

/* ---- Constant arithmetic on its own ---- */

/* Put `term`, and then those that follow it, in the slots of (x + shift) * scale + bias. Each slot
 * takes one operation, so the result is rounded no worse than the file's own sequence. */
static ffnn_status take_affine(chain *c, ffnn_term term)
{
    ffnn_affine *affine = &c->step->parameters.affine;
    add_to_name(c->step, "affine");
    c->step->groups.has_own_affine = c->columns > c->width;
    for (;;) {
        ffnn_plan *plan = c->planner->plan;
        const bool scales = ffnn_term_scales(&term);
        float *factors = scales ? ffnn_plan_array(plan, c->columns, sizeof(float)) : NULL;
        float *addends = ffnn_plan_array(plan, c->columns, sizeof(float));
        if (!addends || (scales && !factors))
            return ffnn_no_memory("the plan");
        for (size_t j = 0; j < c->columns; j++) {
            addends[j] = (float)ffnn_term_addend(&term, j);
            if (scales)
                factors[j] = (float)ffnn_term_factor(&term, j);
        }
        affine->scale = scales ? factors : affine->scale;
        *(affine->scale ? &affine->bias : &affine->shift) = addends;

        const bool has_bias =
            affine->scale && (term.function == FFNN_BINARY_ADD || term.function == FFNN_BINARY_SUB);
        if (has_bias || !next_term(c, &term) || ffnn_term_scales(&term) == (affine->scale != NULL))
            return FFNN_OK;
        advance(c);
    }
}

/* ---- Dense layers ---- */

/* Scaling after a shift multiplies the shift into the bias. Were that large, its rounding error
 * would swamp a result that is the small difference of two large numbers. */
#define LARGEST_SCALED_BIAS 32.0
#define LARGEST_BIAS_IN_STEPS 0x1p16 /* before quantising, which keeps no fraction */

static bool composes_accurately(const chain *c, const ffnn_term *term, const double *scale,
                                const double *bias)
{
    chain ahead = *c;
    ahead.end = c->planner->values[c->end].consumer;
    const bool is_quantized = next_node(&ahead) && ffnn_quantizes(next_node(&ahead));
    const double largest = is_quantized ? LARGEST_BIAS_IN_STEPS : LARGEST_SCALED_BIAS;
    for (size_t j = 0; j < c->columns; j++) {
        const double factor = ffnn_term_factor(term, j);
        if (!fits_float(scale[j] * factor) ||
            (ffnn_term_scales(term) && !(fabs(bias[j] * factor) <= largest)))
            return false;
    }
    return true;
}

/* The bias, batch normalisation and any other constant arithmetic become one scale and one bias. */
static ffnn_status take_scale_and_bias(chain *c, ffnn_epilogue *epilogue)
{
    ffnn_term term;
    if (!next_term(c, &term))
        return FFNN_OK;
    double *scale = calloc(2 * c->columns, sizeof *scale);
    if (!scale)
        return ffnn_no_memory("the plan");
    double *bias = scale + c->columns;
    for (size_t j = 0; j < c->columns; j++)
        scale[j] = 1;
    bool scales = false;
    for (bool more = true; more && composes_accurately(c, &term, scale, bias);
         more = next_term(c, &term)) {
        for (size_t j = 0; j < c->columns; j++) {
            scale[j] *= ffnn_term_factor(&term, j);
            bias[j] = bias[j] * ffnn_term_factor(&term, j) + ffnn_term_addend(&term, j) + 0.0;
        }
        scales |= ffnn_term_scales(&term);
        advance(c);
    }
    epilogue->bias = ffnn_plan_floats(c->planner->plan, bias, c->columns);
    epilogue->scale = scales ? ffnn_plan_floats(c->planner->plan, scale, c->columns) : NULL;
    free(scale);
    return epilogue->bias && (epilogue->scale || !scales) ? FFNN_OK : ffnn_no_memory("the plan");
}

static ffnn_status take_epilogue(chain *c, ffnn_epilogue *epilogue)
{
    FFNN_TRY(take_scale_and_bias(c, epilogue));
    const ffnn_node *node = take_activation(c);
    ffnn_kernel *identity =
        c->planner->plan->kernels->on[FFNN_AS_FLOAT]->unary[FFNN_UNARY_IDENTITY];
    epilogue->is_rowwise = node && node->op == FFNN_OP_NORMALIZE;
    epilogue->is_softmax = epilogue->is_rowwise && node->function == FFNN_SOFTMAX;
    epilogue->is_relu = node && node->op == FFNN_OP_UNARY && node->function == FFNN_UNARY_RELU;
    epilogue->pass = epilogue->is_rowwise ? identity : c->step->kernel;
    epilogue->activation = node && !epilogue->is_relu ? c->step->kernel : NULL;
    epilogue->parameters = c->step->parameters;
    return FFNN_OK;
}

static int compare_product(const void *product, const void *layer)
{
    const ffnn_value a = *(const ffnn_value *)product, b = ((const ffnn_layer *)layer)->product;
    return (a > b) - (a < b);
}

/* The layer count, for a dense step that is not one of the model's layers. */
static uint32_t layer_of(const chain *c)
{
    const ffnn_plan *plan = c->planner->plan;
    const ffnn_layer *layer = bsearch(&c->planner->values[c->end].source, plan->layers,
                                      plan->layer_count, sizeof *layer, compare_product);
    return (uint32_t)(layer ? (size_t)(layer - plan->layers) : plan->layer_count);
}

/* A matrix of one strip is also its own transpose, packed by output. So a Jacobian's way back can
 * read what the way forwards has left in cache. */
static const void *strip_of_transpose(const ffnn_planner *planner, const ffnn_node *node)
{
    enum { FURTHEST_LAYER = 64 }; /* in nodes */
    const size_t value = (size_t)(node - planner->graph.nodes);
    for (size_t v = value - ffnn_min(value, FURTHEST_LAYER); v < value; v++) {
        const ffnn_node *earlier = &planner->graph.nodes[v];
        if (earlier->op != FFNN_OP_DENSE || earlier->weights != node->weights ||
            earlier->layout == node->layout || node->weights->part_count)
            continue;
        const size_t inputs = ffnn_weights_inputs(earlier->weights, earlier->layout);
        const size_t outputs = ffnn_weights_outputs(earlier->weights, earlier->layout);
        if (outputs > FFNN_MAX_LANES && outputs <= FFNN_STRIP_WIDTH && inputs > FFNN_MAX_LANES)
            return ffnn_weights_packed(earlier->weights, earlier->layout, FFNN_IN_STRIPS);
    }
    return NULL;
}

static ffnn_status make_layer(const chain *c, const ffnn_node *node, size_t part,
                              ffnn_epilogue epilogue, ffnn_dense *layer)
{
    const double gain = c->planner->values[node - c->planner->graph.nodes].gain;
    ffnn_node matrix = *node;
    ffnn_weights *weights = matrix.weights = ffnn_weights_part(node->weights, part);
    const size_t inputs = ffnn_weights_inputs(weights, node->layout);
    const bool is_double = c->planner->values[c->end].holding == FFNN_AS_DOUBLE;
    const ffnn_packing packing =
        is_double ? FFNN_IN_DOUBLE
        : node->function == FFNN_ROWS_TO_QUANTIZE
            ? FFNN_IN_STRIPS /* for rows that int8 passes on */
            : ffnn_float_packing(inputs, c->width, c->planner->plan->kernels->lanes);
    *layer =
        (ffnn_dense){.inputs = inputs, .outputs = c->width, .room = c->width, .epilogue = epilogue};
    if (packing == FFNN_IN_STRIPS)
        layer->packed[FFNN_BY_OUTPUT] = strip_of_transpose(c->planner, node);
    layer->packed[packing] = ffnn_weights_packed(weights, node->layout, packing);
    if (!layer->packed[packing])
        return ffnn_fail(FFNN_ERR_MEMORY, "out of memory for %zu x %zu weights", inputs, c->width);
    return ffnn_allow_short_arithmetic(c->planner, &matrix, gain, layer);
}

static ffnn_status make_dense(chain *c, const ffnn_node *node)
{
    ffnn_step *step = c->step;
    const size_t parts = ffnn_weights_parts(node->weights);
    ffnn_epilogue epilogue = {0};
    const bool has_tiny_groups = ffnn_has_tiny_groups(c->planner, c->end);
    step->layer = layer_of(c);
    add_to_name(step, "dense");
    FFNN_TRY(take_epilogue(c, &epilogue));
    if (has_tiny_groups)
        return ffnn_plan_tiny_groups(c->planner->plan, node, epilogue, step);
    step->kind = FFNN_STEP_DENSE;
    const bool varies = epilogue.bias && c->columns > c->width;
    if (varies && parts < step->groups.count) {
        /* Groups that share a product cannot share its epilogue, so that becomes a pass. */
        step->groups.has_own_affine = true;
        step->parameters.affine = (ffnn_affine){NULL, epilogue.scale, epilogue.bias};
        epilogue = (ffnn_epilogue){
            .pass = c->planner->plan->kernels->on[FFNN_AS_FLOAT]->unary[FFNN_UNARY_IDENTITY]};
    }
    if (parts == 1)
        return make_layer(c, node, 0, epilogue, &step->dense);

    step->groups.part_count = (uint32_t)parts;
    step->groups.parts =
        ffnn_plan_keep(c->planner->plan, ffnn_blob_zeroed(parts, sizeof(ffnn_dense)));
    if (!step->groups.parts)
        return ffnn_no_memory("the plan");
    for (size_t i = 0; i < parts; i++) {
        FFNN_TRY(make_layer(c, node, i, epilogue, &step->groups.parts[i]));
        epilogue.scale = epilogue.scale && varies ? epilogue.scale + c->width : epilogue.scale;
        epilogue.bias = epilogue.bias && varies ? epilogue.bias + c->width : epilogue.bias;
    }
    step->dense = step->groups.parts[0];
    return FFNN_OK;
}

/* ---- Everything else ---- */

/* An encoder finds a key's position, and then reads the value there. One table does both, with one
 * wait for memory. NULL unless such an embed was taken in. */
static const ffnn_node *take_encoders_values(chain *c)
{
    const ffnn_planner *planner = c->planner;
    const ffnn_node *node = next_node(c);
    const ffnn_value value = planner->values[c->end].consumer;
    if (!node || node->op != FFNN_OP_EMBED || node->weights->columns != 1 ||
        planner->values[value].holding != FFNN_AS_FLOAT ||
        (c->end < planner->exact_values) != (value < planner->exact_values))
        return NULL;
    advance(c);
    add_to_name(c->step, ffnn_node_operation(node));
    return node;
}

static ffnn_status make_plain(chain *c, const ffnn_node *node)
{
    ffnn_plan *plan = c->planner->plan;
    ffnn_parameters *parameters = &c->step->parameters;
    use_kernel_of(c);
    parameters->table_rows = node->table_rows;
    parameters->terms = node->terms;
    parameters->unmatched_is_nan = node->unmatched_is_nan;
    if (node->op == FFNN_OP_FIND)
        parameters->table = ffnn_keys_table(plan, node, take_encoders_values(c));
    else if (node->weights || node->numbers)
        parameters->table = ffnn_node_table(c->planner, c->end);
    if (node->columns)
        parameters->columns = ffnn_plan_keep(plan, ffnn_blob_retain(node->columns));
    if ((node->weights || node->numbers || node->columns) && !parameters->table &&
        !parameters->columns)
        return ffnn_no_memory("the plan");
    if (node->columns)
        return ffnn_plan_pick(c->planner, c->end, c->step);

    ffnn_term term;
    if (node->op != FFNN_OP_NORMALIZE || ffnn_is_activation_node(node) || !next_term(c, &term))
        return FFNN_OK;
    advance(c);
    return take_affine(c, term);
}

/* Of a step that begins with `node`. Narrow rows are packed, so in an element-wise step the partial
 * store of one would hold up the load of the next. */
static bool works_in_place(const ffnn_node *node, size_t width)
{
    return node->op == FFNN_OP_NORMALIZE || node->op == FFNN_OP_FOLLOW ||
           ((ffnn_is_elementwise(node) || node->op == FFNN_OP_CHAIN) && width >= FFNN_MAX_LANES);
}

static bool begins_with_affine(chain *c, ffnn_term *term)
{
    if (!ffnn_as_term(&c->planner->graph, c->end, term))
        return false;
    set_groups(c, ffnn_choose_groups(c->planner, c->end, term));
    /* A scalar on narrow rows runs faster alone, over the whole tile at once. */
    return (term->constant->width > 1 || c->width >= c->planner->plan->kernels->lanes) &&
           is_fusable_term(c, c->end, term);
}

static ffnn_status make_step(ffnn_planner *planner, ffnn_value value)
{
    const ffnn_node *node = &planner->graph.nodes[value];
    chain c = {.planner = planner,
               .step = ffnn_new_step(planner, value, FFNN_STEP_KERNEL, ""),
               .end = value};
    if (!c.step)
        return ffnn_no_memory("the plan");
    ffnn_value operands[FFNN_MAX_OPERANDS] = {0};
    size_t count = node->operand_count;
    memcpy(operands, node->operands, count * sizeof *operands);
    ffnn_term term;
    if (begins_with_affine(&c, &term)) {
        operands[0] = term.x;
        count = 1;
        FFNN_TRY(take_affine(&c, term));
        take_activation(&c);
    } else {
        set_groups(&c, ffnn_choose_groups(planner, value, NULL));
        FFNN_TRY(node->op == FFNN_OP_DENSE ? make_dense(&c, node) : make_plain(&c, node));
    }
    if (!ffnn_make_fold(planner, node, c.step, operands))
        ffnn_read_in_groups(planner, node, c.step, operands, count);
    planner->values[value].step = NULL;
    planner->values[c.end].step = c.step;
    planner->values[c.end].works_in_place = works_in_place(node, c.width);
    ffnn_set_operands(planner, c.end, (ffnn_operands){operands, count});
    return FFNN_OK;
}

ffnn_status ffnn_make_steps(ffnn_planner *planner)
{
    for (ffnn_value v = 0; v < planner->graph.node_count; v++) {
        const ffnn_node *node = &planner->graph.nodes[v];
        const bool is_computed = node->op != FFNN_OP_CONSTANT && node->op != FFNN_OP_CONCATENATE &&
                                 (node->op != FFNN_OP_PICK || node->columns);
        if (is_computed && planner->values[v].uses && !planner->values[v].has_own_operands)
            FFNN_TRY(make_step(planner, v));
    }
    /* Only the constants that no step took in need a row of their own. */
    ffnn_count_uses(planner);
    for (ffnn_value v = 0; v < planner->graph.node_count; v++) {
        const ffnn_node *node = &planner->graph.nodes[v];
        if (node->op != FFNN_OP_CONSTANT || !planner->values[v].uses)
            continue;
        planner->values[v].row = ffnn_constant_row(planner->plan, node, planner->values[v].holding);
        if (!planner->values[v].row)
            return ffnn_no_memory("the plan");
    }
    return FFNN_OK;
}
