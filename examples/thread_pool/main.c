/* Runs a ready-made object, from `kiln gen mlp.plan -D B=256 -o mlp.o`, on pthreadpool's threads. The
 * answer must agree with plain loops, and have the same bits as on one thread. */
#include "mlp.h"

#include <math.h>
#include <pthreadpool.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCH = 256, INPUTS = 784, HIDDEN = 128, CLASSES = 10, THREADS = 4 };

typedef struct {
    float w1[INPUTS * HIDDEN], b1[HIDDEN], w2[HIDDEN * CLASSES], b2[CLASSES];
} Weights;

static void on_pthreadpool(void *pool, void (*task)(void *closure, size_t index), void *closure, size_t count)
{
    pthreadpool_parallelize_1d(pool, task, closure, count, 0);
}

static void fill(float *cells, int count, double scale)
{
    for (int i = 0; i < count; i++) cells[i] = (float)(scale * sin((double)i * i + count));
}

static double worst_error(const Weights *weights, const float *x, const float *found)
{
    double scores[CLASSES], total = 0, worst = 0;
    for (int c = 0; c < CLASSES; c++) scores[c] = weights->b2[c];
    for (int h = 0; h < HIDDEN; h++) {
        double hidden = weights->b1[h];
        for (int i = 0; i < INPUTS; i++) hidden += x[i] * weights->w1[i * HIDDEN + h];
        for (int c = 0; c < CLASSES; c++) scores[c] += fmax(hidden, 0) * weights->w2[h * CLASSES + c];
    }
    for (int c = 0; c < CLASSES; c++) total += exp(scores[c]);
    for (int c = 0; c < CLASSES; c++) worst = fmax(worst, fabs(found[c] - exp(scores[c]) / total));
    return worst;
}

int main(void)
{
    static Weights weights;
    static float x[BATCH * INPUTS], alone[BATCH * CLASSES], shared[BATCH * CLASSES];
    static _Alignas(64) char packed[mlp_w1_packed_bytes], scratch[mlp_scratch_bytes(THREADS) + 1];
    fill(x, BATCH * INPUTS, 1);
    fill(weights.w1, INPUTS * HIDDEN, 0.05);
    fill(weights.b1, HIDDEN, 0.1);
    fill(weights.w2, HIDDEN * CLASSES, 0.2);
    fill(weights.b2, CLASSES, 0.1);
    mlp_pack_w1(weights.w1, packed);

    kiln_context context = {scratch, THREADS, on_pthreadpool, pthreadpool_create(THREADS)};
    int right = mlp(x, packed, weights.b1, weights.w2, weights.b2, alone) == KILN_OK &&
                mlp_with(&context, x, packed, weights.b1, weights.w2, weights.b2, shared) == KILN_OK;
    pthreadpool_destroy(context.pool);

    double worst = 0;
    for (int i = 0; i < BATCH * CLASSES; i++) right &= alone[i] == shared[i];
    for (int row = 0; row < BATCH; row++)
        worst = fmax(worst, worst_error(&weights, &x[row * INPUTS], &shared[row * CLASSES]));
    right &= worst < 1e-5;
    printf("%d rows on %d threads, largest error %.1e: %s\n", BATCH, THREADS, worst, right ? "ok" : "WRONG");
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
