/* Output files are replaced whole or not at all. Each is written in a hidden folder beside its place, and
 * all are renamed once all are complete. Meanwhile the signals that would end kiln wait, so the folders
 * are removed however the work ends. */
#ifndef KILN_GEN_CLI_STAGING_H
#define KILN_GEN_CLI_STAGING_H

#include "ir/text.h"

#include <signal.h>

typedef struct {
    const char *name;        /* as the user gave it */
    const char *destination; /* with links followed; NULL for a device or a pipe, which gets a copy */
    const char *staged;
} Output;

typedef struct {
    Job *job;
    sigset_t interrupts, usual_mask;
    LIST(const char *) folders;
    const char *scratch; /* one of the folders, once it is needed */
    LIST(Output) outputs;
} Staging;

void with_staging(Job *job, void (*work)(Staging *staging, void *data), void *data);

/* Where to write what will become the file `name`. */
const char *stage_output(Staging *staging, const char *name);
void stage_text(Staging *staging, const char *name, const Text *text);

/* A file that lasts only as long as the staging. */
const char *scratch_path(Staging *staging, const char *name);
const char *scratch_text(Staging *staging, const char *name, const Text *text);

#endif
