/* The arithmetic of a fold on vectors: how a total starts, takes in terms, joins another, and ends. */
#ifndef KILN_GEN_LOWER_TOTAL_H
#define KILN_GEN_LOWER_TOTAL_H

#include "ir/builder.h"

typedef struct {
    Instr *value;
    Instr *position; /* of the value, for argmax and argmin; else NULL */
    Instr *leader;   /* if those take terms in pairs: the one at `position`. The value may be the next. */
} Total;

Bits fold_identity(FoldKind kind, Type type);

/* With a term that comes later than any in it. `factor` is a dot's second operand. */
Total total_with(Builder *b, Fold fold, Total total, Total term, Instr *factor);
/* A max, min, argmax or argmin with two more terms, `x` and then `y`, which share one test for NaN and one
 * for a new best. They may be the same. A total without a value has no terms yet. */
Total total_with_pair(Builder *b, FoldKind kind, Total total, Total x, Instr *y);
/* Finds which of its pair the value was, given how far apart they are. */
Total total_unpaired(Builder *b, Total total, int gap);
/* Either may hold the earlier terms. */
Total totals_joined(Builder *b, FoldKind kind, Total x, Total y);
/* The fold's result: a position, or a value. */
Instr *total_finished(Builder *b, FoldKind kind, Total total);

#endif
