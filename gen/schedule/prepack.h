/* Lays out Packed arguments and constants for the products that read them. The layout must be the same on
 * every target, so a panel is one cache line wide: a wider tile just reads several at once. */
#ifndef KILN_GEN_SCHEDULE_PREPACK_H
#define KILN_GEN_SCHEDULE_PREPACK_H

#include "ir/map.h"
#include "ir/nest.h"

/* Changes `program` to read the new layouts. Returns, for each Packed argument in order, a program that
 * takes the plain array and fills the packed one. `constants` lets kernels share what is packed now. */
Program *prepack(Job *job, Program *program, Map *constants);

#endif
