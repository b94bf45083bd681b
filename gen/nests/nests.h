/* From values to memory: which nodes get a buffer, and which nests fill them. Nothing here knows the
 * target. */
#ifndef KILN_GEN_NESTS_NESTS_H
#define KILN_GEN_NESTS_NESTS_H

#include "ir/graph.h"
#include "ir/nest.h"

/* Views and pointwise work go into the nest beside them, and updates happen in place where nothing
 * still needs the old cells. Every nest is normalized. A Packed argument is still read as if plain. */
Program build_nests(const Graph *graph);

#endif
