/* What a kernel gives for samples, and how that is compared: bit for bit,
 * except that one computed NaN is as good as another. */
#ifndef KILN_GEN_CLI_COMPARE_H
#define KILN_GEN_CLI_COMPARE_H

#include "gen/cli/frame.h"

/* What a call gave. */
typedef struct {
    int status;
    const void **cells; /* row-major, for each argument that was written, if the status is KILN_OK */
} Outcome;

/* Calls the frame's kernel on samples, with ever smaller indices until it takes them or all are 0. Gives the
 * last inputs, and their outcome. The frame needs only its engine, kernel, threads and placement. */
const void *const *try_samples(Job *job, Frame frame, bool tame, Outcome *outcome);

/* Unlike cell_load, it shows a bool that is neither 0 nor 1. */
Bits cell_bits(Type type, const void *cells, int64_t cell);
bool is_nan(Type type, Bits bits);
/* How many of an argument's row-major cells differ, and which is the first. */
int64_t differing_cells(const Argument *argument, const void *found, const void *expected, int64_t *first);

#endif
