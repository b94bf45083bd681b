#include "gen/schedule/ride.h"

#include <string.h>

bool has_rider(const Nest *nest)
{
    EACH(expr, nest->exprs)
        if (stores_terms(nest, expr)) return true;
    return false;
}

/* The rider with the fold's axes, if each nest's access goes through its cells in the same pattern. */
static Nest *aligned_by(Job *job, const Nest *rider, const Access *own, const Nest *fold, const Access *other)
{
    int source[MAX_AXES];
    int64_t scale[MAX_AXES] = {0};
    for (int axis = 0; axis < rider->rank; axis++) {
        int64_t covered = 1;
        while (covered < rider->extents[axis]) {
            int next = 0;
            while (next < fold->rank && (scale[next] || other->strides[next] != covered * own->strides[axis]))
                next++;
            if (next == fold->rank) return NULL;
            source[next] = axis;
            scale[next] = covered;
            covered *= fold->extents[next];
        }
        if (covered != rider->extents[axis]) return NULL;
    }
    Nest *aligned = nest_clone(job, rider);
    for (int axis = 0; axis < fold->rank; axis++) {
        if (!scale[axis]) return NULL;
        for (int i = 0; i < rider->exprs.count; i++)
            if (rider->exprs.at[i].access)
                aligned->exprs.at[i].access->strides[axis] =
                    rider->exprs.at[i].access->strides[source[axis]] * scale[axis];
    }
    aligned->rank = fold->rank;
    aligned->kept = fold->kept;
    aligned->fold = fold->fold;
    memcpy(aligned->extents, fold->extents, sizeof fold->extents);
    return aligned;
}

static Nest *aligned_with(Job *job, const Nest *rider, const Nest *fold)
{
    Nest *aligned = NULL;
    EACH(own, rider->exprs)
        EACH(other, fold->exprs)
            if (!aligned && own->access && other->access && own->access->buffer == other->access->buffer)
                aligned = aligned_by(job, rider, own->access, fold, other->access);
    return aligned;
}

static bool same_cells(const Access *a, const Access *b)
{
    bool same = a->offset == b->offset && a->shifts.count == b->shifts.count &&
                memcmp(a->strides, b->strides, sizeof a->strides) == 0;
    for (int i = 0; same && i < a->shifts.count; i++)
        same = a->shifts.at[i].counter == b->shifts.at[i].counter &&
               a->shifts.at[i].stride == b->shifts.at[i].stride;
    return same;
}

/* Whether one of the rider's accesses may share its tiles with another access. A row's last step repeats some
 * points, so nothing may overwrite what the terms read until the fold is done. */
static bool agree(const Nest *nest, const Expr *own, const Expr *other, bool in_rider)
{
    if (own == other || own->access->buffer != other->access->buffer) return true;
    if (own->kind == EXPR_LOAD && other->kind == EXPR_LOAD) return true;
    return !in_rider && own->kind != other->kind && !stores_terms(nest, other) &&
           same_cells(own->access, other->access);
}

static bool can_share_tiles(const Nest *aligned, const Nest *fold)
{
    EACH(own, aligned->exprs) {
        if (!own->access) continue;
        EACH(other, aligned->exprs)
            if (other->access && !agree(aligned, own, other, true)) return false;
        EACH(other, fold->exprs)
            if (other->access && !agree(fold, own, other, false)) return false;
    }
    return true;
}

/* A formula leaves registers for too few rows, whose totals are then slow to finish. */
static bool is_light(const Nest *nest)
{
    enum { MOST_EXPRS = 32 };
    EACH(expr, nest->exprs)
        if (expr->kind == EXPR_CHECK || (expr->kind == EXPR_APPLY && expr->op >= OP_EXP)) return false;
    return nest->exprs.count <= MOST_EXPRS;
}

Nest *nest_with_rider(Job *job, const Nest *rider, const Nest *fold)
{
    if (nest_fold(rider) != NO_EXPR || fold->rank == fold->kept || fold->fold.kind == FOLD_DOT ||
        !is_light(rider) || !is_light(fold))
        return NULL;
    Nest *both = aligned_with(job, rider, fold);
    if (!both || !can_share_tiles(both, fold)) return NULL;
    int own = both->exprs.count, *moved = NEW_ARRAY(job, int, fold->exprs.count);
    const Nest *rest = nest_clone(job, fold);
    for (int i = 0; i < rest->exprs.count; i++) {
        Expr expr = rest->exprs.at[i];
        for (int n = 0; n < MAX_OPERANDS; n++)
            if (expr.args[n] != NO_EXPR) expr.args[n] = moved[expr.args[n]];
        moved[i] = both->exprs.count;
        for (const Expr *store = both->exprs.at; store < both->exprs.at + own; store++)
            if (expr.kind == EXPR_LOAD && store->kind == EXPR_STORE &&
                store->access->buffer == expr.access->buffer)
                moved[i] = store->args[0];
        if (moved[i] == both->exprs.count) PUSH(job, both->exprs, expr);
    }
    return both;
}
