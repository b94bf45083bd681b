#include "gen/cli/request.h"

#include "backends/interface.h"
#include "backends/llvm/llvm.h"
#include "backends/tcc/tcc.h"
#include "gen/cli/tools.h"
#include "gen/files/files.h"

#include <stdio.h>

/* Past the front end's limit, so that it is the one to refuse a long plan. */
enum { PLAN_READ_LIMIT = 8 << 20 };
enum { MAX_TUNING_BYTES = 16 << 20 };

const char *backend_name(Backend backend)
{
    static const char *const names[BACKEND_COUNT] = {"c", "llvm", "tcc", "interp"};
    return names[backend];
}

bool backend_is_present(Job *job, Backend backend)
{
    switch (backend) {
    case BACKEND_C: return compiler_is_present(job);
    case BACKEND_LLVM: return llvm_is_available();
    case BACKEND_TCC: return libtcc_serves(target_best_here());
    case BACKEND_INTERP: break;
    }
    return true;
}

Backend backend_to_use(const Request *request)
{
    return request->backends.count ? request->backends.at[0] : BACKEND_C;
}

int threads_to_use(const Request *request)
{
    return request->threads.count ? request->threads.at[0] : 1;
}

Targets targets_to_run(Job *job, const Request *request)
{
    return request->options.targets.count ? request->options.targets : targets_parse(job, "native");
}

static Tuning *load_tuning(Job *job, const char *path)
{
    Text text = read_file(job, NOWHERE, path, MAX_TUNING_BYTES);
    if (text.length > MAX_TUNING_BYTES)
        fail(job, NOWHERE, "%s is longer than a tuning file's limit of 16 MiB", path);
    Tuning tuning = read_tuning(job, plain_text(job, &(Source){path, text_string(&text), text.length}));
    return CLONE(job, &tuning, 1);
}

void warn_of_idle_records(const Request *request)
{
    if (!request->tuning_file) return;
    const Tuning *tuning = request->options.tuning;
    int used = 0, stale = 0;
    EACH(record, tuning->records) {
        used += record->used;
        stale += record->reached && !record->used;
    }
    if (stale || (tuning->records.count && !used && !request->options.only))
        fprintf(stderr, "warning: %d of the %d records in %s fit this plan and target; run kiln tune again\n",
                used, tuning->records.count, request->tuning_file);
}

Compiled compile_request(Job *job, Request *request, Backend backend, Targets targets)
{
    if (!request->source.text) {
        Text text = read_file(job, NOWHERE, request->plan, PLAN_READ_LIMIT);
        request->source = (Source){request->plan, text.bytes, text.length};
    }
    if (request->tuning_file && !request->options.tuning)
        request->options.tuning = load_tuning(job, request->tuning_file);
    CompileOptions options = request->options;
    options.front.load_folder = folder_of(job, request->plan);
    options.targets = backend == BACKEND_INTERP ? (Targets){0} : targets;
    options.through_routines = backend == BACKEND_TCC;
    Compiled compiled = compile_plan(job, &request->source, &options);
    check_symbols(job, &compiled.module);
    return compiled;
}
