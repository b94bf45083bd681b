/* A tile's remainder has the tile's shape, cut short. Where an image's rows are 7 or 56 pixels long, that
 * leaves too few sums to keep the multipliers busy; as a nest of their own, the last columns find a shape
 * that does. */
#ifndef KILN_GEN_SCHEDULE_PEEL_H
#define KILN_GEN_SCHEDULE_PEEL_H

#include "ir/nest.h"

/* A product as two: its whole tiles, and its last columns. No steps if it has no such remainder. */
Steps peel_remainder(Job *job, const Nest *nest);

#endif
