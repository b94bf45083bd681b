/* The fold of one tile: loops that carry its totals, then the tree over its lanes. */
#ifndef KILN_GEN_LOWER_FOLD_H
#define KILN_GEN_LOWER_FOLD_H

#include "gen/lower/evaluate.h"

/* The fold's result for each vector of `wanted`, an arrangement of the tile's kept axes. */
Instr **lower_fold(Tile *tile, const Arrangement *wanted);

/* How many axes of the tile's order can share one run once the fold's lanes are being combined. */
int flattened_axes(const Tile *tile);

#endif
