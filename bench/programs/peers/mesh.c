/* An element at a time, with compiled kernels for its products. It does not check its indices. */
#include "product.h"

#include <string.h>

enum { P = 8, PLANE = P * P, CELLS = P * PLANE, ELEMENTS = 512, NODES = 57 * 57 * 57 };

static Product tall, square, wide, add_square, add_wide;

void setup(void **args)
{
    tall = product_of(PLANE, P, P, 0);
    square = product_of(P, P, P, 0);
    wide = product_of(P, PLANE, P, 0);
    add_square = product_of(P, P, P, 1);
    add_wide = product_of(P, PLANE, P, 1);
}

void run(void **args)
{
    const double *restrict u = args[0], *restrict d = args[2], *restrict g = args[3];
    const int *restrict nodes = args[1];
    double *restrict result = args[4];
    _Alignas(64) double transposed[PLANE], local[CELLS], slopes[3 * CELLS];
    double *r = slopes, *s = r + CELLS, *t = s + CELLS;
    for (int i = 0; i < PLANE; i++) transposed[i] = d[i % P * P + i / P];
    memset(result, 0, NODES * sizeof *result);
    for (int element = 0; element < ELEMENTS; element++, nodes += CELLS, g += 3 * CELLS) {
        for (int i = 0; i < CELLS; i++) local[i] = u[nodes[i]];
        multiply(tall, local, transposed, r);
        for (int i = 0; i < CELLS; i += PLANE) multiply(square, d, local + i, s + i);
        multiply(wide, d, local, t);
        for (int i = 0; i < 3 * CELLS; i++) slopes[i] *= g[i];
        multiply(tall, r, d, local);
        for (int i = 0; i < CELLS; i += PLANE) multiply(add_square, transposed, s + i, local + i);
        multiply(add_wide, transposed, t, local);
        for (int i = 0; i < CELLS; i++) result[nodes[i]] += local[i];
    }
}
