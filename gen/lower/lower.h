/* From scheduled steps to loop IR. */
#ifndef KILN_GEN_LOWER_LOWER_H
#define KILN_GEN_LOWER_LOWER_H

#include "ir/builder.h"
#include "ir/nest.h"

typedef struct Lowering Lowering;

/* Another way to lower a nest, which may decline. */
typedef bool NestLowerer(Lowering *lowering, const Nest *nest, bool parallel);

struct Lowering {
    Builder builder;
    Map counters;              /* Counter -> its open LOOP */
    NestLowerer *first_choice; /* or NULL */
    Map callees;               /* for `first_choice` to keep its routines in */
};

/* A nest that has no tiling, and that `first_choice` declines, becomes scalar loops. */
Function *lower_program(Job *job, const Target *target, const Program *program, NestLowerer *first_choice);

Instr *counter_value(Lowering *lowering, const Counter *counter);
/* The address of the nest's first point. `checks` has the value of each EXPR_CHECK, by number; it may be
 * NULL if the access has no checked shift. */
Address access_address(Lowering *lowering, const Access *access, Instr *const *checks);

#endif
