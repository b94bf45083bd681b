#ifndef KILN_GEN_LOWER_PREFETCH_H
#define KILN_GEN_LOWER_PREFETCH_H

#include "ir/loop.h"

/* Makes loops over arrays that do not fit the caches ask for their lines ahead of time. */
void add_prefetches(Job *job, Function *function);

#endif
