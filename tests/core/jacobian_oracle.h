/* Derivatives by differences of the float64 reference, to hold a Jacobian against. */
#ifndef FFNN_TESTS_JACOBIAN_ORACLE_H
#define FFNN_TESTS_JACOBIAN_ORACLE_H

#include "graph_oracle.h"

/* The derivatives of all outputs, and of each in `outputs` alone, on every instruction set and once
 * saved. Those at a kink or a jump are passed over. Returns the share that was compared. */
double assert_jacobian_matches(const ffnn_graph *graph, const float *input, size_t rows,
                               const size_t *outputs, size_t count);

#endif
