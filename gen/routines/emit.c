/* The loop IR of each kind of routine. A routine asks for each count and stride by its place in `Values`,
 * and that makes it a parameter, so one piece of code says both what it does and how it is called. */
#include "gen/lower/gather.h"
#include "gen/routines/catalogue.h"

#include <math.h>
#include <string.h>

/* A geometry, and what follows from it. */
typedef struct {
    Geometry given;
    int64_t last_vector, earlier_vectors; /* where a row's last vector starts, and how many come before */
    int64_t steps, has_rest;              /* ALONG: a row's whole steps, and whether a remainder follows */
    int64_t rest, repeated;               /* where that step starts, and how many of its terms are old */
} Values;

#define VALUE(field) offsetof(Values, field)

typedef struct {
    Builder *b;
    const Routine *routine;
    int pointers;
    Instr *innermost;         /* of the outer levels */
    Address at[MAX_POINTERS]; /* where each pointer stands within the loops opened so far */
    Callee callee;
} Emitter;

const int64_t *callee_integers(Job *job, const Callee *callee, const Routine *routine,
                               const Geometry *geometry)
{
    int64_t terms = geometry->folded[1].count, step = MAX(1, routine->fold.lanes);
    Values values = {*geometry,
                     .last_vector = geometry->width - routine->lanes,
                     .earlier_vectors = ceil_div(geometry->width, routine->lanes) - 1,
                     .steps = terms / step,
                     .has_rest = terms % step > 0,
                     .rest = terms - step,
                     .repeated = step - terms % step};
    int64_t *integers = NEW_ARRAY(job, int64_t, callee->sources.count);
    for (int i = 0; i < callee->sources.count; i++)
        memcpy(&integers[i], (const char *)&values + callee->sources.at[i], sizeof *integers);
    return integers;
}

static Instr *parameter(Emitter *e, size_t value)
{
    PUSH(e->b->job, e->callee.sources, value);
    return build_integer(e->b);
}

static Instr *stride_of(Emitter *e, size_t level, int p)
{
    return parameter(e, level + offsetof(Level, strides) + (size_t)p * sizeof(int64_t));
}

/* `count` may be a whole level, since that is its first field. */
static Instr *open_loop(Emitter *e, size_t count)
{
    return build_loop(e->b, 0, parameter(e, count));
}

/* Moves the pointers from `first` to `last` with a level's loop. */
static void follow(Emitter *e, Instr *loop, size_t level, int first, int last)
{
    for (int p = first; p <= last; p++) {
        e->at[p] = address_plus(e->b->job, e->at[p], loop, 1);
        LAST(e->at[p].terms).scale = stride_of(e, level, p);
    }
}

static Address plus_cells(Address address, int64_t cells)
{
    address.offset += cells;
    return address;
}

/* The vector of pointer `p` at an address. */
static Instr *fetch(Emitter *e, int p, Address address)
{
    int lanes = e->routine->lanes;
    if (e->routine->splats >> p & 1) return build_broadcast(e->b, build_load(e->b, address, 1, 1), lanes);
    return build_load(e->b, address, lanes, lanes);
}

static Instr *apply(Emitter *e, Op op, Instr *x, Instr *y)
{
    return build_apply(e->b, op, op >= OP_LT && op <= OP_UNORDERED ? TYPE_BOOL : x->type, x, y, NULL);
}

static Instr *choose(Emitter *e, Instr *condition, Instr *yes, Instr *no)
{
    return build_apply(e->b, OP_SELECT, yes->type, condition, yes, no);
}

/* Maps */

/* OUT's vector at index * stride. `splats` holds the operands that stay the same along a row. */
static Instr *mapped(Emitter *e, Instr *const *splats, Instr *index, int64_t stride)
{
    const Routine *map = e->routine;
    Instr *in[MAX_POINTERS] = {0};
    for (int p = X; p < e->pointers; p++)
        in[p] = splats[p] ? splats[p] : fetch(e, p, address_plus(e->b->job, e->at[p], index, stride));
    switch (map->stages) {
    case STAGES_COPY: return in[X];
    case STAGES_ONE: return build_apply(e->b, map->op, map->result, in[X], in[Y], in[Z]);
    case STAGES_TWO: break;
    }
    int taken = op_operands(map->op);
    return apply(e, map->then, apply(e, map->op, in[X], taken > 1 ? in[Y] : NULL), in[X + taken]);
}

static void emit_map(Emitter *e)
{
    int lanes = e->routine->lanes;
    Instr *splats[MAX_POINTERS] = {0};
    if (lanes == 1) {
        build_store(e->b, e->at[OUT], mapped(e, splats, NULL, 0), 1);
        return;
    }
    for (int p = X; p < e->pointers; p++)
        if (e->routine->splats >> p & 1) splats[p] = fetch(e, p, e->at[p]);
    /* The last vector may overlap the one before, and OUT may be an operand: so it is computed first. */
    Instr *end = parameter(e, VALUE(last_vector));
    Instr *last = mapped(e, splats, end, 1);
    Instr *loop = open_loop(e, VALUE(earlier_vectors));
    build_store(e->b, address_plus(e->b->job, e->at[OUT], loop, lanes), mapped(e, splats, loop, lanes),
                lanes);
    build_end(e->b);
    build_store(e->b, address_plus(e->b->job, e->at[OUT], end, 1), last, lanes);
}

/* Folds */

typedef struct {
    Instr *value;
    Instr *position; /* of the value, for argmax and argmin */
} Total;

/* All that a fold's loops carry. */
typedef struct {
    Total *totals;
    int count;
    Instr *here; /* the position of the current terms, for argmax and argmin */
} State;

static bool finds_position(const Emitter *e)
{
    return e->routine->fold.kind >= FOLD_ARGMAX;
}

static Bits identity(FoldKind kind, Type type)
{
    if (kind <= FOLD_DOT) return bits_of_integer(type, kind == FOLD_PRODUCT);
    bool lowest = kind == FOLD_MAX || kind == FOLD_ARGMAX;
    if (type_is_float(type)) return bits_of_double(type, lowest ? -INFINITY : INFINITY);
    return ((Bits)1 << (8 * type_size(type) - 1)) - !lowest;
}

static State start_fold(Emitter *e, int count)
{
    const Routine *r = e->routine;
    State state = {NEW_ARRAY(e->b->job, Total, count), count};
    if (finds_position(e)) state.here = build_splat(e->b, r->result, r->lanes, 0);
    for (int i = 0; i < count; i++)
        state.totals[i] =
            (Total){build_splat(e->b, r->type, r->lanes, identity(r->fold.kind, r->type)), state.here};
    return state;
}

/* The place of the state's nth value, or NULL after the last. */
static Instr **carried(State *state, int n)
{
    if (n < state->count) return &state->totals[n].value;
    if (!state->here || n > 2 * state->count) return NULL;
    return n == 2 * state->count ? &state->here : &state->totals[n - state->count].position;
}

static Instr *open_carrying(Emitter *e, State *state, size_t count)
{
    Instr *loop = open_loop(e, count), **value = NULL;
    for (int n = 0; (value = carried(state, n)); n++) *value = build_carry(e->b, *value);
    return loop;
}

static void close_carrying(Emitter *e, State *state, Instr *loop)
{
    for (int n = 0; n < loop->carries.count; n++) {
        loop->carries.at[n]->args[1] = *carried(state, n);
        *carried(state, n) = loop->carries.at[n];
    }
    build_end(e->b);
}

/* Whether argmax or argmin prefers `later` to `earlier`. */
static Instr *beats(Emitter *e, Instr *later, Instr *earlier)
{
    bool up = e->routine->fold.kind == FOLD_ARGMAX;
    Instr *stays = apply(e, OP_LE, up ? later : earlier, up ? earlier : later);
    if (type_is_float(later->type)) stays = apply(e, OP_OR, stays, apply(e, OP_UNORDERED, earlier, earlier));
    return apply(e, OP_NOT, stays, NULL);
}

static Total either(Emitter *e, Instr *condition, Total yes, Total no)
{
    return (Total){choose(e, condition, yes.value, no.value),
                   yes.position ? choose(e, condition, yes.position, no.position) : NULL};
}

/* Adds a term, which comes later than any in the total. `factor` is a dot's second operand. */
static Total accumulate(Emitter *e, Total total, Total term, Instr *factor)
{
    Instr *so_far = total.value, *x = term.value;
    switch (e->routine->fold.kind) {
    case FOLD_SUM: break;
    case FOLD_PRODUCT: return (Total){apply(e, OP_MUL, so_far, x)};
    case FOLD_DOT:
        if (factor && e->routine->fold.fused)
            return (Total){build_apply(e->b, OP_FMA, x->type, x, factor, so_far)};
        if (factor) x = apply(e, OP_MUL, x, factor);
        break;
    case FOLD_MAX: return (Total){apply(e, OP_MAXIMUM, so_far, x)};
    case FOLD_MIN: return (Total){apply(e, OP_MINIMUM, so_far, x)};
    case FOLD_ARGMAX:
    case FOLD_ARGMIN: return either(e, beats(e, x, so_far), term, total);
    }
    return (Total){apply(e, OP_ADD, so_far, x)};
}

/* Joins two totals, either of which may hold the earlier terms. */
static Total join(Emitter *e, Total a, Total b)
{
    if (!a.position) return accumulate(e, a, b, NULL);
    Instr *b_first = apply(e, OP_LT, b.position, a.position);
    return accumulate(e, either(e, b_first, b, a), either(e, b_first, a, b), NULL);
}

static Instr *finished(Emitter *e, Total total)
{
    Instr *value = total.value;
    if (total.position) return total.position;
    if (e->routine->fold.kind <= FOLD_DOT || !type_is_float(value->type)) return value;
    return apply(e, OP_ADD, value, build_splat(e->b, value->type, value->lanes, 0)); /* -0.0 becomes +0.0 */
}

static int last_term(const Emitter *e)
{
    return e->routine->fold.kind == FOLD_DOT ? Y : X;
}

/* The run-time strides within a tile; NULL where a pointer does not move. */
typedef struct {
    Instr *row[MAX_POINTERS], *column[MAX_POINTERS];
    Instr *last; /* DOWN: where a row's last vector starts */
} Strides;

static Address down_address(Emitter *e, const Strides *strides, int p, int total)
{
    int columns = e->routine->columns, column = total % columns;
    Address row = address_plus(e->b->job, e->at[p], strides->row[p], total / columns);
    if (e->routine->splats >> p & 1) return row;
    if (column > 0 && column == columns - 1) return address_plus(e->b->job, row, strides->last, 1);
    return plus_cells(row, (int64_t)column * e->routine->lanes);
}

/* Replaces the totals by Z's cells, or adds those, in a loop of one pass or none. */
static void take_z(Emitter *e, State *state, const Strides *strides, size_t wanted, bool added)
{
    Instr *loop = open_carrying(e, state, wanted);
    for (int i = 0; i < state->count; i++) {
        /* The index is 0, but it stops a C compiler from loading all of Z ahead of the loop. */
        Instr *z = fetch(e, Z, address_plus(e->b->job, down_address(e, strides, Z, i), loop, 1));
        state->totals[i].value = added ? apply(e, OP_ADD, state->totals[i].value, z) : z;
    }
    close_carrying(e, state, loop);
}

static void emit_down(Emitter *e)
{
    const Routine *r = e->routine;
    Strides strides = {.last = r->columns > 1 ? parameter(e, VALUE(last_vector)) : NULL};
    for (int p = 0; p < e->pointers && r->rows > 1; p++)
        if (p != X || !r->shared) strides.row[p] = stride_of(e, VALUE(given.row), p);
    State state = start_fold(e, r->rows * r->columns);
    if (!finds_position(e)) take_z(e, &state, &strides, VALUE(given.resumes), false);

    Instr *loops[FOLDED_LEVELS];
    for (int n = 0; n < FOLDED_LEVELS; n++) {
        size_t level = VALUE(given.folded) + (size_t)n * sizeof(Level);
        loops[n] = open_carrying(e, &state, level);
        follow(e, loops[n], level, X, last_term(e));
    }
    for (int i = 0; i < state.count; i++) {
        Instr *factor = last_term(e) == Y ? fetch(e, Y, down_address(e, &strides, Y, i)) : NULL;
        Total term = {fetch(e, X, down_address(e, &strides, X, i)), state.here};
        state.totals[i] = accumulate(e, state.totals[i], term, factor);
    }
    if (state.here) state.here = apply(e, OP_ADD, state.here, build_splat(e->b, r->result, r->lanes, 1));
    for (int n = FOLDED_LEVELS; n-- > 0;) close_carrying(e, &state, loops[n]);

    if (r->fold.kind == FOLD_DOT) take_z(e, &state, &strides, VALUE(given.adds), true);
    for (int i = 0; i < state.count; i++)
        build_store(e->b, down_address(e, &strides, OUT, i), finished(e, state.totals[i]), r->lanes);
}

static void emit_shallow(Emitter *e)
{
    const Routine *r = e->routine;
    Strides strides = {.last = r->columns > 1 ? parameter(e, VALUE(last_vector)) : NULL};
    for (int p = X; p <= Y; p++) strides.row[p] = stride_of(e, VALUE(given.folded[1]), p);
    int count = r->rows * r->columns;
    Instr **held = NEW_ARRAY(e->b->job, Instr *, count);
    for (int i = 0; i < count; i++) held[i] = fetch(e, X, down_address(e, &strides, X, i));
    Instr *loop = open_loop(e, VALUE(given.row));
    follow(e, loop, VALUE(given.row), OUT, OUT);
    follow(e, loop, VALUE(given.row), Y, Y);
    Total *totals = start_fold(e, r->columns).totals;
    for (int i = 0; i < count; i++) {
        Instr *factor = fetch(e, Y, down_address(e, &strides, Y, i));
        totals[i % r->columns] = accumulate(e, totals[i % r->columns], (Total){held[i]}, factor);
    }
    for (int i = 0; i < r->columns; i++)
        build_store(e->b, down_address(e, &strides, OUT, i), totals[i].value, r->lanes);
    build_end(e->b);
}

static Address along_address(Emitter *e, const Strides *strides, int p, int cell)
{
    int columns = e->routine->columns;
    Address row = address_plus(e->b->job, e->at[p], strides->row[p], cell / columns);
    return address_plus(e->b->job, row, strides->column[p], cell % columns);
}

/* first, first + 1, ... */
static Instr *lane_numbers(Emitter *e, Type type, int first)
{
    Bits numbers[MAX_LANES];
    for (int lane = 0; lane < MAX_LANES; lane++) numbers[lane] = bits_of_integer(type, first + lane);
    return build_constant(e->b, type, e->routine->lanes, numbers);
}

static Instr *vector_parameter(Emitter *e, Type type, size_t value)
{
    Instr *scalar = parameter(e, value);
    if (type != TYPE_I64) scalar = build_apply(e->b, OP_CONVERT, type, scalar, NULL, NULL);
    return build_broadcast(e->b, scalar, e->routine->lanes);
}

/* Gives each of the fold's lanes a term from index * stride on; if there is a `first`, only the lanes from
 * that one on. Totals are by vector and then by cell, so that few operands are live at once. */
static void along_step(Emitter *e, State *state, const Strides *strides, Instr *index, int64_t stride,
                       Instr *first)
{
    const Routine *r = e->routine;
    int cells = r->rows * r->columns;
    for (int i = 0; i < state->count; i++) {
        int lane = i / cells * r->lanes;
        Instr *in[MAX_POINTERS] = {0};
        for (int p = X; p <= last_term(e); p++) {
            Address row = along_address(e, strides, p, i % cells);
            in[p] = fetch(e, p, plus_cells(address_plus(e->b->job, row, index, stride), lane));
        }
        Total term = {in[X],
                      state->here ? apply(e, OP_ADD, state->here, lane_numbers(e, r->result, lane)) : NULL};
        Total next = accumulate(e, state->totals[i], term, in[Y]);
        state->totals[i] =
            first ? either(e, apply(e, OP_LE, first, lane_numbers(e, r->type, lane)), next, state->totals[i])
                  : next;
    }
}

static Total shuffled(Emitter *e, Total a, Total b, const signed char *picks)
{
    int lanes = e->routine->lanes;
    return (Total){build_shuffle(e->b, a.value, b.value, lanes, picks),
                   a.position ? build_shuffle(e->b, a.position, b.position, lanes, picks) : NULL};
}

/* One level of the fold's tree for two vectors at once: lane i is joined with lane i + half. The results
 * for `a` are left in the lanes where that bit is clear, and those for `b` where it is set. */
static Total join_halves(Emitter *e, Total a, Total b, int half)
{
    int lanes = e->routine->lanes;
    signed char own[MAX_LANES], other[MAX_LANES];
    for (int lane = 0; lane < lanes; lane++) {
        int from = lane & half ? lanes : 0;
        own[lane] = (signed char)(from + lane);
        other[lane] = (signed char)(from + (lane ^ half));
    }
    return join(e, shuffled(e, a, b, own), shuffled(e, a, b, other));
}

/* Runs the tree of all the tile's cells together, and stores them. */
static void finish_along(Emitter *e, State *state, const Strides *strides)
{
    int cells = e->routine->rows * e->routine->columns, lanes = e->routine->lanes;
    Total *totals = state->totals;
    for (int half = state->count / 2; half >= cells; half /= 2)
        for (int i = 0; i < half; i++) totals[i] = join(e, totals[i], totals[i + half]);
    for (int half = lanes / 2, live = cells; half > 0; half /= 2, live = (live + 1) / 2)
        for (int i = 0; i < live; i += 2)
            totals[i / 2] = join_halves(e, totals[i], totals[MIN(i + 1, live - 1)], half);
    for (int cell = 0; cell < cells; cell++) {
        signed char lane = 0; /* the low bits of the cell's number, reversed */
        for (int bit = 1; bit < lanes; bit *= 2) lane = (signed char)(2 * lane + ((cell & bit) != 0));
        Instr *value = build_shuffle(e->b, finished(e, totals[cell / lanes]), NULL, 1, &lane);
        build_store(e->b, along_address(e, strides, OUT, cell), value, 1);
    }
}

static void emit_along(Emitter *e)
{
    const Routine *r = e->routine;
    Strides strides = {0};
    for (int p = 0; p < e->pointers; p++) {
        if (r->rows > 1 && (p != Y || !r->shared)) strides.row[p] = stride_of(e, VALUE(given.row), p);
        if (r->columns > 1 && p != X) strides.column[p] = stride_of(e, VALUE(given.column), p);
    }
    int step = r->fold.lanes;
    State state = start_fold(e, r->rows * r->columns * step / r->lanes);
    Instr *rows = open_carrying(e, &state, VALUE(given.folded[0]));
    follow(e, rows, VALUE(given.folded[0]), X, last_term(e));

    Instr *steps = open_carrying(e, &state, VALUE(steps));
    along_step(e, &state, &strides, steps, step, NULL);
    if (state.here)
        state.here = apply(e, OP_ADD, state.here, build_splat(e->b, r->result, r->lanes, (Bits)step));
    close_carrying(e, &state, steps);

    /* The remainder is in the last lanes of a step that ends with the row. Seeing a term twice does not
     * change a maximum, so those folds need no mask. */
    Instr *rest = open_carrying(e, &state, VALUE(has_rest));
    Instr *first = r->fold.kind <= FOLD_DOT ? vector_parameter(e, r->type, VALUE(repeated)) : NULL;
    if (state.here)
        state.here = apply(e, OP_SUB, state.here, vector_parameter(e, r->result, VALUE(repeated)));
    along_step(e, &state, &strides, parameter(e, VALUE(rest)), 1, first);
    if (state.here)
        state.here = apply(e, OP_ADD, state.here, build_splat(e->b, r->result, r->lanes, (Bits)step));
    close_carrying(e, &state, rest);

    close_carrying(e, &state, rows);
    finish_along(e, &state, &strides);
}

/* Transposes */

static void emit_transpose(Emitter *e)
{
    /* The shuffles are planned as if X's rows were this far apart, and the loads are then put right. */
    enum { FAR = 1 << 10 };
    const Routine *r = e->routine;
    int count = r->rows * r->columns / r->lanes, pitch = r->columns < r->lanes ? r->columns : FAR;
    Cells wanted[MAX_LANES];
    for (int cell = 0; cell < count * r->lanes; cell++) {
        wanted[cell / r->lanes].lanes = r->lanes;
        wanted[cell / r->lanes].cells[cell % r->lanes] = cell % r->rows * pitch + cell / r->rows;
    }
    Instr *from = pitch == FAR ? stride_of(e, VALUE(given.row), X) : NULL;
    Instr *to = r->rows == r->lanes ? stride_of(e, VALUE(given.column), OUT) : NULL;
    Network *network = gather_from_memory(e->b, e->at[X], wanted, count);
    for (int i = 0; i < count; i++) network_output(network, i);
    EACH(instr, e->innermost->body) {
        Address *address = &(*instr)->address;
        if ((*instr)->kind != INSTR_LOAD) continue;
        *address = address_plus(e->b->job, *address, from, address->offset / FAR);
        address->offset %= FAR;
    }
    for (int i = 0; i < count; i++) {
        Address address =
            to ? address_plus(e->b->job, e->at[OUT], to, i) : plus_cells(e->at[OUT], (int64_t)i * r->lanes);
        build_store(e->b, address, network_output(network, i), r->lanes);
    }
}

static Buffers parameters_of(Job *job, const Routine *routine)
{
    Buffers parameters = {0};
    for (int p = 0; p < routine_pointers(routine); p++) {
        Buffer buffer = {p == OUT ? BUFFER_RESULT : BUFFER_INPUT, p == OUT ? routine->result : routine->type};
        if (p == X && routine->stages == STAGES_ONE && routine->op == OP_SELECT) buffer.type = TYPE_BOOL;
        PUSH(job, parameters, CLONE(job, &buffer, 1));
    }
    return parameters;
}

Callee emit_routine(Job *job, const Target *target, const Routine *routine)
{
    Builder b = builder_start(job, target, parameters_of(job, routine));
    b.function->name = routine_name(job, target, routine);
    Emitter e = {&b, routine, routine_pointers(routine), .callee.function = b.function};
    for (int p = 0; p < e.pointers; p++) e.at[p].buffer = b.function->parameters.at[p];
    for (int n = 0; n < outer_levels(routine); n++) {
        size_t level = VALUE(given.outer) + (size_t)n * sizeof(Level);
        e.innermost = open_loop(&e, level);
        follow(&e, e.innermost, level, OUT, e.pointers - 1);
    }
    switch (routine->kind) {
    case ROUTINE_MAP: emit_map(&e); break;
    case ROUTINE_DOWN: emit_down(&e); break;
    case ROUTINE_ALONG: emit_along(&e); break;
    case ROUTINE_SHALLOW: emit_shallow(&e); break;
    case ROUTINE_TRANSPOSE: emit_transpose(&e); break;
    }
    for (int n = 0; n < outer_levels(routine); n++) build_end(&b);
    return e.callee;
}
