#ifndef KILN_GEN_LOWER_TIDY_H
#define KILN_GEN_LOWER_TIDY_H

#include "ir/loop.h"

/* Drops unused values, and moves what a loop's passes all share to just before it. */
void tidy(Job *job, Function *function);

#endif
