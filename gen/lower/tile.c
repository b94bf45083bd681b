#include "gen/lower/tile.h"

#include "gen/lower/fold.h"

/* Tasks get equal numbers of passes, so with this many none has much more work than another. */
enum { ENOUGH_PASSES = 32 };

typedef struct {
    Tile tile;
    int fold;
    Edge edge;             /* of the epilogue */
    int loops[MAX_AXES];   /* the kept axes, outermost first */
    Term shares[MAX_AXES]; /* by level: a loop that threads share, and the points of each pass */
} Walk;

static void emit_tile(Walk *walk)
{
    Tile *tile = &walk->tile;
    const Nest *nest = tile->nest;
    Job *job = tile->lowering->builder.job;
    bool laned = nest->rank > nest->kept && tile->tiling->sizes[nest->rank - 1] > 1;
    Arrangement arrangement = arrange(job, nest->rank, tile->sizes, tile->order,
                                      laned ? flattened_axes(tile) : tile->tiling->run_axes,
                                      lanes_in(tile->tiling->vector_bytes, tile->epilogue->cell_bytes),
                                      laned && walk->edge != EDGE_MASK ? EDGE_OVERLAP : walk->edge);
    Instr **totals = walk->fold == NO_EXPR ? NULL : lower_fold(tile, &arrangement);
    Evaluation *epilogue = evaluation_start(tile, tile->epilogue, &arrangement, NULL, 1, totals);
    evaluate_and_store(epilogue);
}

static void emit_level(Walk *walk, int level);

/* The tiles of `extent` points from an origin that has no loop of its own yet. */
static void emit_tiles(Walk *walk, int level, Origin origin, int64_t extent)
{
    Tile *tile = &walk->tile;
    Builder *b = &tile->lowering->builder;
    int axis = walk->loops[level], size = tile->tiling->sizes[axis], left = (int)(extent % size);
    int64_t full = extent / size;
    if (full) {
        tile->origins[axis] =
            (Origin){full > 1 ? build_loop(b, full, NULL) : NULL, size, origin.start, origin.share};
        tile->sizes[axis] = size;
        emit_level(walk, level + 1);
        if (full > 1) build_end(b);
    }
    if (!left) return;
    tile->origins[axis] = (Origin){.start = origin.start + full * size};
    tile->sizes[axis] = left;
    emit_level(walk, level + 1);
}

static void emit_level(Walk *walk, int level)
{
    Builder *b = &walk->tile.lowering->builder;
    if (level == walk->tile.nest->kept) {
        emit_tile(walk);
        return;
    }
    Term share = walk->shares[level];
    int64_t extent = walk->tile.nest->extents[walk->loops[level]],
            left = share.index ? extent % share.stride : 0;
    if (left) build_when(b, share.index, 0, extent / share.stride);
    emit_tiles(walk, level, (Origin){.share = share}, share.index ? share.stride : extent);
    if (!left) return;
    build_end(b);
    build_when(b, share.index, extent / share.stride, share.index->count);
    emit_tiles(walk, level, (Origin){.start = extent - left}, left);
    build_end(b);
}

/* The tiles for each pass of a shared loop. Nothing is hoisted out of that, so if it has no other loop
 * inside, and plenty of tiles, it gets one. */
static int64_t tiles_per_pass(const Walk *walk, int level, int64_t outer_passes)
{
    const Nest *nest = walk->tile.nest;
    int64_t full = 0;
    for (int inner = nest->kept - 1; inner >= level; inner--) {
        if (full > 1) return 1;
        full = nest->extents[walk->loops[inner]] / walk->tile.tiling->sizes[walk->loops[inner]];
    }
    int64_t most = MAX(1, outer_passes * full / ENOUGH_PASSES);
    for (int64_t passes = full / most; passes < 2 * (full / most); passes++)
        if (full % passes == 0) return full / passes; /* so that the last pass needs no copy of the tile */
    return most;
}

/* Opens the loops that threads share, and returns how many. */
static int open_shares(Walk *walk)
{
    int opened = 0;
    int64_t passes = 1;
    for (int level = 0; level < walk->tile.nest->kept && passes < ENOUGH_PASSES; level++) {
        int axis = walk->loops[level];
        int64_t span = walk->tile.tiling->sizes[axis] * tiles_per_pass(walk, level, passes),
                count = ceil_div(walk->tile.nest->extents[axis], span);
        if (count == 1) continue;
        walk->shares[level] = (Term){build_loop(&walk->tile.lowering->builder, count, NULL), span};
        walk->shares[level].index->parallel = true;
        passes *= count;
        opened++;
    }
    return opened;
}

/* Idle lanes hold stray cells. Moving those is harmless; in arithmetic they could raise a flag that the
 * real points do not, which only a fold, and one addition to its result, may risk. */
static bool may_idle(const Nest *nest, const Part *part, int additions)
{
    EACH(number, part->exprs) {
        const Expr *expr = &nest->exprs.at[*number];
        if (expr->kind != EXPR_APPLY || !type_is_float(nest->exprs.at[expr->args[0]].type)) continue;
        if (expr->op == OP_ADD && additions-- > 0) continue;
        if (expr->op != OP_NEG && expr->op != OP_ABS && expr->op != OP_MAXIMUM && expr->op != OP_MINIMUM)
            return false;
    }
    return true;
}

static void find_parts(Walk *walk)
{
    Tile *tile = &walk->tile;
    const Nest *nest = tile->nest;
    Job *job = tile->lowering->builder.job;
    int count = nest->exprs.count;
    bool *terms = NEW_ARRAY(job, bool, count), *resumed = NEW_ARRAY(job, bool, count),
         *rest = NEW_ARRAY(job, bool, count);
    const uint64_t *variation = NULL;
    for (int i = 0; i < count; i++) {
        ExprKind kind = nest->exprs.at[i].kind;
        terms[i] = stores_terms(nest, &nest->exprs.at[i]);
        rest[i] = (kind == EXPR_STORE && !terms[i]) || kind == EXPR_FOLD;
        if (kind != EXPR_CHECK) continue;
        if (!variation) variation = nest_variation(job, nest);
        (variation[i] >> nest->kept ? terms : rest)[i] = true;
    }
    tile->epilogue = part_of(job, nest, rest);
    if (walk->fold == NO_EXPR) return;
    const int *args = nest->exprs.at[walk->fold].args;
    for (int i = 0; i < MAX_OPERANDS; i++)
        if (args[i] != NO_EXPR) (i < 2 ? terms : resumed)[args[i]] = true;
    tile->terms = part_of(job, nest, terms);
    tile->resumed = args[2] == NO_EXPR ? NULL : part_of(job, nest, resumed);
}

static void order_axes(Tile *tile)
{
    const Tiling *tiling = tile->tiling;
    uint64_t in_run = 0;
    int count = 0;
    for (; count < tiling->run_axes; count++) in_run |= 1ULL << (tile->order[count] = tiling->run[count]);
    for (int axis = tile->nest->rank - 1; axis >= 0; axis--) {
        tile->sizes[axis] = 1;
        if (!has_axis(in_run, axis)) tile->order[count++] = axis;
    }
}

/* Makes the checks that are the same at every point, so that the loops find them done. */
static void check_before_loops(const Tile *tile)
{
    const Nest *nest = tile->nest;
    Job *job = tile->lowering->builder.job;
    bool *fixed = NEW_ARRAY(job, bool, nest->exprs.count), *checks = NEW_ARRAY(job, bool, nest->exprs.count),
         any = false;
    for (int i = 0; i < nest->exprs.count; i++) {
        const Expr *expr = &nest->exprs.at[i];
        fixed[i] = expr->kind != EXPR_FOLD && (!expr->access || buffer_is_read_only(expr->access->buffer));
        for (int n = 0; n < MAX_OPERANDS; n++) fixed[i] &= expr->args[n] == NO_EXPR || fixed[expr->args[n]];
        for (int axis = 0; expr->access && axis < nest->rank; axis++)
            fixed[i] &= !expr->access->strides[axis];
        for (int n = 0; expr->access && n < expr->access->shifts.count; n++)
            fixed[i] &= expr->access->shifts.at[n].counter || fixed[expr->access->shifts.at[n].check];
        any |= checks[i] = fixed[i] && expr->kind == EXPR_CHECK;
    }
    if (!any) return;
    Arrangement point = arrange(job, nest->rank, tile->sizes, tile->order, 0, 1, EDGE_OVERLAP);
    evaluation_start(tile, part_of(job, nest, checks), &point, NULL, 1, NULL);
}

void lower_tiles(Lowering *lowering, const Nest *nest, const Tiling *tiling, bool parallel)
{
    Builder *b = &lowering->builder;
    Tiling safe = *tiling;
    Walk walk = {{lowering, nest, &safe}, nest_fold(nest)};
    find_parts(&walk);
    order_axes(&walk.tile);
    tiling_loop_order(nest, tiling, walk.loops);
    if (safe.edge == EDGE_MASK && walk.tile.terms && !may_idle(nest, walk.tile.terms, 0))
        safe.edge = EDGE_OVERLAP;
    walk.edge = safe.edge;
    if (walk.edge == EDGE_MASK && !may_idle(nest, walk.tile.epilogue, walk.fold != NO_EXPR))
        walk.edge = EDGE_OVERLAP;

    check_before_loops(&walk.tile);
    int opened = parallel ? open_shares(&walk) : 0;
    emit_level(&walk, 0);
    while (opened--) build_end(b);
}
