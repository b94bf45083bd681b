/* The arithmetic of a fold on vectors: how a total starts, takes in terms, joins another, and ends. */
#ifndef KILN_GEN_LOWER_TOTAL_H
#define KILN_GEN_LOWER_TOTAL_H

#include "ir/builder.h"

typedef struct {
    Instr *value;
    Instr *position; /* of the value, for argmax and argmin; else NULL */
} Total;

Bits fold_identity(FoldKind kind, Type type);

/* With a term that comes later than any in it. `factor` is a dot's second operand. */
Total total_with(Builder *b, Fold fold, Total total, Total term, Instr *factor);
/* A max or min with two more terms, which share one test for NaN. */
Instr *extreme_with_both(Builder *b, FoldKind kind, Instr *total, Instr *x, Instr *y);
/* Either may hold the earlier terms. */
Total totals_joined(Builder *b, FoldKind kind, Total x, Total y);
/* The fold's result: a position, or a value. */
Instr *total_finished(Builder *b, FoldKind kind, Total total);

#endif
