#include "gen/lower/evaluate.h"

#include "gen/lower/divide.h"

#include <assert.h>
#include <string.h>

static void mark_operands(const Expr *expr, bool *needed, bool *indices)
{
    for (int i = 0; i < MAX_OPERANDS && expr->kind != EXPR_FOLD; i++)
        if (expr->args[i] != NO_EXPR) (expr->kind == EXPR_CHECK ? indices : needed)[expr->args[i]] = true;
    if (!expr->access) return;
    EACH(shift, expr->access->shifts)
        if (!shift->counter) indices[shift->check] = true;
}

static Part *collect(Job *job, const Nest *nest, const bool *needed)
{
    Part *part = NEW(job, Part);
    part->number = NEW_ARRAY(job, int, nest->exprs.count);
    part->cell_bytes = 1;
    for (int i = 0; i < nest->exprs.count; i++) {
        if (!needed[i]) continue;
        part->number[i] = part->exprs.count;
        PUSH(job, part->exprs, i);
        const Expr *expr = &nest->exprs.at[i];
        if (expr->kind == EXPR_CHECK) continue; /* a scalar, unless it is an operand */
        part->cell_bytes = MAX(part->cell_bytes, type_size(expr->type));
        for (int n = 0; n < MAX_OPERANDS && expr->kind == EXPR_APPLY && expr->args[n] != NO_EXPR; n++)
            part->cell_bytes = MAX(part->cell_bytes, type_size(nest->exprs.at[expr->args[n]].type));
    }
    return part;
}

Part *part_of(Job *job, const Nest *nest, const bool *needed)
{
    bool *vectors = duplicate(job, needed, (size_t)nest->exprs.count, sizeof *needed);
    bool *indices = NEW_ARRAY(job, bool, nest->exprs.count);
    for (int i = nest->exprs.count - 1; i >= 0; i--) {
        const Expr *expr = &nest->exprs.at[i];
        if (vectors[i]) mark_operands(expr, vectors, indices);
        indices[i] |= vectors[i] && expr->kind == EXPR_CHECK;
        if (indices[i]) mark_operands(expr, indices, indices);
    }
    Part *part = collect(job, nest, vectors), *scalars = collect(job, nest, indices);
    part->indices = scalars->exprs.count ? scalars : NULL;
    return part;
}

/* The vectors that are loaded, or stored, around one address. */
typedef struct {
    Address base;
    LIST(LaneCells) cells;
    Block values;
    Network *network;
} Site;

typedef LIST(Site *) Sites;

typedef struct {
    Instr *value;
    Site *site;
    int number; /* among the site's vectors */
} Slot;

struct Evaluation {
    const Tile *tile;
    const Part *part;
    const Arrangement *arrangement;
    const FoldStep *steps;
    int slot_count;
    Slot *slots; /* by expression, then slot */
    Evaluation *indices;
    Map sites;
    Sites stored;
    LIST(int) stores;
    Instr **checks;
};

static Slot *slot_of(const Evaluation *evaluation, int expr, int slot)
{
    return &evaluation->slots[(size_t)evaluation->part->number[expr] * (size_t)evaluation->slot_count +
                              (size_t)slot];
}

static Builder *builder_of(const Evaluation *evaluation)
{
    return &evaluation->tile->lowering->builder;
}

static Address tile_address(Evaluation *evaluation, const Access *access, int slot)
{
    const Tile *tile = evaluation->tile;
    Job *job = builder_of(evaluation)->job;
    Evaluation *indices = evaluation->indices ? evaluation->indices : evaluation;
    EACH(shift, access->shifts) {
        if (shift->counter) continue;
        assert(evaluation->checks);
        evaluation->checks[shift->check] = evaluated(indices, shift->check, slot);
    }
    Address address = access_address(tile->lowering, access, evaluation->checks);
    for (int axis = 0; axis < tile->nest->rank; axis++) {
        const Origin *origin = &tile->origins[axis];
        address =
            address_plus(job, address, origin->share.index, origin->share.stride * access->strides[axis]);
        address = address_plus(job, address, origin->loop, origin->step * access->strides[axis]);
        address.offset += origin->start * access->strides[axis];
    }
    return address;
}

/* Accesses that differ only by a constant share a site, and so their loads and shuffles. */
static Site *site_at(Evaluation *evaluation, Address address, bool stored, Sites *sites)
{
    Job *job = builder_of(evaluation)->job;
    Term *key = NEW_ARRAY(job, Term, address.terms.count + 1);
    key[0] = (Term){(Instr *)address.buffer, stored};
    for (int i = 0; i < address.terms.count; i++) key[i + 1] = address.terms.at[i];
    Site **site =
        (Site **)map_slot(job, &evaluation->sites, key, (size_t)(address.terms.count + 1) * sizeof *key);
    if (!*site) {
        *site = NEW(job, Site);
        (*site)->base = address;
        PUSH(job, *sites, *site);
    }
    return *site;
}

static void locate(Evaluation *evaluation, int number, Sites *sites)
{
    Job *job = builder_of(evaluation)->job;
    const Nest *nest = evaluation->tile->nest;
    const Expr *expr = &nest->exprs.at[number];
    const LaneCells *cells = arranged_cells(job, evaluation->arrangement, expr->access->strides, 0);
    int vectors = evaluation->arrangement->vectors.count;
    Address address = {0};
    Site *site = NULL;
    for (int slot = 0; slot < evaluation->slot_count; slot++) {
        if (!site || evaluation->checks) {
            address = tile_address(evaluation, expr->access, slot);
            site = site_at(evaluation, address, expr->kind == EXPR_STORE, sites);
        }
        int64_t offset = address.offset - site->base.offset;
        for (int axis = nest->kept; evaluation->steps && axis < nest->rank; axis++)
            offset += evaluation->steps[slot / vectors].along[axis] * expr->access->strides[axis];
        LaneCells vector = cells[slot % vectors];
        for (int lane = 0; lane < vector.lanes; lane++)
            if (vector.cells[lane] != NO_CELL) vector.cells[lane] += offset;
        *slot_of(evaluation, number, slot) = (Slot){NULL, site, site->cells.count};
        PUSH(job, site->cells, vector);
    }
}

static void plan_loads(Evaluation *evaluation, const int *exprs, int count)
{
    Sites sites = {0};
    evaluation->sites = (Map){0};
    for (int i = 0; i < count; i++)
        if (evaluation->tile->nest->exprs.at[exprs[i]].kind == EXPR_LOAD)
            locate(evaluation, exprs[i], &sites);
    EACH(site, sites)
        (*site)->network = gather_from_memory(builder_of(evaluation), (*site)->base, (*site)->cells.at,
                                              (*site)->cells.count);
}

/* Whether the divider would hold up a light pointwise nest, in which each divisor serves several vectors. */
static bool shares_divisors(const Evaluation *evaluation, const Expr *division)
{
    enum { LIGHT_WORK = 12, LEAST_USES = 3 };
    const Tile *tile = evaluation->tile;
    const Nest *nest = tile->nest;
    Builder *b = builder_of(evaluation);
    if (division->op != OP_DIV || !b->function->target->reciprocals || nest_fold(nest) != NO_EXPR)
        return false;
    int work = 0;
    EACH(expr, nest->exprs) work += expr->kind != EXPR_APPLY ? 0 : expr->op >= OP_EXP ? LIGHT_WORK : 1;
    const Expr *divisor = &nest->exprs.at[division->args[1]];
    if (work > LIGHT_WORK ||
        (divisor->kind == EXPR_CONSTANT && bits_to_double(divisor->type, divisor->bits) <= 0))
        return false;
    uint64_t varies = nest_variation(b->job, nest)[division->args[1]];
    int64_t uses = 1;
    for (int axis = 0; axis < nest->rank; axis++) {
        const Instr *loop = axis == tile->tiling->innermost ? tile->origins[axis].loop : NULL;
        if (!has_axis(varies, axis)) uses *= tile->sizes[axis] * (loop ? loop->count : 1);
    }
    for (int i = 0; i < tile->tiling->run_axes; i++)
        if (has_axis(varies, tile->tiling->run[i])) return false;
    return uses >= (int64_t)LEAST_USES * lanes_in(tile->tiling->vector_bytes, type_size(division->type));
}

static void apply(Evaluation *evaluation, int number, const int *slots, int count)
{
    const Expr *expr = &evaluation->tile->nest->exprs.at[number];
    Operands operands[LOCKSTEP] = {0};
    Instr *results[LOCKSTEP];
    for (int i = 0; i < count; i++)
        for (int n = 0; n < op_operands(expr->op); n++)
            operands[i][n] = evaluated(evaluation, expr->args[n], slots[i]);
    Builder *b = builder_of(evaluation);
    bool whole_vectors = count > 1;
    for (int i = 0; i < count; i++) {
        assert(operands[i][0]);
        whole_vectors &= operands[i][0]->lanes * type_size(expr->type) == b->function->target->vector_bytes;
    }
    if (whole_vectors && shares_divisors(evaluation, expr))
        divide_by_shared(b, count, operands, results);
    else
        build_in_lockstep(b, expr->op, expr->type, count, operands, results);
    for (int i = 0; i < count; i++) slot_of(evaluation, number, slots[i])->value = results[i];
}

static Evaluation *new_evaluation(const Tile *tile, const Part *part, const Arrangement *arrangement,
                                  const FoldStep *steps, int step_count, Instr *const *totals)
{
    Job *job = tile->lowering->builder.job;
    Evaluation *evaluation = NEW(job, Evaluation);
    *evaluation = (Evaluation){tile, part, arrangement, steps, step_count * arrangement->vectors.count};
    evaluation->slots = NEW_ARRAY(job, Slot, (int64_t)part->exprs.count * evaluation->slot_count);
    EACH(number, part->exprs)
        for (int slot = 0; tile->nest->exprs.at[*number].kind == EXPR_FOLD && slot < evaluation->slot_count;
             slot++)
            slot_of(evaluation, *number, slot)->value = totals[slot];
    return evaluation;
}

/* One index may be loaded through another, so they go one expression at a time. */
static void evaluate_indices(Evaluation *indices)
{
    EACH(number, indices->part->exprs) {
        const Expr *expr = &indices->tile->nest->exprs.at[*number];
        plan_loads(indices, number, 1);
        for (int slot = 0; slot < indices->slot_count; slot++) {
            if (expr->kind == EXPR_APPLY) apply(indices, *number, &slot, 1);
            if (expr->kind == EXPR_CHECK)
                slot_of(indices, *number, slot)->value =
                    build_check(builder_of(indices), evaluated(indices, expr->args[0], slot), expr->extent);
        }
    }
}

/* Whether each vector can be stored as soon as it is known, which frees its register. */
static bool stores_at_once(const Evaluation *evaluation, const Site *site)
{
    EACH(vector, site->cells)
        if (consecutive_lanes(vector, 0) < vector->lanes) return false;
    EACH(expr, evaluation->tile->nest->exprs)
        if (expr->kind == EXPR_LOAD && expr->access->buffer == site->base.buffer) return false;
    return true;
}

static void plan_stores(Evaluation *evaluation)
{
    Job *job = builder_of(evaluation)->job;
    EACH(number, evaluation->part->exprs)
        if (evaluation->tile->nest->exprs.at[*number].kind == EXPR_STORE)
            PUSH(job, evaluation->stores, *number);
    EACH(number, evaluation->stores) locate(evaluation, *number, &evaluation->stored);
    EACH(site, evaluation->stored)
        if (!stores_at_once(evaluation, *site))
            (*site)->values.at = NEW_ARRAY(job, Instr *, (*site)->cells.count);
}

Evaluation *evaluation_start(const Tile *tile, const Part *part, const Arrangement *arrangement,
                             const FoldStep *steps, int step_count, Instr *const *totals)
{
    Job *job = tile->lowering->builder.job;
    Evaluation *evaluation = new_evaluation(tile, part, arrangement, steps, step_count, totals);
    if (part->indices) {
        Arrangement *scalars = NEW(job, Arrangement);
        *scalars = first_lanes(job, arrangement);
        evaluation->indices = new_evaluation(tile, part->indices, scalars, steps, step_count, totals);
        evaluation->checks = evaluation->indices->checks = NEW_ARRAY(job, Instr *, tile->nest->exprs.count);
        evaluate_indices(evaluation->indices);
    }
    plan_loads(evaluation, part->exprs.at, part->exprs.count);
    plan_stores(evaluation);
    return evaluation;
}

Instr *evaluated(Evaluation *evaluation, int number, int slot)
{
    assert(evaluation); /* a part that has checks has their indices */
    Builder *b = builder_of(evaluation);
    const Expr *expr = &evaluation->tile->nest->exprs.at[number];
    const Slot *known = slot_of(evaluation, number, slot);
    if (known->value) return known->value;
    int lanes = evaluation->arrangement->vectors.at[slot % evaluation->arrangement->vectors.count].lanes;
    switch (expr->kind) {
    case EXPR_CONSTANT: return build_splat(b, expr->type, lanes, expr->bits);
    case EXPR_LOAD: return network_output(known->site->network, known->number);
    case EXPR_COUNTER:
        return build_broadcast(b, counter_value(evaluation->tile->lowering, expr->counter), lanes);
    case EXPR_CHECK: return build_broadcast(b, evaluated(evaluation->indices, number, slot), lanes);
    case EXPR_APPLY:
    case EXPR_FOLD:
    case EXPR_STORE: break;
    }
    fail_internal(b->job, "expression %d of a nest is used before it is computed", number);
}

static void store_or_keep(Evaluation *evaluation, int number, int slot)
{
    const Slot *place = slot_of(evaluation, number, slot);
    Site *site = place->site;
    Instr *value = evaluated(evaluation, evaluation->tile->nest->exprs.at[number].args[0], slot);
    if (site->values.at)
        site->values.at[place->number] = value;
    else
        scatter(builder_of(evaluation), site->base, &value, &site->cells.at[place->number], 1);
}

/* Stores keep their order, and each goes as soon as its value is known. */
void evaluate(Evaluation *evaluation, const int *slots, int count)
{
    const Expr *exprs = evaluation->tile->nest->exprs.at;
    const int *stores = evaluation->stores.at;
    int next = 0;
    EACH(number, evaluation->part->exprs) {
        if (exprs[*number].kind == EXPR_APPLY) apply(evaluation, *number, slots, count);
        for (; next < evaluation->stores.count && exprs[stores[next]].args[0] <= *number; next++)
            for (int i = 0; i < count; i++) store_or_keep(evaluation, stores[next], slots[i]);
    }
}

void evaluation_finish(Evaluation *evaluation)
{
    EACH(at, evaluation->stored) {
        Site *site = *at;
        int count = 0;
        for (int i = 0; site->values.at && i < site->cells.count; i++) {
            if (!site->values.at[i]) continue; /* a slot that was left out */
            site->cells.at[count] = site->cells.at[i];
            site->values.at[count++] = site->values.at[i];
        }
        if (count) scatter(builder_of(evaluation), site->base, site->values.at, site->cells.at, count);
    }
}

static bool transposes(const Evaluation *evaluation)
{
    const Arrangement *arrangement = evaluation->arrangement;
    if (!arrangement->rank || arrangement->vectors.count < arrangement->per_row * arrangement->per_row)
        return false;
    EACH(number, evaluation->part->exprs) {
        const Expr *expr = &evaluation->tile->nest->exprs.at[*number];
        if (expr->kind == EXPR_LOAD && expr->access->strides[arrangement->axes[0]] > 1) return true;
    }
    return false;
}

void evaluate_and_store(Evaluation *evaluation)
{
    /* A transposition finishes one square before it loads the next. */
    int columns = transposes(evaluation) ? evaluation->arrangement->per_row : 1,
        rows = evaluation->slot_count / columns;
    int batches = (int)ceil_div(evaluation->slot_count, LOCKSTEP);
    for (int batch = 0; batch < batches; batch++) {
        int first = batch * evaluation->slot_count / batches,
            count = (batch + 1) * evaluation->slot_count / batches - first;
        int slots[LOCKSTEP];
        for (int i = 0; i < count; i++) slots[i] = (first + i) % rows * columns + (first + i) / rows;
        evaluate(evaluation, slots, count);
    }
    evaluation_finish(evaluation);
}
