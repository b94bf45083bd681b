/* This file alone is always optimised, and may fuse multiply-adds. */
#include "gen/cli/machine.h"

#include "ir/target.h"
#include "ir/text.h"

#include <math.h>
#include <string.h>
#include <time.h>

enum { BATCHES = 20, CHAINS = 12, STEPS = 20000, WAYS = 4 };
static const double BATCH_SECONDS = 1e-3, ENOUGH_SECONDS = 0.5;

double seconds_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

const char *readable_time(Job *job, double seconds)
{
    static const char *const units[] = {"s", "ms", "us", "ns"};
    int unit = 0;
    for (; seconds < 1 && unit < COUNT_OF(units) - 1; unit++) seconds *= 1000;
    return formatted(job, "%.*f %s", seconds < 10 ? 2 : seconds < 100 ? 1 : 0, seconds, units[unit]);
}

double seconds_per_call(void (*call)(void *data), void *data)
{
    double best = INFINITY, began = seconds_now();
    int64_t calls = 1;
    for (int batch = 0; batch < BATCHES && (batch < 2 || seconds_now() - began < ENOUGH_SECONDS);) {
        double start = seconds_now();
        for (int64_t i = 0; i < calls; i++) call(data);
        double seconds = seconds_now() - start;
        if (seconds < BATCH_SECONDS) {
            calls *= 2;
        } else {
            best = MIN(best, seconds / (double)calls);
            batch++;
        }
    }
    return best;
}

/* For one width of vector: CHAINS independent multiply-adds, STEPS times; and a read of WAYS runs of
 * `bytes` side by side. The volatile keeps the work from being dropped. */
#define DEFINE_PROBES(width, attributes) \
    typedef float Floats##width __attribute__((vector_size(width))); \
    typedef int Words##width __attribute__((vector_size(width))); \
    attributes static void multiply_add_##width(void *closure, size_t task) \
    { \
        (void)closure; \
        Floats##width x = (Floats##width){0} + 0.5F / (float)(task + 1), sums[CHAINS]; \
        for (int i = 0; i < CHAINS; i++) sums[i] = x * (float)i; \
        for (int step = 0; step < STEPS; step++) \
            _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) sums[i] = sums[i] * x + x; \
        for (int i = 0; i < CHAINS; i++) x += sums[i]; \
        volatile Floats##width kept = x; \
        (void)kept; \
    } \
    attributes static void read_##width(const char *from, size_t bytes) \
    { \
        Words##width seen[WAYS] = {{0}}; \
        for (size_t at = 0; at < bytes; at += (width)) \
            _Pragma("GCC unroll 4") for (size_t way = 0; way < WAYS; way++) seen[way] |= \
                *(const Words##width *)(from + way * bytes + at); \
        volatile Words##width kept = seen[0] | seen[1] | seen[2] | seen[3]; \
        (void)kept; \
    }

typedef struct {
    int vector_bytes;
    void (*multiply_add)(void *closure, size_t task);
    void (*read)(const char *from, size_t bytes);
} Probes;

DEFINE_PROBES(16, )
#ifdef __x86_64__
DEFINE_PROBES(32, __attribute__((target("avx2,fma"))))
DEFINE_PROBES(64, __attribute__((target("avx512f"))))
#endif

static const Probes probes[TARGET_COUNT] = {
    [TARGET_GENERIC] = {16, multiply_add_16, read_16},
#ifdef __x86_64__
    [TARGET_X86_64_V3] = {32, multiply_add_32, read_32},
    [TARGET_X86_64_V4] = {64, multiply_add_64, read_64},
#endif
};

static const Probes *widest_probes(void)
{
    int id = TARGET_COUNT - 1;
    while (!probes[id].read || !target_runs_here(target_of((TargetId)id))) id--;
    return &probes[id];
}

typedef struct {
    const kiln_context *context;
    void (*task)(void *closure, size_t index);
    const Probes *probes;
    char *from, *to;
    size_t read, written; /* by each task, in whole lines */
} Trial;

static void run_trial(void *data)
{
    Trial *trial = data;
    const kiln_context *context = trial->context;
    if (context->threads == 1)
        trial->task(trial, 0);
    else
        context->parallel_for(context->pool, trial->task, trial, (size_t)context->threads);
}

double peak_multiply_adds_per_second(const kiln_context *context)
{
    const Probes *widest = widest_probes();
    double each = (double)CHAINS * STEPS * widest->vector_bytes / sizeof(float);
    return context->threads * each / seconds_per_call(run_trial, &(Trial){context, widest->multiply_add});
}

static void stream(void *closure, size_t task)
{
    const Trial *trial = closure;
    const char *from = trial->from + task * trial->read;
    char *to = trial->to + task * trial->written;
    size_t copied = MIN(trial->read, trial->written);
    if (copied) memcpy(to, from, copied);
    if (trial->written > copied) memset(to + copied, 0, trial->written - copied);
    trial->probes->read(from + copied, (trial->read - copied) / WAYS / LINE_BYTES * LINE_BYTES);
}

static char *touched_lines(Job *job, size_t bytes)
{
    char *memory = allocate(job, bytes + LINE_BYTES, 1);
    return memory + -(uintptr_t)memory % LINE_BYTES;
}

double seconds_to_stream(Job *job, const kiln_context *context, size_t read, size_t written)
{
    Mark mark = job_mark(job);
    size_t share = (size_t)context->threads * LINE_BYTES;
    Trial trial = {context,
                   stream,
                   widest_probes(),
                   touched_lines(job, read),
                   touched_lines(job, written),
                   read / share * LINE_BYTES,
                   written / share * LINE_BYTES};
    double seconds = seconds_per_call(run_trial, &trial);
    job_release(job, mark);
    return seconds;
}
