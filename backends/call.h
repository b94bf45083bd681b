/* Calls a kernel whose signature is known only at run time. */
#ifndef KILN_BACKENDS_CALL_H
#define KILN_BACKENDS_CALL_H

#include "backends/loaded.h"

enum { CALL_FLOAT_REGISTERS = 8, MAX_CALL_WORDS = 1024 };

/* The arguments, where the calling convention wants them. */
typedef struct {
    int integers, floats, stacked; /* how many of each are in use */
    double float_registers[CALL_FLOAT_REGISTERS];
    uint64_t words[MAX_CALL_WORDS]; /* the integer registers, then the stack */
} Call;

/* Lays out a call of NAME_with: `context`, which may be NULL, and then a pointer for each argument. One
 * that goes by value is pointed at, as for `interpret`. Returns false if there are too many. */
bool call_prepare(Call *call, const Signature *signature, const void *context, void *const *arguments);
/* Gives the kernel's status. One `call` serves any number of these. */
int call_kernel(Symbol with_context, const Call *call);

#endif
