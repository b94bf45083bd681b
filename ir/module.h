/* A compiled plan: all that a back end is given. */
#ifndef KILN_IR_MODULE_H
#define KILN_IR_MODULE_H

#include "ir/graph.h"
#include "ir/loop.h"

typedef struct {
    int argument;
    int64_t bytes;
    /* Takes the plain array and the packed one. It is for the weakest target and needs no scratch. */
    const Function *function;
} Packer;

typedef struct {
    const char *symbol;              /* with the prefix */
    const Graph *graph;              /* its signature, and what the interpreter runs */
    LIST(const Function *) variants; /* one for each of the module's targets */
    LIST(Packer) packers;
    /* NAME_scratch_bytes(threads) is the first plus threads times the second: enough for any variant
     * at any address. */
    int64_t scratch_bytes, scratch_bytes_per_thread;
} Kernel;

typedef struct {
    const char *plan_name;
    Targets targets; /* weakest first; a call takes the last that its processor can run */
    bool unchecked;  /* no overlap test */
    LIST(Kernel) kernels;
    Buffers constants; /* every BUFFER_CONSTANT that a function uses, once */
} Module;

#endif
