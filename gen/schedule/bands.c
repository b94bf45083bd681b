#include "gen/schedule/bands.h"

#include "ir/target.h"

#include <assert.h>

bool can_resume(const Nest *nest)
{
    return nest->rank > nest->kept && nest->fold.lanes == 1 && nest->fold.kind < FOLD_ARGMAX;
}

/* The totals lie as the largest operand does, since the lanes will run that way. Each row of them starts on a
 * line. */
static Access place_totals(Job *job, const Nest *nest)
{
    const Access *largest = NULL;
    EACH(expr, nest->exprs)
        if (expr->kind == EXPR_LOAD &&
            (!largest || access_bytes(nest, expr->access) > access_bytes(nest, largest)))
            largest = expr->access;
    assert(largest);
    Type type = nest->exprs.at[nest_fold(nest)].type;
    Access totals = {0};
    int64_t cells = 1, line = LINE_BYTES / type_size(type);
    for (int shared = 0; shared < 2; shared++)
        for (int axis = nest->kept - 1; axis >= 0; axis--) {
            if ((largest->strides[axis] == 0) != shared) continue;
            totals.strides[axis] = cells = shared && cells > line ? round_up(cells, line) : cells;
            cells *= nest->extents[axis];
        }
    totals.buffer = temporary_buffer(job, type, cells);
    return totals;
}

void fold_in_bands(Job *job, const Nest *nest, void *rows, Steps *steps)
{
    int64_t band = *(const int64_t *)rows;
    int axis = nest->kept;
    int64_t bands = ceil_div(nest->extents[axis], band), last = (bands - 1) * band;
    Access totals = place_totals(job, nest);
    PUSH(job, *steps,
         nest_step(nest_with_totals(job, nest_slice(job, nest, axis, 0, band), &totals, false, true)));
    if (bands > 2) {
        Step loop = block_loop(job, bands - 2, 1, false);
        Nest *middle =
            nest_slice_at(job, nest_slice(job, nest, axis, band, band), axis, loop.counter, band, band);
        PUSH(job, loop.body, nest_step(nest_with_totals(job, middle, &totals, true, true)));
        PUSH(job, *steps, loop);
    }
    PUSH(job, *steps,
         nest_step(nest_with_totals(job, nest_slice(job, nest, axis, last, nest->extents[axis] - last),
                                    &totals, true, false)));
}
