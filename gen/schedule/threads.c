#include "gen/schedule/threads.h"

#include "gen/schedule/transform.h"

#include <stdlib.h>

/* About 20 microseconds: several times what it costs to start and join tasks. */
static const double WORTHWHILE_CYCLES = 60e3;
enum { ENOUGH_PASSES = 32, UNTILED_BLOCKS = 8, UNTILED_RUN_BYTES = 256 };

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

/* The fewest points along an axis that leave the nest's accesses long runs, and its register tiles whole. */
static int64_t least_block(const Nest *nest, int axis)
{
    int64_t least = 1;
    EACH(expr, nest->exprs) {
        if (!expr->access) continue;
        int64_t bytes = llabs(expr->access->strides[axis]) * type_size(expr->type);
        bool is_term = expr->kind == EXPR_LOAD || nest->kept == nest->rank;
        if (is_term) least = MAX(least, bytes ? ceil_div(UNTILED_RUN_BYTES, bytes) : 6);
    }
    return least;
}

/* A nest that routines run has no tiles to share, so it gets blocks. */
static void share_blocks(Job *job, Step *step)
{
    const Nest *nest = step->nest;
    int64_t sizes[MAX_AXES], most = 1;
    int cut = 0;
    for (int axis = 0; axis < nest->kept; axis++) {
        sizes[axis] = nest->extents[axis];
        int64_t room = sizes[axis] / least_block(nest, axis);
        if (most >= 2L * UNTILED_BLOCKS || room <= most) continue;
        most = room;
        cut = axis;
    }
    if (most == 1) return;
    int64_t size = ceil_div(sizes[cut], MIN(most, UNTILED_BLOCKS));
    sizes[cut] = size > 6 ? round_up(size, size > 48 ? 48 : 6) : size;
    Steps blocks = {0};
    for_each_block(job, nest, sizes, NULL, add_block, NULL, &blocks);
    *step = blocks.at[0];
    step->parallel = step->kind == STEP_LOOP;
}

void share_among_threads(Job *job, Steps steps, bool eagerly)
{
    EACH(step, steps) {
        if (step->cycles < WORTHWHILE_CYCLES && !eagerly) continue;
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
            share_among_threads(job, step->body, eagerly);
    }
}
