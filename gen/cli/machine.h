/* The clock, and the two things that no kernel can outrun: the multiply-add units and the memory. Both
 * are measured on the context's threads. */
#ifndef KILN_GEN_CLI_MACHINE_H
#define KILN_GEN_CLI_MACHINE_H

#include "gen/cli/pool.h"

double seconds_now(void);
/* "1.25 ms" */
const char *readable_time(Job *job, double seconds);
/* The best of several batches, each long enough for the clock. It takes a few hundredths of a second. */
double seconds_per_call(void (*call)(void *data), void *data);

/* In f32. The rate in f64 is half of it. */
double peak_multiply_adds_per_second(const kiln_context *context);
/* The least time to read and to write so many bytes in order, from whichever cache holds them. */
double seconds_to_stream(Job *job, const kiln_context *context, size_t read, size_t written);

#endif
