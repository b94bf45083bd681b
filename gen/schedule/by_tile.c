#include "gen/schedule/by_tile.h"

#include "gen/schedule/ride.h"
#include "gen/schedule/tiling.h"
#include "gen/schedule/transform.h"

/* One tile of an intermediate: [above][tile][slice], or [above][slice][tile] across. */
typedef struct {
    const Buffer *buffer;
    int64_t period, new_period;
    int64_t tile_stride, slice_stride;
} Shrunk;

static Shrunk *shrink(Job *job, const FusedGroup *group, const Intermediate *old, int64_t size, bool across)
{
    Type type = old->buffer->type;
    int64_t slice = old->period / group->extent, row = across     ? size
                                                       : size > 1 ? padded_row(slice, type)
                                                                  : slice;
    Shrunk shrunk = {NULL, old->period, row * (across ? slice : size), across ? 1 : row, across ? row : 1};
    shrunk.buffer =
        temporary_buffer(job, type, ceil_div(old->buffer->cells, old->period) * shrunk.new_period);
    return CLONE(job, &shrunk, 1);
}

static int64_t moved(const Shrunk *shrunk, int64_t cells)
{
    return cells / shrunk->period * shrunk->new_period + cells % shrunk->period * shrunk->slice_stride;
}

/* The `count` steps along the shared axis from `start`, which is `step` further on at each pass of a loop. */
typedef struct {
    const Counter *counter;
    int64_t step, start, count;
} Span;

static Nest *one_tile(Job *job, const FusedGroup *group, Member member, const Map *shrunk, Span span)
{
    Nest *nest = nest_split(job, member.nest, member.axis, member.nest->extents[member.axis] / group->extent);
    nest->extents[member.axis] = span.count;
    EACH(expr, nest->exprs) {
        Access *access = expr->access;
        const Shrunk *tile = access ? map_find_pointer(shrunk, access->buffer) : NULL;
        if (access && !tile) access->offset += span.start * access->strides[member.axis];
        if (access && !tile && span.counter)
            access_add_shift(job, access, span.counter, span.step * access->strides[member.axis]);
        if (!tile) continue;
        access->buffer = tile->buffer;
        access->offset = moved(tile, access->offset);
        for (int axis = 0; axis < nest->rank; axis++)
            access->strides[axis] =
                axis == member.axis ? tile->tile_stride : moved(tile, access->strides[axis]);
    }
    return nest;
}

static Map shrink_all(Job *job, const FusedGroup *group, int64_t size, bool across, Map *made)
{
    Map shrunk = {0};
    EACH(old, group->intermediates) {
        Shrunk *tile = *map_pointer_slot(job, &shrunk, old->buffer) = shrink(job, group, old, size, across);
        *map_pointer_slot(job, made, tile->buffer) = tile;
    }
    return shrunk;
}

/* Adds the members from `first` up to `end`. */
static void add_members(Job *job, const FusedGroup *group, int first, int end, const Map *shrunk, Span span,
                        Steps *steps)
{
    for (int i = first; i < end; i++)
        PUSH(job, *steps, nest_step(one_tile(job, group, group->members.at[i], shrunk, span)));
}

Steps run_by_tile(Job *job, const FusedGroup *group, int64_t size, bool across, Map *made)
{
    Step loop = block_loop(job, group->extent, size, true);
    const Counter *counter = loop.counter->count > 1 ? loop.counter : NULL;
    int64_t left = group->extent % size;
    EACH(member, group->members) loop.independent &= !indexed_axes(job, member->nest, true);
    for (int last = 0; last <= (left > 0); last++) {
        Span span = {counter, size, 0, last ? left : size};
        Map shrunk = shrink_all(job, group, span.count, across, made);
        add_members(job, group, 0, group->members.count, &shrunk, span,
                    block_body(job, &loop, left > 0, last));
    }
    return counter ? (Steps){CLONE(job, &loop, 1), 1, 1} : loop.body;
}

static bool divides(const Nest *nest)
{
    EACH(expr, nest->exprs)
        if (expr->kind == EXPR_APPLY && expr->op == OP_DIV) return true;
    return false;
}

/* The first and the last tile overlap with nothing, so tiles are small; but each must outlast the wait for
 * the one before it. */
static int64_t staggered_size(const FusedGroup *group)
{
    enum { LEAST_ROWS = 4, LEAST_BYTES = 1500 };
    const Nest *last = LAST(group->members).nest;
    int64_t bytes = type_size(LAST(last->exprs).type), size = LEAST_ROWS;
    for (int axis = 0; axis < last->rank; axis++) bytes *= last->extents[axis];
    while (size * bytes < LEAST_BYTES * group->extent) size *= 2;
    return size;
}

Steps run_staggered(Job *job, const FusedGroup *group)
{
    int count = group->members.count;
    int64_t size = staggered_size(group), tiles = group->extent / size, left = group->extent % size;
    Steps steps = {0};
    if (count < 2 || tiles < 2 || !divides(LAST(group->members).nest)) return steps;
    Map shrunk = shrink_all(job, group, size, false, &(Map){0});
    Step loop = block_loop(job, tiles - 1, 1, false);
    add_members(job, group, 1, count, &shrunk, (Span){loop.counter, size, 0, size}, &loop.body);
    Nest *next =
        nest_step(one_tile(job, group, *group->members.at, &shrunk, (Span){loop.counter, size, size, size}))
            .nest;
    if (!(LAST(loop.body).nest = nest_with_rider(job, LAST(loop.body).nest, next))) return steps;
    add_members(job, group, 0, 1, &shrunk, (Span){.count = size}, &steps);
    PUSH(job, steps, loop);
    add_members(job, group, 1, count, &shrunk, (Span){.start = (tiles - 1) * size, .count = size}, &steps);
    if (!left) return steps;
    shrunk = shrink_all(job, group, left, false, &(Map){0});
    add_members(job, group, 0, count, &shrunk, (Span){.start = tiles * size, .count = left}, &steps);
    return steps;
}
