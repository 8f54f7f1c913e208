/* Running a graph node by node in float64, with no fusion, to hold the plan and kernels against. */
#ifndef FFNN_TESTS_GRAPH_ORACLE_H
#define FFNN_TESTS_GRAPH_ORACLE_H

#include "graph/graph.h"
#include "support/support.h"

double reference_binary(ffnn_binary function, double a, double b);
/* rows x output width; release with free(). */
double *graph_reference(const ffnn_graph *graph, const double *input, size_t rows);
/* A model of a copy of the graph. */
ffnn_model *graph_model(const ffnn_graph *graph);
/* Float and double runs match the reference on every instruction set and route. */
void assert_graph_runs(const ffnn_graph *graph, const float *input, size_t rows, double tolerance);

/* Graph operations that must succeed. */
ffnn_value input(ffnn_graph *graph, size_t width);
ffnn_value scalar(ffnn_graph *graph, double number);
ffnn_value random_constant(ffnn_graph *graph, uint64_t *seed, size_t width, double centre);
/* `matrix` is a blob. */
ffnn_value dense(ffnn_graph *graph, ffnn_value x, const float *matrix, size_t outputs,
                 ffnn_layout layout);
ffnn_value random_dense(ffnn_graph *graph, uint64_t *seed, ffnn_value x, size_t outputs);
ffnn_value random_grouped_dense(ffnn_graph *graph, uint64_t *seed, ffnn_value x, size_t groups,
                                size_t parts, size_t outputs);
ffnn_value activation(ffnn_graph *graph, const char *text, ffnn_value x);
ffnn_value binary(ffnn_graph *graph, ffnn_binary function, ffnn_value a, ffnn_value b);
ffnn_value reduce(ffnn_graph *graph, ffnn_reduction function, ffnn_value x);

#endif
