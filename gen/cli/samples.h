/* Seeded inputs for kernels that kiln calls of its own accord. */
#ifndef KILN_GEN_CLI_SAMPLES_H
#define KILN_GEN_CLI_SAMPLES_H

#include "ir/graph.h"

/* The zero value is the first to try. */
typedef struct {
    int halvings; /* of every index's range, for plans that compute their indices from arguments */
    bool tame;    /* positive floats and dominant diagonals, which suit log, sqrt and cholesky */
} Sampling;

enum { MAX_HALVINGS = 46 }; /* by then every index is 0 */

/* Row-major cells for each parameter, and NULL for each result. */
const void *const *sample_inputs(Job *job, const Graph *graph, Sampling sampling);

#endif
