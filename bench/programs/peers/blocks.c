/* A compiled kernel in a loop. It does not check its indices. */
#include "product.h"

enum { SIZE = 23, CELLS = SIZE * SIZE };

static Product block;

void setup(void **args)
{
    block = product_of(SIZE, SIZE, SIZE, 1);
}

void run(void **args)
{
    const double *a = args[0], *b = args[1];
    double *c = args[2];
    const int(*triples)[3] = args[3];
    for (int i = 0, n = *(int *)args[4]; i < n; i++)
        multiply(block, a + triples[i][0] * CELLS, b + triples[i][1] * CELLS, c + triples[i][2] * CELLS);
}
