/* Chooses the order of every fold, once and for all targets, since it decides the bits. `choose_order`
 * is the policy; the rest carries it out. A long fold is cut along its first folded axis, either
 *
 *   - in blocks, which become a leading kept axis, so that a second fold adds up their partials, or
 *   - in a few chunks, each a fold of its own, added one after another with no array of partials.
 *
 * A long argmax has no order to choose, but is cut in blocks too, since only the best one need be searched.
 */
#include "gen/passes/passes.h"
#include "gen/passes/rewrite.h"
#include "gen/passes/terms.h"

#include <math.h>

enum {
    VECTOR_BYTES = 64,    /* the widest target's */
    TOTALS_BYTES = 256,   /* this many independent totals keep any processor's adders busy */
    TERMS_PER_LANE = 4,   /* fewer do not pay for joining the lanes */
    SHORT_CHAIN = 48,     /* its latency hides behind neighbouring work */
    MATRIX_SIDE = 8,      /* a product with two such sides is vectorised across its results */
    THIN_CELLS = 32 * 32, /* a product with fewer results gives threads too little to share */
    BLOCK_CHAIN = 1024,
    CHUNK_BYTES = 8 << 10, /* of one row: a panel of such rows stays in the cache */
    MOST_CHUNKS = 8,
    STREAMED_BYTES = 16 << 20,
    CACHED_BYTES = 24 << 10, /* of the rows that a thin product reads again and again */
    SHORTEST_BLOCK = 16,     /* in vectors: with fewer, joining their lanes costs more than the cache saves */
    FREE_BLOCK = 1 << 17,    /* the terms of a block when order does not matter */
    FREE_BLOCKS = 32,        /* or their number, if the result is small and the terms come from memory */
    NARROW_BYTES = 2048,
    LONG_SEARCH = 2048, /* the terms of an argmax that repay finding its best block first */
};

typedef struct {
    int lanes;
    int64_t piece; /* the most terms in a block or chunk, or 0 to leave the fold whole */
    bool chunks;
} Order;

static int64_t cells_between(const Node *node, int first, int end)
{
    return shape_cells((Shape){end - first, node->shape.extents + first});
}

/* What it costs to transpose a vector, or to join a total's lanes, in multiply-adds. */
static const double SHUFFLING = 3;

/* The share of the arithmetic peak with lanes along an operand's own cells, over two widths of vector. */
static double speed_across(OperandLayout operand, OperandLayout other, int lanes)
{
    double cells = (double)operand.own_cells;
    double filled = (cells / (double)round_up(operand.own_cells, lanes) +
                     cells / (double)round_up(operand.own_cells, lanes / 2)) /
                    2;
    return filled / (1 + (operand.contiguous && !operand.repacked) * SHUFFLING / (double)other.own_cells);
}

/* The same with lanes along `row` terms. Its tiles are small, so they load more. */
static double speed_along(const OperandLayout *operands, int64_t row, int lanes)
{
    double vectors = (double)ceil_div(row, lanes), work = (vectors + SHUFFLING) / 0.85;
    for (int i = 0; i < 2; i++)
        if (!operands[i].contiguous && !operands[i].repacked)
            work += vectors * SHUFFLING / (double)operands[!i].own_cells;
    return (double)row / lanes / work;
}

/* Whether a product is best as dots of rows, and if so how many terms of them stay in the cache. */
static int64_t cached_row(const OperandLayout *operands, int64_t row, int size)
{
    int lanes = VECTOR_BYTES / size;
    int64_t thin = MIN(operands[0].own_cells, operands[1].own_cells),
            rows = thin > 3 ? thin + MIN(4, MAX(operands[0].own_cells, operands[1].own_cells)) : thin;
    int64_t cached =
        thin == 1 ? row : MIN(row, MAX(SHORTEST_BLOCK, CACHED_BYTES / rows / VECTOR_BYTES) * lanes);
    if (2 * row < 3 * cached) cached = row;
    double across =
        MAX(speed_across(operands[0], operands[1], lanes), speed_across(operands[1], operands[0], lanes));
    return row >= lanes && speed_along(operands, cached, lanes) > across ? cached : 0;
}

static Order choose_order(const Graph *graph, FoldKind kind, Terms t)
{
    int rank = t.a->shape.rank, size = type_size(t.a->type);
    int64_t cells = cells_between(t.a, 0, t.kept), terms = cells_between(t.a, t.kept, rank);
    int64_t row = t.a->shape.extents[rank - 1];
    OperandLayout operands[2] = {0};
    term_layouts(graph, t, operands);
    if (fold_order_is_free(kind, t.a->type)) {
        /* Blocks give threads, and streams from memory, more to share. */
        if (cells < MATRIX_SIDE && terms >= 4 * FREE_BLOCK) return (Order){1, FREE_BLOCK};
        bool narrow =
            !operands[0].contiguous && cells * size <= NARROW_BYTES && cells * terms * size >= STREAMED_BYTES;
        return (Order){1, narrow ? terms / FREE_BLOCKS : 0};
    }

    bool matrix = MIN(operands[0].own_cells, operands[1].own_cells) >= MATRIX_SIDE;
    int64_t cached = t.b ? cached_row(operands, row, size) : 0;
    if (matrix && !cached && cells > THIN_CELLS) {
        int64_t chunk = CHUNK_BYTES / size;
        return (Order){1, terms > chunk ? chunk : 0, terms <= MOST_CHUNKS * chunk};
    }
    int lanes =
        (t.b ? cached > 0 : operands[0].contiguous && row * size >= VECTOR_BYTES) ? VECTOR_BYTES / size : 1;
    /* Memory is read fastest in several streams, so there it is blocks that give the independent totals. */
    bool from_memory = lanes > 1 && terms * size >= STREAMED_BYTES;
    while (!matrix && !from_memory && terms > SHORT_CHAIN && 2 * cells * lanes * size <= TOTALS_BYTES &&
           2 * lanes <= row && 2 * lanes * TERMS_PER_LANE <= terms)
        lanes *= 2;
    if (cached && cached < row && row == terms) return (Order){lanes, round_up(cached, lanes)};
    int64_t chain = terms / row * ceil_div(row, lanes);
    return (Order){lanes, chain > LONGEST_CHAIN ? (int64_t)BLOCK_CHAIN * lanes : 0};
}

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

/* Short rows that lie between kept cells fill no vector. Folding the other axes first leaves whole slabs. */
static bool has_short_rows(const Graph *graph, Terms t)
{
    int last = t.a->shape.rank - 1;
    if (t.b || !t.kept || last == t.kept || cells_between(t.a, t.kept, last) < 2L * TERMS_PER_LANE)
        return false;
    OperandLayout layout;
    term_layouts(graph, t, &layout);
    int64_t bytes = t.a->shape.extents[last] * type_size(t.a->type);
    return layout.contiguous && bytes < 2L * VECTOR_BYTES && bytes % VECTOR_BYTES;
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

/* The steps from one block of an argmax to the next, with little left over; or 0 to leave it whole. Many rows
 * are read well enough side by side, and computed terms would have to be computed twice. */
static int64_t searched_steps(const Graph *graph, Terms t)
{
    const Node *source = t.a;
    while (node_is_plain_view(source)) source = source->args[0];
    if (source->kind != NODE_PARAMETER || t.a->shape.rank != t.kept + 1) return 0;
    OperandLayout layout;
    term_layouts(graph, t, &layout);
    int64_t terms = t.a->shape.extents[t.kept],
            unit = layout.contiguous ? VECTOR_BYTES / type_size(t.a->type) : 1;
    if (terms < LONG_SEARCH) return 0;
    if (layout.contiguous && (terms < 2L * LONG_SEARCH || cells_between(t.a, 0, t.kept) >= MATRIX_SIDE))
        return 0;
    int64_t least = round_up((int64_t)(sqrt((double)terms) * (layout.contiguous ? 4 : 0.5)), unit),
            best = least;
    for (int64_t steps = least; steps < 2 * least; steps += unit)
        if (terms % steps < terms % best) best = steps;
    return best;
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
