/* `stack` and `concat`: each part is written into its window of the result. */
#include "gen/front/array.h"
#include "gen/front/library.h"
#include "gen/front/python.h"

#include <string.h>

static int64_t *with_inserted(Evaluator *ev, const int64_t *values, int count, int at, int64_t value)
{
    int64_t *longer = NEW_ARRAY(ev->job, int64_t, count + 1);
    for (int i = 0; i <= count; i++) longer[i] = i == at ? value : values[i - (i > at)];
    return longer;
}

Shape with_axis(Evaluator *ev, Shape shape, int axis, int64_t extent)
{
    return (Shape){shape.rank + 1, with_inserted(ev, shape.extents, shape.rank, axis, extent)};
}

/* Constants that lie one after another need no graph. Stacked weights are large, so that saves much. */
static Node *join_constants(Evaluator *ev, Nodes parts, Shape shape)
{
    EACH(part, parts)
        if ((*part)->kind != NODE_CONSTANT) return NULL;
    Type type = parts.at[0]->type;
    char *cells = allocate_cells(ev, type, shape), *end = cells;
    EACH(part, parts) {
        size_t bytes = (size_t)array_bytes(type, (*part)->shape);
        if (bytes) memcpy(end, (*part)->data, bytes);
        end += bytes;
    }
    return graph_constant(graph_of(ev), type, shape, cells);
}

Node *join_nodes(Evaluator *ev, Nodes parts, Shape shape, int axis)
{
    Graph *graph = graph_of(ev);
    if (parts.count == 1) return graph_reshape(graph, parts.at[0], shape);
    Node *whole = graph_filled(graph, parts.at[0]->type, shape, 0);
    int64_t strides[MAX_AXES] = {0}, others[MAX_AXES], offset = 0;
    row_major_strides(shape, strides);
    for (int i = 0; i + 1 < shape.rank; i++) others[i] = strides[i + (i >= axis)];
    EACH(part, parts) {
        bool has_axis = (*part)->shape.rank == shape.rank;
        whole = graph_update(graph, whole, (Window){offset, has_axis ? strides : others}, *part, false);
        offset += strides[axis] * (has_axis ? (*part)->shape.extents[axis] : 1);
    }
    return whole;
}

static bool lies_at(const Array *array, const Array *first, int64_t distance)
{
    int rank = first->shape.rank;
    return array->storage == first->storage && array->window.offset == first->window.offset + distance &&
           !array->window.lookups.count && !first->window.lookups.count &&
           same_shape((Shape){rank, array->window.strides}, (Shape){rank, first->window.strides});
}

/* Takes the next part to stack. Evenly spaced rows of one array, as a loop appends them, are one view. */
static Node *take_rows(Evaluator *ev, Values parts, int *next, int axis)
{
    const Value *rows = &parts.at[*next];
    Array run = *rows[0].array;
    int count = 1, left = parts.count - *next;
    int64_t step = left > 1 ? rows[1].array->window.offset - run.window.offset : 0;
    while (count < left && lies_at(rows[count].array, &run, count * step)) count++;
    *next += count;
    if (count > 1) {
        run.window.strides = with_inserted(ev, run.window.strides, run.shape.rank, axis, step);
        run.shape = with_axis(ev, run.shape, axis, count);
    }
    return read_array(ev, &run);
}

static Value join(Evaluator *ev, Values parts, Value along, bool stacked)
{
    if (!parts.count) refuse(ev, "there are no arrays to join");
    EACH(part, parts) *part = (Value){VALUE_ARRAY, .array = to_array(ev, *part)};
    Type type = promote(ev, parts.at, parts.count);
    Shape first = parts.at[0].array->shape;
    int axis = to_axis(ev, along, stacked ? with_axis(ev, first, first.rank, parts.count) : first);
    int64_t *extents = with_inserted(ev, first.extents, first.rank, stacked ? axis : first.rank, 0);
    Shape shape = {first.rank + stacked, extents};
    extents[axis] = 0;
    EACH(part, parts) {
        Shape own = part->array->shape;
        bool fits = own.rank == first.rank;
        for (int i = 0; fits && i < own.rank; i++)
            fits = own.extents[i] == first.extents[i] || (i == axis && !stacked);
        if (!fits)
            refuse(ev, "the shapes %s and %s cannot be joined along axis %d", describe_shape(ev, first),
                   describe_shape(ev, own), axis);
        extents[axis] += stacked ? 1 : own.extents[axis];
        check_shape(ev, type, shape);
        spend_operation(ev);
    }
    Nodes nodes = {NEW_ARRAY(ev->job, Node *, parts.count)};
    for (int next = 0; next < parts.count;) {
        Node *node = stacked ? take_rows(ev, parts, &next, axis) : read_array(ev, parts.at[next++].array);
        nodes.at[nodes.count++] = convert(ev, node, type);
    }
    Node *whole = axis == 0 && nodes.count > 1 ? join_constants(ev, nodes, shape) : NULL;
    return new_result(ev, whole ? whole : join_nodes(ev, nodes, shape, axis), parts.at, parts.count);
}

Value stack_arrays(Evaluator *ev, Values parts)
{
    return join(ev, parts, INT_VALUE(0), true);
}

static Value builtin_join(Evaluator *ev, Value *args, int stacked)
{
    Values parts = items_of(ev, args[0]);
    if (args[1].kind == VALUE_NONE && !stacked)
        EACH(part, parts) *part = reshape(ev, *part, INT_VALUE(-1));
    return join(ev, parts, is_given(args[1]) ? args[1] : INT_VALUE(0), stacked);
}

const Builtin join_builtins[] = {
    {"concat", "arrays axis=", .run_as = builtin_join, false},
    {"stack", "arrays axis=", .run_as = builtin_join, true},
    {0},
};
