/* Memory is read fastest in several streams. So distant parts of a huge array take short turns, of a few rows
 * or a band; or, if its rows are long, go through one tile together. */
#include "gen/schedule/bands.h"
#include "gen/schedule/strategy.h"

#include <stdlib.h>

enum { PARTS = 4 };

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
    Offer offer = {.unseen = STREAMING_SAVES};
    for_each_block(job, parts, sizes, NULL, banded ? fold_in_bands : add_block, &band, &offer.steps);
    offer.steps.at->followed = true;
    if (left) add_block(job, nest_slice(job, nest, outer, extent - left, left), NULL, &offer.steps);
    PUSH(job, *offers, offer);
}
