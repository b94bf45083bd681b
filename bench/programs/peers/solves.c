/* LAPACK in a loop. It factors a copy, which it sees transposed. */
#include <mkl.h>
#include <string.h>

enum { N = 6, SYSTEMS = 10000 };

void run(void **args)
{
    const double *a = args[0];
    double *x = memcpy(args[2], args[1], SYSTEMS * N * sizeof *x), factors[N * N];
    MKL_INT n = N, one = 1, pivots[N], info;
    for (int i = 0; i < SYSTEMS; i++) {
        memcpy(factors, a + i * N * N, sizeof factors);
        dgetrf(&n, &n, factors, &n, pivots, &info);
        dgetrs("T", &n, &one, factors, &n, pivots, x + i * N, &n, &info);
    }
}
