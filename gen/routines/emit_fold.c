/* The bodies of the routines that fold. */
#include "gen/lower/gather.h"
#include "gen/lower/total.h"
#include "gen/routines/emitter.h"

/* A register tile, and all that its loops carry. */
typedef struct {
    Emitter *e;
    Builder *b;
    const Routine *routine;
    int lanes, columns; /* in registers, where two narrow columns may share one */
    int last_term;      /* X, or a dot's Y */
    /* Run-time strides; NULL where a pointer does not move. */
    Instr *row[MAX_POINTERS], *column[MAX_POINTERS];
    Instr *last_vector;
    Total *totals;
    int count;
    Instr *here; /* the position of the current terms, for argmax and argmin */
} Tile;

static Tile start_tile(Emitter *e)
{
    const Routine *r = e->routine;
    int sharing = has_paired_columns(e->b->function->target, r) ? 2 : 1;
    Tile t = {e, e->b, r, r->lanes * sharing, r->columns / sharing, r->fold.kind == FOLD_DOT ? Y : X};
    if (r->stacked) t.lanes = full_lanes(e->b->function->target, r->type, r->type);
    if (r->kind != ROUTINE_ALONG && r->columns > 1) t.last_vector = integer_parameter(e, VALUE(last_vector));
    return t;
}

static void start_totals(Tile *t, int count)
{
    const Routine *r = t->routine;
    t->totals = NEW_ARRAY(t->b->job, Total, t->count = count);
    if (r->fold.kind >= FOLD_ARGMAX) t->here = build_splat(t->b, r->result, t->lanes, 0);
    for (int i = 0; i < count; i++)
        t->totals[i] =
            (Total){build_splat(t->b, r->type, t->lanes, fold_identity(r->fold.kind, r->type)), t->here};
}

/* The place of the nth value that loops carry, or NULL after the last. */
static Instr **carried(Tile *t, int n)
{
    if (n < t->count) return &t->totals[n].value;
    if (!t->here || n > 2 * t->count) return NULL;
    return n == 2 * t->count ? &t->here : &t->totals[n - t->count].position;
}

static Instr *open_carrying(Tile *t, size_t count)
{
    Instr *loop = open_counted_loop(t->e, count), **value = NULL;
    for (int n = 0; (value = carried(t, n)); n++) *value = build_carry(t->b, *value);
    return loop;
}

static void close_carrying(Tile *t, Instr *loop)
{
    for (int n = 0; n < loop->carries.count; n++) {
        loop->carries.at[n]->args[1] = *carried(t, n);
        *carried(t, n) = loop->carries.at[n];
    }
    build_end(t->b);
}

static void advance(Tile *t, int terms)
{
    if (t->here)
        t->here =
            build_binary(t->b, OP_ADD, t->here, build_splat(t->b, t->here->type, t->lanes, (Bits)terms));
}

static Instr *finished(const Tile *t, int i)
{
    return total_finished(t->b, t->routine->fold.kind, t->totals[i]);
}

/* Lanes across cells: DOWN and SHALLOW */

static const signed char in_order[MAX_LANES] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

static Address column_address(const Tile *t, int p, int row, int column)
{
    Address start = address_plus(t->b->job, t->e->at[p], t->row[p], row);
    if (column > 0 && column == t->routine->columns - 1)
        return address_plus(t->b->job, start, t->last_vector, 1);
    return plus_cells(start, (int64_t)column * t->routine->lanes);
}

/* The register of pointer `p` that goes with total `i`. */
static Instr *load_register(const Tile *t, int p, int i)
{
    int lanes = t->routine->lanes, row = i / t->columns;
    if (t->routine->splats >> p & 1)
        return build_broadcast(t->b, build_load(t->b, column_address(t, p, row, 0), 1, 1), t->lanes);
    Instr *first = build_load(t->b, column_address(t, p, row, i % t->columns), lanes, lanes);
    if (lanes == t->lanes) return first;
    if (t->routine->stacked) {
        signed char again[MAX_LANES];
        for (int lane = 0; lane < t->lanes; lane++) again[lane] = (signed char)(lane % lanes);
        return build_shuffle(t->b, first, NULL, t->lanes, again);
    }
    return build_shuffle(t->b, first, build_load(t->b, column_address(t, p, row, 1), lanes, lanes), t->lanes,
                         in_order);
}

static void store_totals(const Tile *t)
{
    int lanes = t->routine->stacked ? t->lanes : t->routine->lanes;
    for (int i = 0; i < t->count; i++)
        for (int lane = 0; lane < t->lanes; lane += lanes)
            build_store(t->b, column_address(t, OUT, i / t->columns, i % t->columns + lane / lanes),
                        build_shuffle(t->b, finished(t, i), NULL, lanes, in_order + lane), lanes);
}

/* Replaces the totals by Z's cells, or adds those, in a loop of one pass or none. */
static void take_z(Tile *t, size_t wanted, bool added)
{
    Instr *loop = open_carrying(t, wanted);
    Address start = t->e->at[Z];
    /* The index is 0, but it stops a C compiler from loading all of Z ahead of the loop. */
    t->e->at[Z] = address_plus(t->b->job, start, loop, 1);
    for (int i = 0; i < t->count; i++) {
        Instr *z = load_register(t, Z, i);
        t->totals[i].value = added ? build_binary(t->b, OP_ADD, t->totals[i].value, z) : z;
    }
    t->e->at[Z] = start;
    close_carrying(t, loop);
}

void emit_down(Emitter *e)
{
    const Routine *r = e->routine;
    Tile t = start_tile(e);
    for (int p = 0; p < e->pointers && r->rows > 1; p++)
        if (p != X || !r->shared) t.row[p] = stride_parameter(e, VALUE(given.row), p);
    start_totals(&t, r->rows * t.columns);
    if (!t.here) take_z(&t, VALUE(given.resumes), false);

    Instr *loops[FOLDED_LEVELS];
    for (int n = 0; n < FOLDED_LEVELS; n++) {
        size_t level = VALUE(given.folded) + (size_t)n * sizeof(Level);
        loops[n] = open_carrying(&t, level);
        follow_level(e, loops[n], level, X, t.last_term);
    }
    for (int i = 0; i < t.count; i++) {
        Instr *factor = t.last_term == Y ? load_register(&t, Y, i) : NULL;
        t.totals[i] = total_with(t.b, r->fold, t.totals[i], (Total){load_register(&t, X, i), t.here}, factor);
    }
    advance(&t, 1);
    for (int n = FOLDED_LEVELS; n-- > 0;) close_carrying(&t, loops[n]);

    if (r->fold.kind == FOLD_DOT) take_z(&t, VALUE(given.adds), true);
    store_totals(&t);
}

/* For each step of the fold, the cell of Y that each lane of a stacked register needs. */
static Network *stacked_factors(const Tile *t)
{
    LaneCells wanted[MAX_TILE_SIDE];
    int depth = t->routine->rows;
    for (int step = 0; step < depth; step++) {
        wanted[step].lanes = t->lanes;
        for (int lane = 0; lane < t->lanes; lane++)
            wanted[step].cells[lane] = lane / t->routine->lanes * depth + step;
    }
    return gather_from_memory(t->b, t->e->at[Y], wanted, depth);
}

void emit_shallow(Emitter *e)
{
    Tile t = start_tile(e);
    bool stacked = e->routine->stacked;
    for (int p = X; p <= (stacked ? X : Y); p++) t.row[p] = stride_parameter(e, VALUE(given.folded[1]), p);
    int count = e->routine->rows * t.columns;
    Instr **held = NEW_ARRAY(t.b->job, Instr *, count);
    for (int i = 0; i < count; i++) held[i] = load_register(&t, X, i);
    Instr *loop = open_counted_loop(e, VALUE(given.row));
    if (stacked) {
        e->at[OUT] = address_plus(t.b->job, e->at[OUT], loop, t.lanes);
        e->at[Y] =
            address_plus(t.b->job, e->at[Y], loop, (int64_t)t.lanes / e->routine->lanes * e->routine->rows);
    } else {
        follow_level(e, loop, VALUE(given.row), OUT, OUT);
        follow_level(e, loop, VALUE(given.row), Y, Y);
    }
    start_totals(&t, t.columns);
    Network *factors = stacked ? stacked_factors(&t) : NULL;
    for (int i = 0; i < count; i++) {
        Total *total = &t.totals[i % t.columns];
        *total = total_with(t.b, e->routine->fold, *total, (Total){held[i]},
                            stacked ? network_output(factors, i) : load_register(&t, Y, i));
    }
    store_totals(&t);
    build_end(t.b);
}

/* Lanes along the fold: ALONG */

static Address cell_address(const Tile *t, int p, int cell)
{
    Address row = address_plus(t->b->job, t->e->at[p], t->row[p], cell / t->columns);
    return address_plus(t->b->job, row, t->column[p], cell % t->columns);
}

/* first, first + 1, ... */
static Instr *lane_numbers(const Tile *t, Type type, int first)
{
    Bits numbers[MAX_LANES];
    for (int lane = 0; lane < MAX_LANES; lane++) numbers[lane] = bits_of_integer(type, first + lane);
    return build_constant(t->b, type, t->lanes, numbers);
}

static Instr *vector_parameter(const Tile *t, Type type, size_t value)
{
    Instr *scalar = integer_parameter(t->e, value);
    if (type != TYPE_I64) scalar = build_apply(t->b, OP_CONVERT, type, scalar, NULL, NULL);
    return build_broadcast(t->b, scalar, t->lanes);
}

/* Gives each of the fold's lanes a term from index * stride on; if there is a `first`, only the lanes from
 * that one on. Totals are by vector and then by cell, so that few operands are live at once. */
static void step_along(Tile *t, Instr *index, int64_t stride, Instr *first)
{
    const Routine *r = t->routine;
    int cells = r->rows * r->columns;
    for (int i = 0; i < t->count; i++) {
        int lane = i / cells * t->lanes;
        Instr *in[MAX_POINTERS] = {0};
        for (int p = X; p <= t->last_term; p++) {
            Address step = address_plus(t->b->job, cell_address(t, p, i % cells), index, stride);
            in[p] = build_load(t->b, plus_cells(step, lane), t->lanes, t->lanes);
        }
        Total term = {in[X],
                      t->here ? build_binary(t->b, OP_ADD, t->here, lane_numbers(t, r->result, lane)) : NULL};
        Total next = total_with(t->b, r->fold, t->totals[i], term, in[Y]);
        if (first) {
            Instr *fresh = build_binary(t->b, OP_LE, first, lane_numbers(t, r->type, lane));
            next.value = build_apply(t->b, OP_SELECT, r->type, fresh, next.value, t->totals[i].value);
        }
        t->totals[i] = next;
    }
    advance(t, r->fold.lanes);
}

static Total shuffled(const Tile *t, Total a, Total b, const signed char *picks)
{
    return (Total){build_shuffle(t->b, a.value, b.value, t->lanes, picks),
                   a.position ? build_shuffle(t->b, a.position, b.position, t->lanes, picks) : NULL};
}

/* One level of the fold's tree for two vectors at once: lane i is joined with lane i + half. The results
 * for `a` are left in the lanes where that bit is clear, and those for `b` where it is set. */
static Total join_halves(const Tile *t, Total a, Total b, int half)
{
    signed char own[MAX_LANES], other[MAX_LANES];
    for (int lane = 0; lane < t->lanes; lane++) {
        int from = lane & half ? t->lanes : 0;
        own[lane] = (signed char)(from + lane);
        other[lane] = (signed char)(from + (lane ^ half));
    }
    Total near = shuffled(t, a, b, own);
    return totals_joined(t->b, t->routine->fold.kind, near, shuffled(t, a, b, other));
}

/* Runs the tree of all the tile's cells together, and stores them. */
static void finish_along(Tile *t)
{
    int cells = t->routine->rows * t->columns, lanes = t->lanes;
    Total *totals = t->totals;
    for (int half = t->count / 2; half >= cells; half /= 2)
        for (int i = 0; i < half; i++)
            totals[i] = totals_joined(t->b, t->routine->fold.kind, totals[i], totals[i + half]);
    for (int half = lanes / 2, live = cells; half > 0; half /= 2, live = (live + 1) / 2)
        for (int i = 0; i < live; i += 2)
            totals[i / 2] = join_halves(t, totals[i], totals[MIN(i + 1, live - 1)], half);
    for (int cell = 0; cell < cells; cell++) {
        signed char lane = 0; /* the low bits of the cell's number, reversed */
        for (int bit = 1; bit < lanes; bit *= 2) lane = (signed char)(2 * lane + ((cell & bit) != 0));
        Instr *value = build_shuffle(t->b, finished(t, cell / lanes), NULL, 1, &lane);
        build_store(t->b, cell_address(t, OUT, cell), value, 1);
    }
}

void emit_along(Emitter *e)
{
    const Routine *r = e->routine;
    Tile t = start_tile(e);
    for (int p = 0; p < e->pointers; p++) {
        if (r->rows > 1 && (p != Y || !r->shared)) t.row[p] = stride_parameter(e, VALUE(given.row), p);
        if (r->columns > 1 && p != X) t.column[p] = stride_parameter(e, VALUE(given.column), p);
    }
    start_totals(&t, r->rows * r->columns * r->fold.lanes / r->lanes);
    Instr *rows = open_carrying(&t, VALUE(given.folded[0]));
    follow_level(e, rows, VALUE(given.folded[0]), X, t.last_term);

    Instr *steps = open_carrying(&t, VALUE(steps));
    step_along(&t, steps, r->fold.lanes, NULL);
    close_carrying(&t, steps);

    /* The remainder is in the last lanes of a step that ends with the row. Seeing a term twice does not
     * change a maximum, so those folds need no mask. */
    Instr *rest = open_carrying(&t, VALUE(has_rest));
    Instr *first = r->fold.kind <= FOLD_DOT ? vector_parameter(&t, r->type, VALUE(repeated)) : NULL;
    if (t.here) t.here = build_binary(t.b, OP_SUB, t.here, vector_parameter(&t, r->result, VALUE(repeated)));
    step_along(&t, integer_parameter(e, VALUE(rest)), 1, first);
    close_carrying(&t, rest);

    close_carrying(&t, rows);
    finish_along(&t);
}
