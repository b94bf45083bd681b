/* Overrules the cost model, nest by nest: from a tuning file, or at random for tests. A record can only
 * name one of the scheduler's own offers or a legal tiling, so none can change a result. */
#ifndef KILN_GEN_SCHEDULE_TUNING_H
#define KILN_GEN_SCHEDULE_TUNING_H

#include "gen/schedule/strategy.h"

typedef struct {
    const char *subject; /* "kernel NAME on TARGET" */
    const char *nest;    /* "nest ...": its extents and strides, and a hash of the rest */
    const char *choice;  /* "strategy 2 of 3", or "tile ..." */
    Place place;
    bool reached, used; /* its kernel was compiled for its target; and it decided something */
} Record;

typedef struct {
    Record record;
    double promise; /* only for putting trials in order */
} Alternative;

typedef LIST(Alternative) Alternatives;

typedef struct {
    LIST(Record) records;       /* of two for one decision, the later holds */
    uint64_t random;            /* if not 0, the seed of every decision */
    Alternatives *alternatives; /* if given, gets what else could have been decided */
} Tuning;

/* The decisions for one kernel on one target. */
typedef struct Tuner Tuner;

Tuner *tuner_start(Job *job, Tuning *tuning, const char *kernel, const Target *target);
/* The offers that may still compete. With none, the nest stays as it is. */
Offers tune_offers(Tuner *tuner, const Nest *nest, Offers offers);
void tune_tilings(Tuner *tuner, Steps scheduled);
/* The tiles in force, as a tuning file would have them. */
void print_tilings(Text *out, const char *kernel, const Target *target, Steps scheduled);

/* A random schedule may pretend that the caches are small, so that small kernels meet the strategies of large
 * ones. `tuning` may be NULL. */
const Target *target_as_tuned(Job *job, const Tuning *tuning, const Target *target);

/* The file's format. The text to read has been through `plain_text`. */
Tuning read_tuning(Job *job, const Source *source);
void write_tuning_heading(Text *out);
void write_records(Text *out, const Tuning *tuning);

#endif
