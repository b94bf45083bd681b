/* An engine is a plan made runnable in this process, by one back end. */
#ifndef KILN_GEN_CLI_ENGINE_H
#define KILN_GEN_CLI_ENGINE_H

#include "backends/loaded.h"
#include "gen/cli/request.h"

typedef struct {
    Backend backend;
    Module module;
    Loaded *code; /* once started, except for the interpreter */
} Engine;

typedef LIST(Engine) Engines;

Engine compile_engine(Job *job, Request *request, Backend backend, Targets targets);
/* For `run` and `bench`: the back end and targets that were named, or C for this processor. */
Engine requested_engine(Job *job, Request *request);
/* Starts the engines, does the work, and releases them however it ends. */
void with_engines(Job *job, Engines engines, void (*work)(Job *job, void *data), void *data);
/* "c on x86-64-v3" */
const char *engine_name(Job *job, const Engine *engine);

#endif
