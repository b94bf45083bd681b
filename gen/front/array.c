/* Reading and writing arrays. A view is only a window on its base's storage, and becomes a node each time
 * it is read, so it sees every write made before then. */
#include "gen/front/array.h"

#include "gen/front/loops.h"
#include "gen/front/python.h"

#include <inttypes.h>
#include <stdlib.h>

Graph *graph_of(Evaluator *ev)
{
    ev->trace->graph->place = ev->at.place;
    return ev->trace->graph;
}

static void check_rank(Evaluator *ev, int rank)
{
    if (rank > MAX_RANK) refuse(ev, "rank %d is past the limit of %d", rank, MAX_RANK);
}

void check_shape(Evaluator *ev, Type type, Shape shape)
{
    check_rank(ev, shape.rank);
    int64_t room = MAX_ARRAY_BYTES / type_size(type);
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.extents[axis] < 0)
            refuse(ev, "the shape %s has a negative extent", describe_shape(ev, shape));
        room /= MAX(shape.extents[axis], 1);
    }
    if (!room)
        refuse(ev, "%s is past the limit of 2^46 bytes for an array", array_spelling(ev->job, type, shape));
}

Shape to_shape(Evaluator *ev, Value value)
{
    Values items =
        is_sequence(value) || value.kind == VALUE_RANGE ? items_of(ev, value) : (Values){&value, 1};
    check_rank(ev, items.count);
    int64_t *extents = NEW_ARRAY(ev->job, int64_t, items.count);
    for (int axis = 0; axis < items.count; axis++)
        extents[axis] = to_integer(ev, items.at[axis], "an extent");
    return (Shape){items.count, extents};
}

int to_axis(Evaluator *ev, Value value, Shape shape)
{
    int64_t axis = to_integer(ev, value, "an axis");
    if (axis < -shape.rank || axis >= shape.rank)
        refuse(ev, "axis %" PRId64 " is out of range for the shape %s", axis, describe_shape(ev, shape));
    return (int)(axis < 0 ? axis + shape.rank : axis);
}

static Array *on_new_storage(Evaluator *ev, Node *node)
{
    spend_operation(ev);
    check_shape(ev, node->type, node->shape);
    Storage *storage = NEW(ev->job, Storage);
    *storage = (Storage){node, ev->trace, ev->clock++, .row_major = true};
    int64_t *strides = NEW_ARRAY(ev->job, int64_t, node->shape.rank);
    Array *array = NEW(ev->job, Array);
    *array = (Array){storage, node->shape, {0, row_major_strides(node->shape, strides)}};
    return array;
}

Value new_array(Evaluator *ev, Node *node)
{
    return (Value){VALUE_ARRAY, .array = on_new_storage(ev, node)};
}

/* Whether NumPy's strides for it fall from the first axis to the last. */
static bool is_in_row_order(const Array *array)
{
    int64_t previous = INT64_MAX;
    int long_axes = 0;
    for (int axis = 0; axis < array->shape.rank; axis++) {
        int64_t stride = llabs(array->window.strides[axis]);
        if (array->shape.extents[axis] <= 1 || !stride) continue;
        if (stride > previous) return false;
        previous = stride;
        long_axes++;
    }
    return array->storage->row_major || long_axes <= 1;
}

Value new_result(Evaluator *ev, Node *node, const Value *operands, int count)
{
    Array *array = on_new_storage(ev, node);
    array->scalar = !node->shape.rank;
    for (int i = 0; i < count && node->shape.rank > 1; i++)
        if (operands[i].kind == VALUE_ARRAY) array->storage->row_major &= is_in_row_order(operands[i].array);
    return (Value){VALUE_ARRAY, .array = array};
}

Value new_view(Evaluator *ev, const Array *base, Shape shape, Window window)
{
    spend_operation(ev);
    check_shape(ev, array_type(base), shape);
    if (base->scalar) base = on_new_storage(ev, read_array(ev, base));
    Array *view = NEW(ev->job, Array);
    *view = (Array){base->storage, {shape.rank, CLONE(ev->job, shape.extents, shape.rank)}, window};
    view->window.strides = CLONE(ev->job, window.strides, shape.rank);
    view->window.lookups.capacity = window.lookups.count; /* so that pushing to a copy leaves it alone */
    view->broadcast = base->broadcast;
    return (Value){VALUE_ARRAY, .array = view};
}

Value new_relative(Evaluator *ev, const Array *base, Shape shape)
{
    Array *array = on_new_storage(ev, graph_reshape(graph_of(ev), read_array(ev, base), shape));
    Storage *storage = array->storage, *elder = base->storage;
    storage->row_major = shape.rank <= 1;
    bool writable = !elder->read_only && elder->trace == ev->trace;
    if (!writable || base->broadcast)
        storage->read_only = "depending on NumPy's memory layout, a reshape may have left it sharing cells "
                             "that are read-only. Write to a copy() instead";
    if (writable) {
        if (!elder->family) elder->family = elder;
        storage->family = elder->family;
    }
    return (Value){VALUE_ARRAY, .array = array};
}

/* Python's numbers go straight to the type that is `wanted`, if there is one. */
static const Array *from_items(Evaluator *ev, Value value, const Type *wanted)
{
    guard_stack(ev->job, &ev->stack, ev->at.place);
    Values items = items_of(ev, value);
    int depth = 0;
    for (Value inner = value; is_sequence(inner) && inner.sequence->items.count;
         inner = inner.sequence->items.at[0])
        check_rank(ev, ++depth);
    Type type = items.count ? TYPE_BOOL : TYPE_F64;
    bool plain = true;
    EACH(item, items) {
        plain &= is_number(*item) && item->kind != VALUE_VARYING;
        if (plain) type = MAX(type, number_type(*item));
    }
    if (!plain) {
        for (int i = 0; wanted && i < items.count; i++)
            items.at[i] = new_array(ev, to_node(ev, items.at[i], *wanted));
        return stack_arrays(ev, items).array;
    }
    if (wanted) type = *wanted;
    Shape shape = {1, &(int64_t){items.count}};
    void *cells = allocate_cells(ev, type, shape);
    for (int i = 0; i < items.count; i++) cell_store(type, cells, i, bits_of_number(ev, type, items.at[i]));
    return on_new_storage(ev, graph_constant(graph_of(ev), type, shape, cells));
}

const Array *to_array(Evaluator *ev, Value value)
{
    if (value.kind == VALUE_ARRAY) return value.array;
    if (is_number(value)) return new_result(ev, to_node(ev, value, number_type(value)), NULL, 0).array;
    if (!is_sequence(value) && value.kind != VALUE_RANGE)
        refuse(ev, "expected an array, not %s", describe(ev, value));
    return from_items(ev, value, NULL);
}

const Array *to_array_of(Evaluator *ev, Value value, Type type)
{
    return is_sequence(value) ? from_items(ev, value, &type) : to_array(ev, value);
}

static Node *contents(Evaluator *ev, Storage *storage)
{
    const Storage *writer = storage->family ? storage->family->last_written : NULL;
    if (writer && writer != storage && storage->born < storage->family->written_at)
        refuse(ev, "whether this array sees an earlier write depends on NumPy's memory layout, because of a "
                   "reshape: reshape a copy() instead");
    return storage->trace == ev->trace ? storage->node : import_constant(ev, storage);
}

static Window spread_lookups(Evaluator *ev, Shape shape, Window window)
{
    Window spread = {window.offset, window.strides};
    EACH(lookup, window.lookups) {
        Node *index = graph_broadcast(graph_of(ev), lookup->index, shape);
        PUSH(ev->job, spread.lookups, (Lookup){index, lookup->stride});
    }
    return spread;
}

Node *read_window(Evaluator *ev, Storage *storage, Shape shape, Window window)
{
    Node *node = contents(ev, storage);
    return graph_view(graph_of(ev), node, shape, spread_lookups(ev, shape, window));
}

Node *read_array(Evaluator *ev, const Array *array)
{
    return read_window(ev, array->storage, array->shape, array->window);
}

void set_contents(Evaluator *ev, Storage *storage, Node *node)
{
    note_write(ev, storage);
    storage->node = node;
    storage->written = true;
    if (!storage->family) return;
    storage->family->last_written = storage;
    storage->family->written_at = ev->clock++;
}

void write_window(Evaluator *ev, const Array *array, Window window, Node *value, bool added)
{
    Storage *storage = array->storage;
    const char *reason = array->scalar                 ? "it is a scalar"
                         : array->broadcast            ? "it is a broadcast view"
                         : storage->trace != ev->trace ? "it was made outside the kernel"
                                                       : storage->read_only;
    if (reason) refuse(ev, "this array cannot be written: %s", reason);
    spend_operation(ev);
    Node *node = contents(ev, storage);
    if (!added && window_is_whole(window, value->shape) &&
        shape_cells(value->shape) == shape_cells(node->shape))
        node = graph_reshape(graph_of(ev), value, node->shape);
    else
        node = graph_update(graph_of(ev), node, spread_lookups(ev, value->shape, window), value, added);
    set_contents(ev, storage, node);
}

void write_array(Evaluator *ev, const Array *array, Node *value)
{
    write_window(ev, array, array->window, value, false);
}
