/* What every routine has, and the bodies of maps and transposes. */
#include "gen/lower/gather.h"
#include "gen/routines/emitter.h"

#include <string.h>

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

Instr *integer_parameter(Emitter *e, size_t value)
{
    PUSH(e->b->job, e->callee.sources, value);
    return build_integer(e->b);
}

Instr *stride_parameter(Emitter *e, size_t level, int p)
{
    return integer_parameter(e, level + offsetof(Level, strides) + (size_t)p * sizeof(int64_t));
}

Instr *open_counted_loop(Emitter *e, size_t count)
{
    return build_loop(e->b, 0, integer_parameter(e, count));
}

void follow_level(Emitter *e, Instr *loop, size_t level, int first, int last)
{
    for (int p = first; p <= last; p++) {
        e->at[p] = address_plus(e->b->job, e->at[p], loop, 1);
        LAST(e->at[p].terms).scale = stride_parameter(e, level, p);
    }
}

/* The vector of pointer `p` at an address. */
static Instr *fetch(Emitter *e, int p, Address address)
{
    int lanes = e->routine->lanes;
    if (e->routine->splats >> p & 1) return build_broadcast(e->b, build_load(e->b, address, 1, 1), lanes);
    return build_load(e->b, address, lanes, lanes);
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
    Instr *first = build_apply(e->b, map->op, map->type, in[X], taken > 1 ? in[Y] : NULL, NULL);
    return build_apply(e->b, map->then, map->type, first, in[X + taken], NULL);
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
    Instr *end = integer_parameter(e, VALUE(last_vector));
    Instr *last = mapped(e, splats, end, 1);
    Instr *loop = open_counted_loop(e, VALUE(earlier_vectors));
    build_store(e->b, address_plus(e->b->job, e->at[OUT], loop, lanes), mapped(e, splats, loop, lanes),
                lanes);
    build_end(e->b);
    build_store(e->b, address_plus(e->b->job, e->at[OUT], end, 1), last, lanes);
}

/* Transposes */

static void emit_transpose(Emitter *e)
{
    /* The shuffles are planned as if X's rows were this far apart, and the loads are then put right. */
    enum { FAR = 1 << 10 };
    const Routine *r = e->routine;
    int block = r->rows * r->columns, count = stacked_blocks(r) * block / r->lanes;
    int pitch = r->stacked || r->columns < r->lanes ? r->columns : FAR;
    LaneCells wanted[MAX_LANES];
    for (int cell = 0; cell < count * r->lanes; cell++) {
        int within = cell % block;
        wanted[cell / r->lanes].lanes = r->lanes;
        wanted[cell / r->lanes].cells[cell % r->lanes] =
            cell - within + within % r->rows * pitch + within / r->rows;
    }
    Instr *from = pitch == FAR ? stride_parameter(e, VALUE(given.row), X) : NULL;
    Instr *to = r->rows == r->lanes && !r->stacked ? stride_parameter(e, VALUE(given.column), OUT) : NULL;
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
        e.innermost = open_counted_loop(&e, level);
        follow_level(&e, e.innermost, level, OUT, e.pointers - 1);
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
