/* The reference interpreter: plain loops over the graph, sharing nothing with the lowering. */
#ifndef KILN_IR_INTERPRET_H
#define KILN_IR_INTERPRET_H

#include "ir/graph.h"

/* Runs a kernel on a pointer for each argument, in the argument's own layout: a by-value one is
 * pointed at and a Packed one is plain. Returns false for a bad index, and has then written nothing. */
bool interpret(Job *job, const Graph *graph, void *const *arguments);

/* The row-major cells of a node that depends on no parameter or loop, in the arena. */
const void *interpret_constant(Job *job, const Graph *graph, const Node *node);
/* The same for several, which share their work. */
const void **interpret_constants(Job *job, const Graph *graph, Nodes nodes);

#endif
