#include "gen/schedule/transform.h"

#include "ir/target.h"

#include <stdlib.h>
#include <string.h>

Nest *nest_slice(Job *job, const Nest *nest, int axis, int64_t start, int64_t count)
{
    Nest *slice = nest_clone(job, nest);
    slice->extents[axis] = count;
    EACH(expr, slice->exprs)
        if (expr->access) expr->access->offset += start * expr->access->strides[axis];
    return slice;
}

void access_add_shift(Job *job, Access *access, const Counter *counter, int64_t stride)
{
    if (stride == 0) return;
    access->shifts.capacity = 0; /* so that pushing copies: the shifts may be shared */
    PUSH(job, access->shifts, (Shift){counter, NO_EXPR, stride});
}

Nest *nest_slice_at(Job *job, const Nest *nest, int axis, const Counter *counter, int64_t step, int64_t count)
{
    Nest *slice = nest_slice(job, nest, axis, 0, count);
    EACH(expr, slice->exprs)
        if (expr->access) access_add_shift(job, expr->access, counter, step * expr->access->strides[axis]);
    return slice;
}

static void repeat_entry(int64_t *values, int count, int at)
{
    memmove(&values[at + 1], &values[at], (size_t)(count - at) * sizeof *values);
}

Nest *nest_split(Job *job, const Nest *nest, int axis, int64_t inner)
{
    if (nest->rank == MAX_AXES) fail_internal(job, "a nest has too many axes");
    Nest *split = nest_clone(job, nest);
    repeat_entry(split->extents, nest->rank, axis);
    split->extents[axis] /= inner;
    split->extents[axis + 1] = inner;
    EACH(expr, split->exprs) {
        if (!expr->access) continue;
        repeat_entry(expr->access->strides, nest->rank, axis);
        expr->access->strides[axis] *= inner;
    }
    split->rank++;
    split->kept++;
    return split;
}

static void reorder(int64_t *to, const int64_t *from, const int *order, int count)
{
    for (int level = 0; level < count; level++) to[count - 1 - level] = from[order[level]];
}

Nest *nest_reordered(Job *job, const Nest *nest, const int *order)
{
    Nest *reordered = nest_clone(job, nest);
    reorder(reordered->extents, nest->extents, order, nest->kept);
    for (int i = 0; i < nest->exprs.count; i++)
        if (nest->exprs.at[i].access)
            reorder(reordered->exprs.at[i].access->strides, nest->exprs.at[i].access->strides, order,
                    nest->kept);
    return reordered;
}

Nest *nest_with_totals(Job *job, const Nest *whole, const Access *totals, bool resumes, bool stops)
{
    Nest *nest = nest_clone(job, whole);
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

void axes_by_stride(const Nest *nest, const Access *access, int *axes)
{
    for (int axis = 0; axis < nest->rank; axis++) {
        int at = axis;
        for (; at > 0 && llabs(access->strides[axes[at - 1]]) > llabs(access->strides[axis]); at--)
            axes[at] = axes[at - 1];
        axes[at] = axis;
    }
}

int64_t padded_row(int64_t cells, Type type)
{
    enum { LONG_ROW = 4 * LINE_BYTES, CROWDED = 1024 };
    int64_t size = type_size(type), bytes = cells * size;
    if (bytes < LONG_ROW) return cells;
    bytes = round_up(bytes, LINE_BYTES);
    return (bytes + (bytes % CROWDED ? 0 : LINE_BYTES)) / size;
}

Nest *copy_nest(Job *job, int rank, const int64_t *extents, const Access *to, const Access *from)
{
    Nest *copy = NEW(job, Nest);
    Type type = to->buffer->type;
    copy->rank = copy->kept = rank;
    memcpy(copy->extents, extents, (size_t)rank * sizeof *extents);
    PUSH(job, copy->exprs,
         (Expr){from ? EXPR_LOAD : EXPR_CONSTANT,
                type,
                {NO_EXPR, NO_EXPR, NO_EXPR},
                .access = from ? duplicate(job, from, 1, sizeof *from) : NULL});
    PUSH(job, copy->exprs,
         (Expr){EXPR_STORE, type, {0, NO_EXPR, NO_EXPR}, .access = duplicate(job, to, 1, sizeof *to)});
    return copy;
}

Step nest_step(Nest *nest)
{
    nest_normalize(nest);
    return (Step){STEP_NEST, nest};
}

Step block_loop(Job *job, int64_t extent, int64_t size, bool independent)
{
    Counter *counter = NEW(job, Counter);
    counter->count = ceil_div(extent, size);
    return (Step){STEP_LOOP, .counter = counter, .independent = independent};
}

Steps *block_body(Job *job, Step *loop, bool has_remainder, bool last)
{
    if (!has_remainder) return &loop->body;
    int64_t full = loop->counter->count - 1;
    PUSH(
        job, loop->body,
        (Step){STEP_WHEN, .counter = loop->counter, .first = last ? full : 0, .end = last ? full + 1 : full});
    return &LAST(loop->body).body;
}

void add_block(Job *job, const Nest *block, void *data, Steps *steps)
{
    (void)data;
    PUSH(job, *steps, nest_step(nest_clone(job, block)));
}

void for_each_block(Job *job, const Nest *nest, const int64_t *sizes, const int *order, BlockMaker *make,
                    void *data, Steps *steps)
{
    for (int level = nest->kept - 1; level >= 0; level--) {
        int axis = order ? order[level] : nest->kept - 1 - level;
        int64_t size = sizes[axis], left = nest->extents[axis] % size;
        if (nest->extents[axis] <= size) continue;
        Step loop = block_loop(job, nest->extents[axis], size, true);
        for (int last = 0; last <= (left > 0); last++)
            for_each_block(job, nest_slice_at(job, nest, axis, loop.counter, size, last ? left : size), sizes,
                           order, make, data, block_body(job, &loop, left > 0, last));
        PUSH(job, *steps, loop);
        return;
    }
    make(job, nest, data, steps);
}

void append_steps(Job *job, Steps *to, Steps more)
{
    EACH(step, more) PUSH(job, *to, *step);
}
