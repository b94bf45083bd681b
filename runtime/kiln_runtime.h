/* What all of kiln's kernels have in common. Each generated header holds a copy. */
#ifndef KILN_RUNTIME_H
#define KILN_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a kernel returns. */
enum {
    KILN_OK = 0,
    KILN_NO_MEMORY = 1, /* it was given no scratch, and could not allocate any */
    KILN_OVERLAP = 2,   /* something it writes overlaps another argument; nothing was written */
    KILN_BAD_INDEX = 3  /* a run-time index is out of range; no access was out of bounds */
};

/* A null or zeroed context means the calling thread and no scratch. */
typedef struct kiln_context {
    void *scratch; /* NAME_scratch_bytes(threads) bytes; NULL lets the kernel allocate */
    int threads;
    /* Calls task(closure, i) for every i < count, in any order or one after another, and returns when
     * all are done. NULL keeps the kernel on the calling thread. */
    void (*parallel_for)(void *pool, void (*task)(void *closure, size_t index), void *closure, size_t count);
    void *pool;
} kiln_context;

#ifdef _OPENMP
/* A parallel_for that needs no pool. */
static inline void kiln_openmp_parallel_for(void *pool, void (*task)(void *closure, size_t index),
                                            void *closure, size_t count)
{
    (void)pool;
#pragma omp parallel for schedule(static, 1) num_threads(count)
    for (ptrdiff_t index = 0; index < (ptrdiff_t)count; index++) task(closure, (size_t)index);
}
#endif

#ifdef __cplusplus
}
#endif

#endif
