/* Plain loops around MKL's matrix-vector product, or with LOOPS around one of its own. Unlike the plan, it
 * reads the caches only up to the position. */
#include <math.h>
#include <mkl.h>

enum { WIDTH = 288, HEADS = 6, HIDDEN = 768, CONTEXT = 256, HEAD = WIDTH / HEADS, HALF = HEAD / 2 };

static float cosines[CONTEXT][HALF], sines[CONTEXT][HALF];

void setup(void **args)
{
    for (int position = 0; position < CONTEXT; position++)
        for (int i = 0; i < HALF; i++) {
            double angle = position * pow(10000, -2.0 * i / HEAD);
            cosines[position][i] = (float)cos(angle);
            sines[position][i] = (float)sin(angle);
        }
}

static inline void product(float *restrict y, const float *w, const float *x, int rows, int columns)
{
#ifdef LOOPS
    for (int row = 0; row < rows; row++) {
        float sum = 0;
        for (int i = 0; i < columns; i++) sum += w[row * columns + i] * x[i];
        y[row] = sum;
    }
#else
    cblas_sgemv(CblasRowMajor, CblasNoTrans, rows, columns, 1, w, columns, x, 1, 0, y, 1);
#endif
}

static void rms_norm(float *restrict y, const float *x, const float *gain)
{
    float squares = 0;
    for (int i = 0; i < WIDTH; i++) squares += x[i] * x[i];
    float scale = 1 / sqrtf(squares / WIDTH + 1e-5F);
    for (int i = 0; i < WIDTH; i++) y[i] = x[i] * scale * gain[i];
}

static void rotate(float *restrict y, const float *x, int position)
{
    for (int i = 0; i < HALF; i++) {
        y[i] = x[i] * cosines[position][i] - x[HALF + i] * sines[position][i];
        y[HALF + i] = x[HALF + i] * cosines[position][i] + x[i] * sines[position][i];
    }
}

static void attend(float *restrict y, const float *query, const float *keys, const float *values, int count)
{
    float scores[CONTEXT], most = -1e30F, total = 0;
    product(scores, keys, query, count, HEAD);
    for (int t = 0; t < count; t++) most = fmaxf(most, scores[t]);
    for (int t = 0; t < count; t++) total += scores[t] = expf((scores[t] - most) / sqrtf(HEAD));
    for (int i = 0; i < HEAD; i++) y[i] = 0;
    for (int t = 0; t < count; t++)
        for (int i = 0; i < HEAD; i++) y[i] += scores[t] * values[t * HEAD + i];
    for (int i = 0; i < HEAD; i++) y[i] /= total;
}

void run(void **args)
{
    const float *x = args[0];
    int position = *(int *)args[1];
    float *out = args[13];
    _Alignas(64) float normed[WIDTH], q[WIDTH], k[WIDTH], v[WIDTH], mixed[WIDTH], gate[HIDDEN], up[HIDDEN];
    rms_norm(normed, x, args[4]);
    product(q, args[5], normed, WIDTH, WIDTH);
    product(k, args[6], normed, WIDTH, WIDTH);
    product(v, args[7], normed, WIDTH, WIDTH);
    for (int head = 0; head < HEADS; head++) {
        float *keys = (float *)args[2] + head * CONTEXT * HEAD,
              *values = (float *)args[3] + head * CONTEXT * HEAD;
        float query[HEAD];
        rotate(query, q + head * HEAD, position);
        rotate(keys + position * HEAD, k + head * HEAD, position);
        for (int i = 0; i < HEAD; i++) values[position * HEAD + i] = v[head * HEAD + i];
        attend(mixed + head * HEAD, query, keys, values, position + 1);
    }
    product(out, args[8], mixed, WIDTH, WIDTH);
    for (int i = 0; i < WIDTH; i++) out[i] += x[i];

    rms_norm(normed, out, args[9]);
    product(gate, args[10], normed, HIDDEN, WIDTH);
    product(up, args[11], normed, HIDDEN, WIDTH);
    for (int i = 0; i < HIDDEN; i++) gate[i] *= up[i] / (1 + expf(-gate[i]));
    product(mixed, args[12], gate, WIDTH, HIDDEN);
    for (int i = 0; i < WIDTH; i++) out[i] += mixed[i];
}
