/* NumPy's indexing. Integers, slices, None and `...` give a view. Arrays of indices give a gather, whose axes
 * stand where the arrays stood if those were side by side, and otherwise first. */
#include "gen/front/loops.h"
#include "gen/front/python.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const Array *array;
    Shape shape;
    Window window;
    int64_t extents[MAX_AXES], strides[MAX_AXES];
    bool gathers, has_ellipsis;
} Selection;

static void add_axis(Evaluator *ev, Selection *selection, int at, int64_t extent, int64_t stride)
{
    if (selection->shape.rank == MAX_RANK)
        refuse(ev, "this index gives a rank past the limit of %d", MAX_RANK);
    size_t moved = (size_t)(selection->shape.rank++ - at) * sizeof(int64_t);
    memmove(selection->extents + at + 1, selection->extents + at, moved);
    memmove(selection->strides + at + 1, selection->strides + at, moved);
    selection->extents[at] = extent;
    selection->strides[at] = extent > 1 ? stride : 0;
}

static int64_t checked_index(Evaluator *ev, const Selection *selection, int axis, int64_t index)
{
    Shape shape = selection->array->shape;
    if (index < -shape.extents[axis] || index >= shape.extents[axis])
        refuse(ev, "index %" PRId64 " is out of range for axis %d of the shape %s", index, axis,
               describe_shape(ev, shape));
    return index < 0 ? index + shape.extents[axis] : index;
}

static void add_lookup(Evaluator *ev, Selection *selection, Node *index, int64_t extent, int64_t stride)
{
    if (index->type == TYPE_BOOL)
        refuse(ev, "a mask as an index would give a shape that is not fixed: use where(mask, a, b)");
    if (type_is_float(index->type) && shape_cells(index->shape))
        refuse(ev, "an index must be an integer, not %s", array_spelling(ev->job, index->type, index->shape));
    if (extent <= 0 && shape_cells(index->shape))
        refuse(ev, "this index is always out of range for the shape %s",
               describe_shape(ev, selection->array->shape));
    Node *check =
        graph_check(graph_of(ev), type_is_float(index->type) ? convert(ev, index, TYPE_I64) : index, extent);
    PUSH(ev->job, selection->window.lookups, (Lookup){check, stride});
}

/* Moves along an axis to a position that must be below `extent`. */
static void add_varying(Evaluator *ev, Selection *selection, const Varying *position, int64_t extent,
                        int64_t stride)
{
    bool bounded = !is_open_ended(position);
    if (bounded && (position->low < (double)-extent || position->high >= (double)extent))
        need_number(ev, position);
    if (!bounded || !follows_counters(position) || (position->low < 0 && position->high >= 0)) {
        add_lookup(ev, selection, position->node, extent, stride);
        return;
    }
    selection->window.offset += (position->constant + (position->low < 0 ? extent : 0)) * stride;
    EACH(term, position->terms)
        PUSH(ev->job, selection->window.lookups, (Lookup){term->unknown, term->factor * stride});
}

static void add_integer(Evaluator *ev, Selection *selection, int axis, Value index)
{
    int64_t extent = selection->array->shape.extents[axis], stride = selection->array->window.strides[axis];
    if (index.kind == VALUE_ARRAY) index = known_number(ev, index);
    if (index.kind == VALUE_INT)
        selection->window.offset += checked_index(ev, selection, axis, index.integer) * stride;
    else if (index.kind == VALUE_VARYING)
        add_varying(ev, selection, index.varying, extent, stride);
    else if (index.kind == VALUE_ARRAY)
        add_lookup(ev, selection, read_array(ev, index.array), extent, stride);
    else
        refuse(ev, "an index must be an integer, a slice or an array of integers, not %s",
               describe(ev, index));
}

static void add_slice(Evaluator *ev, Selection *selection, int axis, Value slice)
{
    int64_t extent = selection->array->shape.extents[axis], stride = selection->array->window.strides[axis];
    Range picked = resolve_slice(ev, slice, extent);
    int64_t count = picked.count.integer, reach = (count - 1) * picked.step;
    add_axis(ev, selection, selection->shape.rank, count, picked.step * stride);
    if (!count) return;
    if (picked.start.kind == VALUE_INT) {
        selection->window.offset += picked.start.integer * stride;
        return;
    }
    Value lowest = binary(ev, OPERATOR_ADD, picked.start, INT_VALUE(MIN(reach, 0)));
    selection->window.offset -= MIN(reach, 0) * stride;
    add_varying(ev, selection, lowest.varying, extent - llabs(reach), stride);
}

static void add_indices(Evaluator *ev, Selection *selection, int axis, Value indices)
{
    Node *node = read_array(ev, to_array(ev, indices));
    const void *known =
        node->type == TYPE_BOOL || type_is_float(node->type) ? NULL : constant_cells(ev, node);
    for (int64_t at = 0, cells = known ? shape_cells(node->shape) : 0; at < cells; at++)
        checked_index(ev, selection, axis, number_in_cell(node->type, known, at).integer);
    add_lookup(ev, selection, node, selection->array->shape.extents[axis],
               selection->array->window.strides[axis]);
}

/* Inserts the axes of the index arrays at `at`, and lines the arrays up with them. */
static void place_gather(Evaluator *ev, Selection *selection, int at)
{
    int64_t extents[MAX_AXES];
    int rank = 0, later_axes = selection->shape.rank - at;
    EACH(lookup, selection->window.lookups) {
        Shape earlier = {rank, CLONE(ev->job, extents, rank)};
        if (!broadcast_into(extents, &rank, lookup->index->shape))
            refuse(ev, "indices of the shapes %s and %s cannot be broadcast together",
                   describe_shape(ev, earlier), describe_shape(ev, lookup->index->shape));
    }
    for (int axis = 0; axis < rank; axis++) add_axis(ev, selection, at + axis, extents[axis], 0);
    EACH(lookup, selection->window.lookups) {
        Shape own = lookup->index->shape;
        for (int axis = 0; axis < own.rank + later_axes; axis++)
            extents[axis] = axis < own.rank ? own.extents[axis] : 1;
        if (own.rank)
            lookup->index =
                graph_reshape(graph_of(ev), lookup->index, (Shape){own.rank + later_axes, extents});
    }
}

static bool is_index_array(Value item)
{
    return is_sequence(item) || item.kind == VALUE_RANGE || (item.kind == VALUE_ARRAY && !item.array->scalar);
}

static void keep_axes(Evaluator *ev, Selection *selection, int *axis, int count)
{
    for (const Array *array = selection->array; count > 0; count--, ++*axis)
        add_axis(ev, selection, selection->shape.rank, array->shape.extents[*axis],
                 array->window.strides[*axis]);
}

static void select_cells(Evaluator *ev, Selection *selection, const Array *array, Value index)
{
    selection->array = array;
    selection->shape = (Shape){0, selection->extents};
    selection->window = (Window){array->window.offset, selection->strides};
    selection->gathers = selection->has_ellipsis = false;
    EACH(lookup, array->window.lookups) PUSH(ev->job, selection->window.lookups, *lookup);
    Values items = index.kind == VALUE_TUPLE ? index.sequence->items : (Values){&index, 1};
    int spare = array->shape.rank;
    EACH(item, items) {
        if (item->kind == VALUE_ELLIPSIS && selection->has_ellipsis)
            refuse(ev, "an index can have only one '...'");
        selection->has_ellipsis |= item->kind == VALUE_ELLIPSIS;
        selection->gathers |= is_index_array(*item);
        spare -= item->kind != VALUE_NONE && item->kind != VALUE_ELLIPSIS;
    }
    if (spare < 0)
        refuse(ev, "there are too many indices for the shape %s", describe_shape(ev, array->shape));

    int axis = 0, gather_at = 0, last_picked = -1;
    for (int i = 0; i < items.count; i++) {
        Value item = items.at[i];
        if (item.kind == VALUE_NONE) {
            add_axis(ev, selection, selection->shape.rank, 1, 0);
        } else if (item.kind == VALUE_ELLIPSIS) {
            keep_axes(ev, selection, &axis, spare);
        } else if (item.kind == VALUE_SLICE) {
            add_slice(ev, selection, axis++, item);
        } else {
            (is_index_array(item) ? add_indices : add_integer)(ev, selection, axis++, item);
            gather_at = last_picked < 0 ? selection->shape.rank : last_picked == i - 1 ? gather_at : 0;
            last_picked = i;
        }
    }
    keep_axes(ev, selection, &axis, array->shape.rank - axis);
    if (selection->gathers) place_gather(ev, selection, gather_at);
    check_shape(ev, array_type(array), selection->shape);
}

Value index_array(Evaluator *ev, const Array *array, Value index)
{
    Selection selection;
    select_cells(ev, &selection, array, index);
    if (!selection.gathers && (selection.shape.rank || selection.has_ellipsis))
        return new_view(ev, array, selection.shape, selection.window);
    Value result =
        new_result(ev, read_window(ev, array->storage, selection.shape, selection.window), NULL, 0);
    result.array->storage->row_major = selection.shape.rank <= 1;
    return result;
}

/* NumPy adds in the wider type and rounds each sum, which is not the same as rounding what is added. */
static Node *addend(Evaluator *ev, const Array *target, Value value)
{
    Type type = array_type(target);
    if (type == TYPE_BOOL) refuse(ev, "bools cannot be added to");
    Value operands[] = {{VALUE_ARRAY, .array = target}, value};
    Type sum = promote(ev, operands, 2);
    if (type == TYPE_F32 && sum == TYPE_F64)
        refuse(ev, "NumPy would add these values to f32 cells in f64: convert them first, as in f32(values)");
    return narrow_result(ev, to_node(ev, operands[1], sum), type);
}

void assign_to_array(Evaluator *ev, const Array *array, Value index, Value value, bool added)
{
    Selection selection;
    select_cells(ev, &selection, array, index);
    Node *node = added ? addend(ev, array, value) : to_node(ev, value, array_type(array));
    Shape given = node->shape, trimmed = given;
    while (trimmed.rank > selection.shape.rank && trimmed.extents[0] == 1)
        trimmed = (Shape){trimmed.rank - 1, trimmed.extents + 1};
    if (!broadcasts_to(trimmed, selection.shape))
        refuse(ev, "the shape %s cannot be broadcast to %s", describe_shape(ev, given),
               describe_shape(ev, selection.shape));
    node = graph_broadcast(graph_of(ev), graph_reshape(graph_of(ev), node, trimmed), selection.shape);
    write_window(ev, array, selection.window, node, added);
}
