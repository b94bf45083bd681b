/* Small tools on one nest. None changes what it computes. */
#include "ir/nest.h"

#include <stdlib.h>

Nest *nest_clone(Job *job, const Nest *nest)
{
    Nest *copy = duplicate(job, nest, 1, sizeof *nest);
    copy->exprs.at = CLONE(job, nest->exprs.at, nest->exprs.count);
    copy->exprs.capacity = nest->exprs.count;
    EACH(expr, copy->exprs) {
        if (!expr->access) continue;
        Access *access = expr->access = CLONE(job, expr->access, 1);
        access->shifts.at = access->shifts.count ? CLONE(job, access->shifts.at, access->shifts.count) : NULL;
        access->shifts.capacity = access->shifts.count;
    }
    return copy;
}

int64_t access_bytes(const Nest *nest, const Access *access)
{
    int64_t bytes = type_size(access->buffer->type);
    for (int axis = 0; axis < nest->rank; axis++) bytes *= access->strides[axis] ? nest->extents[axis] : 1;
    return bytes;
}

bool stores_terms(const Nest *nest, const Expr *expr)
{
    if (expr->kind != EXPR_STORE) return false;
    for (int axis = nest->kept; axis < nest->rank; axis++)
        if (expr->access->strides[axis]) return true;
    return false;
}

int nest_fold(const Nest *nest)
{
    for (int i = 0; i < nest->exprs.count; i++)
        if (nest->exprs.at[i].kind == EXPR_FOLD) return i;
    return NO_EXPR;
}

bool nest_order_is_free(const Nest *nest)
{
    const Expr *fold = &nest->exprs.at[nest_fold(nest)];
    return fold_order_is_free(nest->fold.kind, nest->exprs.at[fold->args[0]].type);
}

static void swap_integers(int64_t *values, int a, int b)
{
    int64_t old = values[a];
    values[a] = values[b];
    values[b] = old;
}

static void swap_axes(Nest *nest, int a, int b)
{
    swap_integers(nest->extents, a, b);
    EACH(expr, nest->exprs)
        if (expr->access) swap_integers(expr->access->strides, a, b);
}

static void remove_axis(Nest *nest, int axis)
{
    for (int next = axis + 1; next < nest->rank; next++) swap_axes(nest, next - 1, next);
    nest->rank--;
    if (axis < nest->kept) nest->kept--;
    nest->extents[nest->rank] = 0;
    EACH(expr, nest->exprs)
        if (expr->access) expr->access->strides[nest->rank] = 0;
}

/* The kept axes along which an access moves only if its checks do. */
static uint64_t still_axes(const Nest *nest, const Access *access)
{
    uint64_t axes = 0;
    for (int axis = 0; axis < nest->kept; axis++)
        if (!access->strides[axis] && nest->extents[axis] > 1) axes |= (uint64_t)1 << axis;
    return axes;
}

/* The axes along which a check may vary, if a store depends on one: those of the loads before it. */
static uint64_t ordered_axes(const Nest *nest)
{
    int last_check = NO_EXPR;
    uint64_t axes = 0;
    EACH(expr, nest->exprs) {
        if (expr->kind != EXPR_STORE) continue;
        EACH(shift, expr->access->shifts) {
            if (shift->counter) continue;
            last_check = MAX(last_check, shift->check);
            axes |= still_axes(nest, expr->access);
        }
    }
    for (int i = 0; i < last_check; i++)
        for (int axis = 0; nest->exprs.at[i].access && axis < nest->kept; axis++)
            if (nest->exprs.at[i].access->strides[axis] != 0) axes |= (uint64_t)1 << axis;
    return axes;
}

static void sort_kept_axes(Nest *nest)
{
    const Access *first = NULL;
    EACH(expr, nest->exprs)
        if (expr->kind == EXPR_STORE && !first) first = expr->access;
    uint64_t ordered = ordered_axes(nest);
    for (int a = 0; first && a < nest->kept; a++)
        for (int b = a + 1; b < nest->kept; b++)
            if (!((ordered >> a | ordered >> b) & 1) && llabs(first->strides[b]) > llabs(first->strides[a]))
                swap_axes(nest, a, b);
}

static bool merges_with_next(const Nest *nest, int axis)
{
    int next = axis + 1;
    if (next == nest->kept) return false;
    bool deals_lanes = next == nest->rank - 1 && axis >= nest->kept && nest->fold.lanes > 1;
    if (deals_lanes && nest->extents[next] % nest->fold.lanes != 0) return false;
    EACH(expr, nest->exprs)
        if (expr->access && expr->access->strides[axis] != expr->access->strides[next] * nest->extents[next])
            return false;
    return true;
}

void nest_normalize(Nest *nest)
{
    for (int axis = nest->rank - 1; axis >= 0; axis--)
        if (nest->extents[axis] == 1) remove_axis(nest, axis);
    sort_kept_axes(nest);
    for (int axis = nest->rank - 2; axis >= 0; axis--) {
        if (!merges_with_next(nest, axis)) continue;
        nest->extents[axis + 1] *= nest->extents[axis];
        remove_axis(nest, axis);
    }
}

void nest_prune(Job *job, Nest *nest)
{
    int count = nest->exprs.count;
    bool *needed = NEW_ARRAY(job, bool, count);
    for (int i = count - 1; i >= 0; i--) {
        const Expr *expr = &nest->exprs.at[i];
        needed[i] |= expr->kind == EXPR_STORE || expr->kind == EXPR_CHECK;
        if (!needed[i]) continue;
        for (int arg = 0; arg < MAX_OPERANDS; arg++)
            if (expr->args[arg] != NO_EXPR) needed[expr->args[arg]] = true;
    }

    int *moved = NEW_ARRAY(job, int, count);
    nest->exprs.count = 0;
    for (int i = 0; i < count; i++) {
        if (!needed[i]) continue;
        Expr expr = nest->exprs.at[i];
        for (int arg = 0; arg < MAX_OPERANDS; arg++)
            if (expr.args[arg] != NO_EXPR) expr.args[arg] = moved[expr.args[arg]];
        if (expr.access) {
            EACH(shift, expr.access->shifts)
                if (!shift->counter) shift->check = moved[shift->check];
        }
        moved[i] = nest->exprs.count;
        nest->exprs.at[nest->exprs.count++] = expr;
    }
}

static void spread_variation(const Nest *nest, uint64_t *varies)
{
    for (int i = 0; i < nest->exprs.count; i++) {
        const Expr *expr = &nest->exprs.at[i];
        for (int arg = 0; arg < MAX_OPERANDS; arg++)
            if (expr->args[arg] != NO_EXPR) varies[i] |= varies[expr->args[arg]];
        if (expr->kind == EXPR_FOLD) varies[i] &= ((uint64_t)1 << nest->kept) - 1;
        if (!expr->access) continue;
        for (int axis = 0; axis < nest->rank; axis++)
            if (expr->access->strides[axis] != 0) varies[i] |= (uint64_t)1 << axis;
        EACH(shift, expr->access->shifts)
            if (!shift->counter) varies[i] |= varies[shift->check];
    }
}

uint64_t *nest_variation(Job *job, const Nest *nest)
{
    uint64_t *varies = NEW_ARRAY(job, uint64_t, nest->exprs.count);
    spread_variation(nest, varies);
    /* An index that is the same along an axis names one cell again and again, which also needs order. */
    EACH(store, nest->exprs) {
        if (store->kind != EXPR_STORE) continue;
        uint64_t repeats = still_axes(nest, store->access);
        int check = NO_EXPR;
        EACH(shift, store->access->shifts)
            if (!shift->counter) repeats &= ~varies[check = shift->check];
        if (check == NO_EXPR || !repeats) continue;
        varies[check] |= repeats;
        spread_variation(nest, varies);
    }
    return varies;
}

uint64_t indexed_axes(Job *job, const Nest *nest, bool stored)
{
    uint64_t axes = 0, *variation = NULL;
    EACH(expr, nest->exprs) {
        if (expr->kind == EXPR_CHECK && !variation) variation = nest_variation(job, nest);
        if (expr->kind == EXPR_CHECK && !stored) axes |= variation[expr - nest->exprs.at];
        if (expr->kind != EXPR_STORE || !variation) continue;
        EACH(shift, expr->access->shifts)
            if (!shift->counter) axes |= variation[shift->check];
    }
    return axes;
}
