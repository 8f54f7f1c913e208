/* A node's stored numbers, in the form that its kernel reads. */
#include <math.h>

#include "base/blob.h"
#include "plan/planner.h"

const float *ffnn_plan_floats(ffnn_plan *plan, const double *numbers, size_t count)
{
    float *floats = ffnn_plan_array(plan, count, sizeof *floats);
    for (size_t j = 0; floats && j < count; j++)
        floats[j] = (float)numbers[j];
    return floats;
}

const void *ffnn_constant_row(ffnn_plan *plan, const ffnn_node *node, ffnn_holding holding)
{
    if (holding == FFNN_AS_DOUBLE)
        return ffnn_plan_keep(plan, ffnn_blob_retain(node->numbers));
    if (holding == FFNN_AS_FLOAT)
        return ffnn_plan_floats(plan, node->numbers, node->width);
    ffnn_integer *integers = ffnn_plan_array(plan, node->width, sizeof *integers);
    for (size_t j = 0; integers && j < node->width; j++)
        integers[j].bits = node->integers[j];
    return integers;
}

/* Sets `first` and `span`, if the keys are whole numbers with few gaps between them. */
static bool are_dense_keys(const ffnn_node *find, ffnn_key_table *table)
{
    enum { MOST_SPAN_A_KEY = 8 }; /* as much memory as hashing takes at the least */
    double least = INFINITY, most = -INFINITY;
    for (size_t i = 0; i < find->table_rows; i++) {
        const double key = find->numbers[i];
        if (!(fabs(key) < FFNN_DOUBLE_INTEGERS) || key != (double)(int64_t)key)
            return false;
        least = key < least ? key : least;
        most = key > most ? key : most;
    }
    if (!find->table_rows || most - least >= (double)MOST_SPAN_A_KEY * find->table_rows)
        return false;
    table->first = (int64_t)least;
    table->span = (size_t)(most - least) + 1;
    return true;
}

/* The position itself or, if there is one, what the embedding after the find makes of it. */
static float result_at(size_t position, const ffnn_node *embed)
{
    if (!embed)
        return (float)position;
    return position < embed->table_rows ? embed->weights->floats[position] : NAN;
}

static bool index_keys(ffnn_plan *plan, const ffnn_node *find, const ffnn_node *embed,
                       ffnn_key_table *table)
{
    float *results = ffnn_plan_array(plan, table->span + 1, sizeof *results);
    if (!results)
        return false;
    for (size_t i = 0; i <= table->span; i++)
        results[i] = result_at(find->table_rows, embed);
    for (size_t i = 0; i < find->table_rows; i++)
        results[(int64_t)find->numbers[i] - table->first] = result_at(i, embed);
    table->results = results;
    return true;
}

static bool hash_keys(ffnn_plan *plan, const ffnn_node *find, const ffnn_node *embed,
                      ffnn_key_table *table)
{
    const size_t count = ffnn_hash_slots(find->table_rows);
    ffnn_key_entry *slots = ffnn_plan_keep(plan, ffnn_blob_zeroed(count, sizeof *slots));
    if (!slots)
        return false;
    table->slots = slots;
    table->mask = count - 1;
    table->seed = ffnn_hash_seed(slots);
    for (size_t slot = 0; slot < count; slot++)
        slots[slot].result = result_at(find->table_rows, embed);
    for (size_t i = 0; i < find->table_rows; i++) {
        const uint64_t key =
            find->integers ? (uint64_t)find->integers[i] : ffnn_real_key(find->numbers[i]);
        slots[ffnn_key_slot(table, key)] = (ffnn_key_entry){key, result_at(i, embed), true};
    }
    return true;
}

const void *ffnn_keys_table(ffnn_plan *plan, const ffnn_node *find, const ffnn_node *embed)
{
    ffnn_key_table *table = ffnn_plan_keep(plan, ffnn_blob_zeroed(1, sizeof *table));
    if (!table)
        return NULL;
    table->if_nan = result_at(find->start, embed);
    const bool is_filled =
        (are_dense_keys(find, table) ? index_keys : hash_keys)(plan, find, embed, table);
    return is_filled ? table : NULL;
}

const void *ffnn_node_table(ffnn_planner *planner, ffnn_value value)
{
    ffnn_plan *plan = planner->plan;
    const ffnn_node *node = &planner->graph.nodes[value];
    if (node->op == FFNN_OP_ONE_HOT)
        return ffnn_plan_floats(plan, node->numbers, node->width);
    return ffnn_plan_keep(plan, ffnn_blob_retain(planner->values[value].holding == FFNN_AS_FLOAT
                                                     ? node->weights->floats
                                                     : node->weights->wide));
}
