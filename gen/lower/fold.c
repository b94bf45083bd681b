#include "gen/lower/fold.h"

#include "gen/lower/total.h"

#include <string.h>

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
    int count;     /* of vectors */
    Instr **state; /* the totals; for an argmax then their positions, and the position of the origin */
    int state_count;
    bool owes_zero; /* a sum began with its first term, which may have been -0.0 */
} Folding;

static Instr *moved(const Folding *f, Instr *position, Instr *by)
{
    return build_apply(f->b, OP_ADD, f->index_type, position, by, NULL);
}

static void seek(Folding *f, int vector, Instr *x, const Cells *positions, int64_t step)
{
    Bits offsets[MAX_LANES];
    signed char picks[MAX_LANES];
    for (int lane = 0; lane < x->lanes; lane++) {
        offsets[lane] = bits_of_integer(
            f->index_type, positions->cells[lane] == NO_CELL ? 0 : positions->cells[lane] + step);
        picks[lane] = (signed char)lane;
    }
    Instr *origin = build_shuffle(f->b, f->state[2 * (size_t)f->count], NULL, x->lanes, picks);
    Total term = {x, moved(f, origin, build_constant(f->b, f->index_type, x->lanes, offsets))};
    Total total =
        total_with(f->b, f->nest->fold, (Total){f->state[vector], f->state[f->count + vector]}, term, NULL);
    f->state[vector] = total.value;
    f->state[f->count + vector] = total.position;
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

/* A remainder's step ends with the row, so its first `repeated` lanes hold terms that are already in. */
static Instr *accumulate_remainder(Folding *f, Evaluation *terms, int slot, const Cells *along, int repeated)
{
    Instr *total = f->state[slot % f->count];
    signed char picks[MAX_LANES];
    bool any = false;
    for (int lane = 0; lane < total->lanes; lane++) {
        bool fresh = along->cells[lane] >= repeated;
        picks[lane] =
            (signed char)(along->cells[lane] == NO_CELL ? ANY_LANE : lane + (fresh ? total->lanes : 0));
        any |= fresh;
    }
    return any ? build_shuffle(f->b, total, accumulate(f, terms, slot, total), total->lanes, picks) : total;
}

/* Goes down the columns of a wide tile and along the rows of a tall one, so that the operand which
 * stays in registers is the smaller. With lanes along the terms, each column has operands of its own. */
static int nth_vector(const Folding *f, int n)
{
    int per_row = f->arrangement.per_row, rows = f->count / per_row;
    bool along_terms = f->nest->fold.kind == FOLD_DOT && f->arrangement.axes[0] >= f->nest->kept;
    return rows < per_row || along_terms ? n % rows * per_row + n / rows : n;
}

static void emit_steps(Folding *f, const FoldStep *steps, int count)
{
    Job *job = f->b->job;
    Evaluation *terms = evaluation_start(f->tile, f->tile->terms, &f->arrangement, steps, count, NULL);
    const Cells *along = arranged_cells(job, &f->arrangement, f->positions, 0);
    Instr **waiting = NEW_ARRAY(job, Instr *, f->count);
    for (int n = 0; n < count * f->count; n++) {
        int step = n / f->count, vector = nth_vector(f, n % f->count), slot = step * f->count + vector;
        if (n % LOCKSTEP == 0) {
            int slots[LOCKSTEP], batch = MIN(LOCKSTEP, count * f->count - n);
            for (int i = 0; i < batch; i++)
                slots[i] = (n + i) / f->count * f->count + nth_vector(f, (n + i) % f->count);
            evaluate(terms, slots, batch);
        }
        int64_t position = 0, past = (steps[step].along[f->last] + f->lanes) % f->lanes;
        for (int axis = f->nest->kept; axis < f->nest->rank; axis++)
            position += steps[step].along[axis] * f->positions[axis];
        Instr **total = &f->state[vector];
        if (f->seeks) {
            seek(f, vector, evaluated(terms, f->expr->args[0], slot), &along[vector], position);
        } else if (f->extreme) { /* two terms share one test for NaN */
            Instr *x = evaluated(terms, f->expr->args[0], slot), *y = waiting[vector] ? waiting[vector] : x;
            waiting[vector] = waiting[vector] || step == count - 1 ? NULL : x;
            if (!waiting[vector]) *total = extreme_with_both(f->b, f->nest->fold.kind, *total, x, y);
        } else {
            *total = past ? accumulate_remainder(f, terms, slot, &along[vector], f->lanes - (int)past)
                          : accumulate(f, terms, slot, *total);
        }
    }
}

static void advance(Folding *f, int64_t terms)
{
    if (!f->seeks) return;
    Instr **origin = &f->state[2 * (size_t)f->count];
    *origin =
        moved(f, *origin,
              build_splat(f->b, f->index_type, (*origin)->lanes, bits_of_integer(f->index_type, terms)));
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

static Instr *open_loop(Folding *f, int64_t count)
{
    Instr *loop = build_loop(f->b, count, NULL);
    for (int i = 0; i < f->state_count; i++) f->state[i] = build_carry(f->b, f->state[i]);
    return loop;
}

static void close_loop(Folding *f, Instr *loop)
{
    for (int i = 0; i < f->state_count; i++) {
        loop->carries.at[i]->args[1] = f->state[i];
        f->state[i] = loop->carries.at[i];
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
    f->state_count = f->seeks ? 2 * f->count + 1 : f->count;
    f->state = NEW_ARRAY(f->b->job, Instr *, f->state_count);
    for (int i = 0; i < f->state_count; i++) {
        int lanes = f->arrangement.vectors.at[i % f->count].lanes;
        if (earlier) evaluate(earlier, &i, 1);
        f->state[i] = earlier        ? evaluated(earlier, f->expr->args[2], i)
                      : i < f->count ? build_splat(f->b, f->type, lanes, identity)
                                     : build_splat(f->b, f->index_type, lanes, 0);
    }
}

/* The totals, or with `positions` where they were found, of the lanes from `offset` on, arranged anew. */
static Instr **rearranged(const Folding *f, const Arrangement *to, int64_t offset, bool positions)
{
    Job *job = f->b->job;
    int count = to->vectors.count;
    Instr **from = f->state + (positions ? f->count : 0);
    Cells *held = arranged_cells(job, &f->arrangement, f->names, 0),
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
    f->state = NEW_ARRAY(f->b->job, Instr *, 2 * count);
    for (int i = 0; i < count; i++) {
        Total total = totals_joined(f->b, f->nest->fold.kind, (Total){low[i], low_at ? low_at[i] : NULL},
                                    (Total){high[i], high_at ? high_at[i] : NULL});
        f->state[i] = total.value;
        f->state[count + i] = total.position;
    }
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
    int lanes = tile_lanes(tile, MAX(cell_bytes, tile->resumed ? tile->resumed->cell_bytes : 1));
    f.arrangement = arrange(f.b->job, nest->rank, tile->sizes, tile->order, tile->tiling->run_axes, lanes,
                            tile->tiling->edge);

    start(&f);
    if (nest->rank > nest->kept)
        emit_axis(&f, nest->kept);
    else
        emit_steps(&f, &(FoldStep){0}, 1);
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
