/* A pointwise nest can ride along with a fold over the same points: the fold's tiles then make its stores
 * among their terms. That saves a pass, and keeps different units busy at once. Only tiles can lower the
 * result. */
#ifndef KILN_GEN_SCHEDULE_RIDE_H
#define KILN_GEN_SCHEDULE_RIDE_H

#include "ir/nest.h"

/* One nest that does what `rider` and then `fold` do, or NULL. */
Nest *nest_with_rider(Job *job, const Nest *rider, const Nest *fold);

bool has_rider(const Nest *nest);

#endif
