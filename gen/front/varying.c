/* Arithmetic on Python numbers that only the running kernel knows, such as a loop's counter. Each is a node,
 * computed as Python would compute it. Integers also keep their range, which settles many comparisons, and
 * where they can an affine form, which makes plain strided positions of them. */
#include "gen/front/loops.h"
#include "gen/front/python.h"

#include <math.h>

#define EXACT 0x1p53 /* integers up to this are exact in a range */

static Value wrap(Evaluator *ev, Varying varying)
{
    spend_operation(ev);
    return (Value){VALUE_VARYING, .varying = CLONE(ev->job, &varying, 1)};
}

Value new_varying(Evaluator *ev, Node *node, const RolledLoop *origin)
{
    bool logical = node->type == TYPE_BOOL;
    return wrap(ev, (Varying){node, origin, logical ? 0 : -INFINITY, logical ? 1 : INFINITY});
}

bool is_open_ended(const Varying *varying)
{
    return !varying->origin || varying->origin->graph_loop->limit;
}

static double last_pass(const GraphLoop *loop)
{
    return loop->limit ? INFINITY : (double)(loop->count - 1);
}

Value counter_of(Evaluator *ev, const RolledLoop *loop)
{
    const GraphLoop *passes = loop->graph_loop;
    Varying counter = {passes->counter, loop, 0, last_pass(passes), .affine = true};
    PUSH(ev->job, counter.terms, (Term){passes, 1});
    return wrap(ev, counter);
}

static Varying as_varying(Value number)
{
    if (number.kind == VALUE_VARYING) return *number.varying;
    double real = is_integer(number) ? (double)number.integer : number.real;
    return (Varying){.low = real, .high = real, .affine = is_integer(number), .constant = number.integer};
}

Value at_least_zero(Evaluator *ev, Value number)
{
    if (number.kind == VALUE_INT) return INT_VALUE(MAX(number.integer, 0));
    Varying old = *number.varying;
    if (old.low >= 0) return number;
    return wrap(ev, (Varying){apply(ev, OP_MAXIMUM, old.node, filled_like(ev, old.node, 0)), old.origin, 0,
                              old.high});
}

/* The loop to blame for a result: one that cannot be unrolled, else the later. */
static const RolledLoop *joint_origin(Varying a, Varying b)
{
    if (!b.node || (a.node && is_open_ended(&a))) return a.origin;
    return !a.node || is_open_ended(&b) || b.origin->born > a.origin->born ? b.origin : a.origin;
}

static int64_t scaled_sum(Evaluator *ev, int64_t sum, int64_t term, int64_t scale)
{
    return binary(ev, OPERATOR_ADD, INT_VALUE(sum),
                  binary(ev, OPERATOR_MUL, INT_VALUE(term), INT_VALUE(scale)))
        .integer;
}

static void add_affine(Evaluator *ev, Varying *sum, Varying part, int64_t scale)
{
    sum->constant = scaled_sum(ev, sum->constant, part.constant, scale);
    EACH(term, part.terms) {
        int at = 0;
        while (at < sum->terms.count && sum->terms.at[at].loop != term->loop) at++;
        if (at == sum->terms.count) PUSH(ev->job, sum->terms, (Term){term->loop});
        sum->terms.at[at].factor = scaled_sum(ev, sum->terms.at[at].factor, term->factor, scale);
        if (!sum->terms.at[at].factor) sum->terms.at[at] = sum->terms.at[--sum->terms.count];
    }
}

static bool find_affine_form(Evaluator *ev, Operator op, Varying a, Varying b, Varying *result)
{
    if (!a.affine || !b.affine || (op == OPERATOR_MUL && a.node && b.node)) return false;
    if (op == OPERATOR_MUL) {
        add_affine(ev, result, a.node ? a : b, a.node ? b.constant : a.constant);
    } else {
        add_affine(ev, result, a, 1);
        add_affine(ev, result, b, op == OPERATOR_SUB ? -1 : 1);
    }
    result->low = result->high = (double)result->constant;
    EACH(term, result->terms)
        *(term->factor < 0 ? &result->low : &result->high) += (double)term->factor * last_pass(term->loop);
    return result->affine = true;
}

static void find_range(Operator op, Varying a, Varying b, Varying *result)
{
    result->low = INFINITY;
    result->high = -INFINITY;
    for (int corner = 0; corner < 4; corner++) {
        double x = corner & 1 ? a.high : a.low, y = corner & 2 ? b.high : b.low;
        double z = op == OPERATOR_ADD ? x + y : op == OPERATOR_SUB ? x - y : x == 0 || y == 0 ? 0 : x * y;
        result->low = fmin(result->low, z);
        result->high = fmax(result->high, z);
    }
}

/* The operator on the numbers' nodes, by way of NumPy's scalars. */
static Node *compute(Evaluator *ev, Operator op, Value left, Value right, Type type)
{
    Value a = new_array(ev, to_node(ev, left, type)), b = new_array(ev, to_node(ev, right, type));
    return read_array(ev, array_binary(ev, op, a, b).array);
}

static Value integer_arithmetic(Evaluator *ev, Operator op, Value left, Value right, Varying result)
{
    Varying a = as_varying(left), b = as_varying(right);
    if (!find_affine_form(ev, op, a, b, &result))
        find_range(op, a, b, &result);
    else if (!result.terms.count)
        return INT_VALUE(result.constant);
    result.node = compute(ev, op, left, right, TYPE_I64);
    if (!is_open_ended(&result) && fmax(-result.low, result.high) > EXACT) need_number(ev, &result);
    return wrap(ev, result);
}

/* The graph divides only floats, which is exact enough for whole numbers that are not negative. */
static Value whole_division(Evaluator *ev, Operator op, Value left, Value right, Varying result)
{
    Varying a = as_varying(left);
    if (a.low < 0 || right.kind != VALUE_INT || right.integer <= 0) need_number(ev, &result);
    double divisor = (double)right.integer;
    result.node = convert(ev, compute(ev, OPERATOR_DIV, left, right, TYPE_F64), TYPE_I64);
    result.low = floor(a.low / divisor);
    result.high = floor(a.high / divisor);
    Value quotient = wrap(ev, result);
    if (op == OPERATOR_FLOOR_DIV) return quotient;
    result.node = compute(ev, OPERATOR_SUB, left, binary(ev, OPERATOR_MUL, quotient, right), TYPE_I64);
    result.low = 0;
    result.high = fmin(a.high, divisor - 1);
    return wrap(ev, result);
}

/* The comparison's result if it is the same over the operands' whole ranges, or else nothing. */
static Value settled_comparison(Evaluator *ev, Operator op, Varying a, Varying b)
{
    Varying gap = {0};
    if (!find_affine_form(ev, OPERATOR_SUB, a, b, &gap)) find_range(OPERATOR_SUB, a, b, &gap);
    Value at_low = binary(ev, op, FLOAT_VALUE(gap.low), INT_VALUE(0));
    Value at_high = binary(ev, op, FLOAT_VALUE(gap.high), INT_VALUE(0));
    bool crosses = op >= OPERATOR_EQ && gap.low < 0 && gap.high > 0;
    return at_low.integer == at_high.integer && !crosses ? at_low : NONE_VALUE;
}

Value varying_binary(Evaluator *ev, Operator op, Value left, Value right)
{
    Varying a = as_varying(left), b = as_varying(right), result = {.origin = joint_origin(a, b)};
    Type type = MAX(number_type(left), number_type(right));
    bool integers = type != TYPE_F64, ring = op >= OPERATOR_ADD && op <= OPERATOR_MUL;
    if (integers && ring) return integer_arithmetic(ev, op, left, right, result);
    if (integers && (op == OPERATOR_FLOOR_DIV || op == OPERATOR_MOD))
        return whole_division(ev, op, left, right, result);
    if (integers && is_comparison(op)) {
        Value settled = settled_comparison(ev, op, a, b);
        if (is_given(settled)) return settled;
    }
    bool logical = type == TYPE_BOOL && op >= OPERATOR_BIT_OR && op <= OPERATOR_BIT_AND;
    bool might_raise = op == OPERATOR_DIV && number_type(right) != TYPE_F64 && b.low <= 0 && b.high >= 0;
    if ((might_raise && !is_open_ended(&result)) ||
        !(ring || logical || op == OPERATOR_DIV || is_comparison(op)))
        need_number(ev, &result);
    return new_varying(ev, compute(ev, op, left, right, type), result.origin);
}
