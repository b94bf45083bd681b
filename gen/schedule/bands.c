#include "gen/schedule/bands.h"

bool can_resume(const Nest *nest)
{
    return nest->rank > nest->kept && nest->fold.lanes == 1 && nest->fold.kind < FOLD_ARGMAX;
}

/* The nest, resuming from `totals` and stopping there, as asked. */
static Nest *resumed(Job *job, Nest *nest, const Access *totals, bool resumes, bool stops)
{
    int fold = nest_fold(nest);
    Type type = nest->exprs.at[fold].type;
    __typeof__(nest->exprs) exprs = {0};
    PUSH(job, exprs,
         (Expr){EXPR_LOAD,
                type,
                {NO_EXPR, NO_EXPR, NO_EXPR},
                .access = duplicate(job, totals, 1, sizeof *totals)});
    EACH(expr, nest->exprs) {
        for (int i = 0; i < MAX_OPERANDS; i++) expr->args[i] += expr->args[i] != NO_EXPR;
        if (expr->kind == EXPR_FOLD && resumes) expr->args[2] = 0;
        if (stops && expr->kind == EXPR_STORE)
            *expr = (Expr){EXPR_CONSTANT, type, {NO_EXPR, NO_EXPR, NO_EXPR}};
        PUSH(job, exprs, *expr);
    }
    if (stops)
        PUSH(job, exprs,
             (Expr){EXPR_STORE,
                    type,
                    {fold + 1, NO_EXPR, NO_EXPR},
                    .access = duplicate(job, totals, 1, sizeof *totals)});
    nest->exprs = exprs;
    nest_prune(job, nest);
    return nest;
}

void fold_in_bands(Job *job, const Nest *nest, void *rows, Steps *steps)
{
    int64_t band = *(const int64_t *)rows;
    int axis = nest->kept;
    int64_t cells = 1, bands = ceil_div(nest->extents[axis], band), last = (bands - 1) * band;
    Access totals = {0};
    for (int kept = nest->kept - 1; kept >= 0; cells *= nest->extents[kept--]) totals.strides[kept] = cells;
    totals.buffer = temporary_buffer(job, nest->exprs.at[nest_fold(nest)].type, cells);
    PUSH(job, *steps, nest_step(resumed(job, nest_slice(job, nest, axis, 0, band), &totals, false, true)));
    if (bands > 2) {
        Step loop = block_loop(job, bands - 2, 1, false);
        Nest *middle =
            nest_slice_at(job, nest_slice(job, nest, axis, band, band), axis, loop.counter, band, band);
        PUSH(job, loop.body, nest_step(resumed(job, middle, &totals, true, true)));
        PUSH(job, *steps, loop);
    }
    PUSH(job, *steps,
         nest_step(resumed(job, nest_slice(job, nest, axis, last, nest->extents[axis] - last), &totals, true,
                           false)));
}
