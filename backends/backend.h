/* What every back end gives to those who run its code in this process. */
#ifndef KILN_BACKENDS_BACKEND_H
#define KILN_BACKENDS_BACKEND_H

#include "ir/module.h"

typedef void (*Symbol)(void);

/* Runnable code. It outlives the job that made it. `find` knows the header's functions, and gives NULL
 * for any other name. */
typedef struct Loaded Loaded;
struct Loaded {
    Symbol (*find)(const Loaded *loaded, const char *symbol);
    void (*release)(Loaded *loaded);
};

/* Each fails, naming what to install, if kiln was built without it. */
Loaded *load_through_orc(Job *job, const Module *module);
Loaded *load_through_tcc(Job *job, const Module *module);

#endif
