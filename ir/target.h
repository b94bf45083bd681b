/* Targets are data. Schedules read these numbers and never a name. */
#ifndef KILN_IR_TARGET_H
#define KILN_IR_TARGET_H

#include "ir/job.h"

enum { LINE_BYTES = 64 };   /* of every target's caches. Constants and scratch start on one. */
enum { PAGE_BYTES = 4096 }; /* the smallest */

/* Within an architecture, each runs the code of those before it. */
typedef enum { TARGET_GENERIC, TARGET_X86_64, TARGET_X86_64_V3, TARGET_X86_64_V4, TARGET_AARCH64 } TargetId;
enum { TARGET_COUNT = TARGET_AARCH64 + 1 };

typedef enum { ARCHITECTURE_ANY, ARCHITECTURE_X86_64, ARCHITECTURE_AARCH64 } Architecture;

typedef struct {
    TargetId id;
    const char *name;
    Architecture architecture;
    int vector_bytes; /* 0 for scalar code */
    int registers;
    bool fma;
    bool masked_loads, masked_stores; /* present, and fast on every maker's processors */
    bool any_shuffle;                 /* one instruction picks any lanes of two vectors */
    bool lane_operands;               /* a multiply-add can take one lane of a vector for all lanes */
    bool ieee_extremes;               /* OP_IEEE_MAX and OP_IEEE_MIN of whole vectors are one instruction */
    int reciprocals; /* of four divisions by a shared divisor, those that multiply-adds should take over */
    bool streaming_stores;
    int followed_rows; /* that can be read a line at a time, in turn, without losing the prefetchers */
    bool stores_wait;  /* on most such processors, stores to several rows fetch their lines one at a time */
    int64_t l1_bytes, l2_bytes, l3_bytes; /* what a core can count on */
} Target;

typedef LIST(const Target *) Targets;

const Target *target_of(TargetId id);
bool target_runs_here(const Target *target);
const Target *target_best_here(void);
/* The best target that runs here, with this processor's cache sizes. */
const Target *target_native(Job *job);
/* Reads "native", or names with commas, and gives them weakest first. NULL means every level of the
 * host's architecture. */
Targets targets_parse(Job *job, const char *names);

#endif
