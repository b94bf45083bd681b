/* A large permutation moves a box at a time, chosen so that both arrays have long runs in it and it fits
 * the cache. It goes through a buffer if the source's rows crowd each other out, so that a few at a time can
 * be read from end to end. Past the last cache it also does, and leaves with streaming stores, so that the
 * result's old contents are never fetched. */
#include "gen/schedule/strategy.h"
#include "gen/schedule/tiling.h"
#include "gen/schedule/transform.h"

#include <stdlib.h>

enum {
    RUN_BYTES = 512,
    STREAMED_RUN_BYTES = 1024,
    LEAST_BYTES = 16384, /* of a box, to repay its loops or a call of a routine */
    LEAST_STREAMED_BYTES = 2048,
    CROWDED_STRIDE = 2048,
    CROWDED_ROWS = 32
};

/* Widens the box until the access has `cells` in a row in it. */
static void widen(const Nest *nest, const Access *access, int64_t cells, int64_t *sizes)
{
    int axes[MAX_AXES];
    axes_by_stride(nest, access, axes);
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

/* The last load that goes through its array in another order than the nest's, or NULL. */
static const Access *crossing_load(const Nest *nest)
{
    const Access *load = NULL;
    int axes[MAX_AXES];
    EACH(expr, nest->exprs) {
        if (expr->kind != EXPR_LOAD) continue;
        axes_by_stride(nest, expr->access, axes);
        for (int i = 0; i < nest->rank; i++)
            if (expr->access->strides[axes[0]] && axes[i] != nest->rank - 1 - i) load = expr->access;
    }
    return load;
}

/* Fills a buffer, and returns the copy that is to empty it. */
static Nest *add_fill(Job *job, const Nest *box, bool streams, Steps *steps)
{
    Nest *fill = nest_step(nest_clone(job, box)).nest;
    Access *store = LAST(fill->exprs).access, buffer = {0};
    int64_t cells = 1, size = type_size(store->buffer->type), line = LINE_BYTES / size;
    bool contiguous = true, large = box_cells(fill, fill->extents) * size > LEAST_BYTES;
    for (int axis = fill->rank - 1; axis >= 0; cells *= fill->extents[axis--]) {
        /* Long rows start on a line even if the result has them end to end, so that no store straddles. */
        bool ragged = large && cells * size >= RUN_BYTES && cells % line;
        if (contiguous && (store->strides[axis] != cells || ragged))
            cells = round_up(cells, line) | line; /* an odd number of lines */
        contiguous &= store->strides[axis] == cells;
        buffer.strides[axis] = cells;
    }
    Buffer *temporary = temporary_buffer(job, store->buffer->type, cells);
    /* A store across two pages waits for all streaming stores to reach memory, which a small box cannot
     * afford. */
    temporary->starts_page = streams && buffer_bytes(temporary) <= PAGE_BYTES;
    buffer.buffer = temporary;
    Nest *drain = nest_step(copy_nest(job, fill->rank, fill->extents, store, &buffer)).nest;
    *store = buffer;
    PUSH(job, *steps, nest_step(fill));
    return drain;
}

static void add_buffered_box(Job *job, const Nest *box, void *unused, Steps *steps)
{
    add_block(job, add_fill(job, box, false, steps), unused, steps);
}

static void add_stream(Job *job, const Nest *run, void *unused, Steps *steps)
{
    add_block(job, run, unused, steps);
    LAST(*steps).kind = STEP_STREAM;
}

static void add_streamed_box(Job *job, const Nest *box, void *unused, Steps *steps)
{
    Nest *drain = add_fill(job, box, true, steps), *fill = LAST(*steps).nest;
    const Access *load = crossing_load(fill);
    int axes[MAX_AXES], last = drain->rank - 1;
    if (load) { /* memory is read fastest in its own order */
        axes_by_stride(fill, load, axes);
        LAST(*steps).nest = nest_reordered(job, fill, axes);
    }
    bool has_runs = drain->rank && drain->exprs.at[0].access->strides[last] == 1 &&
                    LAST(drain->exprs).access->strides[last] == 1;
    int64_t sizes[MAX_AXES];
    for (int axis = 0; axis < drain->rank; axis++)
        sizes[axis] = axis == last || !has_runs ? drain->extents[axis] : 1;
    for_each_block(job, drain, sizes, NULL, has_runs ? add_stream : add_block, unused, steps);
}

/* With runs of `stored_bytes` in the store. */
static void choose_box(const Target *target, const Nest *nest, const Access *load, const Access *store,
                       int stored_bytes, bool streams, int64_t *sizes)
{
    int size = type_size(store->buffer->type);
    for (int axis = 0; axis < nest->rank; axis++) sizes[axis] = 1;
    widen(nest, store, stored_bytes / size, sizes);
    widen(nest, load, LINE_BYTES / size, sizes);
    /* Prefetchers follow so many rows from box to box, and in a small box reading overlaps with writing. */
    if (!streams || box_cells(nest, sizes) * size > (int64_t)target->followed_rows * LINE_BYTES)
        widen(nest, load, RUN_BYTES / size, sizes);
    if (is_crowded(nest, load, sizes) || is_crowded(nest, store, sizes))
        widen(nest, store, RUN_BYTES / size, sizes);
    /* Where the two runs are mostly the same cells, both grow. */
    int64_t least =
        MIN(box_cells(nest, nest->extents), (streams ? LEAST_STREAMED_BYTES : LEAST_BYTES) / size);
    for (int64_t run = 2L * LINE_BYTES / size; box_cells(nest, sizes) < least; run *= 2) {
        widen(nest, load, run, sizes);
        widen(nest, store, run, sizes);
    }
}

/* Prefetchers follow a few rows of results as they are, which beats a pass through a buffer. */
static bool splits_into_few_rows(const Nest *nest, const Access *store)
{
    enum { FEW_ROWS = 24 };
    return nest->rank == 2 && nest->extents[0] <= FEW_ROWS &&
           store->strides[0] * type_size(store->buffer->type) % CROWDED_STRIDE != 0;
}

void offer_blocked_permutation(Job *job, const Target *target, const Nest *nest, const Surroundings *around,
                               Offers *offers)
{
    (void)around;
    if (nest_fold(nest) != NO_EXPR || nest->rank < 2) return;
    const Access *store = LAST(nest->exprs).access, *load = crossing_load(nest);
    EACH(expr, nest->exprs)
        if (expr->kind == EXPR_CHECK || (expr->kind == EXPR_STORE && expr->access != store)) return;
    int64_t bytes = box_cells(nest, nest->extents) * type_size(store->buffer->type), sizes[MAX_AXES];
    if (!load || bytes <= target->l2_bytes / 4) return;
    bool streams = target->streaming_stores && bytes > target->l3_bytes * 3 / 4 &&
                   store->buffer->kind != BUFFER_TEMPORARY;
    if (streams && splits_into_few_rows(nest, store)) return;
    /* Each cell of the store's run may be another row to read. */
    choose_box(target, nest, load, store,
               streams ? STREAMED_RUN_BYTES : MAX(RUN_BYTES / 2, 8 * target->vector_bytes), streams, sizes);
    if (streams && box_cells(nest, sizes) * type_size(store->buffer->type) > target->l2_bytes / 3)
        choose_box(target, nest, load, store, RUN_BYTES, streams, sizes);
    bool buffered = streams || is_crowded(nest, load, sizes);
    int axes[MAX_AXES];
    axes_by_stride(nest, buffered ? load : store, axes);
    Offer offer = {.unseen = buffered || llabs(load->strides[nest->rank - 1]) != 1 ? STREAMING_SAVES : 0};
    for_each_block(job, nest, sizes, axes,
                   streams    ? add_streamed_box
                   : buffered ? add_buffered_box
                              : add_block,
                   NULL, &offer.steps);
    PUSH(job, *offers, offer);
}
