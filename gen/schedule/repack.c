/* Products. Register tiles run over the whole of k, so a result is stored once. What remains to arrange is
 * that the operand under the lanes is contiguous, and that a block of it stays in the second-level cache
 * while the other operand streams past. */
#include "gen/schedule/by_tile.h"
#include "gen/schedule/panel.h"
#include "gen/schedule/strategy.h"
#include "gen/schedule/transform.h"

#include <stdlib.h>

/* How often cells must be read to repay a copy that only improves their locality. */
enum { AMPLE_REUSE = 20, FAR_BYTES = 256 };

typedef struct {
    Job *job;
    const Target *target;
    const Surroundings *around;
    Offer offer;
} Packing;

static int64_t depth_of(const Nest *nest, const Operand *operand)
{
    int64_t depth = 1;
    for (int axis = nest->kept; axis < nest->rank; axis++)
        depth *= operand->access->strides[axis] ? nest->extents[axis] : 1;
    return depth;
}

/* Whether one step of the fold leaves the cache lines of the last far behind. */
static bool jumps(const Nest *nest, const Operand *operand)
{
    return llabs(operand->access->strides[nest->rank - 1]) * type_size(operand->access->buffer->type) >
           FAR_BYTES;
}

static bool is_invariant(const Surroundings *around, const Access *access)
{
    if (!around || map_find_pointer(&around->written, access->buffer)) return false;
    EACH(shift, access->shifts)
        if (shift->counter == around->counter) return false;
    return true;
}

static void add_copy(Packing *packing, Nest *copy)
{
    bool once = is_invariant(packing->around, copy->exprs.at[0].access);
    PUSH(packing->job, *(once ? &packing->offer.before : &packing->offer.steps), nest_step(copy));
}

/* Whether an operand stays in the first cache while all of the other goes by. */
static bool is_tiny(const Target *target, const Nest *nest, int which)
{
    Operand operand;
    return product_operand(nest, which, &operand) && operand.reuse >= AMPLE_REUSE &&
           access_bytes(nest, operand.access) <= target->l1_bytes / 4;
}

/* The points along `axis` whose cells of the operand fill `room` bytes, in a number of blocks that threads
 * can share. */
static int64_t block_size(const Nest *nest, const Operand *operand, int axis, int64_t room)
{
    int64_t extent = nest->extents[axis], bytes = type_size(operand->access->buffer->type);
    for (int other = 0; other < nest->rank; other++) {
        int64_t stride = llabs(operand->access->strides[other]);
        if (stride && stride < operand->access->strides[axis]) bytes *= nest->extents[other];
    }
    int64_t blocks = ceil_div(extent, MAX(1, room / bytes));
    return ceil_div(extent, blocks > 1 ? round_up(blocks, 2) : 1);
}

/* Runs a product, and the copy that feeds it if there is one, a block of the operand at a time. */
static void add_blocked(Packing *packing, Nest *copy, Nest *product, int which)
{
    Job *job = packing->job;
    Operand operand;
    product_operand(product, which, &operand);
    int axis = -1;
    for (int other = 0; other < product->kept; other++)
        if (product->extents[other] > 1 &&
            operand.access->strides[other] > (axis < 0 ? 0 : operand.access->strides[axis]))
            axis = other;
    bool outermost =
        axis >= 0 && operand.access->strides[axis] > llabs(operand.access->strides[product->kept]);
    /* A tiny partner costs nothing to read again, so then a copy need never leave the first cache. */
    const Target *target = packing->target;
    int64_t room = copy && is_tiny(target, product, !which) ? target->l1_bytes / 4 : target->l2_bytes / 2;
    int64_t size = outermost ? block_size(product, &operand, axis, room) : 0;
    if (!outermost || size == product->extents[axis]) {
        if (copy) add_copy(packing, copy);
        PUSH(job, packing->offer.steps, nest_step(product));
        return;
    }
    FusedGroup group = {.extent = product->extents[axis]};
    if (copy) {
        PUSH(job, group.members, (Member){copy, axis});
        PUSH(job, group.intermediates,
             (Intermediate){operand.access->buffer, operand.access->strides[axis] * group.extent});
    }
    PUSH(job, group.members, (Member){product, axis});
    append_steps(job, &packing->offer.steps, run_by_tile(job, &group, size, false, &(Map){0}));
}

static Panels copied(Job *job, const Nest *nest, const Operand *operand, int64_t start, int64_t count,
                     int64_t width, int64_t pitch)
{
    Buffer *buffer = temporary_buffer(job, operand->access->buffer->type, 0);
    Panels panels = into_panels(job, nest, operand, start, count, width, pitch, (Access){buffer});
    buffer->cells = panels.cells;
    return panels;
}

static bool can_copy(const Operand *operand)
{
    return operand->axis >= 0 && operand->cells <= operand->access->buffer->cells;
}

static const Nest *as_rows(Packing *packing, const Nest *nest, const Operand *operand)
{
    Panels rows = copied(packing->job, nest, operand, 0, nest->extents[operand->axis], 1, 1);
    add_copy(packing, rows.copy);
    return nest_step(rows.product).nest;
}

/* The other operand is read a cell at a time, down k, so it is best as rows. */
static const Nest *with_rows(Packing *packing, const Nest *nest, int which)
{
    Operand operand;
    if (!product_operand(nest, which, &operand) || !can_copy(&operand) || !jumps(nest, &operand) ||
        operand.reuse < 4L * AMPLE_REUSE ||
        operand.cells * type_size(operand.access->buffer->type) <= packing->target->l2_bytes / 4)
        return nest;
    return as_rows(packing, nest, &operand);
}

/* Rows that are read again and again are worth laying out afresh. */
static bool wants_padding(const Nest *nest, const Operand *operand)
{
    int64_t pitch = llabs(operand->access->strides[operand->axis]);
    return operand->reuse >= 4L * AMPLE_REUSE && nest->extents[operand->axis] > 1 &&
           padded_row(pitch, operand->access->buffer->type) != pitch;
}

/* Where lanes run along k, both are. */
static void add_with_rows(Job *job, const Nest *block, void *data, Steps *steps)
{
    Packing *packing = data;
    const Nest *product = nest_step(nest_clone(job, block)).nest;
    packing->offer.steps = (Steps){0};
    for (int which = 0; which < 2; which++) {
        Operand operand;
        if (product_operand(product, which, &operand) && can_copy(&operand) && operand.reuse > 1 &&
            (wants_rows(product, &operand) || wants_padding(product, &operand)))
            product = as_rows(packing, product, &operand);
    }
    append_steps(job, steps, packing->offer.steps);
    add_block(job, product, NULL, steps);
}

/* The blocks of a deep product go one at a time, so that each one's rows are read while still in cache. */
static void offer_rows(Packing *packing, const Nest *nest, Offers *offers)
{
    Steps steps = {0};
    add_with_rows(packing->job, nest, packing, &steps);
    if (steps.count + packing->offer.before.count == 1) return; /* nothing was copied */
    PUSH(packing->job, *offers, (Offer){steps, packing->offer.before});

    Operand a, b;
    if (!product_operand(nest, 0, &a) || !product_operand(nest, 1, &b) || !a.access->strides[0] ||
        !b.access->strides[0] || nest->kept < 2 || packing->offer.before.count ||
        MIN(a.cells, b.cells) * type_size(a.access->buffer->type) <= packing->target->l1_bytes)
        return;
    int64_t sizes[MAX_AXES];
    for (int axis = 0; axis < nest->kept; axis++) sizes[axis] = axis ? nest->extents[axis] : 1;
    Offer offer = {0};
    for_each_block(packing->job, nest, sizes, NULL, add_with_rows, &(Packing){packing->job, packing->target},
                   &offer.steps);
    PUSH(packing->job, *offers, offer);
}

static void pack(Packing *packing, const Nest *nest, int which, int64_t lanes)
{
    Operand operand;
    product_operand(nest, which, &operand);
    int64_t extent = nest->extents[operand.axis], width = lanes * (packing->target->registers >= 32 ? 4 : 2);
    bool small = depth_of(nest, &operand) * extent * type_size(operand.access->buffer->type) <=
                 packing->target->l1_bytes / 2;
    int64_t panels = small ? 0 : extent / width, left = extent - panels * width;
    if (panels && left && left <= lanes) left += (panels--, width); /* too narrow to stand alone */
    if (panels) {
        Panels most = copied(packing->job, nest, &operand, 0, panels * width, width, width);
        add_blocked(packing, most.copy, most.product, which);
    }
    if (left) {
        Panels rest = copied(packing->job, nest, &operand, extent - left, left, left,
                             left > lanes ? round_up(left, lanes) : left);
        add_blocked(packing, rest.copy, rest.product, which);
    }
}

/* The share of the time that transposing an operand beforehand saves, beyond what the model sees. Without it
 * a tile transposes either the operand or its results, and the multiply-adds wait. The first happens if the
 * partner is too narrow for the lanes, and takes longest with 4-byte cells; the second counts in a short
 * product. */
static double saved_by_transposing(const Target *target, const Nest *nest, const Operand *operand, int which)
{
    enum { SHORT_DEPTH = 16, WIDE_RESULT = 16 };
    int size = type_size(operand->access->buffer->type);
    int64_t depth = depth_of(nest, operand);
    bool narrow = operand->reuse < target->vector_bytes / size && is_tiny(target, nest, !which);
    if (narrow && size == 4 && depth > 4 && operand->cells * size > target->l1_bytes / 2) return 0.2;
    bool along_result = operand->axis == nest->kept - 1 && nest->extents[operand->axis] >= WIDE_RESULT;
    return along_result && depth > 2 && depth <= SHORT_DEPTH ? 0.09 : 0;
}

void offer_repacked_product(Job *job, const Target *target, const Nest *nest, const Surroundings *around,
                            Offers *offers)
{
    if (nest->fold.lanes > 1) offer_rows(&(Packing){job, target, around}, nest, offers);
    int first = offers->count;
    bool needed = false;
    for (int which = 0; which < 2 && nest->fold.lanes == 1; which++) {
        Operand operand;
        if (!product_operand(nest, which, &operand) || operand.axis < 0) continue;
        Packing packing = {job, target, around};
        int size = type_size(operand.access->buffer->type);
        int64_t lanes = MAX(1, target->vector_bytes / size), extent = nest->extents[operand.axis];
        int64_t reuse = operand.reuse * (is_invariant(around, operand.access) ? around->counter->count : 1);
        bool contiguous = operand.access->strides[operand.axis] == 1;
        bool large = depth_of(nest, &operand) * extent * size > target->l1_bytes && reuse >= AMPLE_REUSE;
        if (contiguous && !jumps(nest, &operand)) {
            if (operand.cells * size <= target->l2_bytes / 2 || operand.reuse == 1) continue;
            add_blocked(&packing, NULL, nest_clone(job, nest), which);
        } else if (can_copy(&operand) && (contiguous ? large : reuse > 1 && 2 * extent > lanes)) {
            /* Lanes that do not run along the result pay for transposing it, which only a thin product
             * repays. */
            if (large && operand.axis != nest->kept - 1 &&
                nest->extents[nest->kept - 1] > 4 * extent * AMPLE_REUSE)
                continue;
            needed |=
                large && reuse >= 4L * AMPLE_REUSE && operand.axis == nest->kept - 1 && extent >= 4 * lanes;
            if (!contiguous) packing.offer.unseen = saved_by_transposing(target, nest, &operand, which);
            pack(&packing, large ? with_rows(&packing, nest, !which) : nest, which, lanes);
        } else {
            continue;
        }
        PUSH(job, *offers, packing.offer);
    }
    /* The model sees misses, but not what scattered rows cost in pages and split lines. */
    for (int i = first; i < offers->count; i++) offers->at[i].certain = needed;
}
