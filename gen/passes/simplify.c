/* Local rules that keep every bit. Most move a view from a node's operands to its result:
 *
 *     exp(broadcast(b))            becomes  broadcast(exp(b))
 *     relu(y.T + broadcast(bias))  becomes  relu(y + broadcast(bias).T).T
 *
 * so that work is done once, arrays stay in the order in which they were made, and the view merges
 * with whichever view comes next. */
#include "gen/passes/passes.h"
#include "gen/passes/rewrite.h"
#include "ir/cell.h"

#include <stdlib.h>

static bool is_plain_view(const Node *node)
{
    return node->kind == NODE_VIEW && !node->window.lookups.count;
}

static bool repeats_along(const Node *node, int axis)
{
    return is_plain_view(node) && node->shape.extents[axis] > 1 && node->window.strides[axis] == 0;
}

static bool is_broadcast(const Node *node)
{
    for (int axis = 0; axis < node->shape.rank; axis++)
        if (repeats_along(node, axis)) return true;
    return false;
}

/* Some of an array's axes, in a new order. */
typedef struct {
    int count;
    int at[MAX_AXES];
} Axes;

/* The view of `x` with those axes, at index 0 of the others. */
static Node *on_axes(Graph *graph, Node *x, const Axes *axes)
{
    int64_t dense[MAX_AXES], extents[MAX_AXES], strides[MAX_AXES];
    row_major_strides(x->shape, dense);
    for (int i = 0; i < axes->count; i++) {
        extents[i] = x->shape.extents[axes->at[i]];
        strides[i] = dense[axes->at[i]];
    }
    return graph_view(graph, x, (Shape){axes->count, extents}, (Window){0, strides});
}

/* The way back, to `shape`. */
static Node *from_axes(Graph *graph, Node *x, const Axes *axes, Shape shape)
{
    int64_t dense[MAX_AXES], strides[MAX_AXES] = {0};
    row_major_strides(x->shape, dense);
    for (int i = 0; i < axes->count; i++) strides[axes->at[i]] = dense[i];
    return graph_view(graph, x, shape, (Window){0, strides});
}

/* Sorts axes by a view's strides, the longest first. Axes of one cell stay where they are. */
static void sort_by_strides(Axes *axes, const Node *view)
{
    const int64_t *strides = view->window.strides;
    for (int i = 0; i < axes->count; i++)
        for (int j = i + 1; j < axes->count; j++) {
            int first = axes->at[i], second = axes->at[j];
            if (!strides[first] || llabs(strides[second]) <= llabs(strides[first])) continue;
            axes->at[i] = second;
            axes->at[j] = first;
        }
}

static bool same_axes(const Axes *a, const Axes *b)
{
    return a->count == b->count && !memcmp(a->at, b->at, (size_t)a->count * sizeof *a->at);
}

/* The axes along which an operand varies, in the order that the full-size operands share, if they do. */
static Axes natural_axes(const Node *node)
{
    Axes varying = {0};
    for (int axis = 0; axis < node->shape.rank; axis++) {
        bool repeats = true;
        for (int i = 0; i < op_operands(node->op); i++) repeats &= repeats_along(node->args[i], axis);
        if (!repeats) varying.at[varying.count++] = axis;
    }
    Axes shared = {0};
    for (int i = 0; i < op_operands(node->op); i++) {
        if (is_broadcast(node->args[i])) continue;
        Axes order = varying;
        if (is_plain_view(node->args[i])) sort_by_strides(&order, node->args[i]);
        if (shared.count && !same_axes(&order, &shared)) return varying;
        shared = order;
    }
    return shared.count ? shared : varying;
}

static Node *simplify_pointwise(Graph *graph, const Node *node)
{
    if (node->op == OP_CONVERT && node->type == node->args[0]->type) return node->args[0];
    Axes axes = natural_axes(node);
    Node *args[MAX_OPERANDS] = {0};
    for (int i = 0; i < op_operands(node->op); i++) args[i] = on_axes(graph, node->args[i], &axes);
    Node *result = graph_pointwise(graph, node->op, node->type, args[0], args[1], args[2]);
    return from_axes(graph, result, &axes, node->shape);
}

/* A constant, or a view of one, that holds one value becomes a filled array. */
static Node *as_filled(Graph *graph, const Node *node)
{
    const Node *constant = is_plain_view(node) ? node->args[0] : node;
    if (constant->kind != NODE_CONSTANT) return NULL;
    Bits first = cell_load(node->type, constant->data, node->window.offset);
    for (int axis = 0; node != constant && axis < node->shape.rank; axis++)
        if (node->window.strides[axis]) return NULL;
    for (int64_t cell = 1; node == constant && cell < shape_cells(node->shape); cell++)
        if (cell_load(node->type, node->data, cell) != first) return NULL;
    return graph_filled(graph, node->type, node->shape, first);
}

static Node *simplify_update(const Node *node)
{
    Node *value = node->args[1];
    if (shape_cells(value->shape) == 0) return node->args[0];
    bool whole = same_shape(value->shape, node->shape) && window_is_whole(node->window, node->shape);
    return whole && !node->added ? value : NULL;
}

static Node *simplify_node(Graph *graph, const Node *node, void *unused)
{
    (void)unused;
    if (shape_cells(node->shape) == 0) return graph_filled(graph, node->type, node->shape, 0);
    switch (node->kind) {
    case NODE_CONSTANT:
    case NODE_VIEW: return as_filled(graph, node);
    case NODE_POINTWISE: return simplify_pointwise(graph, node);
    case NODE_UPDATE: return simplify_update(node);
    case NODE_FOLD:
        if (shape_cells(node->args[0]->shape)) break;
        return graph_filled(graph, node->type, node->shape,
                            bits_of_integer(node->type, node->fold.kind == FOLD_PRODUCT));
    case NODE_PARAMETER:
    case NODE_CHECK:
    case NODE_COUNTER:
    case NODE_CARRIED:
    case NODE_FINAL: break;
    }
    return NULL;
}

Graph *simplify(const Graph *graph)
{
    Graph *simple = rewrite(graph, simplify_node, NULL);
    const Graph *folded = fold_constants(simple);
    return folded == simple ? simple : rewrite(folded, simplify_node, NULL);
}
