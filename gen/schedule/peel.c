#include "gen/schedule/peel.h"

#include "gen/schedule/panel.h"
#include "gen/schedule/ride.h"
#include "gen/schedule/tiling.h"
#include "gen/schedule/transform.h"

enum {
    TILE_ROWS = 6,                /* of the tile that fills the registers, of which there are 16 or 32 */
    LONGEST_ROW = 64,             /* a longer one's remainder is too small a part */
    LEAST_WORK = 1 << 21,         /* multiply-adds that repay a second nest's code */
    MOST_TOTALS_BYTES = 16 << 10, /* that wait for their epilogue in the first cache */
};

Steps peel_remainder(Job *job, const Nest *nest)
{
    Steps parts = {0};
    for (int which = 0; which < 2 && !parts.count; which++) {
        Operand weights;
        if (!product_operand(nest, which, &weights) || weights.axis != nest->kept - 1 ||
            weights.cells * weights.reuse < LEAST_WORK)
            continue;
        int axis = nest->kept - 1;
        while (axis >= 0 && weights.access->strides[axis]) axis--;
        if (axis < 0) continue;
        int64_t extent = nest->extents[axis], left = extent % TILE_ROWS;
        if (extent < TILE_ROWS || extent > LONGEST_ROW || extent == weights.reuse || !left ||
            left > TILE_ROWS / 2)
            continue;
        if (indexed_axes(job, nest, true)) break; /* its points go in order */
        PUSH(job, parts, nest_step(nest_slice(job, nest, axis, 0, extent - left)));
        PUSH(job, parts, nest_step(nest_slice(job, nest, axis, extent - left, left)));
    }
    return parts;
}

static bool has_slow_epilogue(Job *job, const Nest *nest, int fold)
{
    bool slow = false, *follows = NEW_ARRAY(job, bool, nest->exprs.count);
    follows[fold] = true;
    for (int i = 0; i < nest->exprs.count; i++) {
        const Expr *expr = &nest->exprs.at[i];
        if (expr->kind == EXPR_CHECK) return false;
        for (int n = 0; n < MAX_OPERANDS && expr->args[n] != NO_EXPR; n++)
            follows[i] |= follows[expr->args[n]];
        slow |= follows[i] && expr->kind == EXPR_APPLY && (expr->op == OP_SQRT || expr->op >= OP_EXP);
    }
    return slow;
}

Steps peel_epilogue(Job *job, const Nest *nest)
{
    Steps parts = {0};
    int fold = nest_fold(nest);
    if (fold == NO_EXPR || !nest->kept || has_rider(nest) || !has_slow_epilogue(job, nest, fold))
        return parts;
    Type type = nest->exprs.at[fold].type;
    Access totals = {0};
    int64_t cells = 1;
    for (int axis = nest->kept - 1; axis >= 0; cells *= nest->extents[axis--]) totals.strides[axis] = cells;
    if (cells * type_size(type) > MOST_TOTALS_BYTES) return parts;
    totals.buffer = temporary_buffer(job, type, cells);
    PUSH(job, parts, nest_step(nest_with_totals(job, nest, &totals, false, true)));
    Nest *rest = nest_clone(job, nest);
    rest->exprs.at[fold] =
        (Expr){EXPR_LOAD, type, {NO_EXPR, NO_EXPR, NO_EXPR}, .access = CLONE(job, &totals, 1)};
    nest_prune(job, rest);
    rest->rank = rest->kept;
    rest->fold = (Fold){0};
    PUSH(job, parts, nest_step(rest));
    return parts;
}
