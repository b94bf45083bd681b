/* If a cell's indices are affine in the terms, then one step of each term from the first cell shows
 * the coefficients. They are right everywhere when no index can leave its axis. */
#include "ir/position.h"

#include <stdlib.h>
#include <string.h>

int64_t *row_major_strides(Shape shape, int64_t *strides)
{
    int64_t stride = shape_cells(shape) != 0;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        strides[axis] = stride;
        stride *= shape.extents[axis];
    }
    return strides;
}

int64_t *column_major_strides(Shape shape, int64_t *strides)
{
    for (int axis = 0; axis < shape.rank; axis++)
        strides[axis] = axis ? strides[axis - 1] * MAX(shape.extents[axis - 1], 1) : 1;
    return strides;
}

int64_t strided_position(Shape shape, const int64_t *strides, int64_t cell)
{
    int64_t position = 0;
    for (int axis = shape.rank - 1; axis >= 0; cell /= shape.extents[axis--])
        position += cell % shape.extents[axis] * strides[axis];
    return position;
}

bool same_shape(Shape a, Shape b)
{
    return a.rank == b.rank && (!a.rank || !memcmp(a.extents, b.extents, (size_t)a.rank * sizeof *a.extents));
}

/* Neighbouring axes that are contiguous in a layout, between which a position may carry freely. */
typedef struct {
    int64_t extent, row_major, stride;
} Run;

static int64_t index_in(Run run, int64_t cell)
{
    return cell / run.row_major % run.extent;
}

static int64_t step_in(Run run, const Position *position, int term)
{
    if (position->counts[term] <= 1) return 0;
    return index_in(run, position->offset + position->strides[term]) - index_in(run, position->offset);
}

static int find_runs(Shape array, const int64_t *layout, Run *runs)
{
    int count = 0;
    int64_t row_major = 1;
    for (int axis = array.rank - 1; axis >= 0; axis--) {
        int64_t extent = array.extents[axis];
        if (extent == 1) continue;
        if (count && layout[axis] == runs[count - 1].stride * runs[count - 1].extent)
            runs[count - 1].extent *= extent;
        else
            runs[count++] = (Run){extent, row_major, layout[axis]};
        row_major *= extent;
    }
    return count;
}

static bool stays_within(Run run, const Position *position)
{
    int64_t low = index_in(run, position->offset), high = low;
    for (int term = 0; term < position->terms; term++) {
        int64_t reach = 0;
        if (__builtin_mul_overflow(step_in(run, position, term), position->counts[term] - 1, &reach) ||
            reach <= -run.extent || reach >= run.extent)
            return false;
        *(reach < 0 ? &low : &high) += reach;
    }
    return low >= 0 && high < run.extent;
}

bool position_in_layout(Position *position, Shape array, const int64_t *layout)
{
    int64_t cells = shape_cells(array);
    if (position->offset < 0 || position->offset >= cells) return false;
    for (int term = 0; term < position->terms; term++) {
        int64_t next = position->offset + (position->counts[term] > 1 ? position->strides[term] : 0);
        if (next < 0 || next >= cells) return false;
    }
    Run runs[MAX_AXES];
    int count = find_runs(array, layout, runs);
    for (int i = 0; i < count; i++)
        if (!stays_within(runs[i], position)) return false;

    for (int term = 0; term < position->terms; term++) {
        int64_t stride = 0;
        for (int i = 0; i < count; i++) stride += step_in(runs[i], position, term) * runs[i].stride;
        position->strides[term] = stride;
    }
    int64_t offset = 0;
    for (int i = 0; i < count; i++) offset += index_in(runs[i], position->offset) * runs[i].stride;
    position->offset = offset;
    return true;
}

bool position_is_injective(Position position)
{
    for (int term = 0; term < position.terms; term++) {
        int64_t step = llabs(position.strides[term]), within = 0;
        for (int other = 0; other < position.terms; other++)
            if (other != term && llabs(position.strides[other]) <= step)
                within += llabs(position.strides[other]) * (position.counts[other] - 1);
        if (position.counts[term] > 1 && within >= step) return false;
    }
    return true;
}
