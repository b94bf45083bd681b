#include "gen/pipeline.h"

#include "gen/explain.h"
#include "gen/lower/lower.h"
#include "gen/lower/place.h"
#include "gen/nests/nests.h"
#include "gen/passes/passes.h"
#include "gen/routines/routines.h"
#include "gen/schedule/prepack.h"
#include "gen/schedule/schedule.h"
#include "gen/schedule/threads.h"
#include "ir/verify.h"

#include <string.h>

static const char *const pass_names[] = {"read", "simplify", "sparse", "order", "nests",
                                         "pack", "schedule", "tuning", "lower", "place"};

typedef struct {
    Job *job;
    const CompileOptions *options;
    Module *module;
    Scheduler schedulers[TARGET_COUNT];
    Map packed_constants, listed_constants;
} Pipeline;

/* Where to print the IR, if it is wanted after this pass. */
static Text *dump(const Pipeline *pipeline, const char *pass)
{
    const char *wanted = pipeline->options->dump_after;
    return wanted && strcmp(wanted, pass) == 0 ? pipeline->options->report : NULL;
}

static const Graph *after_graph_pass(const Pipeline *pipeline, const char *pass, const Graph *graph)
{
    if (dump(pipeline, pass)) graph_print(dump(pipeline, pass), graph);
    return graph;
}

static void list_constants(Pipeline *pipeline, Steps steps)
{
    EACH(step, steps) {
        list_constants(pipeline, step->body);
        for (int i = 0; step->nest && i < step->nest->exprs.count; i++) {
            const Access *access = step->nest->exprs.at[i].access;
            if (!access || access->buffer->kind != BUFFER_CONSTANT) continue;
            if (first_time(map_pointer_slot(pipeline->job, &pipeline->listed_constants, access->buffer)))
                PUSH(pipeline->job, pipeline->module->constants, access->buffer);
        }
    }
}

static const Function *lower_and_verify(Pipeline *pipeline, const char *name, const Target *target,
                                        const Program *program, Proof *proof)
{
    Job *job = pipeline->job;
    Function *function = lower_program(job, target, program,
                                       pipeline->options->through_routines ? lower_through_routines : NULL);
    if (dump(pipeline, "lower")) function_print(dump(pipeline, "lower"), function);
    place_temporaries(job, function);
    if (dump(pipeline, "place")) function_print(dump(pipeline, "place"), function);
    *proof = verify(job, name, function);
    return function;
}

static void add_variant(Pipeline *pipeline, Kernel *kernel, Scheduler *scheduler, const Program *program)
{
    Tuning *tuning = pipeline->options->tuning;
    if (tuning)
        scheduler->tuner =
            tuner_start(pipeline->job, tuning, kernel->graph->signature.name, scheduler->target);
    Program scheduled = schedule_program(scheduler, program);
    if (tuning) tune_tilings(scheduler->tuner, scheduled.steps);
    if (dump(pipeline, "tuning"))
        print_tilings(dump(pipeline, "tuning"), kernel->graph->signature.name, scheduler->target,
                      scheduled.steps);
    share_among_threads(scheduled.steps, tuning && tuning->random % 2);
    if (dump(pipeline, "schedule")) program_print(dump(pipeline, "schedule"), &scheduled);
    Proof proof;
    const Function *function =
        lower_and_verify(pipeline, kernel->symbol, scheduler->target, &scheduled, &proof);
    PUSH(pipeline->job, kernel->variants, function);
    if (function_uses_scratch(function))
        kernel->scratch_bytes = MAX(kernel->scratch_bytes, function->shared_bytes + LINE_BYTES);
    kernel->scratch_bytes_per_thread = MAX(kernel->scratch_bytes_per_thread, function->task_bytes);
    if (pipeline->options->report && !pipeline->options->dump_after)
        explain(pipeline->options->report, kernel, &scheduled, function, &proof);
}

static void add_packers(Pipeline *pipeline, Kernel *kernel, const Program *packers)
{
    Scheduler *weakest = &pipeline->schedulers[0];
    const Signature *signature = &kernel->graph->signature;
    for (int argument = 0; argument < signature->arguments.count; argument++) {
        if (!signature->arguments.at[argument].packed) continue;
        Program copies = schedule_copies(weakest, packers++);
        Proof proof;
        const Function *function =
            lower_and_verify(pipeline, kernel->symbol, weakest->target, &copies, &proof);
        PUSH(pipeline->job, kernel->packers,
             (Packer){argument, buffer_bytes(LAST(copies.arguments)), function});
    }
}

static Kernel compile_kernel(Pipeline *pipeline, const Graph *graph)
{
    const CompileOptions *options = pipeline->options;
    Kernel kernel = {
        formatted(pipeline->job, "%s%s", options->prefix ? options->prefix : "", graph->signature.name)};
    graph = after_graph_pass(pipeline, "read", graph);
    graph = after_graph_pass(pipeline, "simplify", simplify(graph));
    graph = after_graph_pass(pipeline, "sparse", skip_zeros(graph));
    kernel.graph = after_graph_pass(pipeline, "order", order_folds(graph));
    if (!options->targets.count) return kernel;

    Program program = build_nests(kernel.graph);
    if (dump(pipeline, "nests")) program_print(dump(pipeline, "nests"), &program);
    const Program *packers = prepack(pipeline->job, &program, &pipeline->packed_constants);
    if (dump(pipeline, "pack")) program_print(dump(pipeline, "pack"), &program);
    list_constants(pipeline, program.steps);

    for (int i = 0; i < options->targets.count; i++)
        add_variant(pipeline, &kernel, &pipeline->schedulers[i], &program);
    add_packers(pipeline, &kernel, packers);
    return kernel;
}

static void check_pass_name(Job *job, const char *name)
{
    Text all = {job};
    for (int i = 0; i < COUNT_OF(pass_names); i++) {
        if (strcmp(name, pass_names[i]) == 0) return;
        put_item(&all, pass_names[i]);
    }
    fail(job, NOWHERE, "there is no pass '%s': choose from %s", name, text_string(&all));
}

Compiled compile_plan(Job *job, const Source *source, const CompileOptions *options)
{
    if (options->dump_after) check_pass_name(job, options->dump_after);
    Plan plan = read_plan(job, source, &options->front);
    Compiled compiled = {{source->name, options->targets, options->unchecked}, plan.loaded_files};
    Pipeline pipeline = {job, options, &compiled.module};
    for (int i = 0; i < options->targets.count; i++)
        pipeline.schedulers[i] =
            (Scheduler){job, target_as_tuned(job, options->tuning, options->targets.at[i]),
                        options->through_routines ? cycles_through_routines : NULL};
    EACH(graph, plan.kernels) {
        if (options->only && strcmp(options->only, (*graph)->signature.name) != 0) continue;
        Kernel kernel = compile_kernel(&pipeline, *graph);
        PUSH(job, compiled.module.kernels, kernel);
    }
    if (options->only && !compiled.module.kernels.count)
        fail(job, NOWHERE, "%s has no kernel named '%s'", source->name, options->only);
    return compiled;
}
