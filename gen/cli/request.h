/* What the command line asks for, and the commands that answer it. */
#ifndef KILN_GEN_CLI_REQUEST_H
#define KILN_GEN_CLI_REQUEST_H

#include "gen/pipeline.h"

typedef enum { BACKEND_C, BACKEND_LLVM, BACKEND_TCC, BACKEND_INTERP } Backend;
enum { BACKEND_COUNT = BACKEND_INTERP + 1 };

typedef struct Request Request;
/* Returns false if it has reported a wrong result. Other failures go through `fail`. */
typedef bool Command(Job *job, Request *request);

struct Request {
    Command *command;
    const char *plan;
    Strings operands; /* after the plan */
    Strings outputs;
    LIST(Backend) backends; /* those named */
    LIST(int) threads;
    CompileOptions options; /* it has targets only if some were named */
    const char *triple, *depfile, *tuning_file;
    double seconds; /* for tuning */
    bool json;
    Source source; /* once the plan is read */
    bool misused;  /* the failure is the command line's fault */
};

/* Leaves `command` NULL if it has already answered, as for --help. */
void read_command_line(Job *job, Request *request, int count, char **words);

#define FAIL_USAGE(job, request, ...) ((request)->misused = true, fail(job, NOWHERE, __VA_ARGS__))

Command command_gen, command_check, command_run, command_bench, command_explain, command_tune;

const char *backend_name(Backend backend);
bool backend_is_present(Job *job, Backend backend);
/* What was named, or else C, one thread and the native target. */
Backend backend_to_use(const Request *request);
int threads_to_use(const Request *request);
Targets targets_to_run(Job *job, const Request *request);
Compiled compile_request(Job *job, Request *request, Backend backend, Targets targets);
/* After compiling: says so if the tuning file seems to be for other shapes or another target. */
void warn_of_idle_records(const Request *request);

#endif
