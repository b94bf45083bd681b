#include "gen/schedule/threads.h"

/* About 20 microseconds: several times what it costs to start and join tasks. */
static const double WORTHWHILE_CYCLES = 60e3;
enum { ENOUGH_PASSES = 32 };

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

bool repays_threads(double cycles)
{
    return cycles >= WORTHWHILE_CYCLES;
}

void share_among_threads(Steps steps, bool eagerly)
{
    EACH(step, steps) {
        if (!repays_threads(step->cycles) && !eagerly) continue;
        bool free = !has_checks(step);
        /* Three long passes share badly between two threads, so look inside them instead. */
        bool lumpy = is_independent_loop(step) && step->counter->count < 8 && step->counter->count % 2 &&
                     step->cycles > 20 * WORTHWHILE_CYCLES * (double)step->counter->count;
        if (free && is_independent_loop(step) && !lumpy)
            share_passes(step);
        else if (free && step->kind == STEP_NEST)
            step->parallel = true;
        else
            share_among_threads(step->body, eagerly);
    }
}
