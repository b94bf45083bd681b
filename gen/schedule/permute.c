/* A large permutation moves a box at a time, chosen so that both arrays have long runs in it and it fits
 * the cache. It goes through a buffer if the source's rows crowd each other out, so that a few at a time can
 * be read from end to end. Past the last cache it also does, and leaves with streaming stores, so that the
 * result's old contents are never fetched. */
#include "gen/schedule/strategy.h"
#include "gen/schedule/tiling.h"
#include "gen/schedule/transform.h"

#include <stdlib.h>

enum { RUN_BYTES = 512, STREAMED_RUN_BYTES = 1024, CROWDED_STRIDE = 2048, CROWDED_ROWS = 32 };

/* The axes from the access's finest stride to its coarsest. */
static void by_stride(const Nest *nest, const Access *access, int *axes)
{
    for (int axis = 0; axis < nest->rank; axis++) {
        int at = axis;
        for (; at > 0 && llabs(access->strides[axes[at - 1]]) > llabs(access->strides[axis]); at--)
            axes[at] = axes[at - 1];
        axes[at] = axis;
    }
}

/* Widens the box until the access has `cells` in a row in it. */
static void widen(const Nest *nest, const Access *access, int64_t cells, int64_t *sizes)
{
    int axes[MAX_AXES];
    by_stride(nest, access, axes);
    for (int64_t i = 0, run = 1; i < nest->rank && run < cells; run *= sizes[axes[i++]]) {
        int64_t extent = nest->extents[axes[i]], size = ceil_div(cells, run);
        size = ceil_div(extent, MAX(1, (extent + size / 2) / size));
        sizes[axes[i]] = MAX(sizes[axes[i]], MIN(extent, size > 16 ? round_up(size, 16) : size));
        if (sizes[axes[i]] < extent) break;
    }
}

static int64_t box_cells(const Nest *nest, const int64_t *sizes)
{
    int64_t cells = 1;
    for (int axis = 0; axis < nest->rank; axis++) cells *= sizes[axis];
    return cells;
}

/* Whether the box's rows fall in so few of a cache's sets that they push each other out. */
static bool is_crowded(const Nest *nest, const Access *access, const int64_t *sizes)
{
    int64_t rows = 1;
    for (int axis = 0; axis < nest->rank; axis++)
        if (access->strides[axis] &&
            access->strides[axis] * type_size(access->buffer->type) % CROWDED_STRIDE == 0)
            rows *= sizes[axis];
    return rows >= CROWDED_ROWS;
}

static void add_stream(Job *job, const Nest *run, void *unused, Steps *steps)
{
    add_block(job, run, unused, steps);
    LAST(*steps).kind = STEP_STREAM;
}

static void add_buffered_box(Job *job, const Nest *box, void *streams, Steps *steps)
{
    Nest *fill = nest_step(nest_clone(job, box)).nest;
    Access *store = LAST(fill->exprs).access, buffer = {0};
    int64_t cells = 1, sizes[MAX_AXES], line = 64 / type_size(store->buffer->type);
    bool contiguous = true;
    for (int axis = fill->rank - 1; axis >= 0; cells *= fill->extents[axis--]) {
        if (contiguous && store->strides[axis] != cells)
            cells = round_up(cells, line) | line; /* an odd number of lines */
        contiguous &= store->strides[axis] == cells;
        buffer.strides[axis] = cells;
    }
    buffer.buffer = temporary_buffer(job, store->buffer->type, cells);
    Nest *drain = nest_step(copy_nest(job, fill->rank, fill->extents, store, &buffer)).nest;
    *store = buffer;
    PUSH(job, *steps, nest_step(fill));
    bool has_runs = *(const bool *)streams && drain->rank &&
                    drain->exprs.at[0].access->strides[drain->rank - 1] == 1 &&
                    LAST(drain->exprs).access->strides[drain->rank - 1] == 1;
    for (int axis = 0; axis < drain->rank; axis++)
        sizes[axis] = axis == drain->rank - 1 || !has_runs ? drain->extents[axis] : 1;
    for_each_block(job, drain, sizes, NULL, has_runs ? add_stream : add_block, NULL, steps);
}

void offer_blocked_permutation(Job *job, const Target *target, const Nest *nest, const Surroundings *around,
                               Offers *offers)
{
    (void)around;
    if (nest_fold(nest) != NO_EXPR || nest->rank < 2) return;
    const Access *store = LAST(nest->exprs).access, *load = NULL;
    int64_t cells = box_cells(nest, nest->extents), sizes[MAX_AXES];
    int axes[MAX_AXES];
    EACH(expr, nest->exprs) {
        if (expr->kind == EXPR_CHECK || (expr->kind == EXPR_STORE && expr->access != store)) return;
        if (expr->kind != EXPR_LOAD) continue;
        by_stride(nest, expr->access, axes);
        for (int i = 0; i < nest->rank; i++)
            if (expr->access->strides[axes[0]] && axes[i] != nest->rank - 1 - i) load = expr->access;
    }
    for (int axis = 0; axis < nest->rank; axis++) sizes[axis] = 1;
    if (!load || cells * type_size(store->buffer->type) <= target->l2_bytes / 4) return;
    int size = type_size(store->buffer->type);
    bool streams = target->streaming_stores && cells * size > target->l3_bytes * 3 / 4 &&
                   store->buffer->kind != BUFFER_TEMPORARY;
    widen(nest, load, RUN_BYTES / size, sizes);
    widen(nest, store, (streams ? STREAMED_RUN_BYTES : RUN_BYTES) / size, sizes);
    /* Where the two runs are mostly the same cells, the box is too small to repay a call of a routine. */
    for (int64_t run = 2048 / size; box_cells(nest, sizes) * size < 8192 && run < cells; run *= 2) {
        widen(nest, load, run, sizes);
        widen(nest, store, run, sizes);
    }
    bool buffered = streams || is_crowded(nest, load, sizes);
    by_stride(nest, buffered ? load : store, axes);
    Offer offer = {.certain = buffered || is_crowded(nest, store, sizes)};
    for_each_block(job, nest, sizes, axes, buffered ? add_buffered_box : add_block, &streams, &offer.steps);
    PUSH(job, *offers, offer);
}
