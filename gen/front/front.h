/* The front end: from a plan's text to a tensor graph for each kernel. */
#ifndef KILN_GEN_FRONT_FRONT_H
#define KILN_GEN_FRONT_FRONT_H

#include "ir/graph.h"

typedef struct {
    Strings definitions;     /* "NAME=VALUE" */
    const char *load_folder; /* what `load` is relative to; NULL refuses it */
    bool confine_loads;      /* `load` may not leave that folder */
} FrontOptions;

typedef struct {
    LIST(Graph *) kernels;
    Strings loaded_files; /* for --depfile */
} Plan;

Plan read_plan(Job *job, const Source *source, const FrontOptions *options);

#endif
