/* kiln bench. A kernel's limit is the longer of two times, both measured here and now: that of its
 * products' multiply-adds at the peak rate, and that of streaming its arguments and constants once. */
#include "gen/cli/compare.h"
#include "gen/cli/frame.h"
#include "gen/cli/machine.h"
#include "ir/cell.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    double flops;
    double f32_multiply_adds; /* one in f64 counts twice */
    size_t read, written;
} Work;

typedef struct {
    const Request *request;
    const Engine *engine;
    int threads, name_width, rows;
    double peak;
} Bench;

/* A loop counted by anything but a plain argument is taken to run once. */
static double passes(const GraphLoop *loop, const void *const *inputs)
{
    if (!loop) return 1;
    const Node *limit = loop->limit;
    while (limit && limit->kind == NODE_POINTWISE && limit->op == OP_CONVERT) limit = limit->args[0];
    int64_t count = limit ? 1 : loop->count;
    if (limit && limit->kind == NODE_PARAMETER)
        count = MAX(0, bits_to_integer(limit->type, cell_load(limit->type, inputs[limit->argument], 0)));
    return (double)count * passes(loop->scope, inputs);
}

static Work count_work(const Graph *graph, const void *const *inputs)
{
    Work work = {0};
    EACH(argument, graph->signature.arguments) {
        if (argument->role != ROLE_RESULT) work.read += dense_bytes(argument);
        if (argument->role != ROLE_INPUT) work.written += dense_bytes(argument);
    }
    EACH(entry, graph->nodes) {
        const Node *node = *entry, *operand = node->args[0];
        if (node->kind == NODE_CONSTANT) work.read += (size_t)array_bytes(node->type, node->shape);
        if ((node->kind != NODE_FOLD && node->kind != NODE_POINTWISE) || !type_is_float(operand->type))
            continue;
        double count = (double)shape_cells(operand->shape) * passes(node->scope, inputs);
        bool fused = node->kind == NODE_FOLD ? node->fold.kind == FOLD_DOT : node->op == OP_FMA;
        work.flops += fused ? 2 * count : count;
        if (fused) work.f32_multiply_adds += operand->type == TYPE_F64 ? 2 * count : count;
    }
    return work;
}

static void print_heading(Job *job, const Bench *bench)
{
    const char *engine = engine_name(job, bench->engine);
    if (bench->request->json) {
        printf("{\"engine\": \"%s\", \"threads\": %d, \"peak_f32_gflops\": %.6g, \"kernels\": [", engine,
               bench->threads, 2e-9 * bench->peak);
        return;
    }
    printf("%s, %d thread%s; measured peak %.1f GFLOP/s in f32\n%-*s %10s %9s %9s %9s\n", engine,
           bench->threads, bench->threads == 1 ? "" : "s", 2e-9 * bench->peak, bench->name_width, "kernel",
           "time", "GFLOP/s", "GB/s", "of limit");
}

static void measure_kernel(Job *job, Frame *frame)
{
    Bench *bench = frame->data;
    frame_call_or_fail(job, frame);
    double seconds = frame_seconds(job, frame);

    Work work = count_work(frame->kernel->graph, frame->inputs);
    double arithmetic = work.f32_multiply_adds / bench->peak;
    double memory = seconds_to_stream(job, &frame->context, work.read, work.written);
    double gflops = 1e-9 * work.flops / seconds, gbs = 1e-9 * (double)(work.read + work.written) / seconds;
    double fraction = MAX(arithmetic, memory) / seconds;
    const char *name = frame->kernel->symbol, *bound = arithmetic > memory ? "arithmetic" : "memory";
    if (bench->request->json)
        printf("%s\n  {\"kernel\": \"%s\", \"seconds\": %.6g, \"gflops\": %.6g, \"gb_per_s\": %.6g, "
               "\"of_limit\": %.4g, \"limit\": \"%s\"}",
               bench->rows++ ? "," : "", name, seconds, gflops, gbs, fraction, bound);
    else
        printf("%-*s %10s %9.1f %9.1f %8.0f%% %s\n", bench->name_width, name, readable_time(job, seconds),
               gflops, gbs, 100 * fraction, bound);
    fflush(stdout);
}

static void bench_kernels(Job *job, void *data)
{
    Bench *bench = data;
    print_heading(job, bench);
    EACH(kernel, bench->engine->module.kernels) {
        Mark mark = job_mark(job);
        Frame frame = {bench->engine, kernel, NULL, bench->threads, PLACE_APART, measure_kernel, bench};
        frame.inputs = try_samples(job, frame, false, &(Outcome){0});
        with_frame(job, frame);
        job_release(job, mark);
    }
    if (bench->request->json) puts("\n]}");
}

typedef struct {
    kiln_context context;
    double rate;
} Peak;

static void measure_peak(Job *job, void *data)
{
    (void)job;
    Peak *peak = data;
    peak->rate = peak_multiply_adds_per_second(&peak->context);
}

bool command_bench(Job *job, Request *request)
{
    Engine engine = requested_engine(job, request);
    Bench bench = {request, &engine, threads_to_use(request), (int)strlen("kernel")};
    EACH(kernel, engine.module.kernels) bench.name_width = MAX(bench.name_width, (int)strlen(kernel->symbol));
    Peak peak = {0};
    with_threads(job, &peak.context, bench.threads, measure_peak, &peak);
    bench.peak = peak.rate;
    with_engines(job, (Engines){&engine, 1}, bench_kernels, &bench);
    return true;
}
