/* Small graphs, built by hand and interpreted. Each test is a process with one job. */
#ifndef KILN_TESTS_IR_GRAPHS_H
#define KILN_TESTS_IR_GRAPHS_H

#include "ir/cell.h"
#include "ir/interpret.h"

#include <criterion/criterion.h>

#define INTEGERS(...) ((int64_t[]){__VA_ARGS__})
#define SHAPE(...) ((Shape){COUNT_OF(INTEGERS(__VA_ARGS__)), INTEGERS(__VA_ARGS__)})
#define SCALAR ((Shape){0})

static Job job;

static inline void free_job(void)
{
    job_free(&job);
}

static inline Graph *new_graph(void)
{
    return CLONE(&job, &((Graph){&job, {"test"}}), 1);
}

static inline Argument *add_argument(Graph *graph, Role role, Type type, Shape shape, Node *output)
{
    Argument argument = {"x", role, type, {shape.rank, CLONE(&job, shape.extents, shape.rank)}};
    argument.strides = row_major_strides(shape, NEW_ARRAY(&job, int64_t, shape.rank));
    PUSH(&job, graph->signature.arguments, argument);
    PUSH(&job, graph->outputs, output);
    return &LAST(graph->signature.arguments);
}

static inline Node *input(Graph *graph, Type type, Shape shape)
{
    add_argument(graph, ROLE_INPUT, type, shape, NULL);
    return graph_parameter(graph, graph->outputs.count - 1);
}

static inline Graph *returning(Graph *graph, Node *result)
{
    add_argument(graph, ROLE_RESULT, result->type, result->shape, result);
    return graph;
}

static inline Node *binary(Graph *graph, Op op, Node *a, Node *b)
{
    return graph_pointwise(graph, op, a->type, a, graph_broadcast(graph, b, a->shape), NULL);
}

static inline Node *number(Graph *graph, Type type, double value)
{
    return graph_filled(graph, type, SCALAR, bits_of_double(type, value));
}

/* a[m, k] @ b[k, n] */
static inline Node *matmul(Graph *graph, Node *a, Node *b)
{
    int64_t k = a->shape.extents[1], n = b->shape.extents[1];
    Shape all = SHAPE(a->shape.extents[0], n, k);
    return graph_fold(graph, FOLD_DOT, 1, graph_view(graph, a, all, (Window){0, INTEGERS(k, 0, 1)}),
                      graph_view(graph, b, all, (Window){0, INTEGERS(0, 1, n)}));
}

static inline int count_nodes(const Graph *graph, NodeKind kind)
{
    int count = 0;
    EACH(node, graph->nodes) count += (*node)->kind == kind;
    return count;
}

#endif
