/* kiln explain: a compilation that prints its report and keeps no code. */
#include "gen/cli/request.h"

#include <stdio.h>

static void compile_for_report(Job *job, void *data)
{
    Request *request = data;
    Backend backend = backend_to_use(request);
    compile_request(job, request, backend, targets_to_run(job, request));
}

bool command_explain(Job *job, Request *request)
{
    Text *report = duplicate(job, &(Text){job}, 1, sizeof(Text));
    request->options.report = report;
    bool done = attempt(job, compile_for_report, request);
    if (report->length) fputs(report->bytes, stdout); /* an IR matters most when a later pass fails */
    if (!done) fail_again(job);
    warn_of_idle_records(request);
    return true;
}
