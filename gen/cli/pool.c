/* A round is one parallel_for. The caller publishes it by counting `round` up, thread t runs tasks t,
 * t + threads, ..., and each helper counts `busy` down when it is through. */
#include "gen/cli/pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

typedef struct {
    size_t threads;
    atomic_size_t joined; /* numbers the helpers */
    atomic_size_t round, busy;
    void (*task)(void *closure, size_t index); /* NULL ends the helpers */
    void *closure;
    size_t count;
} Pool;

static void run_share(const Pool *pool, size_t thread)
{
    for (size_t index = thread; index < pool->count; index += pool->threads) pool->task(pool->closure, index);
}

static void *help(void *data)
{
    Pool *pool = data;
    size_t thread = ++pool->joined;
    for (size_t seen = 0;; seen++) {
        while (pool->round == seen) sched_yield();
        if (!pool->task) return NULL;
        run_share(pool, thread);
        pool->busy--;
    }
}

static void parallel_for(void *data, void (*task)(void *closure, size_t index), void *closure, size_t count)
{
    Pool *pool = data;
    pool->task = task;
    pool->closure = closure;
    pool->count = count;
    pool->busy = pool->threads - 1;
    pool->round++;
    run_share(pool, 0);
    while (pool->busy) sched_yield();
}

void with_threads(Job *job, kiln_context *context, int threads, void (*work)(Job *job, void *data),
                  void *data)
{
    Pool *pool = NEW(job, Pool);
    pool->threads = (size_t)threads;
    *context = (kiln_context){context->scratch, threads, parallel_for, pool};
    pthread_t *helpers = NEW_ARRAY(job, pthread_t, threads);
    int started = 0, error = 0;
    while (started < threads - 1 && !error) {
        error = pthread_create(&helpers[started], NULL, help, pool);
        started += !error;
    }
    bool done = !error && attempt(job, work, data);
    pool->task = NULL;
    pool->round++;
    while (started) pthread_join(helpers[--started], NULL);
    if (error) fail(job, NOWHERE, "cannot start %d threads: %s", threads, strerror(error));
    if (!done) fail_again(job);
}
