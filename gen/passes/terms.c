/* Follows an operand down through views and pointwise work, which will fuse into the fold, to the arrays
 * that are read. Parameters have their own layouts, and other arrays count as row-major. */
#include "gen/passes/terms.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_VISITS = 48 }; /* the search is a guess at speed, so it may stop early */

typedef struct {
    int64_t offset, strides[MAX_AXES];
} Reading;

typedef struct {
    Shape shape;
    int visits, count;
    Reading arrays[MOST_VISITS];
    bool repacked; /* kiln will choose the layout of them all */
} Readings;

static bool follow(Reading *reading, Shape shape, const Node *node, const int64_t *layout)
{
    Position position = {reading->offset, shape.rank, shape.extents, reading->strides};
    if (!position_in_layout(&position, node->shape, layout)) return false;
    reading->offset = position.offset + node->window.offset;
    return true;
}

static void find_arrays(const Graph *graph, const Node *node, Reading reading, Readings *found)
{
    if (found->visits++ >= MOST_VISITS) return;
    while (node->kind == NODE_VIEW && follow(&reading, found->shape, node, node->window.strides))
        node = node->args[0];
    if (node->kind == NODE_POINTWISE && found->visits < MOST_VISITS / 2) {
        for (int i = 0; i < op_operands(node->op); i++) find_arrays(graph, node->args[i], reading, found);
        return;
    }
    const Argument *argument =
        node->kind == NODE_PARAMETER ? &graph->signature.arguments.at[node->argument] : NULL;
    if (argument) follow(&reading, found->shape, node, argument->strides);
    found->repacked &= node->kind == NODE_CONSTANT || (argument && argument->packed);
    found->arrays[found->count++] = reading;
}

static void read_operand(const Graph *graph, const Node *operand, Readings *found)
{
    Reading whole = {0};
    row_major_strides(operand->shape, whole.strides);
    found->shape = operand->shape;
    found->visits = found->count = 0;
    found->repacked = true;
    find_arrays(graph, operand, whole, found);
}

static int64_t cells_read(Shape shape, const Reading *reading)
{
    int64_t cells = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        if (reading->strides[axis]) cells *= shape.extents[axis];
    return cells;
}

/* The stride along `axis` of the largest array that varies with it, or 0. */
static int64_t main_stride(const Readings *found, int axis)
{
    int64_t stride = 0, most = 0;
    for (const Reading *array = found->arrays; array < found->arrays + found->count; array++) {
        if (!array->strides[axis] || cells_read(found->shape, array) <= most) continue;
        most = cells_read(found->shape, array);
        stride = array->strides[axis];
    }
    return stride;
}

static bool can_merge(const Readings *found, int outer, int inner)
{
    for (const Reading *array = found->arrays; array < found->arrays + found->count; array++)
        if (array->strides[outer] != array->strides[inner] * found->shape.extents[inner]) return false;
    return true;
}

/* What folded axes are sorted by. One along which nothing varies goes first. */
static int64_t distance(const Readings *operands, int count, int axis)
{
    for (int repacked = 0; repacked < 2; repacked++)
        for (int i = 0; i < count; i++)
            if (operands[i].repacked == repacked && main_stride(&operands[i], axis))
                return llabs(main_stride(&operands[i], axis));
    return INT64_MAX;
}

static Node *arranged(Graph *graph, Node *x, const int *order, Shape merged)
{
    return x ? graph_reshape(graph, graph_permute(graph, x, order), merged) : NULL;
}

Terms terms_in_memory_order(Graph *graph, Terms terms)
{
    Shape shape = terms.a->shape;
    int count = terms.b ? 2 : 1, order[MAX_AXES] = {0};
    Readings operands[2];
    for (int i = 0; i < count; i++) read_operand(graph, i ? terms.b : terms.a, &operands[i]);
    for (int axis = 0; axis < shape.rank; axis++) {
        int at = axis;
        for (; at > terms.kept && distance(operands, count, order[at - 1]) < distance(operands, count, axis);
             at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }

    int64_t extents[MAX_AXES + 1];
    memcpy(extents, shape.extents, (size_t)terms.kept * sizeof *extents);
    int rank = terms.kept, outer = -1;
    for (int at = terms.kept; at < shape.rank; at++) {
        int axis = order[at];
        if (shape.extents[axis] == 1) continue;
        if (outer < 0 || !can_merge(&operands[0], outer, axis) ||
            !can_merge(&operands[count - 1], outer, axis))
            extents[rank++] = 1;
        extents[rank - 1] *= shape.extents[axis];
        outer = axis;
    }
    if (rank == terms.kept) extents[rank++] = 1;
    Shape merged = {rank, extents};
    return (Terms){arranged(graph, terms.a, order, merged), arranged(graph, terms.b, order, merged),
                   terms.kept};
}

void term_layouts(const Graph *graph, Terms terms, OperandLayout *layouts)
{
    Shape shape = terms.a->shape;
    int count = terms.b ? 2 : 1;
    Readings operands[2];
    for (int i = 0; i < count; i++) read_operand(graph, i ? terms.b : terms.a, &operands[i]);
    for (int i = 0; i < count; i++) {
        int64_t stride = main_stride(&operands[i], shape.rank - 1);
        layouts[i] = (OperandLayout){stride == 1, terms.b && operands[i].repacked, 1, stride};
        for (int axis = 0; terms.b && axis < terms.kept; axis++)
            if (main_stride(&operands[i], axis) && !main_stride(&operands[1 - i], axis))
                layouts[i].own_cells *= shape.extents[axis];
    }
}
