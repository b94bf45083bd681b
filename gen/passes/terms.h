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
    bool contiguous;   /* along the last folded axis */
    bool repacked;     /* it is a dot's Packed or constant operand, so kiln chooses its layout */
    int64_t own_cells; /* the kept cells along which it varies and a dot's other operand does not */
    int64_t stride;    /* along the last folded axis */
} OperandLayout;

/* The same terms, with the folded axes in memory's order and merged where it allows. At least one is left. */
Terms terms_in_memory_order(Graph *graph, Terms terms);
/* Fills in one for each operand. */
void term_layouts(const Graph *graph, Terms terms, OperandLayout *layouts);

#endif
