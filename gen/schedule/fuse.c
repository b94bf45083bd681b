/* A group grows backwards from its last nest. An earlier nest joins if, for every buffer that they share
 * and one of them writes, step t along its axis touches only what step t along the group's axis does.
 * One that cannot join is left before the group, if those that join later can be moved past it. */
#include "gen/schedule/fuse.h"

#include "gen/schedule/tiling.h"

#include <stdlib.h>

enum { MOST_PASSED = 12, MOST_AXES_TRIED = 4, MOST_MEMBERS = 128 /* so that the search is linear */ };

static void add_use(Job *job, Map *counts, const Buffer *buffer)
{
    int **count = (int **)map_pointer_slot(job, counts, buffer);
    if (!*count) *count = NEW(job, int);
    ++**count;
}

void count_uses(Job *job, Steps steps, bool stores_only, Map *counts)
{
    EACH(step, steps) {
        count_uses(job, step->body, stores_only, counts);
        if (step->kind == STEP_LOOP && step->counter->limit && !stores_only)
            add_use(job, counts, step->counter->limit);
        if (!step->nest) continue;
        EACH(expr, step->nest->exprs)
            if (expr->access && (!stores_only || expr->kind == EXPR_STORE))
                add_use(job, counts, expr->access->buffer);
    }
}

/* How a group uses a writable buffer. */
typedef struct {
    const Buffer *buffer;
    int64_t period; /* stride * extent along the shared axis, or 0 if its uses do not agree on one */
    int uses;
    bool written, shifted;
} Link;

typedef struct {
    Job *job;
    const Target *target;
    Steps steps;
    const Map *local;
    Map uses;
    bool *taken;
} Fuser;

typedef struct {
    FusedGroup group; /* with its members last first */
    LIST(int) numbers;
    Map links;
    LIST(Link *) all_links;
    int64_t gain;     /* bytes of intermediates, and of inputs that are read again */
    int64_t largest;  /* of those */
    int64_t streamed; /* bytes of the largest input that is contiguous along the axis */
    int64_t weights;  /* bytes that products read again for every tile */
    int64_t rows;     /* that each step along the axis gives such a product */
} Chain;

/* The access's period, if each step along the axis has its cells to itself; else 0. */
static int64_t period_of(const Nest *nest, const Access *access, int axis)
{
    int64_t stride = access->strides[axis], period = stride * nest->extents[axis];
    if (stride <= 0) return 0;
    int64_t low = access->offset % period, high = low;
    for (int other = 0; other < nest->rank; other++) {
        int64_t reach = access->strides[other] * (nest->extents[other] - 1);
        if (other != axis && access->strides[other] % period) *(reach < 0 ? &low : &high) += reach;
    }
    EACH(shift, access->shifts)
        if (shift->stride % period) return 0;
    return low >= 0 && high < stride ? period : 0;
}

static int64_t bytes_read(const Nest *nest, const Access *access)
{
    return MIN(access_bytes(nest, access), buffer_bytes(access->buffer));
}

/* The bytes of a product's operand that do not change along the axis. */
static int64_t weights_of(const Nest *nest, int axis, int64_t *rows)
{
    int fold = nest_fold(nest);
    for (int i = 0; i < 2 && fold != NO_EXPR && nest->fold.kind == FOLD_DOT; i++) {
        const Access *access = nest->exprs.at[nest->exprs.at[fold].args[i]].access;
        if (!access || access->strides[axis]) continue;
        *rows = 1;
        for (int other = 0; other < nest->rank; other++)
            *rows *= access->strides[other] ? 1 : nest->extents[other];
        return bytes_read(nest, access);
    }
    return 0;
}

static bool can_join(const Fuser *fuser, const Chain *chain, const Nest *nest, int axis, int64_t most_weights)
{
    int64_t rows = 0;
    uint64_t ordered = indexed_axes(fuser->job, nest, true);
    if (weights_of(nest, axis, &rows) > most_weights || (ordered & ((1ULL << axis) - 1)) ||
        nest->rank == MAX_AXES)
        return false;
    if (!chain->group.members.count) return true;
    bool connected = false;
    EACH(expr, nest->exprs) {
        const Link *link = expr->access ? map_find_pointer(&chain->links, expr->access->buffer) : NULL;
        if (!link) continue;
        bool agrees = link->period && link->period == period_of(nest, expr->access, axis);
        if (!agrees && (link->written || expr->kind == EXPR_STORE)) return false;
        connected |= agrees;
    }
    return connected && common_divisor(chain->group.extent, nest->extents[axis]) > 1;
}

static void join(const Fuser *fuser, Chain *chain, int number, int axis)
{
    Job *job = fuser->job;
    const Nest *nest = fuser->steps.at[number].nest;
    PUSH(job, chain->group.members, (Member){nest, axis});
    PUSH(job, chain->numbers, number);
    chain->group.extent = common_divisor(nest->extents[axis], chain->group.extent);
    EACH(expr, nest->exprs) {
        if (!expr->access || buffer_is_read_only(expr->access->buffer)) continue;
        Link **link = (Link **)map_pointer_slot(job, &chain->links, expr->access->buffer);
        int64_t period = period_of(nest, expr->access, axis);
        if (!*link)
            PUSH(job, chain->all_links, *link = CLONE(job, &((Link){expr->access->buffer, period}), 1));
        if ((*link)->period != period) (*link)->period = 0;
        (*link)->uses++;
        (*link)->written |= expr->kind == EXPR_STORE;
        (*link)->shifted |= expr->access->shifts.count > 0;
    }
}

/* Whether two nests must stay in order. Nothing of the caller's is written ahead of a check. */
static bool conflict(Job *job, const Nest *first, const Nest *second)
{
    Map written = {0}, read = {0};
    bool checks = false;
    EACH(expr, first->exprs) {
        checks |= expr->kind == EXPR_CHECK;
        if (expr->access) add_use(job, expr->kind == EXPR_STORE ? &written : &read, expr->access->buffer);
    }
    EACH(expr, second->exprs) {
        const Buffer *buffer = expr->access ? expr->access->buffer : NULL;
        if (buffer && map_find_pointer(&written, buffer)) return true;
        if (expr->kind == EXPR_STORE && buffer &&
            (map_find_pointer(&read, buffer) || (checks && buffer->kind != BUFFER_TEMPORARY)))
            return true;
    }
    return false;
}

static void add_gain(Chain *chain, int64_t bytes)
{
    chain->gain += bytes;
    chain->largest = MAX(chain->largest, bytes);
}

static void measure_inputs(Job *job, Chain *chain)
{
    Map readers = {0};
    EACH(member, chain->group.members)
        EACH(expr, member->nest->exprs) {
            const Access *access = expr->access;
            if (!access || !buffer_is_read_only(access->buffer) || !access->strides[member->axis]) continue;
            int64_t bytes = bytes_read(member->nest, access);
            if (llabs(access->strides[member->axis]) == 1 &&
                member->nest->extents[member->axis] == chain->group.extent) {
                chain->streamed = MAX(chain->streamed, bytes);
                continue;
            }
            int64_t cells[] = {(intptr_t)access->buffer, access->offset, bytes};
            void **first = map_slot(job, &readers, cells, sizeof cells);
            if (!*first) *first = member;
            if (*first == member || *first == chain || chain->weights) continue;
            add_gain(chain, bytes);
            *first = chain; /* counted */
        }
}

static void measure(const Fuser *fuser, Chain *chain)
{
    EACH(at, chain->all_links) {
        const Link *link = *at;
        if (!link->period || link->shifted || !map_find_pointer(fuser->local, link->buffer) ||
            link->uses != *(const int *)map_find_pointer(&fuser->uses, link->buffer))
            continue;
        PUSH(fuser->job, chain->group.intermediates, (Intermediate){link->buffer, link->period});
        add_gain(chain, buffer_bytes(link->buffer));
    }
    EACH(member, chain->group.members) {
        int64_t rows = 0, weights = weights_of(member->nest, member->axis, &rows);
        if (weights)
            chain->rows =
                chain->weights ? MIN(chain->rows, rows / chain->group.extent) : rows / chain->group.extent;
        chain->weights += weights;
    }
    if (chain->gain) measure_inputs(fuser->job, chain);
}

static Chain grow_chain(const Fuser *fuser, int last, int axis, int64_t most_weights)
{
    Chain chain = {0};
    const Nest *passed[MOST_PASSED];
    int passed_count = 0;
    if (!can_join(fuser, &chain, fuser->steps.at[last].nest, axis, most_weights)) return chain;
    join(fuser, &chain, last, axis);
    for (int number = last - 1;
         number >= 0 && passed_count < MOST_PASSED && fuser->steps.at[number].kind == STEP_NEST; number--) {
        if (chain.numbers.count == MOST_MEMBERS) break;
        if (fuser->taken[number]) continue;
        const Nest *nest = fuser->steps.at[number].nest;
        int own = 0;
        while (own < nest->kept && !can_join(fuser, &chain, nest, own, most_weights)) own++;
        for (int i = 0; i < passed_count && own < nest->kept; i++)
            if (conflict(fuser->job, nest, passed[i])) own = nest->kept;
        if (own < nest->kept)
            join(fuser, &chain, number, own);
        else
            passed[passed_count++] = nest;
    }
    measure(fuser, &chain);
    return chain;
}

/* A size near `size`, in multiples of `unit`, that leaves no remainder if it can. */
static int64_t even_size(int64_t extent, int64_t size, int64_t unit)
{
    if (size >= extent) return extent;
    for (int64_t even = size / unit * unit; 2 * even >= size && even > 0; even -= unit)
        if (extent % even == 0) return even;
    return size < unit ? size : size / unit * unit;
}

static void choose_sizes(const Target *target, const Chain *chain, Piece *piece)
{
    /* Rows that repay reading weights from the second level, and from beyond it; and that suit register
     * tiles. */
    enum { NEAR_ROWS = 48, FAR_ROWS = 144, TILE_ROWS = 12, FOLDED_ROWS = 4, STRIP_BYTES = 256 };
    int64_t extent = chain->group.extent;
    int cell_bytes = 1;
    EACH(intermediate, chain->group.intermediates)
        cell_bytes = MAX(cell_bytes, type_size(intermediate->buffer->type));
    int64_t step_bytes = MAX(1, MIN(chain->gain, 3 * chain->largest) / extent),
            lanes = MAX(1, target->vector_bytes / cell_bytes);
    int64_t fitting = MAX(1, target->l1_bytes / (chain->weights ? 2 : 4) / step_bytes),
            rows = MAX(1, chain->rows);
    int64_t least_rows = chain->weights > target->l2_bytes / 2   ? FAR_ROWS
                         : chain->weights > target->l1_bytes / 2 ? NEAR_ROWS
                                                                 : TILE_ROWS;
    int64_t least =
        chain->weights ? ceil_div(least_rows, rows) : MIN(FOLDED_ROWS, MAX(1, target->l1_bytes / step_bytes));
    if (chain->streamed > target->l1_bytes) least = MAX(least, STRIP_BYTES / cell_bytes);
    piece->size = even_size(extent, MAX(fitting, least),
                            chain->weights    ? ceil_div(TILE_ROWS, rows)
                            : fitting < lanes ? FOLDED_ROWS
                                              : lanes);
    if (3 * piece->size > 2 * extent) piece->size = extent;
    bool rereads_too_much =
        chain->weights > target->l2_bytes / 2 && chain->weights * (extent / piece->size) > 2 * chain->gain;
    /* Cutting an array in strips is too high a price for keeping a few partial sums near. */
    if (chain->gain * 16 < chain->streamed) {
        piece->size = extent;
        return;
    }
    if (rereads_too_much && chain->gain < target->l3_bytes / 2) piece->size = extent;
    if (lanes > 1 && extent >= lanes && step_bytes * lanes <= target->l1_bytes / (chain->weights ? 1 : 4) &&
        chain->weights <= target->l2_bytes / 2)
        piece->across_size = even_size(extent, MAX(2 * lanes, MIN(fitting, 8 * lanes)), 2 * lanes);
}

/* The best group that ends with a nest: with any products, or else only with those whose weights are small.
 */
static bool find_group(Fuser *fuser, int last, bool only_loops, Piece *piece)
{
    const int64_t limits[] = {INT64_MAX, fuser->target->l2_bytes / 2, 0};
    for (int i = 0; i < COUNT_OF(limits); i++) {
        Chain best = {0};
        for (int axis = 0; axis < MIN(fuser->steps.at[last].nest->kept, MOST_AXES_TRIED); axis++) {
            Chain chain = grow_chain(fuser, last, axis, limits[i]);
            if (chain.gain > best.gain || (chain.gain == best.gain && chain.weights < best.weights))
                best = chain;
        }
        if (!best.gain) return false;
        *piece = (Piece){.group = best.group};
        choose_sizes(fuser->target, &best, piece);
        if (piece->size == best.group.extent && (only_loops || !piece->across_size)) {
            if (best.gain <= fuser->target->l1_bytes / 2) return false;
            continue;
        }
        piece->group.members.at = NEW_ARRAY(fuser->job, Member, best.numbers.count);
        for (int n = 0; n < best.numbers.count; n++) {
            fuser->taken[best.numbers.at[n]] = true;
            piece->group.members.at[n] = best.group.members.at[best.numbers.count - 1 - n];
        }
        return true;
    }
    return false;
}

Pieces find_groups(Job *job, const Target *target, Steps steps, const Map *local, bool only_loops)
{
    Fuser fuser = {job, target, steps, local, .taken = NEW_ARRAY(job, bool, steps.count)};
    count_uses(job, steps, false, &fuser.uses);
    Piece *pieces = NEW_ARRAY(job, Piece, steps.count);
    int first = steps.count;
    for (int last = steps.count - 1; last >= 0; last--) {
        if (fuser.taken[last]) continue;
        Piece *piece = &pieces[--first];
        if (steps.at[last].kind != STEP_NEST || !find_group(&fuser, last, only_loops, piece))
            *piece = (Piece){&steps.at[last]};
    }
    return (Pieces){pieces + first, steps.count - first, steps.count - first};
}
