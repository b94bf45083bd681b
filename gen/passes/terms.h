/* How a fold's terms lie in memory, as far as shapes and the parameters' layouts tell. */
#ifndef KILN_GEN_PASSES_TERMS_H
#define KILN_GEN_PASSES_TERMS_H

#include "ir/graph.h"

/* A fold's operands. `b` is NULL except for a dot. */
typedef struct {
    Node *a, *b;
    int kept;
} Terms;

typedef struct {
    /* Terms are next to each other along the last folded axis. A Packed or constant operand of a dot is
     * laid out along its own kept axis instead, if it has one. */
    bool contiguous;
    /* For each operand of a dot, the kept cells along which it varies and the other does not. */
    int64_t own_cells[2];
} TermLayout;

/* The same terms, with the folded axes in memory's order and merged where it allows. At least one is left. */
Terms terms_in_memory_order(Graph *graph, Terms terms);
TermLayout term_layout(const Graph *graph, Terms terms);

#endif
