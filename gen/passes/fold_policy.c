#include "gen/passes/fold_policy.h"

#include <math.h>
#include <stdlib.h>

enum {
    VECTOR_BYTES = 64,    /* the widest target's */
    TOTALS_BYTES = 256,   /* this many independent totals keep any processor's adders busy */
    TERMS_PER_LANE = 4,   /* fewer do not pay for joining the lanes */
    SHORT_CHAIN = 48,     /* its latency hides behind neighbouring work; half as much of a product's does */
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

Order choose_order(const Graph *graph, FoldKind kind, Terms t)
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
    while (!matrix && !from_memory && terms > SHORT_CHAIN / (t.b ? 2 : 1) &&
           2 * cells * lanes * size <= TOTALS_BYTES && 2 * lanes <= row &&
           2 * lanes * TERMS_PER_LANE <= terms)
        lanes *= 2;
    /* Short rows of kept cells fill a vector only together with the next few terms. */
    int64_t gap = t.b ? 0 : llabs(operands[0].stride) * size;
    while (gap > size && !(gap & (gap - 1)) && lanes * gap < VECTOR_BYTES &&
           2 * lanes * TERMS_PER_LANE <= row)
        lanes *= 2;
    if (cached && cached < row && row == terms) return (Order){lanes, round_up(cached, lanes)};
    int64_t chain = terms / row * ceil_div(row, lanes);
    return (Order){lanes, chain > LONGEST_CHAIN ? (int64_t)BLOCK_CHAIN * lanes : 0};
}

bool has_short_rows(const Graph *graph, Terms t)
{
    int last = t.a->shape.rank - 1;
    if (t.b || !t.kept || last == t.kept || cells_between(t.a, t.kept, last) < 2L * TERMS_PER_LANE)
        return false;
    OperandLayout layout;
    term_layouts(graph, t, &layout);
    int64_t bytes = t.a->shape.extents[last] * type_size(t.a->type);
    return layout.contiguous && bytes < 2L * VECTOR_BYTES && bytes % VECTOR_BYTES;
}

int64_t searched_steps(const Graph *graph, Terms t)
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
