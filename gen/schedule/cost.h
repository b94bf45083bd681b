/* The cost model, in processor cycles. It ranks schedules; it does not predict times. */
#ifndef KILN_GEN_SCHEDULE_COST_H
#define KILN_GEN_SCHEDULE_COST_H

#include "gen/schedule/tiling.h"
#include "ir/loop.h"

/* To execute a function whose data is all in the first-level cache. */
double issue_cycles(Job *job, const Function *function);

/* What the multipliers lose when a product's tile ends by storing so many vectors. */
double stall_to_store(const Target *target, double sums);

typedef struct Traffic Traffic;

Traffic *traffic_of(Job *job, const Target *target, const Nest *nest);
/* To bring the nest's data to that cache. */
double traffic_cycles(const Traffic *traffic, const Tiling *tiling);

/* The two overlap, though never perfectly. */
static inline double overlapped(double a, double b)
{
    return MAX(a, b) + 0.3 * MIN(a, b);
}

#endif
