/* In `c @ x` with a sparse constant c, each row of the result is a chain of multiply-adds of the rows
 * of x that its non-zeros name. A "row" here is a point of the kept axes along which c varies; the
 * other kept axes stay whole, and are what gets vectorised. */
#include "gen/passes/passes.h"
#include "gen/passes/rewrite.h"
#include "ir/cell.h"

/* The code grows with the rows and non-zeros, so past this a product stays dense. */
enum { MOST_OPERATIONS = 1 << 14 };

/* Some of a dot's axes, with the strides along them of the constant, the other operand and the result. */
typedef struct {
    int rank;
    int64_t extents[MAX_AXES], constant[MAX_AXES], other[MAX_AXES], result[MAX_AXES];
} Axes;

typedef struct {
    const Node *constant;
    int64_t offset;
    Axes rows, whole, terms;
} Product;

static Shape shape_of(const Axes *axes)
{
    return (Shape){axes->rank, axes->extents};
}

static bool describe(const Node *dot, const Node *operand, Product *p)
{
    bool view = node_is_plain_view(operand);
    const Node *constant = view ? operand->args[0] : operand;
    if (constant->kind != NODE_CONSTANT || shape_cells(operand->shape) == 0) return false;
    *p = (Product){constant, operand->window.offset};
    int64_t dense[MAX_AXES], result[MAX_AXES] = {0};
    row_major_strides(operand->shape, dense);
    row_major_strides(dot->shape, result);
    const int64_t *strides = view ? operand->window.strides : dense;
    for (int axis = 0; axis < operand->shape.rank; axis++) {
        Axes *axes = axis >= dot->shape.rank ? &p->terms : strides[axis] ? &p->rows : &p->whole;
        axes->extents[axes->rank] = operand->shape.extents[axis];
        axes->constant[axes->rank] = strides[axis];
        axes->other[axes->rank] = dense[axis];
        axes->result[axes->rank++] = result[axis];
    }
    return true;
}

/* The constant's entry, with either zero as 0. */
static Bits entry(const Product *p, int64_t row, int64_t term)
{
    int64_t position = strided_position(shape_of(&p->rows), p->rows.constant, row) +
                       strided_position(shape_of(&p->terms), p->terms.constant, term);
    Bits bits = cell_load(p->constant->type, p->constant->data, p->offset + position);
    return bits_to_double(p->constant->type, bits) == 0 ? 0 : bits;
}

static bool is_sparse(const Product *p)
{
    int64_t rows = shape_cells(shape_of(&p->rows)), terms = shape_cells(shape_of(&p->terms)), nonzeros = 0;
    if (rows * terms > MAX(shape_cells(p->constant->shape), (int64_t)MOST_OPERATIONS * LONGEST_CHAIN / 16))
        return false;
    for (int64_t row = 0; row < rows; row++) {
        int64_t chain = 0;
        for (int64_t term = 0; term < terms && chain <= LONGEST_CHAIN; term++)
            chain += entry(p, row, term) != 0;
        nonzeros += chain;
        if (chain > LONGEST_CHAIN || rows + nonzeros > MOST_OPERATIONS) return false;
    }
    return 2 * nonzeros < rows * terms;
}

static Node *expand(Graph *graph, const Node *dot, const Product *p, Node *other)
{
    Shape whole = shape_of(&p->whole);
    Node *result = graph_filled(graph, dot->type, dot->shape, 0);
    for (int64_t row = 0; row < shape_cells(shape_of(&p->rows)); row++) {
        Node *total = graph_filled(graph, dot->type, whole, 0);
        for (int64_t term = 0; term < shape_cells(shape_of(&p->terms)); term++) {
            Bits factor = entry(p, row, term);
            if (!factor) continue;
            int64_t at = strided_position(shape_of(&p->rows), p->rows.other, row) +
                         strided_position(shape_of(&p->terms), p->terms.other, term);
            total = graph_pointwise(graph, OP_FMA, dot->type,
                                    graph_view(graph, other, whole, (Window){at, p->whole.other}),
                                    graph_filled(graph, dot->type, whole, factor), total);
        }
        Window place = {strided_position(shape_of(&p->rows), p->rows.result, row), p->whole.result};
        result = graph_update(graph, result, place, total, false);
    }
    return result;
}

/* Which operand is a sparse constant, or -1. */
static int sparse_operand(const Node *node, Product *p)
{
    if (node->kind != NODE_FOLD || node->fold.kind != FOLD_DOT || !type_is_float(node->type)) return -1;
    for (int i = 0; i < 2; i++)
        if (describe(node, node->args[i], p) && is_sparse(p)) return i;
    return -1;
}

static Node *skip_in_node(Graph *graph, const Node *node, void *product)
{
    int sparse = sparse_operand(node, product);
    return sparse < 0 ? NULL : expand(graph, node, product, node->args[1 - sparse]);
}

Graph *skip_zeros(const Graph *graph)
{
    Product product;
    EACH(node, graph->nodes)
        if (!graph->sequential && sparse_operand(*node, &product) >= 0)
            return rewrite(graph, skip_in_node, &product);
    return CLONE(graph->job, (Graph *)graph, 1);
}
