/* The verifier. It is sound, not complete: schedules emit only what it can prove. */
#ifndef KILN_IR_VERIFY_H
#define KILN_IR_VERIFY_H

#include "ir/loop.h"

/* What was proved, for `kiln explain`. */
typedef struct {
    int loads, stores, checks, temporaries, parallel_loops;
} Proof;

/* Proves that every access is in bounds, no input is written, every result cell is written, nothing is
 * read before it is written, live temporaries do not overlap, and tasks write disjoint cells.
 * Anything less is an internal error, which mentions `name`. */
Proof verify(Job *job, const char *name, const Function *function);

#endif
