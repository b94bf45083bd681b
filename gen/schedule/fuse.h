/* Finds the chains of nests that can run a tile at a time. */
#ifndef KILN_GEN_SCHEDULE_FUSE_H
#define KILN_GEN_SCHEDULE_FUSE_H

#include "gen/schedule/by_tile.h"
#include "ir/target.h"

/* A step that stays as it is, or a group. */
typedef struct {
    const Step *step;
    FusedGroup group;
    int64_t size;        /* of a tile that keeps the intermediates in cache; the extent if they fit anyway */
    int64_t across_size; /* the same with lanes along the shared axis, or 0 if that is out of the question */
} Piece;

typedef LIST(Piece) Pieces;

/* The steps in an order that gives the same results. Only temporaries in `local` have all their uses here.
 * With `only_loops`, there is no group that fits the cache as it is. */
Pieces find_groups(Job *job, const Target *target, Steps steps, const Map *local, bool only_loops);

/* Adds to a count for each buffer that the steps access, or only store to. */
void count_uses(Job *job, Steps steps, bool stores_only, Map *counts);

#endif
