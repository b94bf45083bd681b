/* Takes out of a nest what does not suit its tiles, so that it can have tiles of its own. Each gives two
 * steps, or none if the nest has no such part. */
#ifndef KILN_GEN_SCHEDULE_PEEL_H
#define KILN_GEN_SCHEDULE_PEEL_H

#include "ir/nest.h"

/* A product's last columns. A tile's remainder has the tile's shape, cut short, and where an image's rows are
 * 7 or 56 pixels long that leaves too few sums to keep the multipliers busy. */
Steps peel_remainder(Job *job, const Nest *nest);
/* A fold's epilogue, if it is a root or a formula, whose latency every tile would otherwise wait for. */
Steps peel_epilogue(Job *job, const Nest *nest);

#endif
