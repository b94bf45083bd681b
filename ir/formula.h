/* What each compound operation is made of. The interpreter and the lowering both follow these
 * formulas, so `exp` and its kin have the same bits everywhere and need no libm. */
#ifndef KILN_IR_FORMULA_H
#define KILN_IR_FORMULA_H

#include "ir/op.h"

typedef enum { FORMULA_OPERAND, FORMULA_CONSTANT, FORMULA_APPLY } FormulaKind;

typedef struct {
    FormulaKind kind;
    Type type;
    Op op;                  /* APPLY: a primitive */
    int args[MAX_OPERANDS]; /* APPLY: earlier lines. OPERAND: args[0] says which. */
    Bits bits;              /* CONSTANT */
} FormulaLine;

/* The last line is the result. */
typedef LIST(FormulaLine) Formula;

enum { MAX_FORMULA_LINES = 128 };

/* A primitive's formula is itself. `operand` is the type of the last operand. */
Formula formula_of(Job *job, Op op, Type operand, Type result);

#endif
