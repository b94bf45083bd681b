/* One operation over a box of cells, as calls of the routines that suit its strides best. Any strides
 * are right; contiguous ones are fast. */
#ifndef KILN_GEN_ROUTINES_CALLS_H
#define KILN_GEN_ROUTINES_CALLS_H

#include "gen/routines/work.h"

void call_copy(Caller *c, const Box *box, const Grid *to, const Grid *from);
/* `map` has its types and operations. Returns false, having built nothing, if no routine fits: a pair
 * needs contiguous rows of a whole vector or more. */
bool call_map(Caller *c, const Box *box, Routine map, const Grids operands);
/* A one-lane fold with vectors along OUT's rows. Z, if given, is `added` or else resumed from. With more
 * than FOLDED_LEVELS folded axes, OUT holds partial totals, and Z may not be added. */
void call_down(Caller *c, const Box *box, Routine fold, const Grids operands, bool added);
/* The same for a fold of several lanes, which has no Z. It has one folded axis, or else no remainder. */
void call_down_in_lanes(Caller *c, const Box *box, Routine fold, const Grids operands, int lanes);
/* A fold of at most FOLDED_LEVELS axes, the last of them contiguous. */
void call_along(Caller *c, const Box *box, Routine fold, const Grids operands);

/* The plainest routines for these folds, which the two above need to exist. */
Routine plain_down(Fold fold, Type type);
Routine plain_along(const Target *target, Fold fold, Type type);

/* The most lanes, up to `full`, that a row of `cells` fills. */
static inline int lanes_within(int64_t cells, int full)
{
    while (full > cells) full /= 2;
    return full;
}

#endif
