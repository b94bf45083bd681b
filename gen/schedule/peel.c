#include "gen/schedule/peel.h"

#include "gen/schedule/panel.h"
#include "gen/schedule/tiling.h"
#include "gen/schedule/transform.h"

enum {
    TILE_ROWS = 6,        /* of the tile that fills the registers, of which there are 16 or 32 */
    LONGEST_ROW = 64,     /* a longer one's remainder is too small a part */
    LEAST_WORK = 1 << 21, /* multiply-adds that repay a second nest's code */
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
