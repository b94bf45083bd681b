/* Carries out a chain. Each expression's cells for the current tile lie somewhere in memory: a load's
 * where they are, the others' in a temporary. Each is computed in the outermost loop that allows it. */
#include "gen/routines/routines.h"

#include "gen/routines/chain.h"

static const double SCALAR_CYCLES = 4; /* for one expression in libtcc's own code */

/* Where the current tile starts along one axis. */
typedef struct {
    Instr *loop; /* or NULL */
    int64_t start;
} Corner;

typedef struct {
    Lowering *lowering;
    Builder *b;
    Caller caller;
    Chain chain;
    Box box;
    Corner corners[MAX_AXES];
    Grid *grids;    /* by expression */
    Instr **checks; /* likewise */
} Walk;

static Grid grid_of(Walk *w, const Access *access)
{
    Grid grid = {access_address(w->lowering, access, w->checks)};
    for (int axis = 0; axis < w->box.rank; axis++) {
        int64_t stride = grid.strides[axis] = access->strides[axis];
        grid.address.offset += w->corners[axis].start * stride;
        grid.address =
            address_plus(w->b->job, grid.address, w->corners[axis].loop, w->chain.sizes[axis] * stride);
    }
    return grid;
}

static Grid new_temporary(Walk *w, int i, Type type)
{
    return temporary_grid(w->b->job, &w->box, type, w->chain.links[i].axes, w->chain.vector_axis);
}

/* The temporary of an operand that nothing else needs, which keeps a chain within few cache lines. */
static Grid room_for(Walk *w, int i)
{
    const Expr *exprs = w->chain.nest->exprs.at;
    for (int n = 0; exprs[i].kind == EXPR_APPLY && n < op_operands(exprs[i].op); n++) {
        int arg = exprs[i].args[n];
        const Link *link = &w->chain.links[arg];
        bool computed = exprs[arg].kind == EXPR_APPLY || exprs[arg].kind == EXPR_FOLD || link->staged;
        if (computed && link->recyclable && !link->absorbed && link->last_user == i &&
            exprs[arg].type == exprs[i].type)
            return w->grids[arg];
    }
    return new_temporary(w, i, exprs[i].type);
}

/* The box for work that fills the cells of `i`, along folded axes too. */
static Box all_kept(const Walk *w)
{
    Box box = w->box;
    box.kept = box.rank;
    return box;
}

static const Grid *operand(const Walk *w, int i)
{
    return i == NO_EXPR ? NULL : &w->grids[i];
}

static void compute_fold(Walk *w, int i, const Grid *out, const Grid *added)
{
    const Nest *nest = w->chain.nest;
    const Expr *expr = &nest->exprs.at[i];
    Routine fold = fold_of_chain(&w->chain, expr);
    Grid narrow = fold.result == expr->type ? *out : new_temporary(w, i, fold.result);
    Grids operands = {&narrow, operand(w, expr->args[0]), operand(w, expr->args[1]),
                      added ? added : operand(w, expr->args[2])};
    if (fold.kind == ROUTINE_ALONG)
        call_along(&w->caller, &w->box, fold, operands);
    else if (nest->fold.lanes == 1 || nest_order_is_free(nest))
        call_down(&w->caller, &w->box, fold, operands, added != NULL);
    else
        call_down_in_lanes(&w->caller, &w->box, fold, operands, nest->fold.lanes);
    Routine widen = {ROUTINE_MAP, fold.result, expr->type, .stages = STAGES_ONE, .op = OP_CONVERT};
    if (fold.result != expr->type) call_map(&w->caller, &w->box, widen, (Grids){out, &narrow});
}

static void compute_map(Walk *w, int i, const Grid *out)
{
    const Expr *expr = &w->chain.nest->exprs.at[i];
    Box box = all_kept(w);
    call_map(&w->caller, &box, map_of(w->chain.nest, expr),
             (Grids){out, operand(w, expr->args[0]), operand(w, expr->args[1]), operand(w, expr->args[2])});
}

/* Computes a fold or an operation, with what it absorbs, into `out`. */
static void compute(Walk *w, int i, const Grid *out)
{
    const Expr *exprs = w->chain.nest->exprs.at;
    if (exprs[i].kind == EXPR_FOLD) {
        compute_fold(w, i, out, NULL);
        return;
    }
    for (int n = 0; n < op_operands(exprs[i].op); n++) {
        int first = exprs[i].args[n], in[MAX_POINTERS];
        if (!w->chain.links[first].absorbed) continue;
        if (exprs[first].kind == EXPR_FOLD) {
            compute_fold(w, first, out, operand(w, exprs[i].args[1 - n]));
            return;
        }
        Box box = all_kept(w);
        Routine pair = pair_of(&w->chain, first, i, in);
        if (call_map(&w->caller, &box, pair,
                     (Grids){out, operand(w, in[X]), operand(w, in[Y]), operand(w, in[Z])}))
            return;
        w->grids[first] = new_temporary(w, first, exprs[first].type);
        compute_map(w, first, &w->grids[first]);
    }
    compute_map(w, i, out);
}

static void keep_scalar(Walk *w, int i, Instr *value)
{
    w->grids[i] = (Grid){{temporary_buffer(w->b->job, value->type, 1)}};
    build_store(w->b, w->grids[i].address, value, 1);
}

static void run_expression(Walk *w, int i)
{
    const Expr *expr = &w->chain.nest->exprs.at[i];
    const Link *link = &w->chain.links[i];
    Box box = all_kept(w);
    switch (expr->kind) {
    case EXPR_CONSTANT: keep_scalar(w, i, build_splat(w->b, expr->type, 1, expr->bits)); break;
    case EXPR_COUNTER: keep_scalar(w, i, counter_value(w->lowering, expr->counter)); break;
    case EXPR_CHECK:
        w->checks[i] =
            build_check(w->b, build_load(w->b, w->grids[expr->args[0]].address, 1, 1), expr->extent);
        if (link->uses) keep_scalar(w, i, w->checks[i]);
        break;
    case EXPR_LOAD: {
        Grid from = grid_of(w, expr->access);
        w->grids[i] = link->staged ? new_temporary(w, i, expr->type) : from;
        if (link->staged) call_copy(&w->caller, &box, &w->grids[i], &from);
        break;
    }
    case EXPR_APPLY:
    case EXPR_FOLD:
        w->grids[i] = room_for(w, i);
        compute(w, i, &w->grids[i]);
        break;
    case EXPR_STORE: {
        Grid to = grid_of(w, expr->access);
        if (w->chain.links[expr->args[0]].absorbed)
            compute(w, expr->args[0], &to);
        else
            call_copy(&w->caller, &box, &to, &w->grids[expr->args[0]]);
        break;
    }
    }
}

static void run_tiles(Walk *w, int depth);

/* Runs `count` tiles of `size` along the cut at `depth`, from `corner` on. The open loop counts them. */
static void run_stretch(Walk *w, int depth, Corner corner, int64_t size, int64_t count)
{
    int axis = w->chain.cuts[depth];
    double passes = w->caller.passes;
    w->caller.passes *= (double)count;
    w->corners[axis] = corner;
    w->box.extents[axis] = size;
    run_tiles(w, depth + 1);
    w->corners[axis] = (Corner){0};
    w->caller.passes = passes;
}

static void run_tiles(Walk *w, int depth)
{
    const Nest *nest = w->chain.nest;
    for (int stores = 0; stores <= 1; stores++) /* every load comes before any store */
        for (int i = 0; i < nest->exprs.count; i++)
            if (w->chain.links[i].depth == depth && !w->chain.links[i].absorbed &&
                (nest->exprs.at[i].kind == EXPR_STORE) == stores)
                run_expression(w, i);
    if (depth == w->chain.cut_count) return;

    int axis = w->chain.cuts[depth];
    int64_t extent = nest->extents[axis], size = w->chain.sizes[axis], whole = extent / size;
    if (extent % size && extent % size < w->chain.least[axis]) whole--;
    int64_t rest = extent - whole * size;
    /* The remainder is the loop's last pass, so that threads share it too. */
    Instr *loop = build_loop(w->b, whole + (rest > 0), NULL);
    loop->parallel = depth == w->chain.shared_cut;
    if (whole > 0) {
        if (rest) build_when(w->b, loop, 0, whole);
        run_stretch(w, depth, (Corner){loop}, size, whole);
        if (rest) build_end(w->b);
    }
    if (rest) {
        build_when(w->b, loop, whole, whole + 1);
        run_stretch(w, depth, (Corner){.start = whole * size}, rest, 1);
        build_end(w->b);
    }
    build_end(w->b);
}

/* Returns the cycles of its calls. Without `callees` it only counts them. */
static double run_chain(Lowering *lowering, const Chain *chain, Map *callees)
{
    Builder *b = &lowering->builder;
    const Nest *nest = chain->nest;
    Walk w = {lowering, b, {b, chain->target, callees, .passes = 1}, *chain, {nest->rank, nest->kept}};
    for (int axis = 0; axis < nest->rank; axis++) w.box.extents[axis] = nest->extents[axis];
    w.grids = NEW_ARRAY(b->job, Grid, nest->exprs.count);
    w.checks = NEW_ARRAY(b->job, Instr *, nest->exprs.count);
    run_tiles(&w, 0);
    return w.caller.cycles;
}

static double chain_cycles(Job *job, const Chain *chain)
{
    Mark mark = job_mark(job);
    Lowering trial = {builder_start(job, chain->target, (Buffers){0})};
    double cycles = run_chain(&trial, chain, NULL);
    job_release(job, mark);
    return cycles;
}

static const Chain *cheapest(Job *job, Chains chains, double *least)
{
    const Chain *best = NULL;
    EACH(chain, chains) {
        double cycles = chain_cycles(job, chain);
        if (best && cycles >= *least) continue;
        best = chain;
        *least = cycles;
    }
    return best;
}

double cycles_through_routines(Job *job, const Target *target, const Nest *nest)
{
    double cycles = SCALAR_CYCLES * nest->exprs.count;
    for (int axis = 0; axis < nest->rank; axis++) cycles *= (double)nest->extents[axis];
    cheapest(job, plan_chains(job, target, nest, false), &cycles);
    return cycles;
}

bool lower_through_routines(Lowering *lowering, const Nest *nest, bool parallel)
{
    Job *job = lowering->builder.job;
    Chains chains = plan_chains(job, lowering->builder.function->target, nest, parallel);
    if (!chains.count) return false;
    run_chain(lowering, chains.count > 1 ? cheapest(job, chains, &(double){0}) : chains.at,
              &lowering->callees);
    return true;
}
