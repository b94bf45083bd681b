/* The functions that a module's header declares, as a JIT finds them by name. */
#ifndef KILN_BACKENDS_EXPORTS_H
#define KILN_BACKENDS_EXPORTS_H

#include "backends/backend.h"

typedef struct {
    const char *name;
    Symbol address;
} Export;

typedef LIST(Export) Exports;

/* With no addresses yet. */
Exports exports_of(Job *job, const Module *module);

/* Copies the exports out of their job. Releasing the result calls release_code(code), and so does running
 * out of memory here. */
Loaded *keep_exports(Job *job, Exports exports, void *code, void (*release_code)(void *code));

#endif
