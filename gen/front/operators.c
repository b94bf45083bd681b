/* Python's operators. Arrays go on to pointwise.c, and numbers that vary to varying.c. Integers have 64
 * bits here, so a result that Python would give more is refused. */
#include "gen/front/array.h"
#include "gen/front/loops.h"
#include "gen/front/python.h"

#include <math.h>
#include <string.h>

void refuse_operands(Evaluator *ev, Operator op, Value left, Value right)
{
    refuse(ev, "'%s' does not work on %s and %s", operator_spelling(op), describe(ev, left),
           describe(ev, right));
}

static int64_t checked(Evaluator *ev, Operator op, int64_t a, int64_t b)
{
    int64_t result = 0;
    bool overflows = op == OPERATOR_ADD   ? __builtin_add_overflow(a, b, &result)
                     : op == OPERATOR_SUB ? __builtin_sub_overflow(a, b, &result)
                                          : __builtin_mul_overflow(a, b, &result);
    if (overflows) refuse(ev, "this integer is past the limit of 64 bits: use a float, as in 2.0**64");
    return result;
}

static int64_t integer_power(Evaluator *ev, int64_t base, int64_t exponent)
{
    int64_t power = 1;
    for (; exponent; exponent /= 2) {
        if (exponent % 2) power = checked(ev, OPERATOR_MUL, power, base);
        if (exponent > 1) base = checked(ev, OPERATOR_MUL, base, base);
    }
    return power;
}

static int64_t integer_arithmetic(Evaluator *ev, Operator op, int64_t a, int64_t b)
{
    if (op == OPERATOR_POW) return integer_power(ev, a, b);
    if (op == OPERATOR_BIT_AND) return a & b;
    if (op == OPERATOR_BIT_OR) return a | b;
    if (op == OPERATOR_BIT_XOR) return a ^ b;
    if (op == OPERATOR_SHIFT_LEFT || op == OPERATOR_SHIFT_RIGHT) {
        if (b < 0) refuse(ev, "a shift cannot be negative");
        if (op == OPERATOR_SHIFT_RIGHT || !a) return a >> MIN(b, 63);
        return checked(ev, OPERATOR_MUL, a, integer_power(ev, 2, b));
    }
    if (op != OPERATOR_FLOOR_DIV && op != OPERATOR_MOD) return checked(ev, op, a, b);
    if (b == -1) return op == OPERATOR_MOD ? 0 : checked(ev, OPERATOR_SUB, 0, a);
    bool rounded_up = a % b && (a < 0) != (b < 0);
    return op == OPERATOR_MOD ? a % b + (rounded_up ? b : 0) : a / b - rounded_up;
}

static double real_arithmetic(Evaluator *ev, Operator op, double a, double b)
{
    if (op == OPERATOR_ADD) return a + b;
    if (op == OPERATOR_SUB) return a - b;
    if (op == OPERATOR_MUL) return a * b;
    if (op == OPERATOR_DIV) return a / b;
    if (op == OPERATOR_POW) {
        double power = pow(a, b);
        if (isfinite(a) && isfinite(b) && !isfinite(power))
            refuse(ev, "this power is %s", isnan(power) ? "not a real number" : "past the limit of a float");
        return power;
    }
    double remainder = fmod(a, b);
    bool rounded_up = remainder != 0 && (remainder < 0) != (b < 0);
    if (op == OPERATOR_MOD) return rounded_up ? remainder + b : copysign(remainder, b);
    return copysign(round((a - remainder) / b) - rounded_up, a / b);
}

static Value arithmetic(Evaluator *ev, Operator op, Value left, Value right)
{
    double a = to_real(ev, left, "an operand"), b = to_real(ev, right, "an operand");
    bool integers = is_integer(left) && is_integer(right);
    if (op == OPERATOR_MATMUL || (op < OPERATOR_ADD && !integers)) refuse_operands(ev, op, left, right);
    if (op >= OPERATOR_DIV && op <= OPERATOR_MOD && b == 0) refuse(ev, "division by zero");
    if (!integers || op == OPERATOR_DIV || (op == OPERATOR_POW && b < 0))
        return FLOAT_VALUE(real_arithmetic(ev, op, a, b));
    int64_t result = integer_arithmetic(ev, op, left.integer, right.integer);
    bool logical = op <= OPERATOR_BIT_AND && left.kind == VALUE_BOOL && right.kind == VALUE_BOOL;
    return logical ? BOOL_VALUE(result) : INT_VALUE(result);
}

/* `order` is negative, zero or positive, or NaN for things that are merely different. */
static Value holds(Operator op, double order)
{
    return BOOL_VALUE(op == OPERATOR_LT   ? order < 0
                      : op == OPERATOR_LE ? order <= 0
                      : op == OPERATOR_GT ? order > 0
                      : op == OPERATOR_GE ? order >= 0
                                          : (order == 0) == (op == OPERATOR_EQ));
}

static bool equal(Evaluator *ev, Value left, Value right)
{
    guard_stack(ev->job, &ev->stack, ev->at.place);
    spend_effort(ev, 1);
    if (left.kind == VALUE_ARRAY && right.kind == VALUE_ARRAY && left.array == right.array) return true;
    return to_bool(ev, binary(ev, OPERATOR_EQ, left, right));
}

static bool same_type(const Argument *a, const Argument *b)
{
    return a->type == b->type && a->role == b->role && a->layout == b->layout && a->packed == b->packed &&
           same_shape(a->shape, b->shape) &&
           same_shape((Shape){a->shape.rank, a->strides}, (Shape){b->shape.rank, b->strides});
}

static Value compare(Evaluator *ev, Operator op, Value left, Value right)
{
    if (is_integer(left) && is_integer(right))
        return holds(op, (left.integer > right.integer) - (left.integer < right.integer));
    if (is_number(left) && is_number(right)) {
        long double a = is_integer(left) ? (long double)left.integer : left.real;
        long double b = is_integer(right) ? (long double)right.integer : right.real;
        return holds(op, isunordered(a, b) ? NAN : (double)((a > b) - (a < b)));
    }
    bool alike = left.kind == right.kind;
    if (alike && left.kind == VALUE_STRING) {
        spend_effort(ev, (int64_t)strlen(left.string) / 64);
        int order = strcmp(left.string, right.string);
        return holds(op, order);
    }
    if (alike && is_sequence(left)) {
        Values a = read_items(ev, left), b = read_items(ev, right);
        for (int i = 0; i < a.count && i < b.count; i++)
            if (!equal(ev, a.at[i], b.at[i]))
                return op >= OPERATOR_EQ ? holds(op, NAN) : binary(ev, op, a.at[i], b.at[i]);
        return holds(op, a.count - b.count);
    }
    /* NumPy finds a type equal to its name, and to `float`. */
    if (op >= OPERATOR_EQ && !alike && left.kind == VALUE_TYPE && is_given(right) && !is_number(right))
        return holds(op, left.type->type != to_type(ev, right));
    if (op < OPERATOR_EQ || (alike && (left.kind == VALUE_RANGE || left.kind == VALUE_SLICE)))
        refuse_operands(ev, op, left, right);
    if (alike && left.kind == VALUE_TYPE) return holds(op, !same_type(left.type, right.type));
    return holds(op, !alike || left.string != right.string);
}

static bool contains(Evaluator *ev, Value whole, Value part)
{
    if (whole.kind == VALUE_STRING) {
        spend_effort(ev, (int64_t)strlen(whole.string) / 16);
        return strstr(whole.string, to_string(ev, part, "what is looked for")) != NULL;
    }
    Values items = is_sequence(whole) ? read_items(ev, whole) : items_of(ev, whole);
    EACH(item, items)
        if (equal(ev, *item, part)) return true;
    return false;
}

static bool identical(Evaluator *ev, Value left, Value right)
{
    if (left.kind == VALUE_VARYING && is_number(right)) need_number(ev, left.varying);
    if (left.kind != right.kind) return false;
    if ((left.kind >= VALUE_INT && left.kind <= VALUE_TUPLE) || left.kind == VALUE_ARRAY)
        refuse(ev, "'is' means nothing certain for %s: use '=='", describe(ev, left));
    return left.kind == VALUE_TYPE ? same_type(left.type, right.type) : left.integer == right.integer;
}

static Value concatenated(Evaluator *ev, const Value *parts, int count, int64_t repeats)
{
    bool is_text = parts[0].kind == VALUE_STRING;
    int64_t length = 0;
    for (int i = 0; i < count; i++)
        length += is_text ? (int64_t)strlen(parts[i].string) : read_items(ev, parts[i]).count;
    repeats = length ? MAX(repeats, 0) : 0;
    expect_bytes(ev, repeats, MAX(length, 1) * (is_text ? 1 : (int64_t)sizeof(Value)));
    size_t size = is_text ? 1 : sizeof(Value);
    spend_effort(ev, repeats);
    char *all = allocate(ev->job, (size_t)(length * repeats) + 1, size), *end = all;
    for (int64_t i = 0; i < repeats * count; i++) {
        Value part = parts[i % count];
        size_t bytes = is_text ? strlen(part.string) : (size_t)part.sequence->items.count * size;
        if (bytes) memcpy(end, is_text ? (const void *)part.string : part.sequence->items.at, bytes);
        end += bytes;
    }
    int total = (int)(length * repeats);
    return is_text ? STRING_VALUE(all)
                   : new_sequence(ev, parts[0].kind, (Values){(Value *)all, total, total});
}

static bool is_repeatable(Value value)
{
    return value.kind == VALUE_STRING || is_sequence(value);
}

static Value binary_in_pass(Evaluator *ev, Value left, Value right, const void *op)
{
    return binary(ev, *(const Operator *)op, left, right);
}

Value binary(Evaluator *ev, Operator op, Value left, Value right)
{
    bool on_text = left.kind == VALUE_STRING && op == OPERATOR_MOD && right.kind == VALUE_VARYING;
    if (on_text || left.kind == VALUE_SERIES || right.kind == VALUE_SERIES)
        return for_each_pass(ev, binary_in_pass, left, right, &op);
    if (op == OPERATOR_IS || op == OPERATOR_IS_NOT)
        return BOOL_VALUE(identical(ev, left, right) == (op == OPERATOR_IS));
    if (op == OPERATOR_IN || op == OPERATOR_NOT_IN)
        return BOOL_VALUE(contains(ev, right, left) == (op == OPERATOR_IN));
    if (op == OPERATOR_MOD && left.kind == VALUE_STRING) return percent_format(ev, left.string, right);
    if (left.kind == VALUE_ARRAY || right.kind == VALUE_ARRAY) {
        Value array = left.kind == VALUE_ARRAY ? left : right,
              other = left.kind == VALUE_ARRAY ? right : left;
        /* NumPy's scalars leave this one to the sequence. */
        if (op != OPERATOR_MUL || !array.array->scalar || !is_repeatable(other))
            return array_binary(ev, op, left, right);
    }
    bool numbers = is_number(left) && is_number(right);
    if (numbers && (left.kind == VALUE_VARYING || right.kind == VALUE_VARYING))
        return varying_binary(ev, op, left, right);
    if (is_comparison(op)) return compare(ev, op, left, right);
    if (numbers) return arithmetic(ev, op, left, right);
    if (op == OPERATOR_ADD && is_repeatable(left) && left.kind == right.kind)
        return concatenated(ev, (Value[]){left, right}, 2, 1);
    if (op != OPERATOR_MUL || is_repeatable(left) == is_repeatable(right))
        refuse_operands(ev, op, left, right);
    int64_t repeats = to_integer(ev, is_repeatable(left) ? right : left, "the number of repeats");
    return concatenated(ev, is_repeatable(left) ? &left : &right, 1, repeats);
}

Value unary(Evaluator *ev, Operator op, Value operand)
{
    if (op == OPERATOR_NOT) return BOOL_VALUE(!to_bool(ev, operand));
    if (operand.kind == VALUE_ARRAY) return array_unary(ev, op, operand);
    if (!is_number(operand) || (op == OPERATOR_INVERT && number_type(operand) == TYPE_F64))
        refuse(ev, "'%s' does not work on %s", operator_spelling(op), describe(ev, operand));
    if (op == OPERATOR_INVERT) return binary(ev, OPERATOR_SUB, INT_VALUE(-1), operand);
    if (op == OPERATOR_SUB && operand.kind == VALUE_FLOAT) return FLOAT_VALUE(-operand.real);
    return binary(ev, OPERATOR_MUL, operand, INT_VALUE(op == OPERATOR_SUB ? -1 : 1));
}

Value augment(Evaluator *ev, Operator op, Value target, Value operand)
{
    if (target.kind == VALUE_LIST && op == OPERATOR_ADD && operand.kind != VALUE_ARRAY) {
        extend(ev, edit_list(ev, target), items_of(ev, operand));
        return target;
    }
    if (target.kind == VALUE_SERIES) known_number(ev, target);
    Value result = binary(ev, op, target, operand);
    if (target.kind == VALUE_LIST) {
        if (result.kind != VALUE_LIST) refuse_operands(ev, op, target, operand);
        *edit_list(ev, target) = result.sequence->items;
        return target;
    }
    if (target.kind != VALUE_ARRAY || target.array->scalar) return result;
    if (!same_shape(result.array->shape, target.array->shape))
        refuse(ev, "the result, %s, does not fit in %s", describe(ev, result), describe(ev, target));
    write_array(ev, target.array, narrow_result(ev, read_array(ev, result.array), array_type(target.array)));
    return target;
}
