#include "gen/nests/site.h"

#include <stdlib.h>

static int64_t stride_of(const Site *site, int axis)
{
    if (axis < site->rank) return site->strides[axis];
    const SpaceAxis *late = &site->space->axes.at[axis];
    return late->parent == NO_AXIS ? 0 : stride_of(site, late->parent) * late->factor;
}

Position site_position(Job *job, const Site *site)
{
    int rank = site->space->axes.count, terms = rank + site->lookups.count;
    int64_t *counts = NEW_ARRAY(job, int64_t, terms), *strides = NEW_ARRAY(job, int64_t, terms);
    for (int term = 0; term < terms; term++) {
        const Lookup *lookup = term < rank ? NULL : &site->lookups.at[term - rank].lookup;
        counts[term] = lookup ? lookup_extent(*lookup) : site->space->axes.at[term].extent;
        strides[term] = lookup ? lookup->stride : stride_of(site, term);
    }
    return (Position){site->offset, terms, counts, strides};
}

const Site *site_open(Job *job, Shape shape, uint64_t axes)
{
    int64_t dense[MAX_AXES], *strides = NEW_ARRAY(job, int64_t, shape.rank);
    row_major_strides(shape, dense);
    Space *space = NEW(job, Space);
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.extents[axis] == 1 || !has_axis(axes, axis)) continue;
        strides[space->axes.count] = dense[axis];
        PUSH(job, space->axes, (SpaceAxis){shape.extents[axis], .parent = NO_AXIS, .lanes = 1});
    }
    return CLONE(job, &((Site){space, .rank = space->axes.count, .strides = strides}), 1);
}

const Site *site_of_terms(Job *job, const Site *site, const Node *fold)
{
    Shape all = fold->args[0]->shape;
    Space *space = site->space;
    int64_t dense[MAX_AXES], strides[2 * MAX_AXES], terms = shape_cells(all) / shape_cells(fold->shape);
    row_major_strides(all, dense);
    int kept = space->axes.count;
    for (int axis = 0; axis < kept; axis++) strides[axis] = stride_of(site, axis) * terms;
    for (int axis = fold->shape.rank; axis < all.rank; axis++) {
        if (all.extents[axis] == 1) continue;
        strides[space->axes.count] = dense[axis];
        int lanes = axis == all.rank - 1 ? fold->fold.lanes : 1;
        PUSH(job, space->axes, (SpaceAxis){all.extents[axis], .parent = NO_AXIS, .folded = true, lanes});
    }
    if (space->axes.count > MAX_AXES) {
        space->axes.count = kept;
        return NULL;
    }
    Site inner = {space, true, site->offset * terms, space->axes.count,
                  duplicate(job, strides, (size_t)space->axes.count, sizeof *strides)};
    EACH(old, site->lookups)
        PUSH(job, inner.lookups, (SiteLookup){{old->lookup.index, old->lookup.stride * terms}, old->at});
    return CLONE(job, &inner, 1);
}

/* Splits each axis that runs over several of the array's, where their ends fall on its steps. */
static void split_along(Job *job, const Site *site, Shape shape)
{
    Space *space = site->space;
    for (int axis = 0; axis < space->axes.count; axis++) {
        int64_t step = llabs(stride_of(site, axis)), row = 1;
        for (int inner = shape.rank - 1; inner >= 0 && row <= step; inner--) row *= shape.extents[inner];
        if (!step || row <= step || row % step || space->axes.count == MAX_AXES) continue;
        SpaceAxis whole = space->axes.at[axis];
        int64_t factor = row / step;
        if (factor >= whole.extent || whole.extent % factor || factor % whole.lanes) continue;
        space->axes.at[axis].extent = factor;
        PUSH(job, space->axes, (SpaceAxis){whole.extent / factor, factor, axis, whole.folded, .lanes = 1});
    }
}

static bool follow(Job *job, const Site *site, Shape shape, const int64_t *layout, Position *position)
{
    *position = site_position(job, site);
    if (position_in_layout(position, shape, layout)) return true;
    split_along(job, site, shape);
    *position = site_position(job, site);
    return position_in_layout(position, shape, layout);
}

bool site_aligns(Job *job, const Site *site, Shape shape)
{
    int64_t apart[MAX_AXES]; /* a layout in which no two axes are contiguous */
    for (int axis = 0; axis < shape.rank; axis++) apart[axis] = 1;
    Position position;
    return follow(job, site, shape, apart, &position);
}

static bool same_lookups(const Site *a, const Site *b)
{
    if (a->lookups.count != b->lookups.count) return false;
    for (int i = 0; i < a->lookups.count; i++) {
        const SiteLookup *x = &a->lookups.at[i], *y = &b->lookups.at[i];
        if (x->lookup.index != y->lookup.index || x->lookup.stride != y->lookup.stride || x->at != y->at)
            return false;
    }
    return true;
}

static bool same_cells(const Site *a, const Site *b)
{
    for (int axis = 0; axis < a->space->axes.count; axis++)
        if (stride_of(a, axis) != stride_of(b, axis)) return false;
    return a->offset == b->offset && same_lookups(a, b);
}

const Site *site_through(Job *job, const Site *site, Shape shape, Window window)
{
    Position position;
    if (!follow(job, site, shape, window.strides, &position)) return NULL;
    int rank = site->space->axes.count;
    Site inner = {site->space, site->in_term, window.offset + position.offset, rank, position.strides};
    for (int i = 0; i < site->lookups.count; i++) {
        SiteLookup moved = site->lookups.at[i];
        moved.lookup.stride = position.strides[rank + i];
        if (moved.lookup.stride) PUSH(job, inner.lookups, moved);
    }
    EACH(lookup, window.lookups) PUSH(job, inner.lookups, (SiteLookup){*lookup, site});
    /* Users that reach a value at one site share it. */
    return same_cells(site, &inner) ? site : CLONE(job, &inner, 1);
}

static int order_parts(const Space *space, int parent, int *order, int count)
{
    for (int axis = parent + 1; axis < space->axes.count; axis++) {
        if (space->axes.at[axis].parent != parent) continue;
        count = order_parts(space, axis, order, count);
        order[count++] = axis;
    }
    return count;
}

void space_order(const Space *space, int *order)
{
    order_parts(space, NO_AXIS, order, 0);
}

int64_t site_points(const Site *site)
{
    int64_t points = 1;
    EACH(axis, site->space->axes)
        if (site->in_term || !axis->folded) points *= axis->extent;
    return points;
}

static bool is_counter(const Node *index)
{
    while (index->kind == NODE_VIEW) index = index->args[0];
    return index->kind == NODE_COUNTER;
}

int64_t site_cells(const Site *site)
{
    EACH(shift, site->lookups)
        if (!is_counter(shift->lookup.index)) return 0;
    int64_t counts[MAX_AXES], strides[MAX_AXES], cells = 1;
    int rank = site->space->axes.count;
    for (int axis = 0; axis < rank; axis++) {
        strides[axis] = stride_of(site, axis);
        counts[axis] = strides[axis] ? site->space->axes.at[axis].extent : 1;
        cells *= counts[axis];
    }
    return position_is_injective((Position){0, rank, counts, strides}) ? cells : 0;
}

typedef struct {
    int64_t low, high;
} Range;

/* The positions, leaving out whole multiples of `row` unless that is 0. */
static Range range_of(const Site *site, int64_t row)
{
    Range range = {site->offset, site->offset};
    for (int axis = 0; axis < site->space->axes.count; axis++) {
        int64_t stride = stride_of(site, axis);
        if (row && stride % row == 0) continue;
        *(stride < 0 ? &range.low : &range.high) += stride * (site->space->axes.at[axis].extent - 1);
    }
    EACH(shift, site->lookups) {
        int64_t stride = shift->lookup.stride;
        if (row && stride % row == 0) continue;
        *(stride < 0 ? &range.low : &range.high) += stride * (lookup_extent(shift->lookup) - 1);
    }
    return range;
}

/* Whether they keep to different columns of rows that are `row` long, or with 0, lie apart. */
static bool apart_in_rows(const Site *a, const Site *b, int64_t row)
{
    Range x = range_of(a, row), y = range_of(b, row);
    if (!row) return x.high < y.low || y.high < x.low;
    int64_t gap = ((y.low - x.low) % row + row) % row;
    return gap > x.high - x.low && gap + y.high - y.low < row;
}

bool site_may_overwrite(const Site *write, const Site *read)
{
    bool repeats = false;
    EACH(shift, write->lookups) repeats |= node_varying_axes(shift->lookup.index) != 0;
    Site a = *write, b = *read;
    if (!repeats && same_lookups(write, read)) {
        if (same_cells(write, read)) return true;
        a.lookups.count = b.lookups.count = 0; /* they move both alike */
    }
    for (int axis = 0; axis < write->space->axes.count; axis++)
        if (apart_in_rows(&a, &b, llabs(stride_of(write, axis)))) return true;
    return apart_in_rows(&a, &b, 0);
}
