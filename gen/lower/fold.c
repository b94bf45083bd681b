#include "gen/lower/fold.h"

#include "gen/lower/total.h"

#include <assert.h>
#include <string.h>

enum { LEAST_PAIRED = 4 }; /* steps of an argmax: with fewer, pairs save less than it costs to part them */

typedef struct {
    Tile *tile;
    Builder *b;
    const Nest *nest;
    const Expr *expr;
    Type type, index_type;       /* of the terms, and of an argmax's positions */
    bool seeks, extreme;         /* it is an argmax or argmin; that, or a max or min */
    int last, lanes;             /* the last folded axis, and the totals along it */
    int64_t positions[MAX_AXES]; /* the row-major strides of the folded axes */
    int64_t names[MAX_AXES];     /* strides that tell the tile's points apart */
    Arrangement arrangement;
    int count; /* of vectors */
    Total *totals;
    Instr *origin;  /* for an argmax: the position of the first of the steps that are being emitted */
    bool pairs;     /* it takes terms in pairs */
    bool empty;     /* the totals have no terms yet */
    bool owes_zero; /* a sum began with its first term, which may have been -0.0 */
} Folding;

static Instr *moved(const Folding *f, Instr *position, Instr *by)
{
    return build_apply(f->b, OP_ADD, f->index_type, position, by, NULL);
}

/* Of the terms that a vector takes in one step. */
static Instr *positions_of(const Folding *f, const LaneCells *along, int64_t step)
{
    Bits offsets[MAX_LANES];
    signed char picks[MAX_LANES];
    for (int lane = 0; lane < along->lanes; lane++) {
        offsets[lane] =
            bits_of_integer(f->index_type, along->cells[lane] == NO_CELL ? 0 : along->cells[lane] + step);
        picks[lane] = (signed char)lane;
    }
    Instr *origin = build_shuffle(f->b, f->origin, NULL, along->lanes, picks);
    return moved(f, origin, build_constant(f->b, f->index_type, along->lanes, offsets));
}

static Instr *accumulate(Folding *f, Evaluation *terms, int slot, Instr *total)
{
    Instr *x = evaluated(terms, f->expr->args[0], slot);
    bool untouched = total->kind == INSTR_CONSTANT && !f->tile->resumed && total->bits[0] == 0;
    if (untouched && f->nest->fold.kind == FOLD_SUM && f->lanes > 1 && type_is_float(f->type)) {
        f->owes_zero = true;
        return x;
    }
    Instr *factor = f->nest->fold.kind == FOLD_DOT ? evaluated(terms, f->expr->args[1], slot) : NULL;
    return total_with(f->b, f->nest->fold, (Total){total}, (Total){x}, factor).value;
}

/* A remainder's step ends with the row, so a sum's first lanes hold terms that are already in. */
static int repeated_lanes(const Folding *f, const FoldStep *step)
{
    return f->extreme ? 0 : (int)((f->lanes - (step->along[f->last] + f->lanes) % f->lanes) % f->lanes);
}

static bool has_fresh_lanes(const LaneCells *along, int repeated)
{
    for (int lane = 0; lane < along->lanes; lane++)
        if (along->cells[lane] >= repeated) return true;
    return false;
}

static Instr *accumulate_remainder(Folding *f, Evaluation *terms, int slot, const LaneCells *along,
                                   int repeated)
{
    Instr *total = f->totals[slot % f->count].value;
    signed char picks[MAX_LANES];
    for (int lane = 0; lane < total->lanes; lane++)
        picks[lane] = (signed char)(along->cells[lane] == NO_CELL    ? ANY_LANE
                                    : along->cells[lane] >= repeated ? lane + total->lanes
                                                                     : lane);
    return build_shuffle(f->b, total, accumulate(f, terms, slot, total), total->lanes, picks);
}

/* Goes down the columns of a wide grid and along the rows of a tall one, so that the operand which stays in
 * registers is the smaller. */
static int nth_in_grid(int n, int count, int columns)
{
    int rows = count / columns;
    return rows < columns ? n % rows * columns + n / rows : n;
}

/* The order in which a step takes the vectors. */
static int nth_vector(const Folding *f, int n)
{
    const Arrangement *a = &f->arrangement;
    if (f->nest->fold.kind != FOLD_DOT || a->rank < 2) return nth_in_grid(n, f->count, a->per_row);
    bool one_axis = a->run == a->sizes[0];
    if (a->axes[0] >= f->nest->kept) { /* each vector of a cell's lanes has operands of its own */
        int cells = f->count / a->per_row;
        return nth_in_grid(n % cells, cells, one_axis ? a->sizes[1] : 1) * a->per_row + n / cells;
    }
    /* Panels side by side are one row, since they share the operand that is broadcast. */
    for (int i = 0; i < 2 && one_axis; i++) {
        const Access *operand = f->nest->exprs.at[f->expr->args[i]].access;
        if (operand && !operand->strides[a->axes[0]] && !operand->strides[a->axes[1]])
            return nth_in_grid(n, f->count, a->per_row * a->sizes[1]);
    }
    return nth_in_grid(n, f->count, a->per_row);
}

static int64_t position_of(const Folding *f, const FoldStep *step)
{
    int64_t position = 0;
    for (int axis = f->nest->kept; axis < f->nest->rank; axis++)
        position += step->along[axis] * f->positions[axis];
    return position;
}

/* Whether a max or an argmax can take a step together with the next. */
static bool leads_pair(const Folding *f, const FoldStep *step)
{
    return !f->seeks || (f->pairs && position_of(f, step + 1) - position_of(f, step) == f->lanes);
}

/* The slots, in the order in which their terms are taken. Whole rows go a few at a time, which is nearer to
 * memory's order. A max takes a pair's terms together, so that none waits long; its first step may be
 * `alone`. */
static int *slot_order(const Folding *f, int steps, bool alone)
{
    int *slots = NEW_ARRAY(f->b->job, int, steps * f->count), together = f->extreme ? 2 : 1, n = 0;
    bool by_rows = f->nest->fold.kind != FOLD_DOT && f->empty && f->lanes > 1;
    int group = !by_rows ? f->count : f->extreme ? 2 : LOCKSTEP;
    for (int start = 0; start < f->count; start += group)
        for (int first = -alone; first < steps; first += together)
            for (int i = start; i < MIN(f->count, start + group); i++)
                for (int step = MAX(0, first); step < MIN(steps, first + together); step++)
                    slots[n++] = step * f->count + nth_vector(f, i);
    return slots;
}

static void emit_steps(Folding *f, const FoldStep *steps, int count)
{
    Job *job = f->b->job;
    Evaluation *terms = evaluation_start(f->tile, f->tile->terms, &f->arrangement, steps, count, NULL);
    const LaneCells *along = arranged_cells(job, &f->arrangement, f->positions, 0);
    Instr **waiting = NEW_ARRAY(job, Instr *, f->count);
    /* A max keeps a NaN that is already its total, so an odd term out can be that at no cost. */
    bool alone = f->empty && f->extreme && !f->seeks && count % 2;
    int *slots = slot_order(f, count, alone), slot_count = 0;
    for (int n = 0; n < count * f->count; n++)
        if (has_fresh_lanes(&along[slots[n] % f->count], repeated_lanes(f, &steps[slots[n] / f->count])))
            slots[slot_count++] = slots[n];
    for (int n = 0; n < slot_count; n++) {
        int slot = slots[n], step = slot / f->count, vector = slot % f->count;
        if (n % LOCKSTEP == 0) evaluate(terms, &slots[n], MIN(LOCKSTEP, slot_count - n));
        Total *total = &f->totals[vector];
        Instr *term = f->extreme ? evaluated(terms, f->expr->args[0], slot) : NULL, *leader = waiting[vector];
        if (!f->extreme) {
            int repeated = repeated_lanes(f, &steps[step]);
            total->value = repeated ? accumulate_remainder(f, terms, slot, &along[vector], repeated)
                                    : accumulate(f, terms, slot, total->value);
        } else if (alone && step == 0) {
            total->value = term;
        } else if (!leader && step < count - 1 && leads_pair(f, &steps[step])) {
            waiting[vector] = term;
        } else {
            int first = leader ? step - 1 : step;
            Total x = {leader ? leader : term};
            if (f->seeks) x.position = positions_of(f, &along[vector], position_of(f, &steps[first]));
            if (f->pairs) x.leader = x.value;
            *total = total_with_pair(f->b, f->nest->fold.kind, f->empty && first == 0 ? (Total){0} : *total,
                                     x, term);
            waiting[vector] = NULL;
        }
    }
    evaluation_finish(terms);
    f->empty = false;
}

static void advance(Folding *f, int64_t terms)
{
    if (!f->seeks) return;
    f->origin =
        moved(f, f->origin,
              build_splat(f->b, f->index_type, f->origin->lanes, bits_of_integer(f->index_type, terms)));
}

static int64_t steps_from(const Folding *f, int axis, int64_t first)
{
    int64_t steps = ceil_div(f->nest->extents[f->last] - first, f->lanes);
    for (int outer = axis; outer < f->last; outer++) steps *= f->nest->extents[outer];
    return steps;
}

/* Straight-line code for the folded axes from `axis` on, over `length` cells of the last. */
static void emit_unrolled(Folding *f, int axis, int64_t length)
{
    int64_t row = ceil_div(length, f->lanes), count = steps_from(f, axis, f->nest->extents[f->last] - length);
    FoldStep *steps = NEW_ARRAY(f->b->job, FoldStep, count);
    for (int64_t n = 0; n < count; n++) {
        steps[n].along[f->last] = MIN(n % row * f->lanes, length - f->lanes);
        int64_t rest = n / row;
        for (int outer = f->last - 1; outer >= axis; rest /= f->nest->extents[outer--])
            steps[n].along[outer] = rest % f->nest->extents[outer];
    }
    emit_steps(f, steps, (int)count);
    advance(f, count / row * length);
}

/* The n-th of the values that loops carry, or NULL past the last. */
static Instr **carried(Folding *f, int n)
{
    Total *total = &f->totals[n % f->count];
    Instr **parts[] = {&total->value, &total->position, &total->leader};
    int end = (1 + f->seeks + f->pairs) * f->count;
    return n < end ? parts[n / f->count] : n == end && f->seeks ? &f->origin : NULL;
}

static Instr *open_loop(Folding *f, int64_t count)
{
    Instr *loop = build_loop(f->b, count, NULL);
    for (int i = 0; carried(f, i); i++) *carried(f, i) = build_carry(f->b, *carried(f, i));
    f->empty = false;
    return loop;
}

static void close_loop(Folding *f, Instr *loop)
{
    for (int i = 0; i < loop->carries.count; i++) {
        loop->carries.at[i]->args[1] = *carried(f, i);
        *carried(f, i) = loop->carries.at[i];
    }
    build_end(f->b);
}

static void emit_axis(Folding *f, int axis)
{
    int64_t extent = f->nest->extents[axis], unroll = f->tile->tiling->unroll;
    Origin *origin = &f->tile->origins[axis];
    if (steps_from(f, axis, 0) <= unroll || (axis == f->last && extent < 2 * unroll * f->lanes)) {
        emit_unrolled(f, axis, f->nest->extents[f->last]);
    } else if (axis < f->last) {
        *origin = (Origin){open_loop(f, extent), 1};
        emit_axis(f, axis + 1);
        close_loop(f, origin->loop);
    } else {
        int64_t pass = unroll * f->lanes, left = extent % pass;
        *origin = (Origin){open_loop(f, extent / pass), pass};
        emit_unrolled(f, axis, pass);
        close_loop(f, origin->loop);
        *origin = (Origin){.start = extent - left};
        if (left) emit_unrolled(f, axis, left);
    }
    *origin = (Origin){0};
}

static void start(Folding *f)
{
    Bits identity = fold_identity(f->nest->fold.kind, f->type);
    const Part *resumed = f->tile->resumed;
    Evaluation *earlier = resumed ? evaluation_start(f->tile, resumed, &f->arrangement, NULL, 1, NULL) : NULL;
    f->count = f->arrangement.vectors.count;
    f->totals = NEW_ARRAY(f->b->job, Total, f->count);
    f->empty = !resumed;
    for (int i = 0; i < f->count; i++) {
        int lanes = f->arrangement.vectors.at[i].lanes;
        if (earlier) evaluate(earlier, &i, 1);
        Instr *value =
            earlier ? evaluated(earlier, f->expr->args[2], i) : build_splat(f->b, f->type, lanes, identity);
        f->totals[i] = (Total){value, f->seeks ? build_splat(f->b, f->index_type, lanes, 0) : NULL,
                               f->pairs ? value : NULL};
    }
    f->origin = f->totals->position;
}

static void add_terms(Folding *f)
{
    start(f);
    if (f->nest->rank > f->nest->kept)
        emit_axis(f, f->nest->kept);
    else
        emit_steps(f, &(FoldStep){0}, 1);
}

/* No lane meets another before the tree, so each sweep along the terms can serve one vector of every cell.
 * The finished totals wait in memory: left to spill them, gcc does it at every step of their loop. */
static void add_terms_in_sweeps(Folding *f)
{
    const Arrangement whole = f->arrangement;
    int sweeps = whole.per_row, count = whole.vectors.count, lanes = whole.vectors.at->lanes;
    assert(sweeps > 1);
    const Buffer *parked = temporary_buffer(f->b->job, f->type, (int64_t)count * lanes);
    for (int sweep = 0; sweep < sweeps; sweep++) {
        f->arrangement = one_column(f->b->job, &whole, sweep);
        add_terms(f);
        for (int i = 0; i < f->count && sweep < sweeps - 1; i++)
            build_store(f->b, (Address){parked, (int64_t)(i * sweeps + sweep) * lanes}, f->totals[i].value,
                        lanes);
    }
    Total *totals = NEW_ARRAY(f->b->job, Total, count);
    for (int i = 0; i < count; i++)
        totals[i].value = i % sweeps == sweeps - 1
                              ? f->totals[i / sweeps].value
                              : build_load(f->b, (Address){parked, (int64_t)i * lanes}, lanes, lanes);
    f->arrangement = whole;
    f->totals = totals;
    f->count = count;
}

/* The totals, or with `positions` where they were found, of the lanes from `offset` on, arranged anew. */
static Instr **rearranged(const Folding *f, const Arrangement *to, int64_t offset, bool positions)
{
    Job *job = f->b->job;
    int count = to->vectors.count;
    Instr **from = NEW_ARRAY(job, Instr *, f->count);
    for (int i = 0; i < f->count; i++) from[i] = positions ? f->totals[i].position : f->totals[i].value;
    LaneCells *held = arranged_cells(job, &f->arrangement, f->names, 0),
              *wanted = arranged_cells(job, to, f->names, offset);
    if (count == f->count && memcmp(held, wanted, (size_t)count * sizeof *held) == 0) return from;
    Network *network = gather_from_registers(f->b, from, held, f->count, wanted, count);
    Instr **values = NEW_ARRAY(job, Instr *, count);
    for (int i = 0; i < count; i++) values[i] = network_output(network, i);
    return values;
}

int flattened_axes(const Tile *tile)
{
    uint64_t indexed = indexed_axes(tile->lowering->builder.job, tile->nest, false);
    int count = tile->tiling->run_axes;
    while (count < tile->nest->rank &&
           !(has_axis(indexed, tile->order[count]) && tile->sizes[tile->order[count]] > 1))
        count++;
    return count;
}

/* One level of the tree. The rows share vectors as their lanes dwindle, so no lane is idle. */
static void halve(Folding *f, int lanes)
{
    Tile *tile = f->tile;
    int half = tile->sizes[f->last] /= 2;
    bool within_groups = !f->b->function->target->any_shuffle && tile->order[0] == f->last && half < lanes &&
                         lanes * type_size(f->type) == 2 * GROUP_BYTES;
    Arrangement to = arrange(f->b->job, f->nest->rank, tile->sizes, tile->order, flattened_axes(tile), lanes,
                             within_groups ? EDGE_HALVES : EDGE_OVERLAP);
    int count = to.vectors.count;
    Instr **low = rearranged(f, &to, 0, false), **high = rearranged(f, &to, half, false);
    Instr **low_at = f->seeks ? rearranged(f, &to, 0, true) : NULL,
          **high_at = f->seeks ? rearranged(f, &to, half, true) : NULL;
    f->totals = NEW_ARRAY(f->b->job, Total, count);
    for (int i = 0; i < count; i++)
        f->totals[i] = totals_joined(f->b, f->nest->fold.kind, (Total){low[i], low_at ? low_at[i] : NULL},
                                     (Total){high[i], high_at ? high_at[i] : NULL});
    f->arrangement = to;
    f->count = count;
}

Instr **lower_fold(Tile *tile, const Arrangement *wanted)
{
    const Nest *nest = tile->nest;
    FoldKind kind = nest->fold.kind;
    Folding f = {tile, &tile->lowering->builder, nest, &nest->exprs.at[nest_fold(nest)]};
    f.type = nest->exprs.at[f.expr->args[0]].type;
    f.seeks = kind >= FOLD_ARGMAX;
    f.extreme = kind >= FOLD_MAX;
    f.last = MAX(0, nest->rank - 1);
    f.lanes = nest->rank > nest->kept ? tile->tiling->sizes[f.last] : 1;
    if (f.lanes > 1) tile->sizes[f.last] = f.lanes;
    int64_t terms = 1, points = 1;
    for (int axis = nest->rank - 1; axis >= 0; points *= tile->sizes[axis--]) {
        f.names[axis] = points;
        if (axis >= nest->kept) terms = (f.positions[axis] = terms) * nest->extents[axis];
    }
    f.index_type = terms < INT32_MAX && tile->terms->cell_bytes < 8 ? TYPE_I32 : TYPE_I64;
    int cell_bytes = MAX(tile->terms->cell_bytes, f.seeks ? type_size(f.index_type) : 1);
    int lanes =
        lanes_in(tile->tiling->vector_bytes, MAX(cell_bytes, tile->resumed ? tile->resumed->cell_bytes : 1));
    f.arrangement = arrange(f.b->job, nest->rank, tile->sizes, tile->order, tile->tiling->run_axes, lanes,
                            tile->tiling->edge);
    f.pairs = f.seeks && tile->tiling->unroll > 1 && terms >= (int64_t)LEAST_PAIRED * f.lanes;

    if (tiling_sweeps(f.b->function->target, nest, tile->tiling) > 1)
        add_terms_in_sweeps(&f);
    else
        add_terms(&f);
    for (int i = 0; f.pairs && i < f.count; i++) f.totals[i] = total_unpaired(f.b, f.totals[i], f.lanes);
    for (int left = f.lanes; left > 1; left /= 2) halve(&f, lanes);

    Instr **results = rearranged(&f, wanted, 0, f.seeks);
    for (int i = 0; i < wanted->vectors.count; i++) {
        Instr *x = results[i];
        if (f.owes_zero)
            results[i] = build_apply(f.b, OP_ADD, x->type, x, build_splat(f.b, x->type, x->lanes, 0), NULL);
        else if (!f.seeks)
            results[i] = total_finished(f.b, kind, (Total){x});
        else if (x->type != TYPE_I64)
            results[i] = build_apply(f.b, OP_CONVERT, TYPE_I64, x, NULL, NULL);
    }
    return results;
}
