#include "gen/schedule/by_tile.h"

#include "gen/schedule/tiling.h"
#include "gen/schedule/transform.h"

/* One tile of an intermediate: [above][tile][slice], or [above][slice][tile] across. */
typedef struct {
    const Buffer *buffer;
    int64_t period, new_period;
    int64_t tile_stride, slice_stride;
} Shrunk;

/* Long rows start on a cache line, and not all in the same few sets. */
static int64_t padded(int64_t cells, Type type)
{
    enum { LONG_ROW = 4 * LINE_BYTES, CROWDED = 1024 };
    int64_t size = type_size(type), bytes = cells * size;
    if (bytes < LONG_ROW) return cells;
    bytes = round_up(bytes, LINE_BYTES);
    return (bytes + (bytes % CROWDED ? 0 : LINE_BYTES)) / size;
}

static Shrunk *shrink(Job *job, const FusedGroup *group, const Intermediate *old, int64_t size, bool across)
{
    Type type = old->buffer->type;
    int64_t slice = old->period / group->extent, row = across ? size : size > 1 ? padded(slice, type) : slice;
    Shrunk shrunk = {NULL, old->period, row * (across ? slice : size), across ? 1 : row, across ? row : 1};
    shrunk.buffer =
        temporary_buffer(job, type, ceil_div(old->buffer->cells, old->period) * shrunk.new_period);
    return CLONE(job, &shrunk, 1);
}

static int64_t moved(const Shrunk *shrunk, int64_t cells)
{
    return cells / shrunk->period * shrunk->new_period + cells % shrunk->period * shrunk->slice_stride;
}

static Nest *one_tile(Job *job, const FusedGroup *group, Member member, const Map *shrunk,
                      const Counter *counter, int64_t size, int64_t count)
{
    Nest *nest = nest_split(job, member.nest, member.axis, member.nest->extents[member.axis] / group->extent);
    nest->extents[member.axis] = count;
    EACH(expr, nest->exprs) {
        Access *access = expr->access;
        const Shrunk *tile = access ? map_find_pointer(shrunk, access->buffer) : NULL;
        if (access && !tile && counter)
            access_add_shift(job, access, counter, size * access->strides[member.axis]);
        if (!tile) continue;
        access->buffer = tile->buffer;
        access->offset = moved(tile, access->offset);
        for (int axis = 0; axis < nest->rank; axis++)
            access->strides[axis] =
                axis == member.axis ? tile->tile_stride : moved(tile, access->strides[axis]);
    }
    return nest;
}

Steps run_by_tile(Job *job, const FusedGroup *group, int64_t size, bool across, Map *made)
{
    Step loop = block_loop(job, group->extent, size, true);
    const Counter *counter = loop.counter->count > 1 ? loop.counter : NULL;
    int64_t left = group->extent % size;
    for (int last = 0; last <= (left > 0); last++) {
        Map shrunk = {0};
        int64_t count = last ? left : size;
        EACH(old, group->intermediates) {
            Shrunk *tile = *map_pointer_slot(job, &shrunk, old->buffer) =
                shrink(job, group, old, count, across);
            *map_pointer_slot(job, made, tile->buffer) = tile;
        }
        Steps *body = block_body(job, &loop, left > 0, last);
        EACH(member, group->members) {
            loop.independent &= !indexed_axes(job, member->nest, true);
            PUSH(job, *body, nest_step(one_tile(job, group, *member, &shrunk, counter, size, count)));
        }
    }
    return counter ? (Steps){CLONE(job, &loop, 1), 1, 1} : loop.body;
}
