/* Lowering for libtcc, which has no vectors and no optimiser: scalar loops around prebuilt routines. */
#ifndef KILN_GEN_ROUTINES_ROUTINES_H
#define KILN_GEN_ROUTINES_ROUTINES_H

#include "gen/lower/lower.h"

/* A NestLowerer. It declines, having built nothing, a nest for which there are no routines. */
bool lower_through_routines(Lowering *lowering, const Nest *nest, bool parallel);
/* An estimate, with all its data in the first cache. */
double cycles_through_routines(Job *job, const Target *target, const Nest *nest);

#endif
