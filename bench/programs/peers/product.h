/* Row-major c = a @ b, or c += a @ b, by a kernel that libxsmm or MKL compiles for the shape. Both are
 * column-major, so the operands change places. */
#ifndef KILN_BENCH_PRODUCT_H
#define KILN_BENCH_PRODUCT_H

#ifdef MKL_JIT
#include <mkl.h>

typedef struct {
    void *jitter;
    dgemm_jit_kernel_t kernel;
} Product;

static Product product_of(int m, int n, int k, double beta)
{
    Product product;
    mkl_jit_create_dgemm(&product.jitter, MKL_COL_MAJOR, MKL_NOTRANS, MKL_NOTRANS, n, m, k, 1, n, k, beta, n);
    product.kernel = mkl_jit_get_dgemm_ptr(product.jitter);
    return product;
}

static inline void multiply(Product product, const double *a, const double *b, double *c)
{
    product.kernel(product.jitter, (double *)b, (double *)a, c);
}
#else
#include <libxsmm.h>

typedef libxsmm_dmmfunction Product;

static Product product_of(int m, int n, int k, double beta)
{
    const int prefetch = LIBXSMM_GEMM_PREFETCH_NONE;
    return libxsmm_dmmdispatch(n, m, k, NULL, NULL, NULL, NULL, &beta, NULL, &prefetch);
}

static inline void multiply(Product product, const double *a, const double *b, double *c)
{
    product(b, a, c);
}
#endif

#endif
