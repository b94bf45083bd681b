/* The whole way from a plan's text to verified loop IR. */
#ifndef KILN_GEN_PIPELINE_H
#define KILN_GEN_PIPELINE_H

#include "gen/front/front.h"
#include "gen/schedule/tuning.h"
#include "ir/module.h"

typedef struct {
    FrontOptions front;
    Targets targets;    /* with none, kernels get a graph and no functions: enough to interpret */
    const char *prefix; /* or NULL */
    const char *only;   /* the one kernel wanted, or NULL for all */
    Tuning *tuning;     /* or NULL */
    bool unchecked;
    bool through_routines;  /* scalar loops around calls of prebuilt routines, for libtcc */
    Text *report;           /* if given, gets the explanation of each kernel, or else */
    const char *dump_after; /* the IR after this pass */
} CompileOptions;

typedef struct {
    Module module;
    Strings loaded_files;
} Compiled;

Compiled compile_plan(Job *job, const Source *source, const CompileOptions *options);

#endif
