/* The clock, and the two things that no kernel can beat: the multiply-add units and the memory system.
 * The probes take their arguments as the contestants do, and share their work among THREADS threads. */
#include <stdint.h>
#include <string.h>
#include <time.h>

#ifndef THREADS
#define THREADS 1
#endif
#if THREADS > 1
#define ON_EVERY_THREAD _Pragma("omp parallel for num_threads(THREADS)")
#else
#define ON_EVERY_THREAD
#endif

#ifdef __AVX512F__
enum { WIDTH = 64 };
#else
enum { WIDTH = 32 };
#endif
enum { CHAINS = 12, LINE = 64, UNROLL = 4 };

typedef float Floats __attribute__((vector_size(WIDTH), aligned(4)));
typedef int Words __attribute__((vector_size(WIDTH), aligned(4)));

/* Visible outside, so that the compiler can neither know the one nor drop the others. */
Floats seed, float_sinks[THREADS];
Words word_sinks[THREADS];

double seconds_per_call(void (*run)(void **), void **args, long calls)
{
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long i = 0; i < calls; i++) run(args);
    clock_gettime(CLOCK_MONOTONIC, &end);
    return ((double)(end.tv_sec - start.tv_sec) + 1e-9 * (double)(end.tv_nsec - start.tv_nsec)) /
           (double)calls;
}

/* How many bytes of products one call of `multiply_adds` computes. */
const long multiply_add_bytes = 16384L * LINE * CHAINS * THREADS;

void multiply_adds(void **args)
{
    (void)args;
    ON_EVERY_THREAD
    for (int thread = 0; thread < THREADS; thread++) {
        Floats x = seed + 0.37F, sums[CHAINS];
        for (int j = 0; j < CHAINS; j++) sums[j] = x + (float)j;
        for (long i = 0; i < multiply_add_bytes / THREADS / CHAINS / WIDTH; i++)
#pragma GCC unroll 12
            for (int j = 0; j < CHAINS; j++) sums[j] = sums[j] * x + x;
        for (int j = 0; j < CHAINS; j++) x += sums[j];
        float_sinks[thread] = x;
    }
}

static inline void read_in_streams(const Words *words, long bytes, long streams, Words *sink)
{
    long count = bytes / (streams * WIDTH) / UNROLL * UNROLL;
    Words seen[UNROLL] = {{0}};
    for (long i = 0; i < count; i += UNROLL)
        for (long stream = 0; stream < streams; stream++)
            for (int j = 0; j < UNROLL; j++) seen[j] |= words[stream * count + i + j];
    *sink = seen[0] | seen[1] | seen[2] | seen[3];
}

/* args: an input, its bytes, an output, its bytes. Reads the one and writes the other, in order. */
static inline void move(void **args, long streams)
{
    long in = (intptr_t)args[1] / THREADS, out = (intptr_t)args[3] / THREADS, both = in < out ? in : out;
    ON_EVERY_THREAD
    for (int thread = 0; thread < THREADS; thread++) {
        const char *from = (const char *)args[0] + thread * in;
        char *to = (char *)args[2] + thread * out;
        memcpy(to, from, (size_t)both);
        memset(to + both, 0, (size_t)(out - both));
        const Words *rest = (const Words *)(from + both / LINE * LINE);
        if (in - both < streams * WIDTH * 64) /* too short to split */
            read_in_streams(rest, in - both, 1, &word_sinks[thread]);
        else
            read_in_streams(rest, in - both, streams, &word_sinks[thread]);
    }
}

/* Caches are read fastest in one stream, main memory in several. */
void one_stream(void **args)
{
    move(args, 1);
}

void four_streams(void **args)
{
    move(args, 4);
}
