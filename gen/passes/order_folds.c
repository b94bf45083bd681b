/* Gives every fold the order that fold_policy.h chooses, once and for all targets. A long fold is cut along
 * its first folded axis, either
 *
 *   - in blocks, which become a leading kept axis, so that a second fold adds up their partials, or
 *   - in a few chunks, each a fold of its own, added one after another with no array of partials.
 *
 * A long argmax has no order to choose, but is cut in blocks too, since only the best one need be searched.
 */
#include "gen/passes/fold_policy.h"
#include "gen/passes/rewrite.h"

static Node *ordered(Graph *graph, FoldKind kind, Terms t);

static Node *fold_of(Graph *graph, FoldKind kind, int lanes, Terms t)
{
    Fold fold = {kind, lanes, kind == FOLD_DOT && type_is_float(t.a->type)};
    return graph_ordered_fold(graph, fold, t.a->shape.rank - t.kept, t.a, t.b);
}

/* `count` steps of the first folded axis. */
static Terms part_of(Graph *graph, Terms t, int64_t start, int64_t count)
{
    return (Terms){graph_slice(graph, t.a, t.kept, start, count, 1),
                   t.b ? graph_slice(graph, t.b, t.kept, start, count, 1) : NULL, t.kept};
}

static Node *joined(Graph *graph, FoldKind kind, Node *a, Node *b)
{
    Op op = kind == FOLD_MAX       ? OP_MAXIMUM
            : kind == FOLD_MIN     ? OP_MINIMUM
            : kind == FOLD_PRODUCT ? OP_MUL
                                   : OP_ADD;
    return graph_pointwise(graph, op, a->type, a, b, NULL);
}

static Node *in_chunks(Graph *graph, FoldKind kind, Terms t, int64_t most_steps)
{
    int64_t extent = t.a->shape.extents[t.kept];
    int64_t steps = ceil_div(extent, ceil_div(extent, most_steps));
    Node *total = ordered(graph, kind, part_of(graph, t, 0, steps));
    for (int64_t start = steps; start < extent; start += steps)
        total = joined(graph, kind, total,
                       ordered(graph, kind, part_of(graph, t, start, MIN(steps, extent - start))));
    return total;
}

/* [kept..., blocks * steps, ...] as [blocks, kept..., steps + overlap, ...] */
static Node *blocks_of(Graph *graph, Node *x, int kept, int64_t steps, int64_t overlap)
{
    if (!x) return NULL;
    int64_t extents[MAX_AXES + 1], strides[MAX_AXES + 1];
    row_major_strides(x->shape, strides + 1);
    for (int axis = 0; axis < x->shape.rank; axis++)
        extents[axis + 1] = axis == kept ? steps + overlap : x->shape.extents[axis];
    extents[0] = x->shape.extents[kept] / steps;
    strides[0] = strides[kept + 1] * steps;
    return graph_view(graph, x, (Shape){x->shape.rank + 1, extents}, (Window){0, strides});
}

static Node *blocks_last(Graph *graph, Node *partials)
{
    int axes[MAX_AXES], rank = partials->shape.rank;
    for (int axis = 0; axis < rank; axis++) axes[axis] = (axis + 1) % rank;
    return graph_permute(graph, partials, axes);
}

/* A little under the most, if that leaves no remainder. */
static int64_t block_steps(int64_t extent, int64_t most, int64_t unit)
{
    for (int64_t steps = most; 2 * steps > most; steps -= unit)
        if (extent % steps == 0) return steps;
    return most;
}

static Node *in_blocks(Graph *graph, FoldKind kind, Terms t, int lanes, int64_t most_steps)
{
    int64_t extent = t.a->shape.extents[t.kept];
    int64_t steps = block_steps(extent, most_steps, t.kept + 1 == t.a->shape.rank ? lanes : 1);
    Terms blocks = {blocks_of(graph, t.a, t.kept, steps, 0), blocks_of(graph, t.b, t.kept, steps, 0),
                    t.kept + 1};
    /* One step may itself be too long. */
    Node *partials = steps == 1 ? ordered(graph, kind, blocks) : fold_of(graph, kind, lanes, blocks);
    Terms across = {blocks_last(graph, partials), NULL, t.kept};
    Node *total = ordered(graph, kind == FOLD_DOT ? FOLD_SUM : kind, across);
    int64_t rest = extent % steps;
    return rest ? joined(graph, kind, total, ordered(graph, kind, part_of(graph, t, extent - rest, rest)))
                : total;
}

static Node *rows_last(Graph *graph, FoldKind kind, Terms t)
{
    int axes[MAX_AXES], last = t.a->shape.rank - 1;
    for (int axis = 0; axis <= last; axis++) axes[axis] = axis == t.kept ? last : axis - (axis > t.kept);
    Node *rows = ordered(graph, kind, (Terms){graph_permute(graph, t.a, axes), NULL, t.kept + 1});
    return ordered(graph, kind, (Terms){rows, NULL, t.kept});
}

static Node *ordered(Graph *graph, FoldKind kind, Terms t)
{
    t = terms_in_memory_order(graph, t);
    if (has_short_rows(graph, t)) return rows_last(graph, kind, t);
    Order order = choose_order(graph, kind, t);
    if (!order.piece) return fold_of(graph, kind, order.lanes, t);
    int64_t steps = MAX(order.piece / cells_between(t.a, t.kept + 1, t.a->shape.rank), 1);
    return order.chunks ? in_chunks(graph, kind, t, steps) : in_blocks(graph, kind, t, order.lanes, steps);
}

/* A max is half the work of an argmax, and threads can share it. So it finds the first of the best blocks. */
static Node *search_best_block(Graph *graph, FoldKind kind, Terms t, int64_t steps)
{
    Node *blocks = blocks_of(graph, t.a, t.kept, steps, t.a->shape.extents[t.kept] % steps);
    Node *bests =
        ordered(graph, kind == FOLD_ARGMAX ? FOLD_MAX : FOLD_MIN, (Terms){blocks, NULL, t.kept + 1});
    Node *block = graph_check(graph, graph_fold(graph, kind, 1, blocks_last(graph, bests), NULL),
                              bests->shape.extents[0]);

    Shape shape = {t.kept + 1, blocks->shape.extents + 1};
    int64_t strides[MAX_AXES], spread[MAX_AXES] = {0};
    row_major_strides(t.a->shape, strides);
    row_major_strides(block->shape, spread);
    Lookup lookup = {graph_view(graph, block, shape, (Window){0, spread}), steps};
    Node *within = graph_fold(graph, kind, 1,
                              graph_view(graph, t.a, shape, (Window){0, strides, {&lookup, 1, 1}}), NULL);
    Node *start = graph_pointwise(graph, OP_MUL, TYPE_I64, block,
                                  graph_filled(graph, TYPE_I64, block->shape, (Bits)steps), NULL);
    return graph_pointwise(graph, OP_ADD, TYPE_I64, start, within, NULL);
}

Node *fold_in_order(Graph *graph, FoldKind kind, int axes, Node *a, Node *b)
{
    if (graph->sequential || shape_cells(a->shape) == 0) return graph_fold(graph, kind, axes, a, b);
    Terms t = {a, b, a->shape.rank - axes};
    if (kind < FOLD_ARGMAX) return ordered(graph, kind, t);
    int64_t steps = searched_steps(graph, t);
    return steps ? search_best_block(graph, kind, t, steps) : graph_fold(graph, kind, axes, a, b);
}

static Node *order_node(Graph *graph, const Node *node, void *unused)
{
    (void)unused;
    if (node->kind != NODE_FOLD) return NULL;
    return fold_in_order(graph, node->fold.kind, node->args[0]->shape.rank - node->shape.rank, node->args[0],
                         node->args[1]);
}

Graph *order_folds(const Graph *graph)
{
    return rewrite(graph, order_node, NULL);
}
