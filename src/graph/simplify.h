/* A graph-to-graph pass: it skips identities, and turns exporters' chains back into single
 * functions. */
#ifndef FFNN_GRAPH_SIMPLIFY_H
#define FFNN_GRAPH_SIMPLIFY_H

#include "graph/graph.h"

/* A graph that computes the same outputs. Values keep their numbers, but those that no output
 * needs any more are dead, and one on the way to a normalisation may have changed its meaning. */
typedef struct {
    ffnn_graph graph;     /* borrows from the source all but `nodes` and `outputs` */
    ffnn_value *operands; /* those of all nodes */
    ffnn_marks *marks;
    uint32_t *uses; /* by live nodes and outputs */
} ffnn_simplified;

/* For running, the result may have operations that only a plan knows. For deriving, it keeps its
 * casts, so that it can be saved as it is. */
typedef enum { FFNN_FOR_RUNNING, FFNN_FOR_DERIVING } ffnn_purpose;

/* Even on failure, the caller frees the five arrays. The source must outlive them. */
ffnn_status ffnn_simplify(const ffnn_graph *source, ffnn_purpose purpose, ffnn_simplified *result);
void ffnn_simplified_clear(ffnn_simplified *s);

/* The second half of ffnn_simplify(). */
bool ffnn_fuse_chain_rules(ffnn_simplified *s); /* chain_rule.c; whether it found any */
void ffnn_fuse_patterns(ffnn_simplified *s);    /* patterns.c */

#endif
