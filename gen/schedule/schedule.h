/* Schedules a program for one target: fuses chains by tile, blocks for the caches, picks each nest's
 * register tile, and marks what threads share. None of it changes a bit of the result. */
#ifndef KILN_GEN_SCHEDULE_SCHEDULE_H
#define KILN_GEN_SCHEDULE_SCHEDULE_H

#include "ir/map.h"
#include "ir/nest.h"
#include "ir/target.h"

typedef struct {
    Job *job;
    const Target *target;
    /* If given, routines will run the nests at this cost, so they need no tiling. */
    double (*untiled)(Job *job, const Target *target, const Nest *nest);
    Map tilings;         /* nest_key -> Candidate; kernels share it */
    struct Tuner *tuner; /* for the kernel in hand, or NULL */
} Scheduler;

Program schedule_program(Scheduler *scheduler, const Program *program);
/* Only picks tilings, so that the program needs no scratch. */
Program schedule_copies(Scheduler *scheduler, const Program *program);

#endif
