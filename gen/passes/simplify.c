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

enum { MOST_VIEWS = 4 }; /* followed, of a chain that does not merge */

static bool repeats_along(const Node *node, int axis)
{
    return node_is_plain_view(node) && node->shape.extents[axis] > 1 && node->window.strides[axis] == 0;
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

/* Undoes graph_on_axes, back to `shape`. */
static Node *from_axes(Graph *graph, Node *x, const Axes *axes, Shape shape)
{
    int64_t dense[MAX_AXES], strides[MAX_AXES] = {0};
    row_major_strides(x->shape, dense);
    for (int i = 0; i < axes->count; i++) strides[axes->at[i]] = dense[i];
    return graph_view(graph, x, shape, (Window){0, strides});
}

/* Where a cell of a view lies in the array that is beneath all views. */
static int64_t cell_beneath(const Node *node, int64_t cell)
{
    for (int depth = 0; node_is_plain_view(node) && depth < MOST_VIEWS; node = node->args[0], depth++)
        cell = node->window.offset + strided_position(node->shape, node->window.strides, cell);
    return cell;
}

/* Sorts axes by how far each reaches in that array, the farthest first. Axes of one cell stay in place. */
static void sort_as_made(Axes *axes, const Node *node)
{
    int64_t reach[MAX_AXES];
    row_major_strides(node->shape, reach);
    for (int axis = 0; axis < node->shape.rank; axis++)
        reach[axis] =
            llabs(cell_beneath(node, reach[axis] * (node->shape.extents[axis] - 1)) - cell_beneath(node, 0));
    for (int i = 0; i < axes->count; i++)
        for (int j = i + 1; j < axes->count; j++) {
            int first = axes->at[i], second = axes->at[j];
            if (!reach[first] || reach[second] <= reach[first]) continue;
            axes->at[i] = second;
            axes->at[j] = first;
        }
}

static Axes first_axes(int count)
{
    Axes axes = {count};
    for (int axis = 0; axis < count; axis++) axes.at[axis] = axis;
    return axes;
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
        sort_as_made(&order, node->args[i]);
        if (shared.count && !same_axes(&order, &shared)) return varying;
        shared = order;
    }
    return shared.count ? shared : varying;
}

/* Whether operand `i` is the 0 of an integer sum or the 1 of a product, as loops' indices often have. */
static bool is_neutral(const Node *node, int i)
{
    const Node *x = node->args[i];
    bool adds = node->op == OP_ADD || (node->op == OP_SUB && i == 1);
    if (!(adds || node->op == OP_MUL) || node->type != TYPE_I64 || x->kind != NODE_CONSTANT || x->shape.rank)
        return false;
    return cell_load(node->type, x->data, 0) == !adds;
}

static Node *simplify_pointwise(Graph *graph, const Node *node)
{
    for (int i = 0; i < 2; i++)
        if (is_neutral(node, i)) return node->args[1 - i];
    if (node->op == OP_CONVERT && node->type == node->args[0]->type) return node->args[0];
    Axes axes = natural_axes(node);
    Node *args[MAX_OPERANDS] = {0};
    for (int i = 0; i < op_operands(node->op); i++)
        args[i] = graph_on_axes(graph, node->args[i], axes.count, axes.at);
    Node *result = graph_pointwise(graph, node->op, node->type, args[0], args[1], args[2]);
    return from_axes(graph, result, &axes, node->shape);
}

/* A constant, or a view of one, that holds one value becomes a filled array. */
static Node *as_filled(Graph *graph, const Node *node)
{
    const Node *constant = node_is_plain_view(node) ? node->args[0] : node;
    if (constant->kind != NODE_CONSTANT) return NULL;
    Bits first = cell_load(node->type, constant->data, node->window.offset);
    for (int axis = 0; node != constant && axis < node->shape.rank; axis++)
        if (node->window.strides[axis]) return NULL;
    for (int64_t cell = 1; node == constant && cell < shape_cells(node->shape); cell++)
        if (cell_load(node->type, node->data, cell) != first) return NULL;
    return graph_filled(graph, node->type, node->shape, first);
}

/* Whether an update writes a box whose axes are the array's. */
static bool writes_box(const Node *node)
{
    Shape box = node->args[1]->shape;
    if (box.rank != node->shape.rank || node->window.lookups.count) return false;
    int64_t dense[MAX_AXES];
    row_major_strides(node->shape, dense);
    for (int axis = 0; axis < box.rank; axis++)
        if ((box.extents[axis] > 1 && node->window.strides[axis] != dense[axis]) ||
            node->window.offset / dense[axis] % node->shape.extents[axis] + box.extents[axis] >
                node->shape.extents[axis])
            return false;
    return true;
}

/* A padded or concatenated array takes the order of its first piece. */
static Node *assemble_as_made(Graph *graph, const Node *node)
{
    Node *base = node->args[0], *value = node->args[1];
    if (!writes_box(node)) return NULL;
    Axes axes = first_axes(node->shape.rank);
    sort_as_made(&axes, is_broadcast(base) ? value : base);
    base = graph_on_axes(graph, base, axes.count, axes.at);
    int64_t dense[MAX_AXES], strides[MAX_AXES], offset = 0;
    row_major_strides(node->shape, dense);
    row_major_strides(base->shape, strides);
    for (int i = 0; i < axes.count; i++)
        offset += node->window.offset / dense[axes.at[i]] % base->shape.extents[i] * strides[i];
    Node *result = graph_update(graph, base, (Window){offset, strides},
                                graph_on_axes(graph, value, axes.count, axes.at), node->added);
    return from_axes(graph, result, &axes, node->shape);
}

/* Pooling keeps the order of its image. */
static Node *simplify_fold(Graph *graph, const Node *node, bool any_layout)
{
    Node *terms = node->args[0];
    if (shape_cells(terms->shape) == 0)
        return graph_filled(graph, node->type, node->shape,
                            bits_of_integer(node->type, node->fold.kind == FOLD_PRODUCT));
    if (!any_layout || node->fold.kind == FOLD_DOT) return NULL;
    Axes kept = first_axes(node->shape.rank), all = first_axes(terms->shape.rank);
    sort_as_made(&kept, terms);
    memcpy(all.at, kept.at, (size_t)kept.count * sizeof *kept.at);
    Node *result = graph_ordered_fold(graph, node->fold, all.count - kept.count,
                                      graph_on_axes(graph, terms, all.count, all.at), NULL);
    return from_axes(graph, result, &kept, node->shape);
}

static Node *simplify_node(Graph *graph, const Node *node, void *before_fold)
{
    bool any_layout = ((const bool *)before_fold)[node->id];
    if (shape_cells(node->shape) == 0) return graph_filled(graph, node->type, node->shape, 0);
    switch (node->kind) {
    case NODE_CONSTANT:
    case NODE_VIEW: return as_filled(graph, node);
    case NODE_POINTWISE: return simplify_pointwise(graph, node);
    case NODE_UPDATE: return any_layout ? assemble_as_made(graph, node) : NULL;
    case NODE_FOLD: return simplify_fold(graph, node, any_layout);
    case NODE_PARAMETER:
    case NODE_CHECK:
    case NODE_COUNTER:
    case NODE_CARRIED:
    case NODE_FINAL: break;
    }
    return NULL;
}

/* A value on its way to a fold may lie in any order. One that goes straight to a result or to a loop's state
 * is best made in that array's own. */
static Graph *apply_rules(const Graph *graph)
{
    bool *before_fold = NEW_ARRAY(graph->job, bool, graph->nodes.count);
    for (int id = graph->nodes.count - 1; id >= 0; id--) {
        const Node *node = graph->nodes.at[id];
        for (int i = 0; i < MAX_OPERANDS && node->args[i]; i++)
            before_fold[node->args[i]->id] |= before_fold[id] || node->kind == NODE_FOLD;
    }
    return rewrite(graph, simplify_node, before_fold);
}

Graph *simplify(const Graph *graph)
{
    Graph *simple = apply_rules(graph);
    const Graph *folded = fold_constants(simple);
    return folded == simple ? simple : apply_rules(folded);
}
