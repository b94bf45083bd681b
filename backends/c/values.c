/* From instructions to C expressions: operands, addresses, and the pairs of instructions that are one
 * machine instruction only if they are spelled together. */
#include "backends/c/operations.h"
#include "backends/c/printer.h"

#include <inttypes.h>

const char *use(Printer *p, Variable *variable)
{
    variable->last_use = ++p->clock;
    return variable->name;
}

Variable *buffer_variable(Printer *p, const Buffer *buffer)
{
    Variable *variable = map_find_pointer(&p->buffers, buffer);
    if (!variable) fail_internal(p->unit->job, "%s uses a buffer that it does not declare", p->name);
    return variable;
}

static Value *value_of(const Printer *p, const Instr *instr)
{
    return &p->values[instr->id];
}

/* How vectors of bools are held, if they are to fit a register. */
static Form bools_like(const Printer *p, Type wanted, int lanes)
{
    Type type = wanted;
    while (type > TYPE_U8 && lanes * type_size(type) > p->unit->target->vector_bytes) type--;
    return mask_form(p->unit, (Form){type, lanes});
}

void choose_form(Printer *p, const Instr *instr)
{
    Form *form = &value_of(p, instr)->form;
    *form = (Form){instr->type, instr->lanes};
    if (instr->type != TYPE_BOOL || instr->lanes <= 1) return;
    /* As wide as what they come from. */
    Type source = instr->kind == INSTR_LOAD ? TYPE_U8 : TYPE_I32;
    for (int i = instr->kind == INSTR_CARRY ? 0 : MAX_OPERANDS - 1; i >= 0; i--)
        if (instr->args[i] && instr->args[i]->lanes > 1 &&
            (instr->args[i]->kind != INSTR_CONSTANT || instr->args[i]->type != TYPE_BOOL))
            source = value_of(p, instr->args[i])->form.type;
    *form = bools_like(p, source, instr->lanes);
}

/* Whether `user` may reach past `value` to its operands: they might not be at hand in another block. */
static bool is_open(const Printer *p, const Instr *user, const Instr *value, InstrKind kind)
{
    return value->kind == kind && value->type != TYPE_BOOL &&
           value_of(p, value)->block == value_of(p, user)->block;
}

static Expr as_is(Printer *p, const Instr *instr, Form form)
{
    Value *value = value_of(p, instr);
    if (instr->kind != INSTR_CONSTANT)
        return convert_mask(p->unit, (Expr){use(p, &value->variable), value->form}, form);
    if (form.type == instr->type) return literal(p->unit, form, instr->bits);
    Bits masks[MAX_LANES];
    for (int lane = 0; lane < instr->lanes; lane++)
        masks[lane] = bits_of_integer(form.type, instr->bits[lane] ? -1 : 0);
    return literal(p->unit, form, masks);
}

Expr operand(Printer *p, const Instr *value, Form form)
{
    value_of(p, value)->whole = true;
    return as_is(p, value, value->type == TYPE_BOOL ? form : value_of(p, value)->form);
}

const char *scalar_operand(Printer *p, const Instr *value)
{
    return as_is(p, value, value_of(p, value)->form).text;
}

static const char *position(Printer *p, const Address *address)
{
    Text text = {p->unit->job};
    EACH(term, address->terms) {
        put(&text, "%s", term->stride < 0 ? (text.length ? " - " : "-") : (text.length ? " + " : ""));
        if (imaxabs(term->stride) != 1) put(&text, "%jd * ", imaxabs(term->stride));
        put(&text, "%s", scalar_operand(p, term->index));
        if (term->scale) put(&text, " * %s", scalar_operand(p, term->scale));
    }
    if (!text.length) return formatted(text.job, "%" PRId64, address->offset);
    if (address->offset) put(&text, " %c %jd", address->offset < 0 ? '-' : '+', imaxabs(address->offset));
    return text_string(&text);
}

static const char *cell_at(Printer *p, const Address *address)
{
    const Buffer *buffer = address->buffer;
    const char *base = buffer->kind == BUFFER_CONSTANT ? map_find_pointer(&p->unit->constants, buffer)
                                                       : use(p, buffer_variable(p, buffer));
    if (!base) fail_internal(p->unit->job, "%s uses a constant that its module does not list", p->name);
    if (buffer->argument && argument_by_value(buffer->argument)) return base;
    /* clang 14 would make an OR of the sum, and keep each cell's address on the stack. Going forwards, the
     * pointer is in bounds at each stage. */
    bool forwards = address->offset > 0 && address->terms.count;
    EACH(term, address->terms) forwards &= term->stride > 0 && !term->scale;
    if (!forwards) return formatted(p->unit->job, "%s[%s]", base, position(p, address));
    return formatted(p->unit->job, "(%s + %s)[%" PRId64 "]", base,
                     position(p, &(Address){.terms = address->terms}), address->offset);
}

const char *array_and_position(Printer *p, const Address *address)
{
    enum { NEAR_CELLS = 1 << 27 };
    Address most = *address;
    most.offset -= address->offset % NEAR_CELLS;
    return formatted(p->unit->job, "%s, %s, %" PRId64, address_text(p, &(Address){address->buffer}),
                     position(p, &most), address->offset - most.offset);
}

const char *address_text(Printer *p, const Address *address)
{
    return formatted(p->unit->job, "&%s", cell_at(p, address));
}

/* Whether `user` may read the value from memory itself. */
static bool is_in_memory(const Printer *p, const Instr *user, const Instr *value)
{
    return is_open(p, user, value, INSTR_LOAD) && value->active == value->lanes &&
           (buffer_is_read_only(value->address.buffer) ||
            value_of(p, value)->epoch == value_of(p, user)->epoch);
}

/* Whether lane i is first + i % period, wherever it matters. */
static bool picks_run(const Instr *shuffle, int first, int period)
{
    for (int lane = 0; lane < shuffle->lanes; lane++)
        if (shuffle->picks[lane] != ANY_LANE && shuffle->picks[lane] != first + lane % period) return false;
    return true;
}

static bool is_broadcast(const Instr *value)
{
    return value->kind == INSTR_SHUFFLE && !value->args[1] && value->args[0]->lanes == 1;
}

static bool is_pair(const Instr *value)
{
    return value->lanes == 2 && type_size(value->type) == 4;
}

/* Two 4-byte lanes as one double, for `user`. */
static const char *as_double(Printer *p, const Instr *user, const Instr *pair)
{
    if (is_in_memory(p, user, pair)) return pair_at(p->unit, address_text(p, &pair->address)).text;
    const Instr *source = pair;
    int number = 0;
    if (is_open(p, user, pair, INSTR_SHUFFLE) && !pair->args[1] && pair->picks[0] % 2 == 0 &&
        pair->args[0]->lanes > 2 && picks_run(pair, pair->picks[0], 2)) {
        source = pair->args[0];
        number = pair->picks[0] / 2;
    }
    Form form = value_of(p, source)->form;
    return formatted(p->unit->job, "((%s)%s)[%d]", form_name(p->unit, (Form){TYPE_F64, held_lanes(form) / 2}),
                     as_is(p, source, form).text, number);
}

static Expr shuffle(Printer *p, const Instr *instr)
{
    Unit *unit = p->unit;
    const Instr *a = instr->args[0], *b = instr->args[1];
    Form form = value_of(p, instr)->form, doubles = {TYPE_F64, instr->lanes / 2};
    if (is_broadcast(a) && instr->lanes < a->lanes) value_of(p, a)->narrowed = true;
    if (!b && is_broadcast(a) && is_pair(instr) && a->lanes > 2) /* the spare lanes already repeat the pair */
        return (Expr){
            spell_shuffle(unit, as_is(p, a, value_of(p, a)->form), (Expr){0}, 4, (int[]){0, 1, 2, 3}, true)
                .text,
            form};
    bool widens = picks_run(instr, 0, instr->lanes);
    if (!b && !widens && instr->lanes > a->lanes && a->lanes > 1 && picks_run(instr, 0, a->lanes)) {
        const char *repeat = formatted(unit->job, "repeat%d", a->lanes * type_size(a->type));
        if (is_pair(a))
            return reinterpret(unit, call_helper(unit, "splat", doubles, "%s", as_double(p, instr, a)),
                               form.type);
        if (is_in_memory(p, instr, a) && has_helper(unit, repeat, form))
            return call_helper(unit, repeat, form, "%s", address_text(p, &a->address));
    }
    if (b && widens && instr->lanes == 4 && is_pair(a) && is_in_memory(p, instr, b))
        return expr(unit, form, "(%s)((%s){%s, %s})", form_name(unit, form), form_name(unit, doubles),
                    as_double(p, instr, a), as_double(p, instr, b));

    /* Bools move as vectors of all ones and all zeros. */
    Form from = {form.type, a->lanes};
    if (instr->type == TYPE_BOOL && form.type == TYPE_BOOL) from.type = TYPE_U8;
    int picks[MAX_LANES];
    for (int lane = 0; lane < instr->lanes; lane++)
        picks[lane] = instr->picks[lane]; /* NOLINT: they are numbers */
    bool whole = value_of(p, instr)->whole && type_size(from.type) == 4;
    Expr moved =
        spell_shuffle(unit, as_is(p, a, from), b ? as_is(p, b, from) : (Expr){0}, instr->lanes, picks, whole);
    return convert_mask(unit, moved, form);
}

static bool is_splat_of(const Instr *value, Bits bits)
{
    return instr_is_splat(value) && value->bits[0] == bits;
}

/* Choosing all ones or all zeros is one logical operation. */
static Expr select_bits(Printer *p, const Instr *instr, Expr mask)
{
    Unit *unit = p->unit;
    Bits ones = bits_of_integer(mask.form.type, -1);
    for (int side = 1; side <= 2; side++) {
        bool sets = is_splat_of(instr->args[side], ones);
        if (!sets && !is_splat_of(instr->args[side], 0)) continue;
        Expr other = reinterpret(unit, operand(p, instr->args[3 - side], mask.form), mask.form.type);
        Expr bits = expr(unit, mask.form, "(%s%s %c %s)", sets == (side == 1) ? "" : "~", mask.text,
                         sets ? '|' : '&', other.text);
        return reinterpret(unit, bits, instr->type);
    }
    return (Expr){0};
}

/* A multiply-add that takes one lane of a vector for all lanes. */
static Expr fma_by_lane(Printer *p, const Instr *instr)
{
    Form form = value_of(p, instr)->form;
    for (int side = 1; side >= 0 && has_helper(p->unit, "fma_lane", form); side--) {
        const Instr *factor = instr->args[side];
        if (!is_open(p, instr, factor, INSTR_SHUFFLE) || factor->args[1] || factor->args[0]->lanes == 1 ||
            factor->picks[0] == ANY_LANE || !picks_run(factor, factor->picks[0], 1))
            continue;
        return call_helper(p->unit, "fma_lane", form, "%s, %s, %d, %s",
                           operand(p, instr->args[1 - side], form).text, scalar_operand(p, factor->args[0]),
                           factor->picks[0], operand(p, instr->args[2], form).text);
    }
    return (Expr){0};
}

/* The compiler folds one into the multiply-add that takes it. */
static bool is_negation(const Instr *value)
{
    return value->kind == INSTR_APPLY && value->op == OP_NEG;
}

/* A multiply-add that is the last to need its addend. */
static Expr fma_in_place(Printer *p, const Instr *instr)
{
    const Value *addend = value_of(p, instr->args[2]), *result = value_of(p, instr);
    Form form = result->form;
    bool dies = instr->args[2]->kind == INSTR_CARRY || (addend->block == result->block && addend->uses == 1);
    dies &= !is_negation(instr->args[2]);
    bool starts = is_splat_of(instr->args[2], 0);
    if (!(instr->args[2]->kind == INSTR_CONSTANT ? starts : dies) || !has_helper(p->unit, "accumulate", form))
        return (Expr){0};
    const char *c =
        starts ? call_helper(p->unit, "new_sum", form, "%s", "").text : operand(p, instr->args[2], form).text;
    for (int side = 0; side < 2; side++) {
        const Instr *factor = instr->args[side], *cell = factor->args[0];
        if (value_of(p, factor)->uses > 1) continue;
        if (is_in_memory(p, instr, factor))
            return call_helper(p->unit, "accumulate_loaded", form, "%s, %s, %s",
                               operand(p, instr->args[1 - side], form).text, operand(p, factor, form).text,
                               c);
        if (has_helper(p->unit, "accumulate_cell", form) && is_open(p, instr, factor, INSTR_SHUFFLE) &&
            is_broadcast(factor) && is_in_memory(p, instr, cell))
            return call_helper(p->unit, "accumulate_cell", form, "%s, %s, %s",
                               operand(p, instr->args[1 - side], form).text, cell_at(p, &cell->address), c);
    }
    return call_helper(p->unit, "accumulate", form, "%s, %s, %s", operand(p, instr->args[0], form).text,
                       operand(p, instr->args[1], form).text, c);
}

/* A step of a polynomial, which reads its coefficient from memory. */
static Expr fma_with_constant(Printer *p, const Instr *instr)
{
    Form form = value_of(p, instr)->form;
    const Instr *a = instr->args[0], *b = instr->args[1], *c = instr->args[2];
    const char *cell = instr_is_splat(c) ? cell_literal(p->unit->job, c->type, c->bits[0]) : NULL;
    if (!cell || is_negation(a) || is_negation(b) || !has_helper(p->unit, "fma_constant", form))
        return (Expr){0};
    const char *name = formatted(p->unit->job, "kiln_%s_%" PRIx64, form_name(p->unit, form), c->bits[0]);
    if (first_time(map_string_slot(p->unit->job, &p->unit->in_macros, name)))
        put(&p->unit->macros, "%s;\n", call_helper(p->unit, "constant", form, "%s, %s", name, cell).text);
    return call_helper(p->unit, "fma_constant", form, "%s, %s, %s", operand(p, a, form).text,
                       operand(p, b, form).text, name);
}

/* Whether a compiler might turn it into a product, which it might then fuse with a sum. */
static bool is_product(const Instr *instr)
{
    return instr->op == OP_MUL || (instr->op == OP_DIV && instr->args[1]->kind == INSTR_CONSTANT) ||
           (instr->op == OP_ADD && instr->args[0] == instr->args[1]);
}

/* clang would divide first and choose afterwards, and raise flags from lanes that were filled to raise none.
 * gcc would fold a negation into a multiply-add, and lose the sign of a zero. */
static bool must_hide(const Instr *instr, const Instr *arg)
{
    if (instr->op == OP_NEG) return arg->kind == INSTR_APPLY && arg->op == OP_FMA;
    return (instr->op == OP_DIV || instr->op == OP_SQRT) && instr->lanes > 1 && arg->kind != INSTR_CONSTANT;
}

static Expr apply(Printer *p, const Instr *instr)
{
    Unit *unit = p->unit;
    Form form = value_of(p, instr)->form;
    Form bools = instr->type == TYPE_BOOL ? form : mask_form(unit, form);
    const Instr *first = instr->args[0];
    if (instr->op == OP_CONVERT && first->type == TYPE_BOOL) {
        if (instr->type == TYPE_BOOL) return operand(p, first, bools);
        return spell_select(unit, operand(p, first, bools),
                            splat_literal(unit, form, bits_of_integer(form.type, 1)),
                            splat_literal(unit, form, 0));
    }
    Expr special = {0};
    if (instr->op == OP_FMA) special = fma_by_lane(p, instr);
    if (instr->op == OP_FMA && !special.text) special = fma_in_place(p, instr);
    if (instr->op == OP_FMA && !special.text) special = fma_with_constant(p, instr);
    if (instr->op == OP_SELECT && instr->type != TYPE_BOOL && bools.type != TYPE_BOOL)
        special = select_bits(p, instr, operand(p, first, bools));
    if (instr->op == OP_ADD && value_of(p, instr->args[1])->stored && has_helper(unit, "add_stored", form))
        special = call_helper(unit, "add_stored", form, "%s, %s", operand(p, first, form).text,
                              operand(p, instr->args[1], form).text);
    if (special.text) return special;

    Expr operands[MAX_OPERANDS] = {0};
    for (int i = 0; i < op_operands(instr->op); i++) {
        operands[i] = operand(p, instr->args[i], bools);
        if (must_hide(instr, instr->args[i])) operands[i] = opaque(unit, operands[i]);
    }
    Expr result = spell_primitive(unit, instr->op, instr->type, operands);
    return is_product(instr) ? opaque(unit, result) : convert_mask(unit, result, form);
}

static Expr load(Printer *p, const Instr *instr)
{
    Form form = {type_in_memory(instr->type), instr->lanes};
    Expr cells = instr->lanes == 1
                     ? (Expr){cell_at(p, &instr->address), form}
                     : load_vector(p->unit, address_text(p, &instr->address), form, instr->active);
    return instr->type == TYPE_BOOL ? spell_compare(p->unit, OP_NE, cells, splat_literal(p->unit, form, 0))
                                    : cells;
}

Expr spell_value(Printer *p, const Instr *instr)
{
    if (instr->kind == INSTR_APPLY) return apply(p, instr);
    Expr moved = instr->kind == INSTR_LOAD ? load(p, instr) : shuffle(p, instr);
    /* clang would put anything in hidden lanes, and gcc would take a splat's first lanes from its scalar,
     * which then needs a register and a shuffle. */
    const Value *value = value_of(p, instr);
    /* gcc would also load a vector again for each instruction that can read memory, and clang would load the
     * cells that each shuffle takes from two joined halves. */
    bool joins_loads = instr->kind == INSTR_SHUFFLE && instr->args[1] && instr->args[0]->kind == INSTR_LOAD &&
                       instr->lanes > instr->args[0]->lanes;
    bool shared =
        value->uses > 1 && instr->lanes > 1 && (instr->kind == INSTR_LOAD ? value->whole : joins_loads);
    return (is_pair(instr) && value->whole) || value->narrowed || shared ? opaque(p->unit, moved) : moved;
}

const char *store_statement(Printer *p, const Instr *store)
{
    Unit *unit = p->unit;
    const Instr *value = store->args[0];
    if (store->lanes == 1)
        return formatted(unit->job, "%s = %s", cell_at(p, &store->address), scalar_operand(p, value));
    const char *pointer = address_text(p, &store->address);
    if (is_pair(value) && store->active == 2)
        return formatted(unit->job, "%s = %s", pair_at(unit, pointer).text, as_double(p, store, value));
    if (value->type != TYPE_BOOL)
        return store_vector(unit, pointer, as_is(p, value, value_of(p, value)->form), store->active);
    Form bytes = {TYPE_U8, store->lanes};
    Expr cells = spell_select(unit, as_is(p, value, mask_form(unit, bytes)), splat_literal(unit, bytes, 1),
                              splat_literal(unit, bytes, 0));
    return store_vector(unit, pointer, cells, store->active);
}
