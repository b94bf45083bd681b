/* The libtcc back end. Its entry, load_through_tcc, is in backends/loaded.h. */
#ifndef KILN_BACKENDS_TCC_TCC_H
#define KILN_BACKENDS_TCC_TCC_H

#include "backends/loaded.h"

/* Whether kiln was built with libtcc, and with routines for the target. */
bool libtcc_serves(const Target *target);

enum { ROUTINE_NAME_BYTES = 48 };

/* The routines that were compiled when kiln was built. */
typedef struct {
    unsigned targets; /* a bit for each TargetId */
    int count;
    const char (*names)[ROUTINE_NAME_BYTES]; /* sorted */
    int part_count;
    const Symbol *const *parts; /* the addresses, dealt in the names' order to each part in turn */
} Prebuilt;

extern const Prebuilt prebuilt;

#endif
