#ifndef KILN_GEN_LOWER_PRESSURE_H
#define KILN_GEN_LOWER_PRESSURE_H

#include "ir/loop.h"

typedef struct {
    int peak;      /* of the block's own values that are live at once */
    int crowded;   /* the instructions at which that is more than there are registers */
    int outsiders; /* the values from before it that it uses */
    int constants; /* that it uses more than once */
} Pressure;

/* Working space for all the blocks of one function. */
typedef struct Lives Lives;
Lives *lives_start(Job *job, const Function *function);

/* The vector registers that a block needs, apart from the blocks inside it. `carries` may be empty. */
Pressure register_pressure(Lives *lives, Block block, Block carries);

#endif
