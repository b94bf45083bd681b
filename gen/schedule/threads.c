#include "gen/schedule/threads.h"

#include "gen/schedule/transform.h"

/* About 20 microseconds: several times what it costs to start and join tasks. */
static const double WORTHWHILE_CYCLES = 60e3;
enum { ENOUGH_PASSES = 32, UNTILED_BLOCKS = 8 };

/* A task cannot return KILN_BAD_INDEX. */
static bool has_checks(const Step *step)
{
    EACH(inner, step->body)
        if (has_checks(inner)) return true;
    if (!step->nest) return false;
    EACH(expr, step->nest->exprs)
        if (expr->kind == EXPR_CHECK) return true;
    return false;
}

static bool is_independent_loop(const Step *step)
{
    return step->kind == STEP_LOOP && step->independent;
}

static void share_passes(Step *loop)
{
    for (int64_t passes = 1;; loop = loop->body.at) {
        loop->parallel = true;
        passes *= loop->counter->count;
        if (passes >= ENOUGH_PASSES || loop->body.count != 1 || !is_independent_loop(loop->body.at)) return;
    }
}

/* A nest that routines run has no tiles to share, so it gets blocks. */
static void share_blocks(Job *job, Step *step)
{
    const Nest *nest = step->nest;
    int64_t sizes[MAX_AXES];
    int longest = 0;
    for (int axis = 0; axis < nest->kept; axis++) {
        sizes[axis] = nest->extents[axis];
        if (sizes[longest] < 12L * UNTILED_BLOCKS && sizes[axis] > sizes[longest]) longest = axis;
    }
    if (!nest->kept) return;
    int64_t size = ceil_div(sizes[longest], UNTILED_BLOCKS);
    sizes[longest] = size > 6 ? round_up(size, size > 48 ? 48 : 6) : size;
    Steps blocks = {0};
    for_each_block(job, nest, sizes, NULL, add_block, NULL, &blocks);
    *step = blocks.at[0];
    step->parallel = step->kind == STEP_LOOP;
}

void share_among_threads(Job *job, Steps steps)
{
    EACH(step, steps) {
        if (step->cycles < WORTHWHILE_CYCLES) continue;
        bool free = !has_checks(step);
        /* Three long passes share badly between two threads, so look inside them instead. */
        bool lumpy = is_independent_loop(step) && step->counter->count < 8 && step->counter->count % 2 &&
                     step->cycles > 20 * WORTHWHILE_CYCLES * (double)step->counter->count;
        if (free && is_independent_loop(step) && !lumpy)
            share_passes(step);
        else if (free && step->kind == STEP_NEST && step->tiling)
            step->parallel = true;
        else if (free && step->kind == STEP_NEST)
            share_blocks(job, step);
        else
            share_among_threads(job, step->body);
    }
}
