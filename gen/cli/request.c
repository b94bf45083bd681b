#include "gen/cli/request.h"

#include "backends/llvm/llvm.h"
#include "backends/tcc/tcc.h"
#include "gen/cli/tools.h"
#include "gen/files/files.h"

#include <stdio.h>

/* Past the front end's limit, so that it is the one to refuse a long plan. */
enum { PLAN_READ_LIMIT = 8 << 20 };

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
    case BACKEND_TCC: return libtcc_is_available();
    case BACKEND_INTERP: break;
    }
    return true;
}

Targets targets_to_run(Job *job, const Request *request)
{
    return request->options.targets.count ? request->options.targets : targets_parse(job, "native");
}

Compiled compile_request(Job *job, Request *request, Backend backend, Targets targets)
{
    if (!request->source.text) {
        Text text = read_file(job, NOWHERE, request->plan, PLAN_READ_LIMIT);
        request->source = (Source){request->plan, text.bytes, text.length};
    }
    CompileOptions options = request->options;
    options.front.load_folder = folder_of(job, request->plan);
    options.targets = backend == BACKEND_INTERP ? (Targets){0} : targets;
    options.through_routines = backend == BACKEND_TCC;
    return compile_plan(job, &request->source, &options);
}

bool command_explain(Job *job, Request *request)
{
    Text *report = duplicate(job, &(Text){job}, 1, sizeof(Text));
    request->options.report = report;
    Backend backend = request->backends.count ? request->backends.at[0] : BACKEND_C;
    compile_request(job, request, backend, targets_to_run(job, request));
    fputs(text_string(report), stdout);
    return true;
}
