/* Passes over the tensor graph. None knows the target, and each returns a new graph. */
#ifndef KILN_GEN_PASSES_PASSES_H
#define KILN_GEN_PASSES_PASSES_H

#include "ir/graph.h"

enum { LONGEST_CHAIN = 4096 }; /* of additions, unless a kernel is sequential */

/* Folds constants, shares equal nodes, drops dead ones and moves views out of the way. Keeps the bits. */
Graph *simplify(const Graph *graph);

/* The first of those alone, for a graph without dead nodes. Returns `graph` if there is nothing to do. */
const Graph *fold_constants(const Graph *graph);

/* Turns a product with a constant that is mostly zeros into multiply-adds of the other entries. */
Graph *skip_zeros(const Graph *graph);

/* Gives each fold its lanes, and splits long ones into folds of blocks. Nothing later reassociates. */
Graph *order_folds(const Graph *graph);
/* The same for one new fold, whose arguments are those of `graph_fold`. */
Node *fold_in_order(Graph *graph, FoldKind kind, int axes, Node *a, Node *b);

#endif
