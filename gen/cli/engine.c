#include "gen/cli/engine.h"

#include "backends/c/c.h"
#include "gen/cli/tools.h"

#include <dlfcn.h>

Engine compile_engine(Job *job, Request *request, Backend backend, Targets targets)
{
    if (backend != BACKEND_INTERP && !target_runs_here(targets.at[0]))
        fail(job, NOWHERE, "this processor cannot run code for %s", targets.at[0]->name);
    return (Engine){backend, compile_request(job, request, backend, targets).module};
}

Engine requested_engine(Job *job, Request *request)
{
    Backend backend = backend_to_use(request);
    return compile_engine(job, request, backend, targets_to_run(job, request));
}

const char *engine_name(Job *job, const Engine *engine)
{
    Text name = {job};
    put(&name, "%s", backend_name(engine->backend));
    EACH(target, engine->module.targets)
        put(&name, "%s%s", target == engine->module.targets.at ? " on " : ",", (*target)->name);
    return name.bytes;
}

static void close_library(void *handle)
{
    dlclose(handle);
}

static Loaded *load_library(Job *job, const Module *module, const char *path)
{
    Exports exports = exports_of(job, module);
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!handle) fail(job, NOWHERE, "cannot load the compiled kernels: %s", dlerror());
    EACH(export, exports) export->address = (Symbol)dlsym(handle, export->name);
    return keep_exports(job, exports, handle, close_library);
}

/* The compilers for all the engines run side by side. */
static void load_through_compiler(Staging *staging, void *data)
{
    Job *job = staging->job;
    const Engines *engines = data;
    Commands commands = {0};
    const char **paths = NEW_ARRAY(job, const char *, engines->count);
    for (int i = 0; i < engines->count; i++) {
        if (engines->at[i].backend != BACKEND_C) continue;
        Text source = {job}, constants = {job};
        write_c(&source, &constants, &engines->at[i].module);
        const char *path = scratch_c_source(staging, formatted(job, "kernels-%d", i), &source, &constants);
        paths[i] = formatted(job, "%s.so", path);
        PUSH(job, commands, compiler_command(job, "-shared", path, "-o", paths[i], "-lm", NULL));
    }
    run_commands(staging, commands);
    for (int i = 0; i < engines->count; i++)
        if (paths[i]) engines->at[i].code = load_library(job, &engines->at[i].module, paths[i]);
}

static void start_engines(Job *job, void *data)
{
    const Engines *engines = data;
    with_staging(job, load_through_compiler, data);
    EACH(engine, *engines) {
        if (engine->backend == BACKEND_LLVM) engine->code = load_through_orc(job, &engine->module);
        if (engine->backend == BACKEND_TCC) engine->code = load_through_tcc(job, &engine->module);
    }
}

void with_engines(Job *job, Engines engines, void (*work)(Job *job, void *data), void *data)
{
    bool done = attempt(job, start_engines, &engines) && attempt(job, work, data);
    EACH(engine, engines) loaded_release(engine->code);
    if (!done) fail_again(job);
}
