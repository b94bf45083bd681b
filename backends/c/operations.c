/* Each primitive is an operator of C where that has the right meaning, a helper where the target has
 * one, and otherwise a few other primitives. */
#include "backends/c/operations.h"

static Expr binary(Unit *unit, Expr a, const char *symbol, Expr b)
{
    return expr(unit, a.form, "(%s %s %s)", a.text, symbol, b.text);
}

Expr opaque(Unit *unit, Expr x)
{
    return has_helper(unit, "opaque", x.form) ? call_helper(unit, "opaque", x.form, "%s", x.text) : x;
}

/* Signed overflow is undefined in C. */
static Expr wrapping(Unit *unit, Expr a, const char *symbol, Expr b)
{
    if (type_is_float(a.form.type)) return binary(unit, a, symbol, b);
    const char *as_unsigned = unsigned_name(unit, a.form);
    return expr(unit, a.form, "(%s)((%s)%s %s (%s)%s)", form_name(unit, a.form), as_unsigned, a.text, symbol,
                b.form.lanes == 1 ? unsigned_name(unit, (Form){a.form.type, 1}) : as_unsigned, b.text);
}

static Expr with_sign_bit(Unit *unit, Expr x, const char *symbol, bool inverted)
{
    Expr bits = reinterpret(unit, x, type_of_bits(x.form.type));
    Bits sign = sign_bit(x.form.type);
    return reinterpret(unit, binary(unit, bits, symbol, splat_literal(unit, bits.form, sign - inverted)),
                       x.form.type);
}

Form mask_form(const Unit *unit, Form form)
{
    bool bits = form.lanes == 1 || dialect_of(unit->target)->mask_registers;
    return (Form){bits ? TYPE_BOOL : type_of_bits(form.type), form.lanes};
}

Expr spell_compare(Unit *unit, Op op, Expr a, Expr b)
{
    /* The numbers are the immediate of vcmpps and vpcmpd. */
    static const struct {
        const char *symbol;
        int predicate;
    } tests[OP_COUNT] = {[OP_EQ] = {"==", 0},
                         [OP_LT] = {"<", 1},
                         [OP_LE] = {"<=", 2},
                         [OP_UNORDERED] = {NULL, 3},
                         [OP_NE] = {"!=", 4}};
    Form form = mask_form(unit, a.form);
    Expr test;
    if (has_helper(unit, "compare", a.form))
        test = call_helper(unit, "compare", a.form, "%s, %s, %d /* %s */", a.text, b.text,
                           tests[op].predicate, op_name(op));
    else if (op == OP_UNORDERED && has_helper(unit, "unordered", a.form))
        test = call_helper(unit, "unordered", a.form, "%s, %s", a.text, b.text);
    else if (op == OP_UNORDERED)
        test = binary(unit, spell_compare(unit, OP_NE, a, a), "|", spell_compare(unit, OP_NE, b, b));
    else if (form.lanes == 1)
        test = binary(unit, a, tests[op].symbol, b);
    else
        test = expr(unit, form, "(%s)%s", form_name(unit, form), binary(unit, a, tests[op].symbol, b).text);
    return (Expr){test.text, form};
}

Expr spell_select(Unit *unit, Expr mask, Expr a, Expr b)
{
    if (a.form.lanes == 1) return expr(unit, a.form, "(%s ? %s : %s)", mask.text, a.text, b.text);
    if (a.form.type == TYPE_BOOL)
        return expr(unit, a.form, "((%s & %s) | (~%s & %s))", mask.text, a.text, mask.text, b.text);
    return call_helper(unit, "select", a.form, "%s, %s, %s", mask.text, a.text, b.text);
}

/* Between integer types by moving bytes: keeps the low ones, or repeats them all. */
static Expr resized(Unit *unit, Expr x, Type type)
{
    Type unit_type = type_size(type) < type_size(x.form.type) ? type : x.form.type;
    int from = type_size(x.form.type) / type_size(unit_type), to = type_size(type) / type_size(unit_type);
    int picks[MOST_HELD_LANES], lanes = x.form.lanes * to;
    for (int lane = 0; lane < lanes; lane++) picks[lane] = lane / to * from;
    Expr moved =
        spell_shuffle(unit, reinterpret(unit, x, unit_type), (Expr){0}, lanes, picks, type != TYPE_U8);
    return reinterpret(unit, moved, type);
}

Expr convert_mask(Unit *unit, Expr mask, Form form)
{
    if (mask.form.type == form.type) return mask;
    if (form.type == TYPE_BOOL) return spell_compare(unit, OP_NE, mask, splat_literal(unit, mask.form, 0));
    if (mask.form.type != TYPE_BOOL) return resized(unit, mask, form.type);
    return spell_select(unit, mask, splat_literal(unit, form, bits_of_integer(form.type, -1)),
                        splat_literal(unit, form, 0));
}

static Expr convert(Unit *unit, Expr x, Type type)
{
    Form form = {type, x.form.lanes};
    Type from = x.form.type;
    if (from == type) return x;
    if (type == TYPE_BOOL) return spell_compare(unit, OP_NE, x, splat_literal(unit, x.form, 0));
    if (form.lanes == 1) return expr(unit, form, "(%s)%s", form_name(unit, form), x.text);
    if ((from == TYPE_U8 && type_is_float(type)) || (type == TYPE_U8 && type_is_float(from)))
        return convert(unit, convert(unit, x, TYPE_I32), type);
    if (from == TYPE_U8) {
        int picks[] = {0, 1};
        Expr wide = call_helper(unit, "from_u8", form, "%s", x.text);
        return held_lanes(form) > form.lanes ? spell_shuffle(unit, wide, (Expr){0}, 2, picks, true) : wide;
    }
    const char *helper = formatted(unit->job, "from_%s", type_name(from));
    if (has_helper(unit, helper, form)) return call_helper(unit, helper, form, "%s", x.text);
    bool same_lanes = held_lanes(x.form) == held_lanes(form);
    if (!type_is_float(from) && type < from && !(same_lanes && held_bytes(x.form) == 64))
        return resized(unit, x, type);
    if (same_lanes) return expr(unit, form, "__builtin_convertvector(%s, %s)", x.text, form_name(unit, form));
    /* Two lanes, of four bytes on one side. */
    const char *cell = form_name(unit, (Form){type, 1});
    const char *both = formatted(unit->job, "(%s)(%s)[0], (%s)(%s)[1]", cell, x.text, cell, x.text);
    return expr(unit, form, held_lanes(form) > 2 ? "((%1$s){%2$s, %2$s})" : "((%1$s){%2$s})",
                form_name(unit, form), both);
}

static Expr negated(Unit *unit, Expr x)
{
    if (!type_is_float(x.form.type)) return wrapping(unit, splat_literal(unit, x.form, 0), "-", x);
    /* libtcc subtracts from zero. */
    return unit->for_tcc ? with_sign_bit(unit, x, "^", false) : expr(unit, x.form, "(-%s)", x.text);
}

static Expr absolute(Unit *unit, Expr x)
{
    if (type_is_float(x.form.type)) return with_sign_bit(unit, x, "&", true);
    return spell_select(unit, spell_compare(unit, OP_LT, x, splat_literal(unit, x.form, 0)), negated(unit, x),
                        x);
}

Expr spell_primitive(Unit *unit, Op op, Type type, const Expr *operands)
{
    Expr a = operands[0], b = operands[1], c = operands[2];
    if ((op == OP_ABS || op == OP_SQRT) && has_helper(unit, op_name(op), a.form))
        return call_helper(unit, op_name(op), a.form, "%s", a.text);
    if ((op == OP_GREATER_OF || op == OP_LESSER_OF || op == OP_IEEE_MAX || op == OP_IEEE_MIN) &&
        has_helper(unit, op_name(op), a.form))
        return call_helper(unit, op_name(op), a.form, "%s, %s", a.text, b.text);
    switch (op) {
    case OP_ADD: return wrapping(unit, a, "+", b);
    case OP_SUB: return wrapping(unit, a, "-", b);
    case OP_MUL: return wrapping(unit, a, "*", b);
    case OP_DIV: return binary(unit, a, "/", b);
    case OP_NEG: return negated(unit, a);
    case OP_ABS: return absolute(unit, a);
    case OP_FMA: return call_helper(unit, "fma", a.form, "%s, %s, %s", a.text, b.text, c.text);
    case OP_GREATER_OF: return spell_select(unit, spell_compare(unit, OP_LT, b, a), a, b);
    case OP_LESSER_OF: return spell_select(unit, spell_compare(unit, OP_LT, a, b), a, b);
    case OP_LT:
    case OP_LE:
    case OP_EQ:
    case OP_NE:
    case OP_UNORDERED: return spell_compare(unit, op, a, b);
    case OP_AND: return binary(unit, a, "&", b);
    case OP_OR: return binary(unit, a, "|", b);
    case OP_XOR: return binary(unit, a, "^", b);
    case OP_NOT:
        if (type == TYPE_BOOL && a.form.lanes == 1) return expr(unit, a.form, "(!%s)", a.text);
        return expr(unit, a.form, "(%s)~%s", form_name(unit, a.form), a.text);
    case OP_SHIFT_LEFT: return wrapping(unit, a, "<<", b);
    case OP_SHIFT_RIGHT: return wrapping(unit, a, ">>", b);
    case OP_SELECT: return spell_select(unit, a, b, c);
    case OP_CONVERT: return convert(unit, a, type);
    case OP_BITCAST: return reinterpret(unit, a, type);
    case OP_SQRT:
    case OP_IEEE_MAX:
    case OP_IEEE_MIN: COMPOUND_OPS(OP_CASE) break;
    }
    fail_internal(unit->job, "C has no %s of %s", op_name(op), type_name(a.form.type));
}

Expr pair_at(Unit *unit, const char *pointer)
{
    return call_helper(unit, "pair", (Form){TYPE_F64, 1}, "%s", pointer);
}

Expr load_vector(Unit *unit, const char *pointer, Form form, int active)
{
    int bytes = form.lanes * type_size(form.type);
    if (active < form.lanes && form.lanes > 2)
        return call_helper(unit, "load_first", form, "%s, %d", pointer, active);
    if (active < form.lanes)
        return expr(unit, form, held_lanes(form) > 2 ? "((%1$s){*%2$s, 0, *%2$s})" : "((%1$s){*%2$s})",
                    form_name(unit, form), pointer);
    if (bytes >= LEAST_VECTOR_BYTES) return call_helper(unit, "load", form, "%s", pointer);
    if (bytes < 8) return call_helper(unit, bytes == 2 ? "load16" : "load32", form, "%s", pointer);
    Expr twice = call_helper(unit, "splat", (Form){TYPE_F64, 2}, "%s", pair_at(unit, pointer).text);
    return (Expr){reinterpret(unit, twice, form.type).text, form};
}

const char *store_vector(Unit *unit, const char *pointer, Expr value, int active)
{
    Form form = value.form;
    int bytes = form.lanes * type_size(form.type);
    if (active < form.lanes)
        return call_helper(unit, "store_first", form, "%s, %s, %d", pointer, value.text, active).text;
    if (bytes == 8)
        return formatted(unit->job, "%s = ((%s)%s)[0]", pair_at(unit, pointer).text,
                         form_name(unit, (Form){TYPE_F64, 2}), value.text);
    return call_helper(unit,
                       bytes == 2   ? "store16"
                       : bytes == 4 ? "store32"
                                    : "store",
                       form, "%s, %s", pointer, value.text)
        .text;
}
