/* A tile that folds down the columns of a large array takes a line from each row, and no prefetcher follows
 * that. Folding a few rows at a time keeps the order, since each total resumes where it stopped. */
#include "gen/schedule/panel.h"
#include "gen/schedule/strategy.h"
#include "gen/schedule/tiling.h"
#include "gen/schedule/transform.h"

#include <stdlib.h>

enum { ROWS_AT_ONCE = 8, PRODUCT_ROWS_AT_ONCE = 16, WIDE_ROW_VECTORS = 12, BAND_BYTES = 8 << 10 };
enum { PARTS = 4, TURN_BYTES = 1024 };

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

static bool can_resume(const Nest *nest)
{
    return nest->rank > nest->kept && nest->fold.lanes == 1 && nest->fold.kind < FOLD_ARGMAX;
}

/* The nest, resuming from `totals` and stopping there, as asked. */
static Nest *resumed(Job *job, Nest *nest, const Access *totals, bool resumes, bool stops)
{
    int fold = nest_fold(nest);
    Type type = nest->exprs.at[fold].type;
    __typeof__(nest->exprs) exprs = {0};
    PUSH(job, exprs,
         (Expr){EXPR_LOAD,
                type,
                {NO_EXPR, NO_EXPR, NO_EXPR},
                .access = duplicate(job, totals, 1, sizeof *totals)});
    EACH(expr, nest->exprs) {
        for (int i = 0; i < MAX_OPERANDS; i++) expr->args[i] += expr->args[i] != NO_EXPR;
        if (expr->kind == EXPR_FOLD && resumes) expr->args[2] = 0;
        if (stops && expr->kind == EXPR_STORE)
            *expr = (Expr){EXPR_CONSTANT, type, {NO_EXPR, NO_EXPR, NO_EXPR}};
        PUSH(job, exprs, *expr);
    }
    if (stops)
        PUSH(job, exprs,
             (Expr){EXPR_STORE,
                    type,
                    {fold + 1, NO_EXPR, NO_EXPR},
                    .access = duplicate(job, totals, 1, sizeof *totals)});
    nest->exprs = exprs;
    nest_prune(job, nest);
    return nest;
}

static void fold_in_bands(Job *job, const Nest *nest, void *rows, Steps *steps)
{
    int64_t band = *(const int64_t *)rows;
    int axis = nest->kept;
    int64_t cells = 1, bands = ceil_div(nest->extents[axis], band), last = (bands - 1) * band;
    Access totals = {0};
    for (int kept = nest->kept - 1; kept >= 0; cells *= nest->extents[kept--]) totals.strides[kept] = cells;
    totals.buffer = temporary_buffer(job, nest->exprs.at[nest_fold(nest)].type, cells);
    PUSH(job, *steps, nest_step(resumed(job, nest_slice(job, nest, axis, 0, band), &totals, false, true)));
    if (bands > 2) {
        Step loop = block_loop(job, bands - 2, 1, false);
        Nest *middle =
            nest_slice_at(job, nest_slice(job, nest, axis, band, band), axis, loop.counter, band, band);
        PUSH(job, loop.body, nest_step(resumed(job, middle, &totals, true, true)));
        PUSH(job, *steps, loop);
    }
    PUSH(job, *steps,
         nest_step(resumed(job, nest_slice(job, nest, axis, last, nest->extents[axis] - last), &totals, true,
                           false)));
}

/* A deep product with few results: each band of its operands serves all the tiles while it is in cache. */
void offer_banded_product(Job *job, const Target *target, const Nest *nest, const Surroundings *around,
                          Offers *offers)
{
    (void)around;
    Operand a, b;
    if (nest->fold.lanes > 1 || !product_operand(nest, 0, &a) || !product_operand(nest, 1, &b)) return;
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
    int64_t blocks =
        ceil_div(totals, nest->fold.kind == FOLD_DOT ? target->l2_bytes / 4 : target->l1_bytes / 2);
    sizes[widest] = MIN(sizes[widest], round_up(ceil_div(sizes[widest], blocks), 96));
    /* From memory, each further row that a tile walks down is another miss that nothing hides. A band of
     * short rows is one stream, so those do better in parts. */
    Offer offer = {.favoured = nest->fold.kind != FOLD_DOT && row_bytes > 2L * TURN_BYTES &&
                               nest->extents[nest->kept] * rows > 3L * ROWS_AT_ONCE &&
                               buffer_bytes(walked->buffer) > target->l3_bytes};
    for_each_block(job, nest, sizes, NULL, fold_in_bands, &band, &offer.steps);
    PUSH(job, *offers, offer);
}

/* Memory is read fastest in several streams. So distant parts of a huge array take short turns, of a few rows
 * or a band; or, if its rows are long, go through one tile together. */
void offer_fold_in_parts(Job *job, const Target *target, const Nest *nest, const Surroundings *around,
                         Offers *offers)
{
    (void)around;
    const Access *huge = NULL;
    EACH(expr, nest->exprs) {
        if (expr->kind == EXPR_CHECK) return;
        if (expr->kind == EXPR_LOAD && buffer_bytes(expr->access->buffer) > target->l3_bytes &&
            access_bytes(nest, expr->access) > target->l2_bytes)
            huge = expr->access;
    }
    if (!huge || nest->rank == nest->kept || nest->rank == MAX_AXES || nest->fold.kind == FOLD_DOT) return;
    int outer = 0;
    for (int axis = 0; axis < nest->rank; axis++)
        if (llabs(huge->strides[axis]) > llabs(huge->strides[outer])) outer = axis;
    int64_t extent = nest->extents[outer], left = extent % PARTS, sizes[MAX_AXES];
    int64_t turn = TURN_BYTES / type_size(huge->buffer->type), slab = llabs(huge->strides[outer]);
    if (outer >= nest->kept || extent < 2L * PARTS) return;
    int64_t row = MAX(1, llabs(huge->strides[nest->kept])), band = MAX(1, turn / 2 / row);
    bool along_rows = llabs(huge->strides[nest->rank - 1]) == 1, large = slab > 4 * turn,
         banded = large && !along_rows;
    if (large && along_rows && nest->kept > 1) return; /* a tile would take a part's own rows */
    if (banded && (!can_resume(nest) || row > 2 * turn || nest->extents[nest->kept] < 2 * band)) return;

    Nest *parts = nest_split(job, nest_slice(job, nest, outer, 0, extent - left), outer, extent / PARTS);
    for (int axis = 0; axis < nest->kept; axis++) /* the parts' own axis is new, at `outer` */
        sizes[axis + (axis >= outer)] = llabs(huge->strides[axis]) > 4 * turn ? 1 : nest->extents[axis];
    sizes[outer] = PARTS;
    for (sizes[outer + 1] = 1; sizes[outer + 1] * slab <= turn / 2;) sizes[outer + 1] *= 2;
    Offer offer = {.favoured = true};
    for_each_block(job, parts, sizes, NULL, banded ? fold_in_bands : add_block, &band, &offer.steps);
    offer.steps.at->followed = true;
    if (left) add_block(job, nest_slice(job, nest, outer, extent - left, left), NULL, &offer.steps);
    PUSH(job, *offers, offer);
}
