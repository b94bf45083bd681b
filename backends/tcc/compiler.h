/* libtcc, made fit to live in a library: any thread may call this, and it never prints or exits. */
#ifndef KILN_BACKENDS_TCC_COMPILER_H
#define KILN_BACKENDS_TCC_COMPILER_H

#include "backends/loaded.h"

enum { MESSAGE_BYTES = 512 };

typedef struct {
    const char *source;
    Exports imports;
    Exports exports; /* get their addresses */

    void *code; /* if not NULL, the caller's to unmap, even after a failure */
    size_t code_bytes;
    int refusal;                 /* the errno of a failure to get executable memory */
    char message[MESSAGE_BYTES]; /* libtcc's first complaint */
} Compilation;

bool run_libtcc(Compilation *compilation);

#endif
