/* How much a plan may ask of the generator. */
#ifndef KILN_GEN_FRONT_QUOTA_H
#define KILN_GEN_FRONT_QUOTA_H

#include "ir/job.h"

enum {
    MAX_PLAN_BYTES = 4 << 20,
    MAX_DEPTH = 200,             /* of brackets, of blocks and of calls, each */
    MAX_STEPS = 1000000,         /* of array operations, and of loop passes and calls */
    MAX_EFFORT = 20 * MAX_STEPS, /* the cheapest work of all: an expression, or an item of a list */
    MAX_VALUE_BYTES = 512 << 20,
};

/* The parser and the evaluator recurse, on whichever thread called the library. The zero value is ready. */
typedef struct {
    uintptr_t start, floor;
} StackGuard;

/* Fails if the thread's stack is about to run out. */
void guard_stack(Job *job, StackGuard *guard, Place place);

#endif
