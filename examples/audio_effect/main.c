/* A recurrent effect as an audio callback runs it: blocks of any length, state carried between them, and no
 * allocation, lock or system call. It is checked against the same network in plain C, sample by sample.
 * The weights are made up; a real effect's come from training. */
#include "lstm.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { UNITS = 20, GATES = 4 * UNITS, BLOCK = 512, SAMPLE_RATE = 48000 };

typedef struct {
    float input[GATES], hidden[UNITS * GATES], bias[GATES], output[UNITS];
} Weights;

typedef struct {
    Weights weights;
    float h[UNITS], c[UNITS], in[BLOCK], out[BLOCK];
    char scratch[lstm_scratch_bytes(1) + 1]; /* C has no empty arrays */
} Effect;

void *__wrap_malloc(size_t bytes) /* NOLINT(bugprone-reserved-identifier): the linker's name for it */
{
    fprintf(stderr, "%zu bytes were allocated\n", bytes);
    abort();
}

/* The callback, for up to BLOCK samples. */
static int process(Effect *effect, float *samples, int count)
{
    const Weights *w = &effect->weights;
    kiln_context context = {.scratch = effect->scratch};
    memcpy(effect->in, samples, count * sizeof *samples);
    int status = lstm_with(&context, effect->in, effect->out, count, effect->h, effect->c, w->input,
                           w->hidden, w->bias, w->output);
    memcpy(samples, effect->out, count * sizeof *samples);
    return status;
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static double plain_step(const Weights *w, double *h, double *c, double x)
{
    double gates[GATES], y = 0;
    for (int j = 0; j < GATES; j++) {
        gates[j] = x * w->input[j] + w->bias[j];
        for (int i = 0; i < UNITS; i++) gates[j] += h[i] * w->hidden[i * GATES + j];
    }
    for (int i = 0; i < UNITS; i++) {
        c[i] = sigmoid(gates[UNITS + i]) * c[i] + sigmoid(gates[i]) * tanh(gates[2 * UNITS + i]);
        h[i] = sigmoid(gates[3 * UNITS + i]) * tanh(c[i]);
        y += h[i] * w->output[i];
    }
    return y;
}

static float plucked_string(int sample)
{
    double seconds = (double)sample / SAMPLE_RATE;
    return (float)(exp(-3 * seconds) * sin(2 * M_PI * 110 * seconds));
}

int main(void)
{
    static Effect effect;
    Weights *w = &effect.weights;
    for (int i = 0; i < UNITS * GATES; i++) {
        float value = sinf((float)(i * i));
        w->hidden[i] = 0.2F * value;
        w->input[i % GATES] = 3 * value;
        w->bias[i / UNITS] = w->output[i / GATES] = 0.3F * value;
    }

    double h[UNITS] = {0}, c[UNITS] = {0}, worst = 0;
    int right = 1, done = 0;
    for (int count = 1; done < SAMPLE_RATE; done += count) {
        float samples[BLOCK];
        count = count * 37 % BLOCK + 1; /* hosts vary their blocks */
        for (int i = 0; i < count; i++) samples[i] = plucked_string(done + i);
        right &= process(&effect, samples, count) == KILN_OK;
        for (int i = 0; i < count; i++) {
            double error = fabs(samples[i] - plain_step(w, h, c, plucked_string(done + i)));
            right &= error < 1e-4;
            worst = fmax(worst, error);
        }
    }
    printf("%d samples without allocating, largest error %.1e: %s\n", done, worst, right ? "ok" : "WRONG");
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
