/* Threads for the commands that run kernels. They spin between calls, so keep them only while calling. */
#ifndef KILN_GEN_CLI_POOL_H
#define KILN_GEN_CLI_POOL_H

#include "ir/job.h"
#include "runtime/kiln_runtime.h"

/* Fills in all of the context but its scratch, does the work, and ends the threads however that ends. */
void with_threads(Job *job, kiln_context *context, int threads, void (*work)(Job *job, void *data),
                  void *data);

#endif
