#ifndef KILN_GEN_LOWER_DIVIDE_H
#define KILN_GEN_LOWER_DIVIDE_H

#include "ir/builder.h"

/* The quotients that OP_DIV would give, bit for bit, but sooner if the divisors serve many vectors. All the
 * vectors have one type and one width. */
void divide_by_shared(Builder *b, int count, Operands *operands, Instr **quotients);

#endif
