/* One operation over a box of cells, as calls of the routines that suit its strides best. Any strides
 * are right; contiguous ones are fast. */
#ifndef KILN_GEN_ROUTINES_CALLS_H
#define KILN_GEN_ROUTINES_CALLS_H

#include "gen/lower/lower.h"
#include "gen/routines/catalogue.h"

typedef struct {
    int rank, kept; /* as in a nest */
    int64_t extents[MAX_AXES];
} Box;

typedef struct {
    Address address;
    int64_t strides[MAX_AXES];
} Grid;

/* What each of a routine's pointers points at, or NULL. The kept axes along which OUT does not move are
 * not part of the work. */
typedef const Grid *Grids[MAX_POINTERS];

/* Room for the cells along the axes in the mask `axes`, row-major but for `innermost`, if that is one. */
Grid temporary_grid(Job *job, const Box *box, Type type, uint64_t axes, int innermost);

void call_copy(Lowering *l, const Box *box, const Grid *to, const Grid *from);
/* `map` has its types and operations. Returns false, having built nothing, if no routine fits: a pair
 * needs contiguous rows of a whole vector or more. */
bool call_map(Lowering *l, const Box *box, Routine map, const Grids operands);
/* A one-lane fold with vectors along OUT's rows. Z, if given, is `added` or else resumed from. With more
 * than FOLDED_LEVELS folded axes, OUT holds partial totals, and Z may not be added. */
void call_down(Lowering *l, const Box *box, Routine fold, const Grids operands, bool added);
/* The same for a fold of several lanes, which has no Z. It has one folded axis, or else no remainder. */
void call_down_in_lanes(Lowering *l, const Box *box, Routine fold, const Grids operands, int lanes);
/* A fold of at most FOLDED_LEVELS axes, the last of them contiguous. */
void call_along(Lowering *l, const Box *box, Routine fold, const Grids operands);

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
