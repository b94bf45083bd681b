/* What routines cost, in rough cycles: enough to rank tiles and axes. */
#ifndef KILN_GEN_ROUTINES_CYCLES_H
#define KILN_GEN_ROUTINES_CYCLES_H

#include "gen/routines/catalogue.h"

enum { CALL_CYCLES = 40 };

/* One pass of the outer levels: a row, a block or a tile. */
double pass_cycles(const Target *target, const Routine *routine, const Geometry *geometry);
double call_cycles(const Target *target, const Routine *routine, const Geometry *geometry);

#endif
