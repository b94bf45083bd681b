/* Plans a chain. It stages the loads that are not contiguous along the vector axis, lets operations absorb
 * their operands where one routine does both, and cuts the kept axes until the temporaries that remain are
 * small. */
#include "gen/routines/chain.h"

#include <math.h>
#include <stdlib.h>

enum {
    ROWS_OF_TILES = 12, /* every good register tile's rows divide this */
    PARTS_OF_CACHE = 4, /* at most; a temporary gets one */
    SHARES = 8,         /* for threads */
    SHARED_RUN_BYTES = 256,
    LEAST_WORK = 4, /* libtcc's own code does fewer operations than this faster than one call */
};

static bool varies(const Link *link, int axis)
{
    return axis >= 0 && has_axis(link->axes, axis);
}

static double cells_within(const int64_t *extents, uint64_t axes)
{
    double cells = 1;
    for (; axes; axes &= axes - 1) cells *= (double)extents[__builtin_ctzll(axes)];
    return cells;
}

static uint64_t folded_axes(const Nest *nest)
{
    return ((uint64_t)1 << nest->rank) - ((uint64_t)1 << nest->kept);
}

static bool is_strided(const Expr *expr, int axis)
{
    return axis >= 0 && expr->access && expr->access->strides[axis] != 0 && expr->access->strides[axis] != 1;
}

Routine map_of(const Nest *nest, const Expr *expr)
{
    Type type = nest->exprs.at[expr->args[op_operands(expr->op) - 1]].type;
    return (Routine){ROUTINE_MAP, type, expr->type, 1, .stages = STAGES_ONE, .op = expr->op};
}

Routine fold_of_chain(const Chain *chain, const Expr *fold)
{
    const Nest *nest = chain->nest;
    Type type = nest->exprs.at[fold->args[0]].type;
    return chain->vector_axis >= nest->kept ? plain_along(chain->target, nest->fold, type)
                                            : plain_down(nest->fold, type);
}

Routine pair_of(const Chain *chain, int first, int second, int operands[MAX_POINTERS])
{
    const Expr *a = &chain->nest->exprs.at[first], *b = &chain->nest->exprs.at[second];
    Routine pair = map_of(chain->nest, a);
    pair.stages = STAGES_TWO;
    pair.then = b->op;
    pair.lanes = full_lanes(chain->target, pair.type, pair.result);
    bool swaps = op_commutes(a->op) && !varies(&chain->links[a->args[0]], chain->vector_axis);
    operands[X] = a->args[swaps];
    operands[Y] = a->args[!swaps];
    operands[Z] = NO_EXPR;
    operands[operands[Y] == NO_EXPR ? Y : Z] = b->args[b->args[0] == first];
    for (int p = X; p <= Z && operands[p] != NO_EXPR; p++)
        pair.splats |= (unsigned)!varies(&chain->links[operands[p]], chain->vector_axis) << p;
    return pair;
}

static bool fold_can_run(const Chain *chain, const Expr *fold)
{
    const Nest *nest = chain->nest;
    Routine routine = fold_of_chain(chain, fold);
    int axis = chain->vector_axis, folded = nest->rank - nest->kept;
    bool finds = nest->fold.kind >= FOLD_ARGMAX;
    if (!in_catalogue(chain->target, &routine)) return false;
    if (finds && cells_within(nest->extents, folded_axes(nest)) > INT32_MAX - MAX_FOLD_LANES) return false;
    if (axis >= nest->kept)
        return folded <= FOLDED_LEVELS && nest->extents[axis] >= routine.fold.lanes &&
               fold->args[2] == NO_EXPR && varies(&chain->links[fold->args[0]], axis) &&
               (fold->args[1] == NO_EXPR || varies(&chain->links[fold->args[1]], axis));
    if (nest_order_is_free(nest) || nest->fold.lanes == 1) return !finds || folded <= FOLDED_LEVELS;
    return nest->rank < MAX_AXES && (folded == 1 || nest->extents[nest->rank - 1] % nest->fold.lanes == 0);
}

/* What needs a temporary */

static bool is_stored(const Nest *nest, const Buffer *buffer)
{
    EACH(expr, nest->exprs)
        if (expr->kind == EXPR_STORE && expr->access->buffer == buffer) return true;
    return false;
}

static bool absorbs_anything(const Chain *chain, const Expr *expr)
{
    for (int n = 0; n < MAX_OPERANDS; n++)
        if (expr->args[n] != NO_EXPR && chain->links[expr->args[n]].absorbed) return true;
    return false;
}

static bool can_absorb(const Chain *chain, int user, int operand)
{
    const Nest *nest = chain->nest;
    const Expr *outer = &nest->exprs.at[user], *inner = &nest->exprs.at[operand];
    int axis = chain->vector_axis;
    if (chain->links[operand].uses != 1 || chain->links[operand].axes != chain->links[user].axes)
        return false;
    if (inner->kind == EXPR_FOLD && nest->rank - nest->kept > FOLDED_LEVELS) return false;
    if (outer->kind == EXPR_STORE)
        return (inner->kind == EXPR_APPLY || inner->kind == EXPR_FOLD) && !is_strided(outer, axis);
    if (outer->kind != EXPR_APPLY || absorbs_anything(chain, outer) || absorbs_anything(chain, inner))
        return false;
    if (inner->kind == EXPR_FOLD)
        return outer->op == OP_ADD && nest->fold.kind == FOLD_DOT && nest->fold.lanes == 1 &&
               axis < nest->kept && inner->args[2] == NO_EXPR &&
               varies(&chain->links[outer->args[outer->args[0] == operand]], axis);
    if (inner->kind != EXPR_APPLY || (outer->args[0] != operand && !op_commutes(outer->op))) return false;
    int operands[MAX_POINTERS];
    Routine pair = pair_of(chain, operand, user, operands);
    return in_catalogue(chain->target, &pair);
}

static void link_expressions(Chain *chain)
{
    const Nest *nest = chain->nest;
    int stores = 0;
    EACH(expr, nest->exprs) stores += expr->kind == EXPR_STORE;
    for (int i = 0; i < nest->exprs.count; i++) {
        const Expr *expr = &nest->exprs.at[i];
        Link *link = &chain->links[i];
        link->recyclable = true;
        for (int n = 0; n < MAX_OPERANDS && expr->args[n] != NO_EXPR; n++)
            chain->links[expr->args[n]].absorbed = can_absorb(chain, i, expr->args[n]);
        if (expr->kind != EXPR_LOAD) continue;
        bool only_copied = link->uses == 1 && nest->exprs.at[link->last_user].kind == EXPR_STORE;
        link->staged = (!only_copied && is_strided(expr, chain->vector_axis)) ||
                       (stores > 1 && is_stored(nest, expr->access->buffer));
    }
    /* An absorbed expression reads its operands as late as its user does, and stores come last. */
    for (int i = nest->exprs.count; i-- > 0;) {
        const Link *link = &chain->links[i];
        int time = i;
        while (chain->links[time].absorbed) time = chain->links[time].last_user;
        if (nest->exprs.at[time].kind == EXPR_STORE) time = nest->exprs.count;
        for (int n = 0; n < MAX_OPERANDS; n++) {
            int arg = nest->exprs.at[i].args[n];
            if (arg == NO_EXPR) continue;
            chain->links[arg].last_user =
                MAX(chain->links[arg].last_user, chain->links[arg].absorbed ? i : time);
            chain->links[arg].recyclable &= chain->links[arg].axes == link->axes;
        }
    }
}

/* Tiles */

/* Whether a tile of it should fit the cache: a temporary, or a copy that changes the order of cells. */
static bool takes_room(const Chain *chain, int i)
{
    const Nest *nest = chain->nest;
    const Expr *expr = &nest->exprs.at[i];
    if (expr->kind == EXPR_LOAD) return chain->links[i].staged || is_strided(expr, chain->vector_axis);
    if (expr->kind == EXPR_STORE) return is_strided(expr, chain->vector_axis);
    return !chain->links[i].absorbed || (expr->kind == EXPR_FOLD && nest->fold.kind >= FOLD_ARGMAX);
}

static double largest_temporary(const Chain *chain, int axis)
{
    double largest = 0;
    for (int i = 0; i < chain->nest->exprs.count; i++)
        if (takes_room(chain, i) && varies(&chain->links[i], axis))
            largest = fmax(largest, cells_within(chain->sizes, chain->links[i].axes) *
                                        type_size(chain->nest->exprs.at[i].type));
    return largest;
}

/* What a tile's size along an axis should be a multiple of. */
static int64_t granule(const Chain *chain, int axis)
{
    const Nest *nest = chain->nest;
    int64_t cells = 1;
    for (int i = 0; i < nest->exprs.count; i++) {
        const Expr *expr = &nest->exprs.at[i];
        bool contiguous = expr->access && expr->access->strides[axis] == 1;
        if (contiguous || axis == chain->vector_axis)
            cells = MAX(cells, LINE_BYTES / MAX(4, type_size(expr->type)));
    }
    int fold = nest_fold(nest);
    if (fold == NO_EXPR || nest->fold.kind != FOLD_DOT || axis == chain->vector_axis) return cells;
    const int *terms = nest->exprs.at[fold].args;
    return varies(&chain->links[terms[0]], axis) != varies(&chain->links[terms[1]], axis) ? ROWS_OF_TILES
                                                                                          : cells;
}

static void shrink(Chain *chain, int axis)
{
    double budget = (double)chain->target->l1_bytes / MIN(chain->nest->exprs.count, PARTS_OF_CACHE),
           largest = largest_temporary(chain, axis);
    if (largest <= budget || chain->sizes[axis] == 1) return;
    int64_t unit = chain->least[axis] = granule(chain, axis);
    int64_t fits = (int64_t)((double)chain->sizes[axis] * budget / largest);
    int64_t size = MAX(unit, fits / unit * unit);
    if (size + unit <= chain->sizes[axis]) chain->sizes[axis] = size;
}

/* The room of the staged loads that vary with an axis: looping over it first lets them be reused. */
static double staged_with(const Chain *chain, int axis)
{
    double cells = 0;
    for (int i = 0; i < chain->nest->exprs.count; i++)
        if (chain->links[i].staged && varies(&chain->links[i], axis))
            cells += cells_within(chain->sizes, chain->links[i].axes);
    return cells;
}

static int64_t tiles_along(const Chain *chain, int axis)
{
    return ceil_div(chain->nest->extents[axis], chain->sizes[axis]);
}

/* The fewest points along an axis that leave the accesses long runs, and the register tiles whole. */
static int64_t least_share(const Chain *chain, int axis)
{
    const Nest *nest = chain->nest;
    int64_t least = 1;
    EACH(expr, nest->exprs) {
        if (!expr->access || (expr->kind == EXPR_STORE && nest->kept < nest->rank)) continue;
        int64_t bytes = llabs(expr->access->strides[axis]) * type_size(expr->type);
        least = MAX(least, bytes ? ceil_div(SHARED_RUN_BYTES, bytes) : ROWS_OF_TILES / 2);
    }
    return least;
}

/* Unless some axis has enough tiles already, cuts the first one that has plenty of room. */
static void cut_for_threads(Chain *chain)
{
    const Nest *nest = chain->nest;
    int64_t most = 1;
    int cut = -1;
    for (int axis = 0; axis < nest->kept; axis++) {
        if (tiles_along(chain, axis) >= SHARES) return;
        int64_t room = nest->extents[axis] / least_share(chain, axis);
        if (most >= 2L * SHARES || room <= most) continue;
        most = room;
        cut = axis;
    }
    if (cut < 0) return;
    int64_t size = ceil_div(nest->extents[cut], MIN(most, SHARES)), unit = granule(chain, cut);
    chain->sizes[cut] = MIN(chain->sizes[cut], size > unit / 2 ? round_up(size, unit) : size);
}

/* The outermost cut that has enough tiles, or else the one that has most. */
static int cut_to_share(const Chain *chain)
{
    int best = -1;
    int64_t most = 0;
    for (int n = 0; n < chain->cut_count && most < SHARES / 2; n++) {
        if (tiles_along(chain, chain->cuts[n]) <= most) continue;
        most = tiles_along(chain, chain->cuts[n]);
        best = n;
    }
    return best;
}

static void cut_tiles(Chain *chain, uint64_t ordered, bool parallel)
{
    const Nest *nest = chain->nest;
    for (int axis = 0; axis < nest->rank; axis++)
        chain->sizes[axis] = has_axis(ordered, axis) ? 1 : nest->extents[axis];
    for (int axis = 0; axis < nest->kept; axis++)
        if (axis != chain->vector_axis) shrink(chain, axis);
    if (chain->vector_axis >= 0 && chain->vector_axis < nest->kept) shrink(chain, chain->vector_axis);
    if (parallel) cut_for_threads(chain);

    double weights[MAX_AXES];
    for (int axis = 0; axis < nest->kept; axis++) {
        if (chain->sizes[axis] == nest->extents[axis]) continue;
        weights[axis] = has_axis(ordered, axis) ? INFINITY : staged_with(chain, axis);
        int at = chain->cut_count++;
        for (; at > 0 && weights[chain->cuts[at - 1]] < weights[axis]; at--)
            chain->cuts[at] = chain->cuts[at - 1];
        chain->cuts[at] = axis;
    }
    chain->shared_cut = parallel ? cut_to_share(chain) : -1;
    for (int i = 0; i < nest->exprs.count; i++)
        for (int n = 0; n < chain->cut_count; n++)
            if (varies(&chain->links[i], chain->cuts[n])) chain->links[i].depth = n + 1;
}

static bool suits_routines(const Target *target, const Nest *nest, uint64_t ordered)
{
    bool costly = nest->fold.fused; /* libtcc calls libm for each multiply-add */
    EACH(expr, nest->exprs) {
        if (expr->kind != EXPR_APPLY) continue;
        Routine map = map_of(nest, expr);
        if (!in_catalogue(target, &map)) return false;
        costly |= expr->op >= OP_EXP;
    }
    uint64_t free = (((uint64_t)1 << nest->rank) - 1) & ~ordered;
    return !(ordered & folded_axes(nest)) && (costly || cells_within(nest->extents, free) >= LEAST_WORK);
}

/* Vectors might run along a kept axis that is the longest or is contiguous somewhere, or along the fold. */
static uint64_t promising_axes(const Nest *nest, uint64_t ordered)
{
    uint64_t axes = 0;
    int longest = -1;
    for (int axis = 0; axis < nest->kept; axis++) {
        if (has_axis(ordered, axis) || nest->extents[axis] == 1) continue;
        if (longest < 0 || nest->extents[axis] >= nest->extents[longest]) longest = axis;
        EACH(expr, nest->exprs) axes |= (uint64_t)(expr->access && expr->access->strides[axis] == 1) << axis;
    }
    if (longest >= 0) axes |= (uint64_t)1 << longest;
    return nest->rank > nest->kept ? axes | (uint64_t)1 << (nest->rank - 1) : axes;
}

static Link *count_uses(Job *job, const Nest *nest, const uint64_t *variation)
{
    Link *links = NEW_ARRAY(job, Link, nest->exprs.count);
    for (int i = 0; i < nest->exprs.count; i++) {
        const Expr *expr = &nest->exprs.at[i];
        links[i].axes = expr->kind == EXPR_STORE ? ((uint64_t)1 << nest->kept) - 1 : variation[i];
        for (int n = 0; n < MAX_OPERANDS; n++) {
            if (expr->args[n] == NO_EXPR) continue;
            links[expr->args[n]].uses++;
            links[expr->args[n]].last_user = i;
        }
    }
    return links;
}

Chains plan_chains(Job *job, const Target *target, const Nest *nest, bool parallel)
{
    Chains chains = {0};
    const uint64_t *variation = nest_variation(job, nest);
    uint64_t ordered = indexed_axes(job, nest, false), promising = promising_axes(nest, ordered);
    if (!suits_routines(target, nest, ordered)) return chains;
    int fold = nest_fold(nest);
    for (int axis = nest->rank - 1; axis >= -1; axis--) {
        if (axis < 0 ? chains.count && LAST(chains).vector_axis < nest->kept : !has_axis(promising, axis))
            continue;
        Chain chain = {nest, target, count_uses(job, nest, variation), axis};
        if (fold != NO_EXPR && !fold_can_run(&chain, &nest->exprs.at[fold])) continue;
        link_expressions(&chain);
        cut_tiles(&chain, ordered, parallel);
        PUSH(job, chains, chain);
    }
    return chains;
}
