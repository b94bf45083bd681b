/* Threads compile at once through each engine, and share one module. This is a program of its own because
 * Criterion cannot start under ThreadSanitizer. */
#include <kiln.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 4, ROUNDS = 5, CELLS = 9 };

typedef struct {
    kiln_options options;
    _Atomic(kiln_module *) shared; /* the first that any thread made */
    atomic_int failures;
} Trial;

static int sums_right(const kiln_module *module)
{
    float x[CELLS] = {1, 2, 3}, y = 0;
    int (*total)(const float *, float *) = (int (*)(const float *, float *))kiln_lookup(module, "total");
    return total && total(x, &y) == 0 && y == 14;
}

static void *compile_and_call(void *data)
{
    Trial *trial = data;
    for (int round = 0; round < ROUNDS; round++) {
        char *error = NULL;
        kiln_module *first = NULL;
        kiln_module *own = kiln_compile("def total(x: f32[9]): return sum(x * x)", &trial->options, &error);
        if (!own) {
            fprintf(stderr, "%s\n", error);
            abort();
        }
        trial->failures += !sums_right(own);
        if (atomic_compare_exchange_strong(&trial->shared, &first, own)) continue;
        trial->failures += !sums_right(first);
        kiln_release(own);
    }
    return NULL;
}

int main(void)
{
    int failures = 0;
    for (kiln_engine engine = KILN_ENGINE_TCC; engine <= KILN_ENGINE_ORC; engine++) {
        if (!kiln_has_engine(engine)) continue;
        Trial trial = {{.engine = engine}};
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++)
            if (pthread_create(&threads[i], NULL, compile_and_call, &trial) != 0) abort();
        for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
        kiln_release(trial.shared);
        failures += trial.failures;
    }
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
