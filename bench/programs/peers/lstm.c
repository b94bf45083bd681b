/* Plain loops, which the compiler vectorises with glibc's vector exp. */
#include <math.h>

enum { UNITS = 20, GATES = 4 * UNITS };

static inline float sigmoid(float x)
{
    return 1 / (1 + expf(-x));
}

static inline float squash(float x)
{
    return 2 * sigmoid(2 * x) - 1; /* faster than tanhf */
}

void run(void **args)
{
    const float *restrict x = args[0], *restrict w_input = args[5], *restrict w_hidden = args[6];
    const float *restrict bias = args[7], *restrict w_out = args[8];
    float *restrict y = args[1], *restrict h = args[3], *restrict c = args[4];
    for (int t = 0, n = *(int *)args[2]; t < n; t++) {
        float gates[GATES], out = 0;
        for (int j = 0; j < GATES; j++) gates[j] = x[t] * w_input[j] + bias[j];
        for (int k = 0; k < UNITS; k++)
            for (int j = 0; j < GATES; j++) gates[j] += h[k] * w_hidden[k * GATES + j];
        for (int j = 0; j < UNITS; j++) {
            c[j] = sigmoid(gates[UNITS + j]) * c[j] + sigmoid(gates[j]) * squash(gates[2 * UNITS + j]);
            h[j] = sigmoid(gates[3 * UNITS + j]) * squash(c[j]);
            out += h[j] * w_out[j];
        }
        y[t] = out;
    }
}
