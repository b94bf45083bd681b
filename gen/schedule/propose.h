#ifndef KILN_GEN_SCHEDULE_PROPOSE_H
#define KILN_GEN_SCHEDULE_PROPOSE_H

#include "gen/schedule/cost.h"

typedef struct {
    Tiling tiling;
    double cycles;
} Candidate;

typedef LIST(Candidate) Candidates;

/* A few legal tilings that are worth lowering, with a rough cost, cheapest first. */
Candidates propose_tilings(Job *job, const Target *target, const Nest *nest, const Traffic *traffic);
void sort_candidates(Candidates candidates);
/* A short product's remainders cost more than their sums say: each is as much code again, and waits for its
 * few chains. A factor for the cycles. */
double remainder_penalty(const Nest *nest, const Tiling *tiling);

#endif
