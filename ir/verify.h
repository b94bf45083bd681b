/* The verifier. It is sound, not complete: schedules emit only what it can prove. docs/proofs.md says
 * exactly what that is. */
#ifndef KILN_IR_VERIFY_H
#define KILN_IR_VERIFY_H

#include "ir/loop.h"

/* What was proved, for `kiln explain`. */
typedef struct {
    int loads, stores, checks, temporaries, parallel_loops;
    bool enumerated; /* pass by pass, since reasoning on whole loops was not enough */
} Proof;

/* Proves that every access is in bounds, no input is written, every result cell is written, nothing is
 * read before it is written, live temporaries do not overlap, and tasks write disjoint cells.
 * Anything less is an internal error, which mentions `name`. */
Proof verify(Job *job, const char *name, const Function *function);

/* Its two halves: the rules that need no addresses, and then those that do. */
Proof verify_form(Job *job, const char *name, const Function *function);
void verify_memory(Job *job, const char *name, const Function *function, bool enumerate);

#endif
