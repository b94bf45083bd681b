#ifndef KILN_GEN_LOWER_PLACE_H
#define KILN_GEN_LOWER_PLACE_H

#include "ir/loop.h"

/* Declares each temporary in the innermost block that holds all its uses, just before the first. Small
 * ones go on the stack; the others share scratch by lifetime. Sets the function's scratch sizes. */
void place_temporaries(Job *job, Function *function);

#endif
