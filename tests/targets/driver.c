/* Runs the calls in calls.h on made-up cells, and prints a digest of what each kernel wrote. Every argument
 * gets the same room, which is more than it needs. */
#include "kernels.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { CELLS = 128 * 128, MOST_OUTPUTS = 8, OFF_LINE = 8 };

static uint32_t seed = 1;
static unsigned char *outputs[MOST_OUTPUTS];
static int output_count;

static void *room(void)
{
    return (char *)calloc(CELLS + 1, sizeof(double)) + OFF_LINE;
}

/* Between -4 and 4, so that as an integer it is a good index. */
static double next_cell(void)
{
    seed = seed * 1664525 + 1013904223;
    return (int32_t)seed / 536870912.0;
}

#define INPUT(T) \
    ({ \
        T *cells = room(); \
        for (int i = 0; i < CELLS; i++) cells[i] = (T)0.5 ? (T)next_cell() : (T)(int)next_cell(); \
        cells; \
    })
#define OUTPUT(T) ((T *)(outputs[output_count++] = (unsigned char *)INPUT(T)))

static void report(const char *kernel, int status)
{
    printf("%s status %d", kernel, status);
    for (int i = 0; i < output_count; i++) {
        uint64_t digest = 0;
        for (size_t byte = 0; byte < CELLS * sizeof(double); byte++)
            digest = digest * 1000003 + outputs[i][byte];
        printf(" %016" PRIx64, digest);
    }
    printf("\n");
    output_count = 0;
}

static void backwards(void *pool, void (*task)(void *, size_t), void *closure, size_t count)
{
    (void)pool;
    while (count--) task(closure, count);
}

int main(void)
{
    const kiln_context context = {.threads = 3, .parallel_for = backwards};
#include "calls.h"
    return 0;
}
