/* A tile that folds down the columns of a large array takes a line from each row, and no prefetcher follows
 * that. In bands of a few rows, each row is read from end to end. */
#include "gen/schedule/bands.h"
#include "gen/schedule/panel.h"
#include "gen/schedule/strategy.h"
#include "gen/schedule/tiling.h"

#include <stdlib.h>

enum {
    ROWS_AT_ONCE = 8,
    PRODUCT_ROWS_AT_ONCE = 16,
    HELD_ROWS = 4,
    HELD_CELLS = 3,
    WIDE_ROW_VECTORS = 12,
    BAND_BYTES = 8 << 10
};

/* The largest load whose every step along the fold is a long way on, or NULL. */
static const Access *walked_down(const Target *target, const Nest *nest)
{
    const Access *largest = NULL;
    int64_t most = 2 * target->l1_bytes;
    EACH(expr, nest->exprs) {
        if (expr->kind == EXPR_CHECK) return NULL;
        if (expr->kind != EXPR_LOAD) continue;
        int64_t size = type_size(expr->type), bytes = access_bytes(nest, expr->access);
        if (llabs(expr->access->strides[nest->rank - 1]) * size <=
                (int64_t)WIDE_ROW_VECTORS * MAX(size, target->vector_bytes) ||
            bytes <= most)
            continue;
        largest = expr->access;
        most = bytes;
    }
    return largest;
}

/* A deep product with few results: each band of its operands serves all the tiles while it is in cache. */
void offer_banded_product(Job *job, const Target *target, const Nest *nest, const Surroundings *around,
                          Offers *offers)
{
    (void)around;
    Operand a, b;
    if (!can_resume(nest) || !product_operand(nest, 0, &a) || !product_operand(nest, 1, &b)) return;
    if (a.access->buffer->packed || b.access->buffer->packed) return; /* panels are read from end to end */
    int64_t sizes[MAX_AXES], size = type_size(a.access->buffer->type), batch = 1, totals = size;
    for (int axis = 0; axis < nest->kept; axis++) {
        bool shared = a.access->strides[axis] && b.access->strides[axis];
        *(shared ? &batch : &totals) *= nest->extents[axis];
        sizes[axis] = shared ? 1 : nest->extents[axis];
    }
    int64_t depth = nest->extents[nest->kept], bytes = (a.cells + b.cells) / batch * size;
    int64_t band = target->l1_bytes / 2 * depth / bytes / PRODUCT_ROWS_AT_ONCE * PRODUCT_ROWS_AT_ONCE;
    if (totals > target->l1_bytes / 4 || bytes <= 2 * target->l1_bytes || !band || MIN(a.reuse, b.reuse) == 1)
        return;
    Offer offer = {0};
    for_each_block(job, nest, sizes, NULL, fold_in_bands, &band, &offer.steps);
    PUSH(job, *offers, offer);
}

void offer_streamed_fold(Job *job, const Target *target, const Nest *nest, const Surroundings *around,
                         Offers *offers)
{
    (void)around;
    if (!can_resume(nest)) return;
    const Access *walked = walked_down(target, nest);
    if (!walked) return;
    int64_t rows = 1, totals = type_size(walked->buffer->type), sizes[MAX_AXES];
    for (int axis = nest->kept + 1; axis < nest->rank; axis++) rows *= nest->extents[axis];
    int64_t row_bytes = llabs(walked->strides[nest->kept]) * totals;
    /* Past the second cache, rows that share a page mislead the prefetchers. */
    bool close = row_bytes < PAGE_BYTES && buffer_bytes(walked->buffer) > 2 * target->l2_bytes;
    int64_t band =
        MAX(1, (nest->fold.kind == FOLD_DOT ? PRODUCT_ROWS_AT_ONCE : ROWS_AT_ONCE >> close) / rows);
    band = MAX(band, BAND_BYTES / MAX(1, row_bytes) / ROWS_AT_ONCE * ROWS_AT_ONCE);
    if (nest->extents[nest->kept] < 2 * band) return;

    /* Outside the bands go the axes that step over whole columns, and as much as keeps the totals in cache.
     */
    int widest = -1;
    for (int axis = 0; axis < nest->kept; axis++) {
        bool outer = llabs(walked->strides[axis]) > llabs(walked->strides[nest->kept]);
        totals *= sizes[axis] = outer ? 1 : nest->extents[axis];
        if (walked->strides[axis] && !outer && (widest < 0 || sizes[axis] > sizes[widest])) widest = axis;
    }
    if (widest < 0 || totals / sizes[widest] > 16L * type_size(walked->buffer->type)) return;
    /* In a short enough band, a thin product keeps all its other operand's cells in registers. */
    int64_t thin = totals / sizes[widest] / type_size(walked->buffer->type);
    bool held = nest->fold.kind == FOLD_DOT && rows == 1 && thin <= HELD_CELLS;
    if (held) band = HELD_ROWS;
    int64_t blocks =
        ceil_div(totals, nest->fold.kind == FOLD_DOT && !held ? target->l2_bytes / 4 : target->l1_bytes / 2);
    sizes[widest] = MIN(sizes[widest], round_up(ceil_div(sizes[widest], blocks), 96));
    /* From memory, each further row that a tile walks down is another miss that nothing hides. A band of
     * short rows is one stream, so those do better in parts. */
    bool from_memory = nest->fold.kind != FOLD_DOT && row_bytes > 2L * TURN_BYTES &&
                       nest->extents[nest->kept] * rows > 3L * ROWS_AT_ONCE &&
                       buffer_bytes(walked->buffer) > target->l3_bytes;
    Offer offer = {.unseen = held || from_memory ? STREAMING_SAVES : 0};
    for_each_block(job, nest, sizes, NULL, fold_in_bands, &band, &offer.steps);
    PUSH(job, *offers, offer);
}
