/* Compares results bit for bit, except that one computed NaN is as good as another. */
#ifndef KILN_GEN_CLI_COMPARE_H
#define KILN_GEN_CLI_COMPARE_H

#include "gen/cli/frame.h"

/* What a call gave. */
typedef struct {
    int status;
    const void **cells; /* row-major, for each argument that was written, if the status is KILN_OK */
} Outcome;

/* A frame's work, when its data is an Outcome. */
void record_outcome(Job *job, Frame *frame);

/* Unlike cell_load, it shows a bool that is neither 0 nor 1. */
Bits cell_bits(Type type, const void *cells, int64_t cell);
bool is_nan(Type type, Bits bits);
/* How many of an argument's row-major cells differ, and which is the first. */
int64_t differing_cells(const Argument *argument, const void *found, const void *expected, int64_t *first);

#endif
