#ifndef KILN_GEN_SCHEDULE_THREADS_H
#define KILN_GEN_SCHEDULE_THREADS_H

#include "ir/nest.h"

/* Marks the outermost scheduled loops and nests that are worth waking threads for. Tests ask for it
 * `eagerly`, so that small kernels have tasks too. */
void share_among_threads(Steps steps, bool eagerly);

bool repays_threads(double cycles);

#endif
