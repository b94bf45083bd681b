/* kiln check. For each kernel the interpreter gives the expected cells, and every engine must give the same
 * bits at every thread count. The runs on an engine take turns against the upper and the lower guard page.
 * Each kernel is checked in a process of its own, so that a fault is reported like any other difference. */
#include "backends/tcc/tcc.h"
#include "gen/cli/compare.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DOING_BYTES = 256 };

typedef struct {
    const Request *request;
    Engines engines; /* the interpreter first */
    int kernel, wrong_kernels;
    char *doing; /* shared with the checking process, which may not live to say it */
    Outcome expected;
} Check;

static bool is_mostly_nan(const Signature *signature, const Outcome *outcome)
{
    for (int i = 0; i < signature->arguments.count; i++) {
        const Argument *argument = &signature->arguments.at[i];
        int64_t cells = outcome->cells[i] ? shape_cells(argument->shape) : 0, nans = 0;
        for (int64_t cell = 0; cell < cells; cell++)
            nans += is_nan(argument->type, cell_bits(argument->type, outcome->cells[i], cell));
        if (3 * nans > 2 * cells) return true;
    }
    return false;
}

/* Looks for inputs that make the comparison worth something: indices in range, and numbers as results. */
static const void *const *interpret_samples(Job *job, Check *check)
{
    const Kernel *kernel = &check->engines.at[0].module.kernels.at[check->kernel];
    Frame frame = {check->engines.at, kernel, .threads = 1, .placement = PLACE_AT_END};
    Mark mark = job_mark(job);
    const void *const *inputs = try_samples(job, frame, false, &check->expected);
    if (!is_mostly_nan(&kernel->graph->signature, &check->expected)) return inputs;
    job_release(job, mark);
    return try_samples(job, frame, true, &check->expected);
}

static const char *cell_name(Job *job, const Argument *argument, int64_t cell)
{
    int64_t index[MAX_RANK];
    for (int axis = argument->shape.rank - 1; axis >= 0; axis--) {
        index[axis] = cell % argument->shape.extents[axis];
        cell /= argument->shape.extents[axis];
    }
    Text indices = {job};
    put_integers(&indices, index, argument->shape.rank);
    return indices.length ? formatted(job, "%s[%s]", argument->name, indices.bytes) : argument->name;
}

static const char *cell_value(Job *job, Type type, Bits bits)
{
    if (type_is_float(type) && bits == all_bits(type)) return "unwritten, or made from unwritten memory";
    Text text = {job};
    put_cell(&text, type, bits);
    if (type_is_float(type)) put(&text, " (0x%0*" PRIx64 ")", 2 * type_size(type), bits);
    return text_string(&text);
}

static void compare_cells(Job *job, const Check *check, const Argument *argument, const void *found,
                          const void *expected)
{
    Type type = argument->type;
    int64_t cells = shape_cells(argument->shape), first = 0;
    int64_t differing = differing_cells(argument, found, expected, &first);
    if (!differing) return;
    fail(job, NOWHERE, "%s: %s is %s, but the interpreter gives %s; %" PRId64 " of %" PRId64 " cells differ",
         check->doing, cell_name(job, argument, first), cell_value(job, type, cell_bits(type, found, first)),
         cell_value(job, type, cell_bits(type, expected, first)), differing, cells);
}

static void compare_run(Job *job, Frame *frame)
{
    const Check *check = frame->data;
    const Signature *signature = &frame->kernel->graph->signature;
    int status = frame_call(job, frame);
    if (status != check->expected.status)
        fail(job, NOWHERE, "%s: it returned %d, but the interpreter gives %d", check->doing, status,
             check->expected.status);
    for (int i = 0; i < signature->arguments.count; i++) {
        const Argument *argument = &signature->arguments.at[i];
        if (argument->role == ROLE_INPUT) continue;
        if (status == KILN_OK)
            compare_cells(job, check, argument, frame_cells(job, frame, i), check->expected.cells[i]);
        if (!frame_surroundings_intact(job, frame, i))
            fail(job, NOWHERE, "%s: it wrote between or beside the cells of %s", check->doing,
                 argument->name);
    }
}

static void compare_engines(Job *job, void *data)
{
    Check *check = data;
    const void *const *inputs = interpret_samples(job, check);
    int counts = check->request->threads.count;
    for (const Engine *engine = check->engines.at + 1; engine <= &LAST(check->engines); engine++) {
        const Kernel *kernel = &engine->module.kernels.at[check->kernel];
        for (int run = 0; run < MAX(2, counts); run++) {
            int threads = check->request->threads.at[run % counts];
            Mark mark = job_mark(job);
            snprintf(check->doing, DOING_BYTES, "%.150s, through %s with %d thread%s", kernel->symbol,
                     engine_name(job, engine), threads, threads == 1 ? "" : "s");
            Placement placement = run % 2 ? PLACE_AT_START : PLACE_AT_END;
            with_frame(job, (Frame){engine, kernel, inputs, threads, placement, compare_run, check});
            job_release(job, mark);
        }
    }
}

static bool kernel_is_right(Job *job, Check *check, const char *name)
{
    snprintf(check->doing, DOING_BYTES, "%.150s, in the interpreter", name);
    fflush(stdout);
    pid_t process = fork();
    if (process == 0) {
        bool right = attempt(job, compare_engines, check);
        if (!right) fprintf(stderr, "%s\n", job_error(job));
        if (right && check->expected.status != KILN_OK)
            fprintf(stderr,
                    "warning: %s: no sample had all its indices in range, so only the status was compared\n",
                    name);
        _exit(right ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status = 0;
    if (process < 0 || waitpid(process, &status, 0) < 0)
        fail(job, NOWHERE, "cannot start a process to check %s: %s", name, strerror(errno));
    if (WIFSIGNALED(status))
        fprintf(stderr, "error: %s: %s%s\n", check->doing, strsignal(WTERMSIG(status)),
                WTERMSIG(status) == SIGSEGV ? ", from an access outside its arguments or a write to an input"
                                            : "");
    return status == 0;
}

static void check_kernels(Job *job, void *data)
{
    Check *check = data;
    const Module *module = &check->engines.at[0].module;
    for (check->kernel = 0; check->kernel < module->kernels.count; check->kernel++) {
        const char *name = module->kernels.at[check->kernel].symbol;
        bool right = kernel_is_right(job, check, name);
        check->wrong_kernels += !right;
        printf("%-6s%s\n", right ? "ok" : "WRONG", name);
    }
}

static Targets targets_to_check(Job *job, const Request *request)
{
    Targets targets = request->options.targets;
    if (targets.count) return targets;
    const Target *native = target_native(job);
    for (int id = 0; id < TARGET_COUNT; id++)
        if (target_runs_here(target_of((TargetId)id)))
            PUSH(job, targets, (TargetId)id == native->id ? native : target_of((TargetId)id));
    return targets;
}

static Engines engines_to_check(Job *job, Request *request)
{
    Engines engines = {0};
    PUSH(job, engines, compile_engine(job, request, BACKEND_INTERP, (Targets){0}));
    bool named = request->backends.count > 0;
    for (int backend = 0; backend < BACKEND_INTERP && !named; backend++)
        if (backend_is_present(job, (Backend)backend)) PUSH(job, request->backends, (Backend)backend);
    if (!request->backends.count) fail(job, NOWHERE, "there is no back end to check: install a C compiler");
    Targets targets = targets_to_check(job, request);
    EACH(backend, request->backends)
        for (int i = 0; i < (*backend == BACKEND_INTERP ? 1 : targets.count); i++)
            if (*backend != BACKEND_TCC || libtcc_serves(targets.at[i]) || i == targets.count - 1)
                PUSH(job, engines, compile_engine(job, request, *backend, (Targets){&targets.at[i], 1}));
    return engines;
}

static void print_summary(const Check *check)
{
    int kernels = check->engines.at[0].module.kernels.count;
    printf("%d of %d kernels match the interpreter bit for bit\nthreads:", kernels - check->wrong_kernels,
           kernels);
    EACH(threads, check->request->threads) printf(" %d", *threads);
    for (const Engine *engine = check->engines.at + 1; engine <= &LAST(check->engines); engine++) {
        if (engine->backend != engine[-1].backend) printf("\n%s:", backend_name(engine->backend));
        EACH(target, engine->module.targets) printf(" %s", (*target)->name);
    }
    putchar('\n');
}

bool command_check(Job *job, Request *request)
{
    if (!request->threads.count) {
        PUSH(job, request->threads, 1);
        PUSH(job, request->threads, 3);
    }
    Check check = {request, engines_to_check(job, request)};
    check.doing = mmap(NULL, DOING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (check.doing == MAP_FAILED) fail(job, NOWHERE, "out of memory");
    with_engines(job, check.engines, check_kernels, &check);
    print_summary(&check);
    return check.wrong_kernels == 0;
}
