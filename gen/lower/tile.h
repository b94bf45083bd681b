/* The loops over a nest's tiles. Every count is a constant, and each remainder is a tile of its own. */
#ifndef KILN_GEN_LOWER_TILE_H
#define KILN_GEN_LOWER_TILE_H

#include "gen/lower/lower.h"
#include "gen/schedule/tiling.h"

/* With `parallel`, threads share the outermost loops. */
void lower_tiles(Lowering *lowering, const Nest *nest, const Tiling *tiling, bool parallel);

#endif
