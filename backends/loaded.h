/* A module's code, made runnable in this process. It outlives the job that made it. */
#ifndef KILN_BACKENDS_LOADED_H
#define KILN_BACKENDS_LOADED_H

#include "ir/module.h"

typedef void (*Symbol)(void);
typedef struct Loaded Loaded;

/* Each fails, naming what to install, if kiln was built without it. */
Loaded *load_through_orc(Job *job, const Module *module);
Loaded *load_through_tcc(Job *job, const Module *module);
/* Knows the header's functions, and gives NULL for any other name. */
Symbol loaded_find(const Loaded *loaded, const char *symbol);
/* NULL is ignored. */
void loaded_release(Loaded *loaded);

/* For those who load code. */

typedef struct {
    const char *name;
    Symbol address;
} Export;
typedef LIST(Export) Exports;

/* The header's functions, with no addresses yet. */
Exports exports_of(Job *job, const Module *module);
/* Copies the exports out of their job. Releasing the result calls release_code(code), and so does running
 * out of memory here. */
Loaded *keep_exports(Job *job, Exports exports, void *code, void (*release_code)(void *code));

#endif
