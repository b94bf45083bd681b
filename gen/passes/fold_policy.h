/* Which order suits a fold. It decides the bits, so it goes by shapes and layouts alone, and has to be good
 * on every target. */
#ifndef KILN_GEN_PASSES_FOLD_POLICY_H
#define KILN_GEN_PASSES_FOLD_POLICY_H

#include "gen/passes/passes.h"
#include "gen/passes/terms.h"

typedef struct {
    int lanes;
    int64_t piece; /* the most terms in a block or chunk, or 0 to leave the fold whole */
    bool chunks;
} Order;

static inline int64_t cells_between(const Node *node, int first, int end)
{
    return shape_cells((Shape){end - first, node->shape.extents + first});
}

Order choose_order(const Graph *graph, FoldKind kind, Terms t);
/* Short rows that lie between kept cells fill no vector. Folding the other axes first leaves whole slabs. */
bool has_short_rows(const Graph *graph, Terms t);
/* The steps from one block of an argmax to the next, with little left over; or 0 to leave it whole. Many rows
 * are read well enough side by side, and computed terms would have to be computed twice. */
int64_t searched_steps(const Graph *graph, Terms t);

#endif
