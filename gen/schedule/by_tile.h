/* Nests that run a tile at a time: for each tile along an axis that they share, all of them in turn. */
#ifndef KILN_GEN_SCHEDULE_BY_TILE_H
#define KILN_GEN_SCHEDULE_BY_TILE_H

#include "ir/map.h"
#include "ir/nest.h"

typedef struct {
    const Nest *nest;
    int axis; /* its extent is a multiple of the group's */
} Member;

/* A temporary that only the group uses, so one tile of it is enough. Each step along the shared axis is
 * period / extent cells further on in it. */
typedef struct {
    const Buffer *buffer;
    int64_t period;
} Intermediate;

typedef struct {
    LIST(Member) members; /* in order */
    LIST(Intermediate) intermediates;
    int64_t extent;
} FusedGroup;

/* A loop over tiles of `size`, or just the nests if there is one tile. With `across`, the intermediates get
 * the shared axis as their contiguous one, so that lanes can run along it. Adds the buffers that it makes
 * to `made`. */
Steps run_by_tile(Job *job, const FusedGroup *group, int64_t size, bool across, Map *made);
/* For a group that starts with a fold and ends with a division: each tile's last nest rides along with the
 * next one's first, so that the divider never rests. No steps for any other group. */
Steps run_staggered(Job *job, const FusedGroup *group);

#endif
