/* Arithmetic on Python numbers that only the running kernel knows, such as a loop's counter. Each is a node,
 * computed as Python would compute it. An integer is also kept as a sum of multiples of unknowns with known
 * ranges. That settles many comparisons and the lengths of slices, and where the unknowns are counters it
 * makes a plain strided position of an index. */
#include "gen/front/loops.h"
#include "gen/front/python.h"

#include <math.h>

#define EXACT 0x1p53 /* integers up to this are exact in a range */

static Value wrap(Evaluator *ev, Varying varying)
{
    spend_operation(ev);
    return (Value){VALUE_VARYING, .varying = CLONE(ev->job, &varying, 1)};
}

static Value unknown(Evaluator *ev, Node *node, const RolledLoop *origin, double low, double high)
{
    Varying varying = {node, origin, low, high};
    PUSH(ev->job, varying.terms, (Term){node, 1, low, high});
    return wrap(ev, varying);
}

Value new_varying(Evaluator *ev, Node *node, const RolledLoop *origin)
{
    bool logical = node->type == TYPE_BOOL;
    return unknown(ev, node, origin, logical ? 0 : -INFINITY, logical ? 1 : INFINITY);
}

Value counter_of(Evaluator *ev, const RolledLoop *loop)
{
    const GraphLoop *passes = loop->graph_loop;
    return unknown(ev, passes->counter, loop, 0, passes->limit ? INFINITY : (double)(passes->count - 1));
}

bool is_open_ended(const Varying *varying)
{
    return !varying->origin || varying->origin->graph_loop->limit;
}

bool follows_counters(const Varying *varying)
{
    EACH(term, varying->terms)
        if (term->unknown->kind != NODE_COUNTER || term->unknown->loop->limit) return false;
    return true;
}

static Varying as_varying(Value number)
{
    if (number.kind == VALUE_VARYING) return *number.varying;
    double real = is_integer(number) ? (double)number.integer : number.real;
    return (Varying){.low = real, .high = real, .constant = number.integer};
}

Value at_least_zero(Evaluator *ev, Value number)
{
    if (number.kind == VALUE_INT) return INT_VALUE(MAX(number.integer, 0));
    Varying old = *number.varying;
    if (old.low >= 0) return number;
    Node *node = apply(ev, OP_MAXIMUM, old.node, filled_like(ev, old.node, 0));
    return unknown(ev, node, old.origin, 0, fmax(old.high, 0));
}

/* The loop to blame for a result: one that cannot be unrolled, else the later. */
static const RolledLoop *joint_origin(Varying a, Varying b)
{
    if (!b.node || (a.node && is_open_ended(&a))) return a.origin;
    return !a.node || is_open_ended(&b) || b.origin->born > a.origin->born ? b.origin : a.origin;
}

static int64_t scaled_sum(Evaluator *ev, int64_t sum, int64_t term, int64_t scale)
{
    Value product = binary(ev, OPERATOR_MUL, INT_VALUE(term), INT_VALUE(scale));
    return binary(ev, OPERATOR_ADD, INT_VALUE(sum), product).integer;
}

static void add_scaled(Evaluator *ev, Varying *sum, Varying part, int64_t scale)
{
    spend_effort(ev, (int64_t)part.terms.count * (sum->terms.count + part.terms.count));
    sum->constant = scaled_sum(ev, sum->constant, part.constant, scale);
    EACH(term, part.terms) {
        int at = 0;
        while (at < sum->terms.count && sum->terms.at[at].unknown != term->unknown) at++;
        if (at == sum->terms.count)
            PUSH(ev->job, sum->terms, (Term){term->unknown, 0, term->low, term->high});
        sum->terms.at[at].factor = scaled_sum(ev, sum->terms.at[at].factor, term->factor, scale);
        if (!sum->terms.at[at].factor) sum->terms.at[at] = sum->terms.at[--sum->terms.count];
    }
    sum->low = sum->high = (double)sum->constant;
    EACH(term, sum->terms) {
        sum->low += (double)term->factor * (term->factor > 0 ? term->low : term->high);
        sum->high += (double)term->factor * (term->factor > 0 ? term->high : term->low);
    }
}

/* The operator on the numbers' nodes, by way of NumPy's scalars. */
static Node *compute(Evaluator *ev, Operator op, Value left, Value right, Type type)
{
    Value a = new_array(ev, to_node(ev, left, type)), b = new_array(ev, to_node(ev, right, type));
    return read_array(ev, array_binary(ev, op, a, b).array);
}

static Value product_of_unknowns(Evaluator *ev, Node *node, const RolledLoop *origin, Varying a, Varying b)
{
    double low = INFINITY, high = -INFINITY;
    for (int corner = 0; corner < 4; corner++) {
        double x = corner & 1 ? a.high : a.low, y = corner & 2 ? b.high : b.low;
        low = fmin(low, x == 0 || y == 0 ? 0 : x * y);
        high = fmax(high, x == 0 || y == 0 ? 0 : x * y);
    }
    return unknown(ev, node, origin, low, high);
}

static Value integer_arithmetic(Evaluator *ev, Operator op, Value left, Value right, Varying result)
{
    Varying a = as_varying(left), b = as_varying(right);
    result.node = compute(ev, op, left, right, TYPE_I64);
    if (op != OPERATOR_MUL) {
        add_scaled(ev, &result, a, 1);
        add_scaled(ev, &result, b, op == OPERATOR_SUB ? -1 : 1);
    } else if (a.node && b.node) {
        result = *product_of_unknowns(ev, result.node, result.origin, a, b).varying;
    } else {
        add_scaled(ev, &result, a.node ? a : b, a.node ? b.constant : a.constant);
    }
    if (!result.terms.count) return INT_VALUE(result.constant);
    if (!is_open_ended(&result) && fmax(-result.low, result.high) > EXACT) need_number(ev, &result);
    return wrap(ev, result);
}

/* The graph divides only floats, which truncates to the right whole number below 2^53. */
static Value whole_division(Evaluator *ev, Operator op, Value left, Value right, Varying result)
{
    Varying a = as_varying(left);
    if (right.kind != VALUE_INT || right.integer <= 0) need_number(ev, &result);
    if (a.low < 0) {
        Value negative = binary(ev, OPERATOR_LT, left, INT_VALUE(0));
        Value bias = binary(ev, OPERATOR_MUL, negative, INT_VALUE(right.integer - 1));
        result.node = compute(ev, OPERATOR_DIV, binary(ev, OPERATOR_SUB, left, bias), right, TYPE_F64);
    } else {
        result.node = compute(ev, OPERATOR_DIV, left, right, TYPE_F64);
    }
    double divisor = (double)right.integer;
    Value quotient = unknown(ev, convert(ev, result.node, TYPE_I64), result.origin, floor(a.low / divisor),
                             floor(a.high / divisor));
    if (op == OPERATOR_FLOOR_DIV) return quotient;
    Node *remainder = compute(ev, OPERATOR_SUB, left, binary(ev, OPERATOR_MUL, quotient, right), TYPE_I64);
    return unknown(ev, remainder, result.origin, 0, a.low < 0 ? divisor - 1 : fmin(a.high, divisor - 1));
}

/* The comparison's result if it is the same over the operands' whole ranges, or else nothing. */
static Value settled_comparison(Evaluator *ev, Operator op, Varying a, Varying b)
{
    Varying gap = {0};
    add_scaled(ev, &gap, a, 1);
    add_scaled(ev, &gap, b, -1);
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
