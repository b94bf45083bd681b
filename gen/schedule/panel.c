#include "gen/schedule/panel.h"

#include "gen/schedule/transform.h"

#include <stdlib.h>

bool product_operand(const Nest *nest, int which, Operand *operand)
{
    int fold = nest_fold(nest);
    if (fold == NO_EXPR || nest->fold.kind != FOLD_DOT || nest->rank == nest->kept || nest->rank == MAX_AXES)
        return false;
    const int *args = nest->exprs.at[fold].args;
    const Access *access = nest->exprs.at[args[which]].access, *other = nest->exprs.at[args[!which]].access;
    if (!access || args[0] == args[1]) return false;
    EACH(shift, access->shifts)
        if (!shift->counter) return false;
    *operand = (Operand){args[which], access, -1, 1, 1};
    for (int axis = 0; axis < nest->rank; axis++) {
        *(access->strides[axis] ? &operand->cells : &operand->reuse) *= nest->extents[axis];
        bool own = axis < nest->kept && access->strides[axis] && !(other && other->strides[axis]);
        if (own && (operand->axis < 0 || llabs(access->strides[operand->axis]) != 1)) operand->axis = axis;
    }
    return true;
}

bool wants_rows(const Nest *nest, const Operand *operand)
{
    enum { WIDEST_VECTOR = 64 };
    return nest->fold.lanes * type_size(operand->access->buffer->type) >= WIDEST_VECTOR &&
           llabs(operand->access->strides[nest->rank - 1]) > 1;
}

Panels into_panels(Job *job, const Nest *nest, const Operand *operand, int64_t start, int64_t count,
                   int64_t width, int64_t pitch, Access place)
{
    int panel = operand->axis;
    Nest *product = nest_split(job, nest_slice(job, nest, panel, start, count), panel, width);
    Access *access = product->exprs.at[operand->expr].access;
    int64_t extents[MAX_AXES] = {0}, stride = pitch;
    place.strides[panel + 1] = 1;
    for (int axis = 0; axis < product->rank; axis++)
        extents[axis] = access->strides[axis] ? product->extents[axis] : 1;
    for (int turn = product->rank; turn >= 0; turn--) {
        /* The folded axes, then the panels, then the other kept axes. */
        int axis = turn > product->kept ? turn - 1 : turn == product->kept ? panel : turn;
        if (!access->strides[axis] || (turn < product->kept && (axis == panel || axis == panel + 1)))
            continue;
        if (turn == product->kept && width == 1) stride = padded_row(stride, place.buffer->type);
        place.strides[axis] = stride;
        stride *= extents[axis];
    }
    Nest *copy = copy_nest(job, product->rank, extents, &place, access);
    *access = place;
    return (Panels){copy, product, panel, stride};
}
