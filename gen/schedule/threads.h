#ifndef KILN_GEN_SCHEDULE_THREADS_H
#define KILN_GEN_SCHEDULE_THREADS_H

#include "ir/nest.h"

/* Marks the outermost scheduled loops and nests that are worth waking threads for. */
void share_among_threads(Job *job, Steps steps);

#endif
