/* A parallel loop's closure starts with this. */
typedef struct {
    int64_t passes, tasks;
} kiln_split;

/* task * passes / tasks, without overflow. */
static inline int64_t kiln_first_pass(const kiln_split *split, size_t task)
{
    int64_t before = (int64_t)task;
    return split->passes / split->tasks * before + split->passes % split->tasks * before / split->tasks;
}

static inline void kiln_fork(const kiln_context *context, void (*task)(void *, size_t), kiln_split *split)
{
    int threads = kiln_threads(context);
    split->tasks = split->passes < threads ? split->passes : threads;
    if (split->tasks == 1) task(split, 0);
    if (split->tasks > 1) context->parallel_for(context->pool, task, split, (size_t)split->tasks);
}
