/* A node's stored numbers, in the form that its kernel reads. */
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

static const ffnn_key_table *key_table(ffnn_plan *plan, const ffnn_node *find)
{
    const size_t count = ffnn_hash_slots(find->table_rows);
    ffnn_key_table *table =
        ffnn_plan_keep(plan, ffnn_blob_zeroed(sizeof *table + count * sizeof(ffnn_key_entry), 1));
    if (!table)
        return NULL;
    ffnn_key_entry *slots = (ffnn_key_entry *)(table + 1);
    *table = (ffnn_key_table){slots, count - 1, ffnn_hash_seed(table), (float)find->start};
    for (size_t slot = 0; slot < count; slot++)
        slots[slot].position = (float)find->table_rows;
    for (size_t i = 0; i < find->table_rows; i++) {
        const uint64_t key =
            find->integers ? (uint64_t)find->integers[i] : ffnn_real_key(find->numbers[i]);
        slots[ffnn_key_slot(table, key)] = (ffnn_key_entry){key, (float)i, true};
    }
    return table;
}

const void *ffnn_node_table(ffnn_planner *planner, ffnn_value value)
{
    ffnn_plan *plan = planner->plan;
    const ffnn_node *node = &planner->graph.nodes[value];
    switch (node->op) {
    case FFNN_OP_FIND:
        return key_table(plan, node);
    case FFNN_OP_ONE_HOT:
        return ffnn_plan_floats(plan, node->numbers, node->width);
    default:
        return ffnn_plan_keep(plan, ffnn_blob_retain(planner->values[value].holding == FFNN_AS_FLOAT
                                                         ? node->weights->floats
                                                         : node->weights->wide));
    }
}
