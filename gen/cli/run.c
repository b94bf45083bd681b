/* kiln run: one kernel, on .npy files and numbers. */
#include "gen/cli/frame.h"
#include "gen/cli/staging.h"
#include "gen/files/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct {
    const Request *request;
    Frame frame;
    LIST(int) written; /* the argument for each output */
    LIST(Text) files;
} Run;

static bool parse_number(const char *text, Type type, Bits *bits)
{
    char *end = NULL;
    if (type_is_float(type)) {
        *bits = bits_of_double(type, strtod(text, &end));
        return *text && !*end;
    }
    if (type == TYPE_BOOL && strcasecmp(text, "true") == 0) text = "1";
    if (type == TYPE_BOOL && strcasecmp(text, "false") == 0) text = "0";
    errno = 0;
    int64_t value = strtoll(text, &end, 10);
    *bits = bits_of_integer(type, value);
    return *text && !*end && !errno && bits_to_integer(type, *bits) == value;
}

static const void *read_input(Job *job, Request *request, const Argument *argument, const char *value)
{
    const char *wanted = array_spelling(job, argument->type, argument->shape);
    Bits *number = NEW(job, Bits);
    if (argument->shape.rank == 0 && parse_number(value, argument->type, number)) return number;
    if (argument->shape.rank == 0 && !strstr(value, ".npy") && !strchr(value, '/'))
        FAIL_USAGE(job, request, "%s is %s, and '%s' is neither a value of that type nor a .npy file",
                   argument->name, wanted, value);
    StoredArray array = read_npy(job, NOWHERE, value);
    const char *found = array_spelling(job, array.type, array.shape);
    if (strcmp(found, wanted) != 0)
        fail(job, NOWHERE, "%s holds %s, but parameter %s is %s", value, found, argument->name, wanted);
    return array.cells;
}

static int parameter_named(Job *job, Request *request, const Signature *signature, const char *assignment)
{
    size_t length = strcspn(assignment, "=");
    Text known = {job};
    for (int i = 0; i < signature->arguments.count && signature->arguments.at[i].role != ROLE_RESULT; i++) {
        const char *name = signature->arguments.at[i].name;
        if (assignment[length] && strlen(name) == length && strncmp(name, assignment, length) == 0) return i;
        put_item(&known, name);
    }
    FAIL_USAGE(job, request, "'%s' is not NAME=VALUE for a parameter of %s(%s)", assignment, signature->name,
               text_string(&known));
}

static const void *const *read_inputs(Job *job, Request *request, const Signature *signature)
{
    const char **values = NEW_ARRAY(job, const char *, signature->arguments.count);
    for (int i = 1; i < request->operands.count; i++) {
        const char *assignment = request->operands.at[i];
        int position = parameter_named(job, request, signature, assignment);
        if (values[position])
            FAIL_USAGE(job, request, "%s is given twice", signature->arguments.at[position].name);
        values[position] = strchr(assignment, '=') + 1;
    }
    const void **inputs = NEW_ARRAY(job, const void *, signature->arguments.count);
    for (int i = 0; i < signature->arguments.count; i++) {
        const Argument *argument = &signature->arguments.at[i];
        if (argument->role == ROLE_RESULT) continue;
        if (!values[i])
            FAIL_USAGE(job, request, "%s needs %s=VALUE, of type %s", signature->name, argument->name,
                       array_spelling(job, argument->type, argument->shape));
        inputs[i] = read_input(job, request, argument, values[i]);
    }
    return inputs;
}

static void match_outputs(Job *job, Request *request, const Signature *signature, Run *run)
{
    static const Role order[] = {ROLE_RESULT, ROLE_MUTABLE};
    Text names = {job};
    for (int turn = 0; turn < COUNT_OF(order); turn++)
        for (int i = 0; i < signature->arguments.count; i++) {
            if (signature->arguments.at[i].role != order[turn]) continue;
            put_item(&names, signature->arguments.at[i].name);
            PUSH(job, run->written, i);
        }
    if (run->written.count != request->outputs.count)
        FAIL_USAGE(job, request, "%s needs %d -o FILE (for %s), not %d", signature->name, run->written.count,
                   text_string(&names), request->outputs.count);
}

static void call_and_collect(Job *job, Frame *frame)
{
    Run *run = frame->data;
    frame_call_or_fail(job, frame);
    EACH(position, run->written) {
        const Argument *argument = &frame->kernel->graph->signature.arguments.at[*position];
        StoredArray array = {argument->type, argument->shape, frame_cells(job, frame, *position)};
        PUSH(job, run->files, format_npy(job, array));
    }
}

static void run_frame(Job *job, void *data)
{
    with_frame(job, ((const Run *)data)->frame);
}

static void stage_files(Staging *staging, void *data)
{
    const Run *run = data;
    for (int i = 0; i < run->files.count; i++)
        stage_text(staging, run->request->outputs.at[i], &run->files.at[i]);
}

bool command_run(Job *job, Request *request)
{
    request->options.only = request->operands.at[0];
    Engine engine = requested_engine(job, request);
    const Kernel *kernel = &engine.module.kernels.at[0];
    Run run = {request};
    match_outputs(job, request, &kernel->graph->signature, &run);
    const void *const *inputs = read_inputs(job, request, &kernel->graph->signature);
    int threads = threads_to_use(request);
    run.frame = (Frame){&engine, kernel, inputs, threads, PLACE_APART, call_and_collect, &run};
    with_engines(job, (Engines){&engine, 1}, run_frame, &run);
    with_staging(job, stage_files, &run);
    return true;
}
