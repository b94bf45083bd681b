/* Compares the two kernels that tests/c/lanes_test.c makes. Each takes an input of every type, then an
 * output of every type. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { INPUT_CELLS = 64, OUTPUT_CELLS = 1 << 14, ROUNDS = 30 };

typedef int Kernel(void *, void *, void *, void *, void *, void *, void *, void *, void *, void *, void *,
                   void *);
Kernel vectors, scalars;

static struct {
    uint8_t bools[INPUT_CELLS], bytes[INPUT_CELLS];
    int32_t words[INPUT_CELLS];
    int64_t longs[INPUT_CELLS];
    float singles[INPUT_CELLS];
    double doubles[INPUT_CELLS];
} in;

typedef struct {
    uint8_t bools[OUTPUT_CELLS], bytes[OUTPUT_CELLS];
    int32_t words[OUTPUT_CELLS];
    int64_t longs[OUTPUT_CELLS];
    float singles[OUTPUT_CELLS];
    double doubles[OUTPUT_CELLS];
} Outputs;

static uint32_t draw(void)
{
    static uint64_t state;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return state >> 32;
}

static void draw_inputs(void)
{
    static const double special[] = {0.0, -0.0, 1, -1, INFINITY, -INFINITY, NAN, 1e-40, 1e-310, 255, 1, 0};
    for (int n = 0; n < INPUT_CELLS; n++) {
        in.bools[n] = draw() % 2 ? draw() : 0;
        in.bytes[n] = draw() % 3 ? draw() : 0;
        in.longs[n] =
            draw() % 3 ? (int64_t)((uint64_t)draw() * 0x10001 << 16) + n : (int64_t)(draw() % 3) - 1;
        in.words[n] = in.longs[n] >> 32;
        in.singles[n] = in.doubles[n] = draw() % 3 ? (int32_t)draw() / 14e6 : special[draw() % 12];
    }
}

static void run(Kernel *kernel, Outputs *out)
{
    kernel(in.bools, in.bytes, in.words, in.longs, in.singles, in.doubles, out->bools, out->bytes, out->words,
           out->longs, out->singles, out->doubles);
    for (int n = 0; n < OUTPUT_CELLS; n++) {
        if (isnan(out->singles[n])) out->singles[n] = NAN;
        if (isnan(out->doubles[n])) out->doubles[n] = NAN;
    }
}

int main(void)
{
    static Outputs found, expected;
    memset(&found, 1, sizeof found);
    expected = found;
    const unsigned char *a = (void *)&found, *b = (void *)&expected;
    for (int round = 0; round < ROUNDS; round++) {
        draw_inputs();
        run(vectors, &found);
        run(scalars, &expected);
        if (memcmp(a, b, sizeof found) == 0) continue;
        size_t at = 0;
        while (a[at] == b[at]) at++;
        printf("byte %zu of the outputs differs\n", at);
        return 1;
    }
    return 0;
}
