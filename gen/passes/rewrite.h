/* What every graph pass shares: copying a graph's live nodes through a rule. */
#ifndef KILN_GEN_PASSES_REWRITE_H
#define KILN_GEN_PASSES_REWRITE_H

#include "ir/graph.h"

/* `node` has its old id, but its operands are already in `graph`. Returns what stands for it there, or
 * NULL to copy it. A rule never sees a loop's counter or states. */
typedef Node *Rule(Graph *graph, const Node *node, void *data);

/* The new graph has no dead or equal nodes, and no loop state that never changes. */
Graph *rewrite(const Graph *old, Rule *rule, void *data);

#endif
