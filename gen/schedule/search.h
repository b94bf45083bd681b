/* Chooses a nest's tiling by lowering each proposal and costing the code that comes out. */
#ifndef KILN_GEN_SCHEDULE_SEARCH_H
#define KILN_GEN_SCHEDULE_SEARCH_H

#include "gen/schedule/propose.h"

/* Cheapest first. `thorough` also lowers proposals that are far behind by their rough cost. */
Candidates rank_tilings(Job *job, const Target *target, const Nest *nest, bool thorough);

/* Equal for nests that differ only in which buffers they use. */
const char *nest_key(Job *job, const Nest *nest);

#endif
